/* What runs each kind of statement, and the statements that need no file of their own. */
#include "flow/run/execute.h"

static void execute_set(struct thread *thread)
{
    const struct statement *set = thread->statement;
    const struct datum *old = thread->variables->values[set->variable];
    struct value value;

    if (datum_is_growable(old) && expression_appends_to(set->value, set->variable)) {
        if (thread_append(thread, set->value, set->variable))
            thread_pass(thread, set);
        return;
    }
    if (!thread_evaluate(thread, set->value, NULL, &value))
        return;
    struct datum *datum = datum_of_value(value);
    datum_follow(datum, old);
    thread_assign(thread, set, datum);
    thread_pass(thread, set);
}

static void execute_return(struct thread *thread)
{
    struct value result = {.kind = VALUE_NULL};

    if (thread->statement->value &&
        !thread_evaluate(thread, thread->statement->value, NULL, &result))
        return;
    struct thread_frame *flow = thread_find(thread, FRAME_FLOW);
    bool answers = !flow->statement && thread->instance->questions.count > 0;
    if (answers && result.kind != VALUE_NULL && !reply_check(thread, result))
        return;
    datum_put(&flow->datum, datum_of_value(result));
    thread->returning = true;
    thread_pass(thread, thread->statement);
}

/*
 * Evaluates the text of a `log`, `throw`, `suspend` or `terminate`. That is only shown to people,
 * so unlike a command's argument it may be null.
 */
static bool describe(struct thread *thread, struct span *text)
{
    struct value value;
    struct error error;

    if (!thread_evaluate(thread, thread->statement->value, NULL, &value))
        return false;
    *text = SPAN("null");
    return value.kind == VALUE_NULL ||
           thread_accept(thread,
                         value_to_text(value, &thread->instance->engine->scratch, text, &error),
                         &error);
}

static void execute_throw(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct climb climb = {thread, thread->depth};
    struct span text = span_of(statement->name);

    for (struct thread_frame *frame; !statement->name && (frame = climb_out(&climb));) {
        if (frame->catching) {
            fault_throw(thread, FAULT_ERROR, datum_share(frame->datum));
            return;
        }
    }
    if (!statement->value || describe(thread, &text))
        fault_raise(thread, statement->name, 0, "%.*s", SPAN_ARGS(text));
}

static void execute_suspend(struct thread *thread)
{
    struct span reason;

    if (!describe(thread, &reason))
        return;
    thread_pass(thread, thread->statement);
    fault_throw(thread, FAULT_SUSPEND, datum_of_text(reason));
    thread->fault.asked = true;
}

static void execute_terminate(struct thread *thread)
{
    struct span reason;

    if (describe(thread, &reason))
        fault_throw(thread, FAULT_TERMINATE, datum_of_text(reason));
}

static void execute_log(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct span text;

    if (!describe(thread, &text))
        return;
    thread_event(thread, EVENT_LOG, text);
    instance_tell(instance, text);
    thread_pass(thread, thread->statement);
}

static void execute_hold(struct thread *thread)
{
    thread->instance->hold = instance_count(thread->instance);
    thread_event(thread, EVENT_HOLD, SPAN("the point of no return"));
    thread_pass(thread, thread->statement);
}

void statement_execute(struct thread *thread)
{
    /* Clauses have no row, since their blocks run them. */
    static void (*const by_kind[])(struct thread * thread) = {
        [STATEMENT_SCOPE] = scope_enter,         [STATEMENT_SET] = execute_set,
        [STATEMENT_RUN] = step_execute,          [STATEMENT_SQL] = sql_execute,
        [STATEMENT_RECEIVE] = wait_execute,      [STATEMENT_SEND] = send_execute,
        [STATEMENT_ASK] = send_execute,          [STATEMENT_PUBLISH] = send_execute,
        [STATEMENT_CALL] = block_call,           [STATEMENT_START] = send_execute,
        [STATEMENT_DELAY] = wait_execute,        [STATEMENT_LISTEN] = wait_execute,
        [STATEMENT_COMPENSATE] = unwind_execute, [STATEMENT_HOLD] = execute_hold,
        [STATEMENT_THROW] = execute_throw,       [STATEMENT_IF] = block_if,
        [STATEMENT_WHILE] = block_while,         [STATEMENT_FOR] = block_for,
        [STATEMENT_PARALLEL] = block_parallel,   [STATEMENT_RETURN] = execute_return,
        [STATEMENT_SUSPEND] = execute_suspend,   [STATEMENT_TERMINATE] = execute_terminate,
        [STATEMENT_LOG] = execute_log,           [STATEMENT_REPLY] = reply_execute,
    };

    struct loop *loop = thread->instance->engine->loop;
    const struct datum *fault = thread->fault.value;
    size_t drawn = loop->sequences.count;

    by_kind[thread->statement->kind](thread);
    if (loop->sequences.count > drawn && thread->fault.value != fault)
        sequences_give_back(&loop->sequences, loop->journal, drawn);
}
