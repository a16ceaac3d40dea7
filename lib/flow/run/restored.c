/* An instance in a restored box may have gone further in the box that was backed up. */
#include "flow/run/execute.h"

static bool is_once(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct engine *engine = thread->instance->engine;
    struct settings settings;
    struct queue port;

    if (statement->kind != STATEMENT_SEND && statement->kind != STATEMENT_ASK)
        return statement->policy.once;
    if (!queue_find(engine->journal, statement->name, &port, &engine->scratch))
        return false;
    queue_settings(&port, &settings, &engine->scratch);
    return settings.policy.once;
}

bool step_may_have_happened(struct thread *thread)
{
    if (!(thread->instance->work.flags & WORK_RESTORED) || !is_once(thread))
        return false;
    thread->account.doubt = true;
    step_doubt(thread, SPAN(WORK_RESTORED_CAUSE));
    fault_suspend(thread, "line %zu: in doubt: " WORK_RESTORED_CAUSE ", and --once forbids another",
                  thread->statement->line);
    return true;
}
