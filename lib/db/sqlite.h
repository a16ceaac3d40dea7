/* What the files of the SQLite side of the seam share. */
#pragma once

#include "db/db.h"
#include "db/folder.h"

#include <sqlite3.h>

enum { DB_MOST_STATEMENTS = 256 };

struct db_rows {
    struct db *db;
    const char *sql;
    sqlite3_stmt *statement;
    int column;
};

struct db {
    struct db_folder folder;
    sqlite3 *connection;
    bool in_memory;
    int lock;     /* opened by the first write */
    int listener; /* opened by db_watch */
    bool locked;
    int wal_frames;
    int64_t changes; /* as counted when the transaction began */
    bool failed;
    struct error failure;
    struct db_rows cache[DB_MOST_STATEMENTS];
};

/* Whether a call went well. If not, the database has failed, with SQLite's reason. */
bool db_accept(struct db *db, int code);
