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

#define DB_ARGUMENTS(...) ((const struct db_value[]){__VA_ARGS__, NO_ARGUMENTS})

/* Runs a statement whose parameters are ?1, ?2 and so on, and waits for it. */
#define db_run(db, sql, ...) db_run_with(db, sql, DB_ARGUMENTS(__VA_ARGS__))
void db_run_with(struct db *db, const char *sql, const struct db_value *arguments);

/*
 * A write does not wait for a server's answer: its failure may show only at the next query, or at
 * the commit. It is given in parts, so that a server can be sent many like it as one statement.
 */
struct db_write {
    const char *table; /* the one that it changes; or NULL, and no other write passes it */
    const char *sql;
    const char *before_rows, *after_rows; /* the statement for many, around their source; or NULL */
    bool fenced;       /* it must change the one row whose key is ?1, or else the commit fails */
    const char *reads; /* a second table that it looks at, or NULL */
};

void db_write(struct db *db, const struct db_write *write, const struct db_value *arguments);

#define DB_INSERT(table, values)                                                                   \
    {                                                                                              \
        table, "INSERT INTO " table " VALUES (" values ")",                                        \
            "INSERT INTO " table " SELECT " values " FROM", ""                                     \
    }
#define DB_DELETE(table, where, fenced)                                                            \
    {                                                                                              \
        table, "DELETE FROM " table " WHERE " where, "DELETE FROM " table " USING",                \
            "WHERE " where, fenced                                                                 \
    }
#define DB_UPDATE(table, set, where, fenced)                                                       \
    {                                                                                              \
        table, "UPDATE " table " SET " set " WHERE " where,                                        \
            (fenced) ? "UPDATE " table " SET " set " FROM" : NULL, "WHERE " where, fenced          \
    }
#define DB_UPSERT(table, values, conflict)                                                         \
    {                                                                                              \
        table, "INSERT INTO " table " VALUES (" values ") ON CONFLICT " conflict                   \
    }

/* The parts of these name no other table. db_send takes any statement. */
#define db_insert(db, table, values, ...)                                                          \
    db_write(db, &(struct db_write)DB_INSERT(table, values), DB_ARGUMENTS(__VA_ARGS__))
#define db_upsert(db, table, values, conflict, ...)                                                \
    db_write(db, &(struct db_write)DB_UPSERT(table, values, conflict), DB_ARGUMENTS(__VA_ARGS__))
#define db_update(db, table, set, where, ...)                                                      \
    db_write(db, &(struct db_write)DB_UPDATE(table, set, where, false), DB_ARGUMENTS(__VA_ARGS__))
#define db_update_fenced(db, table, set, where, ...)                                               \
    db_write(db, &(struct db_write)DB_UPDATE(table, set, where, true), DB_ARGUMENTS(__VA_ARGS__))
#define db_delete(db, table, where, ...)                                                           \
    db_write(db, &(struct db_write)DB_DELETE(table, where, false), DB_ARGUMENTS(__VA_ARGS__))
#define db_delete_fenced(db, table, where, ...)                                                    \
    db_write(db, &(struct db_write)DB_DELETE(table, where, true), DB_ARGUMENTS(__VA_ARGS__))
#define db_send(db, sql, ...) db_write(db, &(struct db_write){NULL, sql}, DB_ARGUMENTS(__VA_ARGS__))

/* Gives a query's first row, or NULL. Call db_next until that is NULL, or else db_done. */
#define db_query(db, sql, ...) db_query_with(db, sql, DB_ARGUMENTS(__VA_ARGS__))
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
