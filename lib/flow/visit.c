#include "flow/visit.h"

bool visit_begin(struct visit *visit, struct journal *journal, const struct work *work,
                 struct error *error)
{
    *visit = (struct visit){.engine = {.journal = journal,
                                       .programs = {.journal = journal},
                                       .now = journal_time(journal)}};
    const struct message *message = work_messages(journal, work, &visit->engine.scratch);
    if (message) {
        visit->instance = instance_new(&visit->engine, work, message);
        state_unpack(visit->instance, work->state);
    }
    return journal_check(journal, error) && visit->instance;
}

void visit_save(struct visit *visit, struct work *work)
{
    struct buffer *state = &visit->engine.bytes;

    state->size = 0;
    state_pack(visit->instance, false, state);
    work->state = buffer_span(state);
    work_update(visit->engine.journal, work);
    instance_apply_changes(visit->instance);
}

void visit_end(struct visit *visit)
{
    if (visit->instance)
        instance_free(visit->instance);
    engine_release(&visit->engine);
}
