#include "flow/run/position.h"

#include <inttypes.h>
#include <stdlib.h>

static bool has_statement(const struct flow *flow, const struct statement *statement)
{
    return statement && statement->id < flow->statement_count &&
           flow->statements[statement->id] == statement;
}

const struct statement *position_of_thread(struct thread *thread)
{
    struct instance *instance = thread->instance;
    const struct program *own = program_find(&instance->engine->programs,
                                             ref_queue(instance->work.ref), instance->work.version);
    const struct statement *statement = thread->statement;
    struct climb climb = {thread, thread->depth};

    for (const struct thread_frame *frame; own && !has_statement(own->flow, statement);
         statement = frame->statement)
        if (!(frame = climb_out(&climb)))
            return NULL;
    return own ? statement : NULL;
}

static void mark_threads(struct instance *instance, const struct work *work)
{
    struct visits *visits = &instance->visits;

    if (!instance->root && work->status == WORK_SUSPENDED && visits->last_failed)
        visits_at(visits, visits->last_failed)->is_here = true;
    EACH_THREAD (thread, work_has_ended(work->status) ? NULL : instance->root) {
        if (thread->child_count > 0 || thread->state == THREAD_DONE)
            continue;
        const struct statement *statement = position_of_thread(thread);
        if (statement)
            visits_at(visits, statement->id)->is_here = true;
    }
}

bool position_read(struct engine *engine, const struct work *work, struct visits *visits)
{
    *visits = (struct visits){0};
    if (work->state.size == 0)
        return true;
    struct instance *instance =
        instance_new(engine, work, &(struct message){.id = ref_message(work->ref)});
    instance->skips_values = true;
    bool ok = !state_unpack(instance, work->state);
    if (ok) {
        mark_threads(instance, work);
        *visits = instance->visits;
        instance->visits = (struct visits){0};
    }
    instance_free(instance);
    return ok;
}

static struct span caption_of(struct journal *journal, const struct work *work, struct arena *arena)
{
    struct buffer text = {0};

    buffer_printf(&text, "%s, version %" PRId64 "\n%s", label_of(journal, work, arena),
                  work->version, state_name(state_of_instance(journal, work)));
    if (work->reason.size > 0 && work->status != WORK_READY && work->status != WORK_RUNNING)
        buffer_printf(&text, ": %.*s", SPAN_ARGS(work->reason));
    return arena_keep(&text, arena);
}

static bool draw_work(struct engine *engine, const struct work *work, struct buffer *to,
                      struct error *error)
{
    struct journal *journal = engine->journal;
    const struct program *program =
        program_get(&engine->programs, ref_queue(work->ref), work->version);
    struct visits visits = {0};
    bool ok = program && position_read(engine, work, &visits);

    if (ok)
        flow_draw(program->flow, program->source,
                  &(struct drawn_path){&visits, caption_of(journal, work, &engine->scratch),
                                       .has_completed = work->status == WORK_COMPLETED},
                  to);
    free(visits.items);
    return journal_check(journal, error) &&
           (ok ||
            work_refuse(journal, work, error, STATUS_ATTENTION, "its saved state is damaged"));
}

bool position_draw(struct journal *journal, const char *label, struct buffer *to,
                   struct error *error)
{
    struct engine engine = {.journal = journal, .programs = {.journal = journal}};
    SCOPED_ARENA arena = {0};
    struct work work;
    int64_t ref;

    if (!label_parse(journal, label, &ref, error))
        return false;
    if (ref_queue(ref) == QUEUE_SCRIPTS)
        return error_set(error, STATUS_MISSING,
                         "%s: a script has no drawing; mbox-trace tells its story", label);
    if (!work_find(journal, ref, &work, &arena) || !(work.flags & WORK_INSTANCE) || !work.version)
        return journal_check(journal, error) &&
               error_set(error, STATUS_MISSING,
                         "%s: no such instance has begun; see mbox-ls%s instances", label,
                         journal_box_option(journal));
    bool ok = draw_work(&engine, &work, to, error);
    engine_release(&engine);
    return ok;
}
