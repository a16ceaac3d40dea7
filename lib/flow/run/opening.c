/*
 * Giving a flow its first message. Where it opens with several receives, the message says which of
 * them it is for, so the saved state need not.
 */
#include "flow/run/execute.h"
#include "journal/queue.h"

/* The first opening receive, from this one on, that takes the message's type; or NULL. */
static const struct statement *first_of_type(struct engine *engine, const struct statement *receive,
                                             const struct message *message)
{
    const char *type = arena_text(&engine->scratch, message->type);

    while (receive && !(receive->name && type_matches(receive->name, type)))
        receive = receive->next_opener;
    return receive;
}

/* A `where` that faults rejects the message, as it did when the message was routed. */
static bool accepts(struct engine *engine, const struct program *program,
                    const struct statement *receive, const struct message *message)
{
    struct evaluation evaluation = {.arena = &engine->scratch,
                                    .subject = message,
                                    .filter = true,
                                    .directory = program->directory};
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

/* The first opening receive whose type and `where` match the message; or NULL. */
static const struct statement *find_taker(struct engine *engine, const struct program *program,
                                          const struct message *message)
{
    const struct statement *receive = first_of_type(engine, program->flow->activation, message);

    while (receive && !accepts(engine, program, receive, message))
        receive = first_of_type(engine, receive->next_opener, message);
    return receive;
}

bool opening_has_receive(struct engine *engine, const struct program *program,
                         const struct message *message)
{
    return find_taker(engine, program, message);
}

const struct statement *opening_for(struct engine *engine, const struct program *program,
                                    const struct message *message)
{
    const struct statement *first = program->flow->activation;

    if (!first->next_opener || !message)
        return first;
    const struct statement *receive = find_taker(engine, program, message);

    receive = receive ? receive : first_of_type(engine, first, message);
    return receive ? receive : first;
}

const struct statement *opening_choose(struct thread *thread)
{
    const struct program *program = thread->variables->program;

    if (!program->flow->activation->next_opener)
        return program->flow->activation;
    struct value input = datum_value(thread->instance, thread->variables->input);

    return opening_for(thread->instance->engine, program,
                       input.kind == VALUE_MESSAGE ? input.message : NULL);
}

/* Whether the instance's message was addressed to its flow, as by `start`, and not routed there. */
static bool is_addressed(struct instance *instance)
{
    SCOPED_ARENA arena = {0};
    struct chunk_head head;
    struct chunk chunk;

    return chunk_find(instance->engine->journal, instance->message.id, &chunk, &arena) &&
           chunk_unpack_head(&chunk, &head) && head.port.size > 0;
}

bool opening_takes_again(struct instance *instance)
{
    struct engine *engine = instance->engine;
    int64_t queue = ref_queue(instance->work.ref);
    const struct program *old = program_get(&engine->programs, queue, instance->work.version);
    const struct program *new = program_get(&engine->programs, queue, 0);

    if (!old || !new || !new->flow->activation->name ||
        (!old->flow->activation->next_opener && !new->flow->activation->next_opener))
        return true;
    return find_taker(engine, new, &instance->message) ||
           (is_addressed(instance) && !find_taker(engine, old, &instance->message));
}

bool opening_check(struct thread *thread)
{
    struct instance *instance = thread->instance;
    const struct program *program = thread->variables->program;
    const struct statement *first = program->flow->activation;

    if (!first->next_opener || program->queue != ref_queue(instance->work.ref) ||
        first_of_type(instance->engine, first, &instance->message) || is_addressed(instance))
        return true;
    fault_suspend(thread,
                  "no receive that starts this version takes the type %.*s; deploy one that does, "
                  "and --restart the instance",
                  SPAN_ARGS(instance->message.type));
    return false;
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
           (flow_starts_from_all(flow) &&
            first_of_type(thread->instance->engine, flow->activation, message));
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
