#include "flow/run/transaction.h"

#include "base/random.h"

#include <inttypes.h>
#include <stdlib.h>

/* A scope that has started again this often waits between attempts, as in an outage. */
enum { MOST_PROMPT_RESTARTS = 100 };

struct open_transaction {
    struct database_link link; /* it has no helper until the first read starts */
    int64_t attempt;
    /* The transaction committed before, so its reads are given the rows of that time. */
    bool replays;
    struct arena arena;
};

/*
 * Finds the "mark": the outgoing item which says that the scope has read. Its body is the number of
 * the attempt.
 */
static const struct outgoing *find_mark(const struct instance *instance)
{
    return instance->outgoing_count > 0 && instance->outgoing->kind == OUTGOING_READ
               ? instance->outgoing
               : NULL;
}

bool transaction_is_read(const struct thread *thread)
{
    return thread == thread->instance->atomic && !thread->leaving && thread->statement &&
           thread->statement->kind == STATEMENT_SQL && thread->statement->variable != NO_VARIABLE;
}

void transaction_prepare(struct job *job)
{
    struct instance *instance = job->thread->instance;

    if (instance->transaction || !transaction_is_read(job->thread))
        return;
    instance->transaction = memory_new(sizeof *instance->transaction);
    instance->transaction->attempt = random_id();
    job_count_place(instance, 1);
}

void transaction_close(struct instance *instance)
{
    struct open_transaction *open = instance->transaction;

    if (!open)
        return;
    if (open->link.helper)
        database_release(&open->link);
    arena_release(&open->arena);
    free(open);
    instance->transaction = NULL;
    instance->engine->freed = true;
    job_count_place(instance, -1);
}

/*
 * A transaction that reads takes its key from the scope's start, since the key is needed before the
 * scope's end is reached.
 */
uint64_t transaction_describe(struct job *job, struct transaction *transaction)
{
    struct thread *thread = job->thread;
    struct instance *instance = thread->instance;
    const struct outgoing *mark = find_mark(instance);
    size_t depth = atomic_depth(instance);
    const struct thread_frame *frame = &thread->frames[depth - 1];
    int64_t deadline = deadline_around((struct climb){thread, depth}, true);

    transaction->isolation = frame->statement->isolation;
    if (thread->leaving && !mark)
        return step_key(thread);
    if (!transaction->isolation)
        transaction->isolation = SQL_ISOLATION_SERIALIZABLE;
    transaction->part = thread->leaving ? TRANSACTION_LAST
                        : mark          ? TRANSACTION_NEXT
                                        : TRANSACTION_FIRST;
    if (mark)
        span_to_count(datum_value(instance, mark->body).text, &transaction->attempt);
    else
        transaction->attempt = instance->transaction->attempt;
    if (deadline != NEVER)
        transaction->lifetime = MAX(deadline - instance->engine->now, job->timeout);
    return step_key_at(thread, frame->serial, frame->statement);
}

bool transaction_reach(struct job *job, const struct database *database, struct database_link *link,
                       struct error *error)
{
    struct instance *instance = job->thread->instance;
    struct supervisor *supervisor = &instance->engine->loop->supervisor;
    struct open_transaction *open = job->thread == instance->atomic ? instance->transaction : NULL;

    if (!open)
        return database_reach(database, supervisor, instance->engine, link, &job->arena, error);
    if (!open->link.helper) {
        if (!database_reach(database, supervisor, open, &open->link, &open->arena, error))
            return false;
        open->link.address = arena_copy(&open->arena, open->link.address);
        helper_reserve(open->link.helper);
    }
    *link = open->link;
    return true;
}

void transaction_hear(struct call *call, struct packet packet)
{
    const struct job *job = call->context;
    struct open_transaction *open = job->thread->instance->transaction;

    if (open)
        open->replays = packet.kind == PACKET_ITEM;
}

bool transaction_forbids(struct thread *faulted)
{
    struct instance *instance = faulted->instance;

    if (!instance->transaction || !instance->transaction->replays)
        return false;
    faulted->account.doubt = true;
    fault_suspend(faulted, "in doubt: %.*s, but its scope's transaction has committed before",
                  SPAN_ARGS(fault_describe(instance, faulted->fault.value)));
    return true;
}

/* The statements that were collected were sent along with this read, so the mark replaces them. */
static void mark_read(struct job *job)
{
    struct instance *instance = job->thread->instance;
    size_t kept = 0;

    for (size_t i = 0; i < instance->outgoing_count; i++) {
        if (instance->outgoing[i].kind == OUTGOING_SQL)
            outgoing_release(&instance->outgoing[i]);
        else
            instance->outgoing[kept++] = instance->outgoing[i];
    }
    instance->outgoing_count = kept;
    if (find_mark(instance))
        return;
    const char *attempt = arena_printf(&job->arena, "%" PRId64, instance->transaction->attempt);
    (void)APPEND(instance->outgoing, instance->outgoing_count);
    memmove(instance->outgoing + 1, instance->outgoing, kept * sizeof *instance->outgoing);
    *instance->outgoing =
        (struct outgoing){OUTGOING_READ, .to = datum_of_text(span_of(job->database)),
                          .body = datum_of_text(span_of(attempt))};
}

/*
 * Whether the thread's outage is counted for the whole scope. An outage that loses a scope its
 * transaction is one outage, however often the scope restarts.
 */
static bool shares_outage(const struct thread *thread)
{
    return thread == thread->instance->atomic && transaction_is_lost(thread->instance);
}

void transaction_note_failure(struct thread *thread)
{
    if (!shares_outage(thread))
        return;
    thread->scope_account.outage_tries = thread->account.outage_tries;
    thread->scope_account.outage_since = thread->account.outage_since;
}

bool transaction_absorb(struct job *job)
{
    struct thread *thread = job->thread;
    struct instance *instance = thread->instance;
    struct outcome *outcome = &job->outcome;
    bool reads = transaction_is_read(thread);

    if (thread != instance->atomic || !job->database || !(reads || find_mark(instance)))
        return false;
    if (reads && (outcome->kind == OUTCOME_OK || outcome->kind == OUTCOME_FAILED))
        mark_read(job);
    if (!reads || outcome->kind != OUTCOME_OK)
        transaction_close(instance);
    if (outcome->kind == OUTCOME_UNKNOWN) {
        thread->account.doubt = true;
        fault_suspend(thread, "%s: in doubt: %.*s", thread_scope_name(thread),
                      SPAN_ARGS(outcome->reason));
        return true;
    }
    if (reads || outcome->kind == OUTCOME_UNTRIED)
        thread->account.doubt = outcome->doubtful = false;
    if (outcome->kind == OUTCOME_UNTRIED && thread->restarts >= MOST_PROMPT_RESTARTS)
        outcome->kind = OUTCOME_LATER;
    if (outcome->kind == OUTCOME_UNTRIED) {
        /* If the thread already has a fault, handling that fault rolls the scope back. */
        if (thread->fault.kind == FAULT_NONE)
            atomic_roll_back(instance, outcome->reason);
        return true;
    }
    if (outcome->kind == OUTCOME_LATER && !outcome->doubtful && shares_outage(thread)) {
        thread->account.outage_tries = thread->scope_account.outage_tries;
        thread->account.outage_since = thread->scope_account.outage_since;
    }
    return false;
}

bool transaction_is_lost(const struct instance *instance)
{
    return instance->atomic && !instance->transaction && find_mark(instance) &&
           !sql_may_have_committed(instance->atomic);
}

bool transaction_start_again(struct instance *instance)
{
    if (!transaction_is_lost(instance) || instance->atomic->state == THREAD_RETRYING)
        return false;
    atomic_roll_back(instance, SPAN("its transaction was not kept open"));
    return true;
}
