/* What transact.c, which serves whole transactions, shares with the files that it calls on. */
#pragma once

#include "process/outcome.h"
#include "transact.h"

enum { MOST_TOGETHER = 1024, MOST_REPEATS = 3 };

struct result_rows {
    struct buffer json;
    int64_t most;      /* the most bytes that may be kept in memory */
    bool streams;      /* the rows go to the tool as they come, a line each */
    bool begun;        /* the row at hand has a column */
    size_t start;      /* of that row, in `json` */
    bool names_differ; /* an earlier row has shown that no two columns have one name */
    void (*heard)(void *context, struct span row); /* if set, it gets each row, and none is kept */
    void *context;
};

/*
 * A task is one call from the tool. `struct transaction` in client/database.h describes its fields.
 */
struct sql_task {
    struct span key; /* as a JSON string, with its quotes */
    struct span statements;
    int64_t timeout, most;
    bool streams; /* it only reads, and its rows are an item that comes before the reply */
    enum sql_isolation isolation;
    enum transaction_part part;
    int64_t attempt, lifetime;
    struct row_removal removal;
    bool ran;          /* its key was new to this transaction */
    bool changed_none; /* one of its statements has changed no row */
    bool stays;        /* the row that it was to remove was still in the query's result */
    bool doubtful;
    struct span response;
};

struct sql_session {
    const struct sql_driver *driver;
    const char *address;
    struct sql_task tasks[MOST_TOGETHER];
    size_t count;
    size_t unswept;
    bool removals_work; /* a row has been seen to leave its query's result */
    enum { MERGING_ALLOWED, MERGING_FAILED, MERGING_OFF } merging; /* for the tasks at hand */
    struct buffer values;
    struct result_rows claimed, rows;
    struct arena arena;
    struct error error;
};

/* Refuses rows that take more than `most` bytes. */
enum sql_result rows_check_size(size_t size, int64_t most, struct error *error);

/* Begins a transaction for these tasks. The driver's `end` must follow, whatever the result. */
enum sql_result session_begin(struct sql_session *session, const struct sql_task *tasks,
                              size_t count);

/* Adds the tasks' keys to the table, and leaves those that are new in `claimed`. */
enum sql_result session_claim(struct sql_session *session, const struct sql_task *tasks,
                              size_t count);

/* Runs a task's statements, and makes their rows its response if it wants them. */
enum sql_result session_run(struct sql_session *session, struct sql_task *task);

/*
 * session_remember stores a response under a task's key. session_recall reads the stored response
 * into the task.
 */
enum sql_result session_remember(struct sql_session *session, const struct sql_task *task,
                                 struct span response);
enum sql_result session_recall(struct sql_session *session, struct sql_task *task);

/* These queue a task's reply, whose reason is the session's error. */
void session_reply(struct sql_session *session, const struct sql_task *task,
                   enum outcome_kind kind);
void session_answer(struct sql_session *session, const struct sql_task *task,
                    enum sql_result result);

/*
 * leftover.c: after some tasks have run, checks that each row that one was to remove has gone. If
 * not, it gives SQL_REFUSED, sets *reached to the first task at fault, and sets `stays` in each
 * such task. From then on, the result for such a task is that of leftover_refuse.
 */
enum sql_result leftover_check(struct sql_session *session, struct sql_task *tasks, size_t count,
                               size_t *reached);
enum sql_result leftover_refuse(struct sql_session *session);

/*
 * merging.c: sets *alike to the number of leading tasks that have the same statement, and offers
 * those to the driver to run together. *done is how many it has run. If this sets MERGING_FAILED,
 * the transaction must be repeated without merging.
 */
enum sql_result merging_run(struct sql_session *session, const struct sql_task *tasks, size_t count,
                            size_t *alike, size_t *done);

/* dialogue.c: serves a call that is only a part of a transaction. */
void dialogue_serve(struct sql_session *session, struct sql_task *task);

/* Rolls back the transaction that such calls have left open, if there is one. */
void dialogue_end(struct sql_session *session);
