/*
 * The seam between the journal and its database. Failure sticks, as journal/journal.h describes.
 * Statements are cached by the address of their text, which must therefore be a constant. They are
 * written in what SQLite and PostgreSQL share; INDEXED BY is allowed too, as a hint for SQLite.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct db;
struct db_rows;

struct db_schema {
    int version;
    const char *const *sqlite; /* both end with NULL */
    const char *const *postgres;
    void (*migrate)(struct db *db); /* from an older version, in a transaction */
};

/* What is done about a database that is missing, or older. Else it reads as empty, or is refused.
 */
struct db_access {
    bool create;
    bool upgrade_directory;
    bool upgrade_server;
};

/* A directory or a URL. An upgrade fails with STATUS_LATER while an older tool has it open. */
struct db *db_open(const char *address, const struct db_schema *schema, struct db_access access,
                   struct error *error);
void db_close(struct db *db);

/* What to call it: a path with no links in it, or a URL with no password. */
const char *db_name(const struct db *db);

/* What opens it: its name, with any password. */
const char *db_address(const struct db *db);

/* Whether a server holds it, so that db/server.h applies. */
bool db_is_shared(const struct db *db);

/* Where its users on this host keep scratch files. With SQLite, the directory that holds it. */
const struct db_folder *db_folder(const struct db *db);

bool db_check(const struct db *db, struct error *error);
bool db_has_failed(const struct db *db);
void db_fail(struct db *db, const struct error *error);

/* One writer at a time, across all processes. A commit that changed something wakes the others. */
void db_begin(struct db *db);
bool db_commit(struct db *db, struct error *error);
void db_rollback(struct db *db);

/* Before acting on a read outside those: makes a dead process's last commit durable, or void. */
void db_settle(struct db *db);

void db_begin_reading(struct db *db);
void db_end_reading(struct db *db);

int db_watch(struct db *db, struct error *error);

/* Runs the database's own check of its files, and appends a line for each fault. */
void db_verify(struct db *db, struct buffer *faults);

bool db_check_trust(struct db *db, struct error *error);

/* An argument. Empty text and empty bytes are NULL. */
struct db_value {
    enum { DB_END, DB_INTEGER, DB_TEXT, DB_BYTES } kind;
    int64_t integer;
    struct span span;
};

#define INTEGER(value) ((struct db_value){.kind = DB_INTEGER, .integer = (value)})
#define TEXT(value) ((struct db_value){.kind = DB_TEXT, .span = (value)})
#define BYTES(value) ((struct db_value){.kind = DB_BYTES, .span = (value)})
#define NO_ARGUMENTS ((struct db_value){.kind = DB_END})

/* Runs a statement whose parameters are ?1, ?2 and so on. Gives the number of rows it changed. */
#define db_run(db, sql, ...)                                                                       \
    db_run_with(db, sql, (const struct db_value[]){__VA_ARGS__, NO_ARGUMENTS})
int64_t db_run_with(struct db *db, const char *sql, const struct db_value *arguments);

/*
 * The same, but without waiting for a server's answer: a failure may show only at the next query,
 * or at the commit. A fenced statement must change exactly one row, or else the commit fails.
 */
#define db_send(db, sql, ...)                                                                      \
    db_send_with(db, sql, (const struct db_value[]){__VA_ARGS__, NO_ARGUMENTS}, false)
#define db_send_fenced(db, sql, ...)                                                               \
    db_send_with(db, sql, (const struct db_value[]){__VA_ARGS__, NO_ARGUMENTS}, true)
void db_send_with(struct db *db, const char *sql, const struct db_value *arguments, bool fenced);

/* Gives a query's first row, or NULL. Call db_next until that is NULL, or else db_done. */
#define db_query(db, sql, ...)                                                                     \
    db_query_with(db, sql, (const struct db_value[]){__VA_ARGS__, NO_ARGUMENTS})
struct db_rows *db_query_with(struct db *db, const char *sql, const struct db_value *arguments);
struct db_rows *db_next(struct db_rows *rows);
void db_done(struct db_rows *rows);

/* These read a row's columns from left to right. NULL is 0, the empty span or NULL. */
int64_t db_integer(struct db_rows *rows);
struct span db_span(struct db_rows *rows); /* valid until the row changes */
struct span db_copy(struct db_rows *rows, struct arena *arena);
const char *db_text(struct db_rows *rows, struct arena *arena);

/* The one integer of a query's first row, or 0 if there is none. Ends the query. */
int64_t db_only(struct db_rows *rows);
