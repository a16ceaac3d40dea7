/*
 * Giving a flow its first message. Where it opens with several receives, the message says which of
 * them it is for, so the saved state need not.
 */
#include "flow/run/execute.h"
#include "journal/queue.h"

/* The first opening receive, from this one on, that takes the message's type; or NULL. */
static const struct statement *first_of_type(struct thread *thread, const struct statement *receive,
                                             const struct message *message)
{
    const char *type = arena_text(&thread->instance->engine->scratch, message->type);

    while (receive && !type_matches(receive->name, type))
        receive = receive->next_opener;
    return receive;
}

/* A `where` that faults rejects the message, as it did when the message was routed. */
static bool accepts(struct thread *thread, const struct statement *receive,
                    const struct message *message)
{
    struct engine *engine = thread->instance->engine;
    struct evaluation evaluation = {.arena = &engine->scratch,
                                    .subject = message,
                                    .filter = true,
                                    .directory = thread->variables->program->directory};
    struct value value;
    struct error error;
    bool truth = true;

    if (!receive->where || (expression_evaluate(receive->where, &evaluation, &value, &error) &&
                            value_to_bool(value, &engine->scratch, &truth, &error)))
        return truth;
    if (error.status != STATUS_ATTENTION)
        journal_fail(engine->journal, &error);
    return false;
}

const struct statement *opening_choose(struct thread *thread)
{
    const struct statement *first = thread->variables->program->flow->activation;

    if (!first->next_opener)
        return first;
    struct value input = datum_value(thread->instance, thread->variables->input);
    const struct message *message = input.kind == VALUE_MESSAGE ? input.message : NULL;
    const struct statement *typed = message ? first_of_type(thread, first, message) : NULL;

    for (const struct statement *receive = typed; receive;
         receive = first_of_type(thread, receive->next_opener, message))
        if (accepts(thread, receive, message))
            return receive;
    return typed ? typed : first;
}

void opening_execute(struct thread *thread)
{
    const struct statement *receive = opening_choose(thread);

    thread_assign(thread, receive, datum_share(thread->variables->input));
    if (receive->parent->kind == STATEMENT_LISTEN) {
        thread_enter(thread, receive);
        return;
    }
    for (size_t i = 0; i < thread->child_count; i++) {
        if (thread->children[i]->statement == receive) {
            thread_pass(thread->children[i], receive);
            return;
        }
    }
    thread_pass(thread, receive);
}

bool opening_has_type(struct thread *thread, const struct message *message)
{
    const struct flow *flow = thread->variables->program->flow;

    return span_equal(message->type, thread->instance->message.type) ||
           (flow_starts_from_all(flow) && first_of_type(thread, flow->activation, message));
}

/*
 * A step with --rate or --concurrency is not plain, since a new instance must not overtake those
 * that stand in line at its gate.
 */
static bool is_plain_step(const struct statement *statement)
{
    if (statement->kind != STATEMENT_RUN || statement_is_throttled(statement))
        return false;
    for (const struct word *word = statement->words; word; word = word->next)
        for (const struct word_piece *piece = word->pieces; piece; piece = piece->next)
            if (piece->expression && !expression_only_picks(piece->expression))
                return false;
    return !statement->value || expression_only_picks(statement->value);
}

const struct statement *opening_plain_step(const struct flow *flow)
{
    for (const struct statement *statement = flow->root; statement;) {
        if (statement->kind == STATEMENT_SCOPE && statement->scope_kind != SCOPE_ATOMIC)
            statement = statement->body;
        else if (statement == flow->opening && statement->kind == STATEMENT_RECEIVE)
            statement = statement->next;
        else
            return is_plain_step(statement) ? statement : NULL;
    }
    return NULL;
}
