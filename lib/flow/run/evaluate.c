/* Expressions, evaluated with a thread's variables. */
#include "flow/run/execute.h"

bool thread_accept(struct thread *thread, bool ok, const struct error *error)
{
    if (ok)
        return true;
    if (error->status != STATUS_ATTENTION)
        journal_fail(thread->instance->engine->journal, error);
    fault_raise(thread, "expression", 0, "line %zu: %s", thread->statement->line, error->text);
    return false;
}

static bool read_variable(void *context, size_t slot, struct value *value, struct error *error)
{
    struct thread *thread = context;

    *value = cell_value(thread->instance, thread->variables->cells[slot]);
    return value->kind != VALUE_NULL || journal_check(thread->instance->engine->journal, error);
}

bool thread_evaluate(struct thread *thread, const struct expression *expression,
                     const struct message *subject, struct value *value)
{
    struct evaluation evaluation = {.arena = &thread->instance->engine->scratch,
                                    .subject = subject,
                                    .filter = subject != NULL,
                                    .directory = thread->variables->program->directory,
                                    .variable = read_variable,
                                    .delivered = delivered_to,
                                    .context = thread};
    struct error error;

    return thread_accept(thread, expression_evaluate(expression, &evaluation, value, &error),
                         &error);
}

bool thread_text(struct thread *thread, const struct expression *expression, struct span *text)
{
    struct value value;
    struct error error;

    if (!thread_evaluate(thread, expression, NULL, &value))
        return false;
    if (value_to_text(value, &thread->instance->engine->scratch, text, &error))
        return true;
    error_add_context(&error, "%.*s", SPAN_ARGS(expression_source(expression)));
    return thread_accept(thread, false, &error);
}

bool thread_test(struct thread *thread, const struct expression *condition,
                 const struct message *subject, bool *truth)
{
    struct arena *scratch = &thread->instance->engine->scratch;
    struct value value;
    struct error error;

    return thread_evaluate(thread, condition, subject, &value) &&
           thread_accept(thread, value_to_bool(value, scratch, truth, &error), &error);
}
