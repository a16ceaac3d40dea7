/*
 * What the files of the PostgreSQL side of the seam share.
 *
 *     postgres.c     opening a box, making one and upgrading one
 *     transaction.c  the write lock, and commits whose answer is lost
 *     connection.c   making a connection, and telling why that failed
 *     batch.c        joining the rows of like writes into one statement
 *     pipeline.c     sending statements, and reading their answers
 *     steady.c       keeping the answers that most transactions need
 *     server.c       what only a server needs: tokens, blobs, notifications, trust
 */
#pragma once

#include "base/stall.h"
#include "db/driver.h"
#include "db/postgres/libpq.h"

/*
 * The first key of the box's two-key advisory locks. They cannot clash with tokens, which are locks
 * with one key.
 */
#define LOCK_CLASS "1398892385"

/* How a statement goes to the server. An array is sent in the span of a value of its own kind. */
enum pg_form {
    FORM_ONE,
    FORM_MANY, /* a write for many rows: each argument that varies is an array */
    FORM_EACH, /* a query for many keys: the last argument is an array */
    FORM_COUNT,
};

/* What is kept of a steady query. */
struct pg_steady {
    struct db_value argument;
    struct pg_result *answer; /* or NULL */
    bool is_listed;           /* in the connection's `steady` */
    bool was_used;            /* since the lock was last taken */
};

struct pg_statement {
    /* Whether each form is prepared on the server, once that has read all that was sent. */
    bool known[FORM_COUNT];
    struct db_write write; /* if the statement is a write */
    uint32_t varying;      /* a bit for each argument that has differed within a batch */
    struct pg_steady steady;
    struct pg_result *result;
    int row;
};

/* A statement whose answer is still to come. */
struct pg_request {
    struct db_rows *rows;
    enum pg_form form;
    enum { REQUEST_PREPARE, REQUEST_NOTHING, REQUEST_FENCE, REQUEST_ROWS } kind;
    int64_t fence; /* how many rows it must change */
};

struct postgres {
    struct pg_conn *connection; /* NULL once it is lost */
    int pid;
    int64_t identity; /* of the box */

    int64_t mark;    /* tells this process's commits from others' */
    int64_t planned; /* when the server last made its plans, by clock_steady */
    bool owns;       /* it holds an owner's token, which a new connection would not */
    bool wrote;
    bool has_open_fence;    /* a fenced write has yet to be answered */
    struct stall *for_lock; /* the wait for the write lock, while there is one */
    bool lock_is_busy;      /* the wait for the write lock ran out */

    struct pg_request *requests;
    size_t request_count;
    size_t unanswered; /* bytes of arguments */
    bool is_posted;    /* the server has all the requests, and answers them without being asked */
    struct pg_batch *batches;
    size_t batch_count;
    size_t batched;          /* bytes of arguments */
    struct db_rows **steady; /* the steady queries that are in use */
    size_t steady_count;

    int bell;     /* an epoll of the socket and of `rung`; all three are made on demand */
    int rung;     /* an eventfd, for notifications that have been read from the socket */
    int lifeline; /* an epoll of the socket's end */
};

PRINTF(3, 4) void postgres_fail(struct db *db, enum status status, const char *format, ...);

/* Gives a connection in pipeline mode, or fails the database. */
void postgres_connect(struct db *db);
void postgres_disconnect(struct db *db);

/*
 * Waits for the next result, which the caller clears. NULL ends a statement's results, and is also
 * given if the connection is lost.
 */
struct pg_result *postgres_await(struct db *db, struct pg_conn *connection);

/* Waits until all that is queued has been sent. */
void postgres_flush(struct db *db);

/* Fails the database with a statement's error, or with the connection's if `result` is NULL. */
void postgres_fail_result(struct db *db, const struct pg_result *result);

/* Starts over on a new connection, with the failure forgotten. False if there is none to be had. */
bool postgres_reconnect(struct db *db);

/* Queues a statement. */
void pipeline_add(struct pg_request request, const struct db_value *arguments);
#define pipeline_send(db, sql, ...)                                                                \
    pipeline_add((struct pg_request){db_statement(db, sql), FORM_ONE, REQUEST_NOTHING, 0},         \
                 DB_ARGUMENTS(__VA_ARGS__))

/* One round trip, which collects every answer. */
void pipeline_sync(struct db *db);

/* Begins that round trip, and leaves the server at work. The next statement waits for its end. */
void pipeline_post(struct db *db);

/* Whether no transaction is open, or about to be. */
bool pipeline_is_idle(struct db *db);

struct pg_statement *prepared_of(struct db_rows *rows);

void batch_add(struct db_rows *rows, const struct db_write *write,
               const struct db_value *arguments);

/* Moves all that is batched to the pipeline; or drops it, if the database has failed. */
void batch_flush(struct db *db);

/* What db_server's query_each does, as one statement with an array of the keys. */
struct db_rows *batch_query_each(struct db_rows *rows, const struct db_value *arguments,
                                 size_t width, const struct db_key *keys, size_t count);

/* Sends all that is batched and then a query, and waits for the answer. Its rows are then read. */
void pipeline_ask(struct db_rows *rows, enum pg_form form, const struct db_value *arguments);
struct db_rows *pipeline_first_row(struct db_rows *rows);

/* The first queues the steady queries behind the lock, and the second keeps their answers. */
void steady_ask(struct db *db);
void steady_collect(struct db *db);

/* Drops the answers that a write to a table may change, or with NULL all of them. */
void steady_forget(struct db *db, const char *table);

struct db_rows *steady_query(struct db_rows *rows, const struct db_value *arguments);

struct db_rows *postgres_query(struct db_rows *rows, const struct db_value *arguments);
struct db_rows *postgres_next(struct db_rows *rows);
void postgres_done(struct db_rows *rows);
int64_t postgres_integer(struct db_rows *rows);
struct span postgres_span(struct db_rows *rows);

void postgres_begin(struct db *db);
void postgres_commit(struct db *db);
void postgres_rollback(struct db *db);

int server_watch(struct db *db, struct error *error);
bool server_check_trust(struct db *db, struct error *error);

extern const struct db_server postgres_server;
