/* What each of the two databases does for db/db.h, and the state that is common to both. */
#pragma once

#include "db/db.h"

#include <sqlite3.h>

enum {
    DB_MOST_STATEMENTS = 256,
    DB_MOST_PARAMETERS = 32,
    DB_PART_SIZE = 256 << 10,
    DB_BUSY_TIMEOUTS = 20, /* a process or server that is busy is given this many times `timeout` */
    DB_UPGRADE_PATIENCE = 1000, /* how long an upgrade waits for others to close the database */
};

/* DB_SHARE is DB_CREATE, through a committer if there is one. */
enum db_mode { DB_EXISTING, DB_CREATE, DB_SHARE, DB_UPGRADE };

/* A cached statement, and how far its rows have been read. */
struct db_rows {
    struct db *db;
    const char *sql;
    union {
        sqlite3_stmt *statement;
        struct pg_statement *prepared;
    };
    const char *steady_table;       /* the table of a db_query_steady, or NULL */
    char *group_sql;                /* an insert's form for a group of rows, or NULL */
    struct fetched_rows *fetched;   /* from a committer */
    const struct db_driver *driver; /* the driver that has run the query */
    int column;
};

/* A server's counterparts of the files in a folder, and its connection, which can be lost. */
struct db_server {
    void (*hold_token)(struct db *db, int64_t id,
                       bool as_owner); /* only an owner's loss is fatal */
    bool (*token_is_held)(struct db *db, int64_t id);
    void (*insist_on_token)(struct db *db, int64_t id); /* fails unless this connection holds it */
    bool (*token_was_left)(struct db *db, int64_t id);
    int64_t (*next_dead_token)(struct db *db, int64_t after);
    void (*drop_token)(struct db *db, int64_t id, bool own); /* and wakes those who watch */

    /*
     * A blob is stored in parts of DB_PART_SIZE, by the process that holds its token. write_part
     * does not wait for the server's answer. cut_blob does wait, and removes the parts that lie
     * wholly past `size`.
     */
    bool (*is_idle)(struct db *db); /* no transaction is open, so a part that is written stays */
    void (*write_part)(struct db *db, int64_t blob, int64_t offset, struct span bytes);
    void (*cut_blob)(struct db *db, int64_t blob, int64_t size);
    bool (*read_blob)(struct db *db, int64_t blob, int64_t offset, char *to, size_t size);
    int64_t (*measure_blob)(struct db *db, int64_t blob);
    void (*remove_blob)(struct db *db, int64_t blob);

    /*
     * Runs a query for each key, which follows `width` arguments. Each row begins with the number
     * of its key, from 1.
     */
    struct db_rows *(*query_each)(struct db_rows *rows, const struct db_value *arguments,
                                  size_t width, const struct db_key *keys, size_t count);

    int (*lifeline)(struct db *db);
    void (*probe)(struct db *db);
    bool (*is_lost)(const struct db *db);
    bool (*reconnect)(struct db *db);
};

/* Each fails through db_fail. No statement is started once the database has failed. */
struct db_driver {
    void (*close)(struct db *db);
    void (*begin)(struct db *db);
    void (*commit)(struct db *db); /* ends the transaction, whatever has happened */
    void (*rollback)(struct db *db);
    void (*begin_reading)(struct db *db);
    int (*watch)(struct db *db, struct error *error);
    void (*hush)(struct db *db);                          /* NULL if only a commit can hush */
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
    void (*empty_log)(struct db *db); /* may be NULL, as may the next three */
    bool (*wipe)(struct db *db);
    bool (*shrink)(struct db *db);
    void (*settle)(struct db *db);
    const struct db_server *server; /* NULL if all is in the folder */
};

struct sqlite {
    sqlite3 *connection;
    bool in_memory;
    int lock;     /* opened by the first write */
    int listener; /* opened by db_watch */
    int wal_frames;
    bool wal_is_named; /* its name is known to be durable */
    int64_t changes;   /* as counted when the transaction began */
};

struct db {
    const struct db_driver *driver;
    char *name;
    char *url; /* NULL for a directory */
    struct db_folder folder;
    struct sqlite sqlite;
    struct postgres *postgres;       /* NULL unless a server holds it */
    struct committer_client *client; /* NULL unless a committer runs its statements */
    const struct db_schema *schema;
    struct open_blob *blobs;
    size_t blob_count;
    int64_t format;
    int64_t timeout; /* after which a process, host or server that is silent is taken for dead */
    bool locked;
    bool failed;
    struct error failure;
    struct db_rows cache[DB_MOST_STATEMENTS];
};

static inline struct db_value db_value_of_key(const struct db_key *key)
{
    return key->bytes.size > 0 ? BYTES(key->bytes) : INTEGER(key->number);
}

/* The cache's entry for a statement. */
struct db_rows *db_statement(struct db *db, const char *sql);

/* Notes the format that the database was found in, and fails if that is newer than the schema. */
void db_set_format(struct db *db, const struct db_schema *schema, int64_t format);
void db_fail_in_use(struct db *db);
void db_fail_fence(struct db *db);

void postgres_open(struct db *db, const struct db_schema *schema, enum db_mode mode);
void sqlite_open(struct db *db, const char *path, const struct db_schema *schema,
                 enum db_mode mode);

/* Makes a token's file with a new id. It is held until the descriptor is closed. */
int token_create(const struct db_folder *folder, int64_t *id, struct error *error);
void token_remove(const struct db_folder *folder, int64_t id, int *fd);

bool blob_is_being_written(const struct db *db, int64_t id);
bool blob_remove_file(struct db *db, int64_t id, struct error *error);
void blobs_release(struct db *db);

/* Opens an empty database in memory, to stand for a box of either kind that has not been made. */
void sqlite_open_empty(struct db *db, const struct db_schema *schema);
