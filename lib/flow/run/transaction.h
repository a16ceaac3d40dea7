/*
 * The transaction of an atomic scope that reads. It is open from the scope's first read to its end,
 * on a connection of its own, and takes one of the places that commands take.
 *
 * The instance is saved at the scope's end, with all that it has read and decided, before the
 * transaction is told to commit. After a crash it is therefore enough to ask whether it did. If so,
 * the instance goes on from what was saved; if not, the whole scope starts again.
 *
 * The connection is not stored, and is never kept by an instance that is idle. A scope that has
 * read, and has no connection, has lost its transaction, and can only start again.
 */
#pragma once

#include "client/database.h"
#include "flow/run/job.h"

/* Whether the thread stands at a `sql` that sets a variable in an atomic scope. */
bool transaction_is_read(const struct thread *thread);

/* For a job of an atomic scope: takes a place, if the job is the first read. */
void transaction_prepare(struct job *job);

/* For such a job, as it starts: fills in the rest of `transaction`, and returns its key. */
uint64_t transaction_describe(struct job *job, struct transaction *transaction);

/* As database_reach, on the scope's own connection if it has one. */
bool transaction_reach(struct job *job, const struct database *database, struct database_link *link,
                       struct error *error);

/*
 * The `heard` callback of a first read's call. The helper uses it to say that the transaction has
 * committed before.
 */
void transaction_hear(struct call *call, struct packet packet);

/*
 * Call it for a fault that would roll the scope back. If the scope's transaction has committed
 * before, as it may have in a restored box, it cannot be rolled back. The fault then becomes a
 * suspension, and this returns true.
 */
bool transaction_forbids(struct thread *faulted);

/*
 * Takes in the outcome of any job, and returns true if nothing is left to do about it. Otherwise
 * the caller treats it like any step's outcome, and calls transaction_note_failure after a failure.
 */
bool transaction_absorb(struct job *job);
void transaction_note_failure(struct thread *thread);

bool transaction_is_lost(const struct instance *instance);

/*
 * If an atomic scope has lost its transaction, and is not waiting for a retry, rolls it back to
 * start again. Returns whether it did.
 */
bool transaction_start_again(struct instance *instance);

/* Gives up the connection and the place, if there are any. What is still open is rolled back. */
void transaction_close(struct instance *instance);
