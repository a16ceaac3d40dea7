/* Keeps an instance in the right convoy when a person corrects the message that began it. */
#include "flow/run/control.h"

#include <stdlib.h>

#include "flow/run/execute.h"
#include "publish/router.h"

/* The key of a message's line, by the opening receive that it is for; or none. */
static struct span line_key(struct engine *engine, const struct program *program,
                            const struct message *message, struct arena *arena)
{
    const struct expression *key = opening_for(engine, program, message)->key;
    struct span value;

    return key && expression_key(key, message, arena, &value, &(struct error){0})
               ? router_line_key(value, arena)
               : (struct span){0};
}

/* Whether the instance has received a message of its convoy, or waits for one. */
static bool relies_on_key(struct stored_instance *stored, const struct program *program,
                          const struct work *work)
{
    struct engine *engine = &stored->engine;
    struct received received = {0};
    SCOPED_ARENA arena = {0};
    bool relies = false;

    EACH_THREAD (thread, stored->instance->root)
        for (size_t i = 0; i < thread->wait.key_count; i++)
            relies |= !thread->wait.keys[i].receive->value;
    received_list(engine->journal, work, &received);
    for (size_t i = 0; !relies && i < received.count; i++, arena_reset(&arena)) {
        const struct message *message =
            messages_read(engine->journal, ref_message(received.refs[i]), 1, &arena);
        relies = message && opening_has_receive(engine, program, message) &&
                 span_equal(line_key(engine, program, message, &arena), work->key);
    }
    free(received.refs);
    return relies;
}

static bool change_convoy(struct stored_instance *stored, struct work *work, struct arena *arena,
                          struct error *error)
{
    struct engine *engine = &stored->engine;
    struct journal *journal = engine->journal;
    const struct program *program =
        program_get(&engine->programs, ref_queue(work->ref), work->version);

    if (!program || !program->flow->activation->key)
        return journal_check(journal, error);
    struct span key = line_key(engine, program, &stored->instance->message, arena);
    if (span_equal(key, work->key))
        return true;
    if (key.size == 0)
        return work_refuse(journal, work, error, STATUS_ATTENTION,
                           "the corrected message has no convoy key; give it one");
    if (relies_on_key(stored, program, work))
        return work_refuse(journal, work, error, STATUS_ATTENTION,
                           "the correction changes its convoy key, but it has received or awaits a "
                           "message by the old key; compensate it first, and --replace then "
                           "restarts it");
    if (!work_can_lead(journal, work->ref, key))
        return work_refuse(journal, work, error, STATUS_ATTENTION,
                           "another instance or an older message has the corrected convoy key; "
                           "compensate it first, and --replace then restarts it in its turn");
    work_lead_line(journal, work, key);
    return true;
}

bool flow_accept_correction(struct journal *journal, struct work *work, struct arena *arena,
                            struct error *error)
{
    struct stored_instance stored;

    if (work->key.size == 0)
        return true;
    bool ok =
        stored_open(&stored, journal, work, error) && change_convoy(&stored, work, arena, error);
    stored_close(&stored);
    return ok;
}
