/*
 * What the helpers for databases share: running each call's statements exactly once.
 *
 * A call's key goes into the table sagabox_keys in the transaction that runs its statements, and
 * before them. So a repeat waits for an earlier attempt that is still under way, and then finds the
 * key, with the rows that were answered, if and only if that attempt committed.
 */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "client/transaction.h"

#define TRANSACT_TABLE                                                                             \
    "CREATE TABLE IF NOT EXISTS sagabox_keys (key TEXT NOT NULL PRIMARY KEY, at BIGINT NOT NULL, " \
    "response TEXT); CREATE INDEX IF NOT EXISTS sagabox_keys_at ON sagabox_keys (at)"

/* How a step of a transaction has ended. All but the first come with an error's text. */
enum sql_result {
    SQL_DONE,
    SQL_REFUSED,
    SQL_TIMED_OUT,
    SQL_UNAVAILABLE,
    SQL_AGAIN, /* a lost connection or a conflict; a new transaction may well succeed */
};

/* The rows that a statement gives, as JSON objects. */
struct result_rows;

/* Begins a column of the row at hand. The caller appends its value to the buffer. */
struct buffer *rows_column(struct result_rows *rows, const char *name);
enum sql_result rows_end_row(struct result_rows *rows, struct error *error);

struct transaction_plan {
    const char *address;
    bool writing;     /* if so, the transaction needs the key table */
    int64_t patience; /* after waiting this long for a lock, the database counts as unavailable */
    int64_t timeout;  /* the longest that any statement may take, or NEVER */
    enum sql_isolation isolation; /* a driver may give a stricter one */
};

struct sql_driver {
    /* Connects if need be. The transaction may then stay open while the helper waits for calls. */
    enum sql_result (*begin)(const struct transaction_plan *plan, struct error *error);
    /* `values` is a JSON array, `timeout` may be 0 and `rows` NULL. */
    enum sql_result (*run)(const char *text, struct span values, int64_t timeout,
                           struct result_rows *rows, struct error *error);
    /* If it fails, *in_doubt says whether it may have taken effect all the same. */
    enum sql_result (*commit)(bool *in_doubt, struct error *error);
    /* Follows every begin. Rolls back what was not committed. */
    void (*end)(void);
    const int64_t *changed; /* how many rows the last statement has changed, or -1 if unknown */

    /* Takes an array of keys and a time in seconds. Adds them, and gives those that are new. */
    const char *claim;
    const char *recall;   /* gives a key's response */
    const char *remember; /* takes a response and its key */
    const char *sweep;    /* removes a few thousand keys from before a time */

    /*
     * May be NULL. Does what `run` would do for each of the first *done of `values`, in fewer round
     * trips; *done may be 0. Each of those has then changed one row. A failure does not say which
     * of them caused it.
     */
    enum sql_result (*run_merged)(const char *text, const struct span *values, size_t count,
                                  int64_t timeout, size_t *done, struct error *error);
};

/* Answers calls until there are no more. */
void transact_serve(const struct sql_driver *driver);
