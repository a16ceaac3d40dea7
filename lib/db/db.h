/*
 * The seam between the journal and its database. Failure sticks, as journal/journal.h describes.
 * Statements are cached by the address of their text, which must therefore be a constant.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct db;
struct db_rows;

struct db_schema {
    int version;
    const char *const *statements; /* ends with NULL */
};

/* Without `create`, a missing database is an empty one in memory. */
struct db *db_open(const char *path, const struct db_schema *schema, bool create,
                   struct error *error);
void db_close(struct db *db);

/* The directory that holds it, and where its users may keep scratch files. */
const struct db_folder *db_folder(const struct db *db);

bool db_check(const struct db *db, struct error *error);
void db_fail(struct db *db, const struct error *error);

/* One writer at a time, across all processes. A commit that changed something wakes the others. */
void db_begin(struct db *db);
bool db_commit(struct db *db, struct error *error);
void db_rollback(struct db *db);

void db_begin_reading(struct db *db);
void db_end_reading(struct db *db);

int db_watch(struct db *db, struct error *error);

/* Runs the database's own check of its files, and appends a line for each fault. */
void db_verify(struct db *db, struct buffer *faults);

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
