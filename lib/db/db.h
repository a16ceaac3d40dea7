/*
 * The seam between the journal and its database. Failure sticks, as journal/journal.h describes.
 * Statements are cached by the address of their text, which must therefore be a constant. They are
 * written in what SQLite and PostgreSQL share; INDEXED BY is allowed too, as a hint for SQLite.
 */
#pragma once

#include "base/memory.h"
#include "db/folder.h"

struct db;
struct db_rows;

struct db_schema {
    int version;
    const char *const *sqlite; /* both end with NULL */
    const char *const *postgres;
    void (*migrate)(struct db *db); /* from an older version, in a transaction */
};

/*
 * Whether db_open creates a missing database, or upgrades one in an older format. Otherwise a
 * missing database reads as empty, and an older one is refused.
 */
struct db_access {
    bool create;
    bool upgrade_directory;
    bool upgrade_server;
    bool share; /* with `create`: a committer may run its statements; see sqlite/committer.h */
};

/*
 * `address` is a directory or a URL. An upgrade fails with STATUS_LATER while an older tool has the
 * database open.
 */
struct db *db_open(const char *address, const struct db_schema *schema, struct db_access access,
                   struct error *error);
void db_close(struct db *db);

/* The database's name, for showing: a path with no links in it, or a URL with no password. */
const char *db_name(const struct db *db);

/* The address that opens the database: its name, with any password. */
const char *db_address(const struct db *db);

/* False for a missing database, which reads as an empty one. */
bool db_exists(const struct db *db);

/* Whether the database is on a server, so that other hosts may use it. */
bool db_is_shared(const struct db *db);

/* The folder for scratch files on this host. With SQLite, it also holds the database. */
const struct db_folder *db_folder(const struct db *db);

bool db_check(const struct db *db, struct error *error);
bool db_has_failed(const struct db *db);
void db_fail(struct db *db, const struct error *error);

/* One writer at a time, across all processes. A commit that changed something wakes the others. */
void db_begin(struct db *db);
bool db_commit(struct db *db, struct error *error);
void db_rollback(struct db *db);

/* See journal_foresee in journal/journal.h. */
void db_foresee(struct db *db, void (*reads)(void *context), void *context);

/*
 * Stops using a committer, so that all further statements run in this process. Call it outside a
 * transaction, before a large one.
 */
void db_work_alone(struct db *db);

/*
 * Gives a descriptor that gets a datagram (a knock) from each process that would have used a
 * committer if one were running; or -1.
 */
int db_listen_for_knocks(struct db *db);

/*
 * Runs as the committer of a box, until `lifeline` is readable or no committer is needed any more.
 */
void db_serve(const char *path, const struct db_schema *schema, int lifeline);

/*
 * Makes the last commit of a dead process either durable or void. Call it before acting on what is
 * read outside a transaction.
 */
void db_settle(struct db *db);

void db_begin_reading(struct db *db);
void db_end_reading(struct db *db);

int db_watch(struct db *db, struct error *error);
bool db_hush(struct db *db, struct error *error);

/* Runs the database's own check of its files, and appends a line for each fault. */
void db_verify(struct db *db, struct buffer *faults);

bool db_check_trust(struct db *db, struct error *error);

/* About how many bytes the database's rows take. */
int64_t db_size(struct db *db);

/*
 * Outside a transaction: gives a little of the database's free space back to the disk. True if it
 * did.
 */
bool db_shrink(struct db *db);

/* Outside a transaction: drops the log of earlier commits, unless a reader still needs it. */
void db_empty_log(struct db *db);

/*
 * Outside a transaction: rewrites the files, so that nothing that was deleted is left in them.
 * False if a reader has prevented that. A server's files are out of reach, and count as done.
 */
bool db_wipe(struct db *db);

/* A descriptor that becomes readable when the connection ends, or -1. db_probe then fails. */
int db_lifeline(struct db *db);
void db_probe(struct db *db);
bool db_is_lost(const struct db *db);

/*
 * Tries once to make a new connection, on which db_watch must be called again. It also removes
 * `token` from the server, unless that is 0.
 */
bool db_reconnect(struct db *db, int64_t token, struct error *error);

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
    const char *table; /* the table that it changes; if NULL, no write is reordered past it */
    const char *sql;
    const char *before_rows, *after_rows; /* SQL around the rows, to write many at once; or NULL */
    bool fenced;       /* it must change the one row whose key is ?1, or else the commit fails */
    const char *reads; /* a second table that it looks at, or NULL */
    size_t key_width;  /* its first this many arguments are the key of its only row; or 0 */
};

void db_write(struct db *db, const struct db_write *write, const struct db_value *arguments);

#define DB_INSERT(table, values)                                                                   \
    {                                                                                              \
        table, "INSERT INTO " table " VALUES (" values ")",                                        \
            "INSERT INTO " table " SELECT " values " FROM", .after_rows = ""                       \
    }
#define DB_DELETE(table, where, fenced)                                                            \
    {                                                                                              \
        table, "DELETE FROM " table " WHERE " where, "DELETE FROM " table " USING",                \
            "WHERE " where, fenced, .key_width = (fenced)                                          \
    }
#define DB_UPDATE(table, set, where, fenced)                                                       \
    {                                                                                              \
        table, "UPDATE " table " SET " set " WHERE " where,                                        \
            (fenced) ? "UPDATE " table " SET " set " FROM" : NULL, "WHERE " where, fenced,         \
            .key_width = (fenced)                                                                  \
    }
#define DB_UPSERT(table, values, width, conflict)                                                  \
    {                                                                                              \
        table, "INSERT INTO " table " VALUES (" values ") ON CONFLICT " conflict,                  \
            "INSERT INTO " table " SELECT " values " FROM", "ON CONFLICT " conflict,               \
            .key_width = (width)                                                                   \
    }

/* The SQL given to these macros must name no table but `table`. db_send takes any statement. */
#define db_insert(db, table, values, ...)                                                          \
    db_write(db, &(struct db_write)DB_INSERT(table, values), DB_ARGUMENTS(__VA_ARGS__))
#define db_upsert(db, table, values, key_width, conflict, ...)                                     \
    db_write(db, &(struct db_write)DB_UPSERT(table, values, key_width, conflict),                  \
             DB_ARGUMENTS(__VA_ARGS__))
#define db_update(db, table, set, where, ...)                                                      \
    db_write(db, &(struct db_write)DB_UPDATE(table, set, where, false), DB_ARGUMENTS(__VA_ARGS__))
#define db_update_fenced(db, table, set, where, ...)                                               \
    db_write(db, &(struct db_write)DB_UPDATE(table, set, where, true), DB_ARGUMENTS(__VA_ARGS__))
#define db_delete(db, table, where, ...)                                                           \
    db_write(db, &(struct db_write)DB_DELETE(table, where, false), DB_ARGUMENTS(__VA_ARGS__))
#define db_delete_fenced(db, table, where, ...)                                                    \
    db_write(db, &(struct db_write)DB_DELETE(table, where, true), DB_ARGUMENTS(__VA_ARGS__))
#define db_send(db, text, ...)                                                                     \
    db_write(db, &(struct db_write){.sql = (text)}, DB_ARGUMENTS(__VA_ARGS__))

/* Inserts many rows faster than one by one. Set the first two members, and zero the rest. */
struct db_inserter {
    struct db *db;
    const struct db_write *insert; /* a DB_INSERT */
    struct db_value *values;       /* of the rows that are held back */
    size_t width;
    size_t count;
};

/* A row may not be stored until db_inserter_finish, and its bytes must last until then. */
void db_inserter_add(struct db_inserter *inserter, const struct db_value *row);
void db_inserter_finish(struct db_inserter *inserter);

/* Gives a query's first row, or NULL. Call db_next until that is NULL, or else db_done. */
#define db_query(db, sql, ...) db_query_with(db, sql, DB_ARGUMENTS(__VA_ARGS__))
struct db_rows *db_query_with(struct db *db, const char *sql, const struct db_value *arguments);
struct db_rows *db_next(struct db_rows *rows);
void db_done(struct db_rows *rows);

/*
 * db_query for a steady query: one that reads a single table, and that most transactions make. A
 * server can answer it in the same round trip as the lock. Its argument is an integer, or
 * NO_ARGUMENTS.
 */
struct db_rows *db_query_steady(struct db *db, const char *table, const char *sql,
                                struct db_value argument);

/* These read a row's columns from left to right. NULL is 0, the empty span or NULL. */
int64_t db_integer(struct db_rows *rows);
struct span db_span(struct db_rows *rows); /* valid until the row changes */
struct span db_copy(struct db_rows *rows, struct arena *arena);
const char *db_text(struct db_rows *rows, struct arena *arena);

/* The one integer of a query's first row, or 0 if there is none. Ends the query. */
int64_t db_only(struct db_rows *rows);

/* One of many keys that are looked up together. */
struct db_key {
    struct span bytes; /* not empty, unless all the keys are numbers */
    int64_t number;
    size_t index;   /* the caller's */
    bool is_repeat; /* set by db_search: it equals the key before it */
};

/* Both statements take the caller's arguments, and then one or two keys. */
struct db_search {
    const char *sql;      /* selects the rows of one key */
    const char *next_key; /* for keys of bytes: selects the least stored key between two keys */
    void (*found)(void *context, size_t index, struct db_rows *row); /* it may only read the row */
    void *context;
};

/*
 * Runs a query for each key, in few round trips. It sorts the keys, and equal ones by their index.
 * Of equal keys, only the first is given the rows.
 */
void db_search(struct db *db, const struct db_search *search, struct db_key *keys, size_t count,
               const struct db_value *arguments);

/*
 * Blobs hold large bodies: as files beside a SQLite database, or in parts on a server. Each has a
 * token (see db_token_create) from before it exists until db_blob_finish, so that a blob which a
 * crash left behind can be found.
 */
int64_t db_blob_create(struct db *db, struct error *error); /* 0 on failure */
bool db_blob_write(struct db *db, int64_t id, int64_t offset, struct span bytes,
                   struct error *error);

/* Cuts a blob to `size` bytes and syncs it. The blob is then as durable as the next commit. */
bool db_blob_sync(struct db *db, int64_t id, int64_t size, struct error *error);
bool db_blob_read(struct db *db, int64_t id, int64_t offset, char *to, size_t size,
                  struct error *error);

/*
 * Call it in the transaction that first refers to a blob. The transaction fails if this process was
 * writing the blob, and has lost its token on the server.
 */
void db_blob_insist(struct db *db, int64_t id);

/* Why a blob does not have `size` bytes, or NULL if it has. */
const char *db_blob_check(struct db *db, int64_t id, int64_t size, struct arena *arena);
void db_blob_remove(struct db *db, int64_t id);

/* Outside a transaction: zeroes a blob's bytes from `from` up to `end`, or up to the blob's end. */
void db_blob_zero(struct db *db, int64_t id, int64_t from, int64_t end);

/*
 * Ends the writing of a blob. `known` says that the blob is known to be either kept or removed. If
 * it is false, the token is left behind, so that a later process decides.
 */
void db_blob_finish(struct db *db, int64_t id, bool known);

/* A token shows that its holder lives, until the descriptor is closed. -1 on failure. */
int db_token_create(struct db *db, int64_t *id, struct error *error);
void db_token_remove(struct db *db, int64_t id, int *fd);
bool db_token_is_held(struct db *db, int64_t id);

/* Whether a token is still there: neither removed, nor lost in a restart of the server. */
bool db_token_was_left(struct db *db, int64_t id);

/*
 * The callbacks of an heir: a process that clears up after the dead holders of tokens. A token is
 * removed only if it is not needed, its holder's commands have ended, and any blob with its id has
 * been dealt with.
 */
struct db_heir {
    bool (*is_needed)(void *context, int64_t id);
    bool (*commands_have_ended)(void *context, int64_t id, bool kill_first);
    bool (*remove_blob)(void *context, int64_t id);
    void *context;
};

void db_tokens_clear(struct db *db, const struct db_heir *heir);
