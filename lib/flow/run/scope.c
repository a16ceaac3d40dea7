/* Entering scopes, and committing them; a step with an undo is a scope too. */
#include "base/memory.h"
#include "flow/run/transaction.h"

void scope_enter(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct instance *instance = thread->instance;
    bool outermost = !statement->parent && !thread_top(thread)->statement;
    struct thread_frame *frame = thread_push(thread, FRAME_SCOPE, statement);

    if (statement->scope_kind != SCOPE_PLAIN)
        frame->scope = outermost ? UNDO_ROOT : instance_count(instance);
    if (statement->policy.timeout > 0)
        frame->deadline = instance->engine->now + statement->policy.timeout;
    if (statement->scope_kind == SCOPE_ATOMIC) {
        frame->variables = variables_copy(thread->variables);
        frame->serial = thread->serial;
        instance->atomic = thread;
    }
    thread_enter(thread, statement);
}

size_t atomic_depth(const struct instance *instance)
{
    const struct thread *thread = instance->atomic;
    size_t depth = thread->depth;

    while (thread->frames[depth - 1].kind != FRAME_SCOPE || !thread->frames[depth - 1].variables)
        depth--;
    return depth;
}

/* The thread's serial is reset too, so that the repeat of the same work gets the same keys. */
void atomic_roll_back(struct instance *instance, struct span why)
{
    struct thread *thread = instance->atomic;

    transaction_close(instance);
    thread_drop_children(thread);
    for (size_t depth = atomic_depth(instance); thread->depth > depth;)
        thread_pop(thread);
    const struct thread_frame *frame = thread_top(thread);
    thread_event(thread, EVENT_ROLLED_BACK, why);
    variables_restore(thread->variables, frame->variables);
    outgoing_drop(instance);
    thread_go(thread, frame->statement);
    thread->serial = frame->serial;
    thread->returning = false;
    thread->restarts++;
    thread_pop(thread);
    instance->atomic = NULL;
}

static const char *record_name(struct thread *thread, const struct statement *statement)
{
    const struct statement *call = statement->parent ? NULL : thread_top(thread)->statement;

    return call                                 ? call->label
           : statement->kind == STATEMENT_SCOPE ? statement->name
                                                : statement->label;
}

/* Records a step or scope as committed, or with a `doubt`. Gives the record's seq. */
static int64_t scope_record(struct thread *thread, const struct statement *statement, int64_t scope,
                            struct span doubt)
{
    struct instance *instance = thread->instance;
    struct engine *engine = instance->engine;
    struct thread_frame *home = thread_home(thread);
    const struct statement *block = statement->compensation;
    struct undo_record record = {.ref = instance->work.ref,
                                 .parent =
                                     doubt.size && !block->in_doubt ? UNDO_DOUBT : home->scope,
                                 .scope = scope,
                                 .name = span_of(record_name(thread, statement)),
                                 .home = doubt.size ? home->scope : 0,
                                 .doubt = arena_copy(&engine->pending, doubt)};

    if (block)
        record.how =
            undo_pack(instance, &(struct undo_plan){block, thread->last_key, thread->variables});
    record.seq = instance_count(instance);
    record.scope = scope ? scope : record.seq;
    home->has_children = true;
    change_add(instance, CHANGE_RECORD)->record = record;
    return record.seq;
}

/*
 * Deletes the record of a step's doubt. It is deleted under each parent that it could have, since
 * it moves if a person has said that the step happened.
 */
void step_forget_doubt(struct thread *thread)
{
    const int64_t parents[] = {UNDO_DOUBT, UNDO_OUTSIDE, thread_home(thread)->scope};

    for (size_t i = 0; thread->doubt && i < COUNT_OF(parents); i++)
        change_add(thread->instance, CHANGE_UNRECORD)->record = (struct undo_record){
            .ref = thread->instance->work.ref, .parent = parents[i], .seq = thread->doubt};
    thread->doubt = 0;
}

void step_doubt(struct thread *thread, struct span why)
{
    const struct statement *statement = thread->statement;

    if (!statement->compensation || statement->kind == STATEMENT_SCOPE)
        return;
    step_forget_doubt(thread);
    thread->last_key = step_key(thread);
    thread_eventf(thread, EVENT_IN_DOUBT, "%s: %.*s", statement->label, SPAN_ARGS(why));
    thread->doubt = scope_record(thread, statement, 0, why);
}

void step_commit(struct thread *thread, struct datum *output)
{
    const struct statement *statement = thread->statement;

    thread->last_key = step_key(thread);
    thread_assign(thread, statement, output);
    if (thread->doubt)
        step_forget_doubt(thread);
    if (statement->compensation)
        scope_record(thread, statement, 0, (struct span){0});
    thread_pass(thread, statement);
}

void scope_finish(struct thread *thread)
{
    const struct statement *statement = thread->statement;

    if (statement->parent) {
        thread_pass(thread, statement);
        return;
    }
    const struct statement *call = thread_top(thread)->statement;
    if (!call) {
        reply_with_result(thread, thread_top(thread)->datum);
        instance_end(thread->instance, WORK_COMPLETED, (struct span){0});
        return;
    }
    struct datum *result = datum_share(thread_top(thread)->datum);
    thread_pop(thread);
    thread->returning = false;
    thread_assign(thread, call, result);
    thread_pass(thread, call);
}

void scope_commit(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct instance *instance = thread->instance;
    int64_t scope = thread_top(thread)->scope;
    bool has_children = thread_top(thread)->has_children;

    if (statement->scope_kind == SCOPE_ATOMIC) {
        transaction_close(instance);
        instance->atomic = NULL;
        thread->restarts = 0;
        thread->scope_account = (struct account){0};
        outgoing_commit(thread, instance_point(instance));
    }
    if (scope && (scope != UNDO_ROOT || statement->scope_kind == SCOPE_ATOMIC))
        thread_event(thread, EVENT_COMMITTED, (struct span){0})->point = instance_point(instance);
    thread_pop(thread);
    if (scope == UNDO_ROOT && !statement->compensation)
        scopes_add(&instance->remains, UNDO_ROOT); /* this spares nearly every instance a record */
    else if (statement->compensation || has_children)
        scope_record(thread, statement, scope, (struct span){0});
    /*
     * scope_finish is left for later. It may end the instance and free the thread, which the caller
     * still needs if this was a step.
     */
    thread->state = THREAD_SENDING;
}

void scope_keep_if_held(struct instance *instance, int64_t scope)
{
    if (instance->hold > scope)
        scopes_add(&instance->remains, scope);
}

void scope_abandon(struct thread *thread)
{
    const struct thread_frame *frame = thread_top(thread);
    const struct statement *statement = frame->statement;

    if (frame->has_children)
        scope_keep_if_held(thread->instance, frame->scope);
    thread_pop(thread);
    thread_pass(thread, statement);
}
