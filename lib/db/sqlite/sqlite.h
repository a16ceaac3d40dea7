/* The SQLite side of the seam. Only db/driver.h includes this. */
#pragma once

#include "db/db.h"

#include <sqlite3.h>

struct sqlite {
    sqlite3 *connection;
    bool in_memory;
    int lock;     /* opened by the first write */
    int listener; /* opened by db_watch */
    int wal_frames;
    bool wal_is_named; /* its name is known to be durable */
    int64_t changes;   /* as counted when the transaction began */
};

/* Under the write lock: migrates the journal, unless another process was first. */
void sqlite_upgrade(struct db *db, const struct db_schema *schema);

/* In memory, to stand for a box of either kind that has not been made. */
void sqlite_open_empty(struct db *db, const struct db_schema *schema);

/* Whether a call went well. If not, the database has failed, with SQLite's reason. */
bool sqlite_accept(struct db *db, int code);

bool sqlite_execute(struct db *db, const char *sql);
bool sqlite_set_pragma(struct db *db, const char *name, int value);

/* Fails the database with errno, for a file of its folder. Always false. */
bool sqlite_fail_file(struct db *db, const char *name);

/* Marks the file as a journal. Outside a transaction, that is a commit which changes nothing. */
bool sqlite_stamp(struct db *db);

void sqlite_write(struct db_rows *rows, const struct db_write *write,
                  const struct db_value *arguments);
struct db_rows *sqlite_query(struct db_rows *rows, const struct db_value *arguments);
struct db_rows *sqlite_next(struct db_rows *rows);
void sqlite_done(struct db_rows *rows);
int64_t sqlite_integer(struct db_rows *rows);
struct span sqlite_span(struct db_rows *rows);
