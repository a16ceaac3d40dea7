/* What each of the two databases does for db/db.h, and the state that is common to both. */
#pragma once

#include "db/db.h"
#include "db/folder.h"
#include "db/sqlite/sqlite.h"

enum {
    DB_MOST_STATEMENTS = 256,
    DB_UPGRADE_PATIENCE = 1000, /* how long an upgrade waits for others to close the database */
};

enum db_mode { DB_EXISTING, DB_CREATE, DB_UPGRADE };

/* A cached statement, and how far its rows have been read. */
struct db_rows {
    struct db *db;
    const char *sql;
    union {
        sqlite3_stmt *statement;
        struct pg_statement *prepared;
    };
    int column;
};

/* Each fails through db_fail. No statement is started once the database has failed. */
struct db_driver {
    void (*close)(struct db *db);
    void (*begin)(struct db *db);
    void (*commit)(struct db *db); /* ends the transaction, whatever has happened */
    void (*rollback)(struct db *db);
    void (*begin_reading)(struct db *db);
    int (*watch)(struct db *db, struct error *error);
    void (*verify)(struct db *db, struct buffer *faults); /* may be NULL */
    bool (*check_trust)(struct db *db, struct error *error);

    void (*write)(struct db_rows *rows, const struct db_write *write,
                  const struct db_value *arguments);
    struct db_rows *(*query)(struct db_rows *rows, const struct db_value *arguments);
    struct db_rows *(*next)(struct db_rows *rows);
    void (*done)(struct db_rows *rows);
    int64_t (*integer)(struct db_rows *rows);
    struct span (*span)(struct db_rows *rows);

    int64_t (*space_used)(struct db *db);
    bool (*shrink)(struct db *db); /* may be NULL, as may the next */
    void (*settle)(struct db *db);
};

struct db {
    const struct db_driver *driver;
    char *name;
    char *url; /* NULL for a directory */
    struct db_folder folder;
    struct sqlite sqlite;
    struct postgres *postgres; /* NULL unless a server holds it */
    int64_t format;
    bool locked;
    bool failed;
    struct error failure;
    struct db_rows cache[DB_MOST_STATEMENTS];
};

/* The cache's entry for a statement. */
struct db_rows *db_statement(struct db *db, const char *sql);

/* Notes the format that it was found in, and fails if that is a newer one. */
void db_set_format(struct db *db, const struct db_schema *schema, int64_t format);
void db_fail_in_use(struct db *db);
void db_fail_fence(struct db *db);

void postgres_open(struct db *db, const struct db_schema *schema, enum db_mode mode);
void sqlite_open(struct db *db, const char *path, const struct db_schema *schema,
                 enum db_mode mode);
