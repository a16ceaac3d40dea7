#include "flow/run/visit.h"

#include "flow/run/control.h"
#include "journal/label.h"

bool visit_salvage(struct visit *visit, struct journal *journal, const struct work *work,
                   struct error *error)
{
    struct engine *engine = &visit->engine;

    *visit = (struct visit){.engine = {.journal = journal,
                                       .programs = {.journal = journal},
                                       .now = journal_time(journal)}};
    const struct message *message = work_messages(journal, work, &engine->scratch);
    if (!message)
        return journal_check(journal, error) && visit->instance;
    visit->instance = instance_new(engine, work, message);
    visit->damage = state_unpack(visit->instance, work->state);
    if (visit->damage) {
        instance_free(visit->instance);
        visit->instance = instance_new(engine, work, message);
        /* Its steps in doubt outlive a restart, so it must count on from beyond any old number. */
        visit->instance->counter = 1000 * engine->now;
    }
    return journal_check(journal, error);
}

bool visit_begin(struct visit *visit, struct journal *journal, const struct work *work,
                 struct error *error)
{
    return visit_salvage(visit, journal, work, error) &&
           (!visit->damage ||
            error_set(error, STATUS_ATTENTION,
                      "%s: %s; poison-check --restart begins it anew, and --discard gives up",
                      label_of(journal, work, &visit->engine.scratch), visit->damage));
}

void visit_save(struct visit *visit, struct work *work)
{
    struct buffer *state = &visit->engine.bytes;

    state_pack(visit->instance, false, state);
    work->state = buffer_span(state);
    work_update(visit->engine.journal, work);
    changes_apply(visit->instance);
}

void visit_end(struct visit *visit)
{
    if (visit->instance)
        instance_free(visit->instance);
    engine_release(&visit->engine);
}

bool visit_refuse(struct journal *journal, const struct work *work, const char *cause,
                  struct error *error)
{
    struct arena arena = {0};

    error_fill(error, work->status == WORK_RUNNING ? STATUS_LATER : STATUS_ATTENTION, "%s: %s%s%s",
               label_of(journal, work, &arena), cause ? "" : "is ",
               cause ? cause : instance_state_name(journal, work),
               cause ? "" : ", so that cannot be done to it");
    arena_release(&arena);
    return false;
}

void visit_wake(struct visit *visit, struct work *work)
{
    work->tries = work->max_in_flight = 0;
    work->reason = work->stderr_tail = (struct span){0};
    work_set(visit->engine.journal, work, WORK_READY, 0);
    visit_save(visit, work);
}
