/*
 * `sql`. Outside an atomic scope it is a step. Inside one it is only collected, and the end of the
 * scope is the step, which runs them all as one transaction before anything else takes effect.
 * A read there is a step too, which first runs what has been collected; see transaction.h.
 *
 * Once such a step may have committed, the only way on is to repeat it, under the same key, until
 * the database answers. Until then its scope is not rolled back, by a fault or by a runner's death.
 */
#include "base/clock.h"
#include "client/database.h"
#include "flow/run/transaction.h"
#include "process/helper.h"

/* The time-out of a statement whose scope has no time left, as may happen after a doubt. */
enum { SHORTEST_TIMEOUT = 100 };

static const struct outgoing *first_collected(const struct instance *instance)
{
    for (size_t i = 0; i < instance->outgoing_count; i++)
        if (outgoing_is_sql(&instance->outgoing[i]))
            return &instance->outgoing[i];
    return NULL;
}

static bool is_in_atomic(const struct thread *thread)
{
    return thread_is_within(thread, thread->instance->atomic);
}

bool sql_is_step(const struct thread *thread)
{
    const struct statement *statement = thread->statement;

    if (!statement || !thread->leaving)
        return statement && statement->kind == STATEMENT_SQL &&
               (!is_in_atomic(thread) || transaction_is_read(thread));
    return thread == thread->instance->atomic && statement->kind == STATEMENT_SCOPE &&
           statement->scope_kind == SCOPE_ATOMIC && first_collected(thread->instance);
}

bool sql_may_have_committed(const struct thread *thread)
{
    bool sent = thread->job ? thread->job->started : thread->state == THREAD_STEPPING;

    return (sent || thread->account.doubt) && sql_is_step(thread) && !transaction_is_read(thread);
}

/* Appends the thread's statement with its values. Gives its database's name; NULL on a fault. */
static const char *bind(struct thread *thread, struct buffer *to)
{
    const struct statement *statement = thread->statement;
    struct arena *arena = &thread->instance->engine->scratch;
    struct value with = {VALUE_OBJECT, .text = SPAN("{}")};
    struct message message = {0};
    struct database database = {0};
    struct error error;

    if (statement->with && !thread_evaluate(thread, statement->with, NULL, &with))
        return NULL;
    bool ok = database_open(&database, statement->database->url,
                            thread->variables->program->directory, arena, &error) &&
              value_to_message(with, arena, &message, &error) &&
              query_bind(statement->query, &message, to, &error);
    return thread_accept(thread, ok, &error) ? database.name : NULL;
}

void sql_execute(struct thread *thread)
{
    struct instance *instance = thread->instance;
    SCOPED_BUFFER bound = {0};

    if (sql_is_step(thread)) {
        step_execute(thread);
        return;
    }
    const char *database = bind(thread, &bound);
    if (database) {
        *APPEND(instance->outgoing, instance->outgoing_count) =
            (struct outgoing){OUTGOING_SQL, .to = datum_of_text(span_of(database)),
                              .body = datum_of_text(buffer_span(&bound))};
        thread_pass(thread, thread->statement);
    }
}

/*
 * Appends the statements that the scope has collected, and then the read that the thread stands at,
 * if any. Returns what bind does.
 */
static const char *gather(struct thread *thread, struct buffer *to)
{
    struct instance *instance = thread->instance;

    for (size_t i = 0; i < instance->outgoing_count; i++) {
        if (instance->outgoing[i].kind != OUTGOING_SQL)
            continue;
        buffer_add_text(to, to->size > 0 ? "," : "");
        buffer_add(to, datum_value(instance, instance->outgoing[i].body).text);
    }
    if (thread->leaving)
        return arena_text(&instance->engine->scratch,
                          datum_value(instance, first_collected(instance)->to).text);
    buffer_add_text(to, to->size > 0 ? "," : "");
    return bind(thread, to);
}

bool sql_prepare(struct job *job)
{
    struct thread *thread = job->thread;
    struct buffer statements = {0};
    const char *database =
        is_in_atomic(thread) ? gather(thread, &statements) : bind(thread, &statements);
    int64_t deadline = deadline_of(thread, true);

    job->members = arena_keep(&statements, &job->arena);
    job->database = arena_text(&job->arena, span_of(database));
    /*
     * Stopping a transaction from here would leave it in doubt, so the database is given the
     * scope's deadline as a time-out.
     */
    if (deadline != NEVER) {
        int64_t left = MAX(deadline - thread->instance->engine->now, SHORTEST_TIMEOUT);
        job->timeout = job->timeout > 0 ? MIN(job->timeout, left) : left;
    }
    if (database)
        transaction_prepare(job);
    return database;
}

static bool wants_rows(const struct thread *thread)
{
    return !thread->leaving && thread->statement->variable != NO_VARIABLE;
}

static void end(void *context)
{
    struct job *job = context;
    const struct body *rows = &job->call->outcome.output;

    job->outcome = job->call->outcome;
    /*
     * OUTCOME_BAD forbids retries, which suits a port's messages. A step has exactly the retries
     * that it asks for, so here it is an ordinary failure.
     */
    if (job->outcome.kind == OUTCOME_BAD)
        job->outcome.kind = OUTCOME_FAILED;
    if (job->outcome.kind == OUTCOME_OK && wants_rows(job->thread))
        job->output = datum_of_message((struct span){rows->bytes, (size_t)rows->size}, FORMAT_JSON);
    job_end(job);
}

void sql_start(struct job *job)
{
    struct thread *thread = job->thread;
    struct transaction transaction = {job->members, job->timeout, .wants_rows = wants_rows(thread)};
    struct database_link link;
    struct database database;
    struct buffer key = {0};
    struct error error;

    step_add_key(thread->instance,
                 is_in_atomic(thread) ? transaction_describe(job, &transaction) : step_key(thread),
                 &key);
    job->call = arena_take(&job->arena, sizeof *job->call);
    *job->call = (struct call){arena_keep(&key, &job->arena), .arena = &job->arena, .ended = end,
                               .context = job};
    if (database_open(&database, job->database, NULL, &job->arena, &error) &&
        transaction_reach(job, &database, &link, &error)) {
        database_call(&link, &transaction, job->call);
        if (transaction.part == TRANSACTION_FIRST)
            job->call->heard = transaction_hear;
        return;
    }
    job->call->outcome =
        (struct outcome){OUTCOME_STALLED, .reason = arena_copy(&job->arena, span_of(error.text))};
    end(job);
}
