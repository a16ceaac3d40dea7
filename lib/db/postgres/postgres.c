#include "db/postgres/postgres.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"

#include <poll.h>
#include <stdlib.h>

static void close_connection(struct db *db)
{
    struct postgres *postgres = db->postgres;

    postgres_disconnect(db);
    steady_forget(db, NULL);
    free(postgres->steady);
    for (size_t i = 0; i < DB_MOST_STATEMENTS; i++) {
        if (db->cache[i].prepared)
            postgres_done(&db->cache[i]);
        free(db->cache[i].prepared);
        db->cache[i] = (struct db_rows){0};
    }
    file_close(&postgres->bell);
    file_close(&postgres->rung);
    file_close(&postgres->lifeline);
    free(postgres->requests);
    free(postgres);
    db->postgres = NULL;
}

static void begin_reading(struct db *db)
{
    if (!db->failed)
        pipeline_send(db, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_ARGUMENTS);
}

static int64_t measure(struct db *db)
{
    return db_only(db_query(db,
                            "SELECT sum(pg_table_size(oid)) FROM pg_class WHERE relkind = 'r' AND "
                            "relname <> 'part' AND relnamespace = CAST('sagabox' AS regnamespace)",
                            NO_ARGUMENTS));
}

static const struct db_driver driver = {.close = close_connection,
                                        .begin = postgres_begin,
                                        .commit = postgres_commit,
                                        .rollback = postgres_rollback,
                                        .begin_reading = begin_reading,
                                        .watch = server_watch,
                                        .check_trust = server_check_trust,
                                        .space_used = measure,
                                        .server = &postgres_server,
                                        .write = batch_add,
                                        .query = postgres_query,
                                        .next = postgres_next,
                                        .done = postgres_done,
                                        .integer = postgres_integer,
                                        .span = postgres_span};

/*
 * This reads pg_class itself, since the server's caches may not yet show what another process has
 * just made.
 */
static bool exists(struct db *db)
{
    return db_only(db_query(db,
                            "SELECT 1 FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace "
                            "WHERE relname = 'identity' AND nspname = 'sagabox'",
                            NO_ARGUMENTS));
}

static void make_tables(struct db *db, const struct db_schema *schema)
{
    db_begin(db);
    if (!exists(db)) {
        /*
         * CREATE SCHEMA IF NOT EXISTS would need the right to create one, even if it exists
         * already.
         */
        if (!db_only(db_query(db, "SELECT count(*) FROM pg_namespace WHERE nspname = 'sagabox'",
                              NO_ARGUMENTS)))
            db_send(db, "CREATE SCHEMA sagabox", NO_ARGUMENTS);
        for (const char *const *sql = schema->postgres; *sql; sql++)
            db_send(db, *sql, NO_ARGUMENTS);
        db_send(db, "INSERT INTO identity VALUES (?1, ?2)", INTEGER(random_id()),
                INTEGER(schema->version));
    }
    postgres_commit(db);
}

/* Gives the box's format. */
static int64_t read_identity(struct db *db, int64_t *identity)
{
    struct db_rows *row = db_query(db,
                                   "SELECT id, (extract(epoch FROM clock_timestamp()) * 1000000)"
                                   "::bigint, version FROM sagabox.identity",
                                   NO_ARGUMENTS);

    if (!row)
        return 0;
    *identity = db_integer(row);
    clock_follow(db_integer(row));
    return db_only(row);
}

/*
 * Whether other tools are connected. A tool is known by its application name, or else by its token.
 * Tools that are upgrading share a lock, so that they do not take each other for older tools.
 */
static bool has_other_users(struct db *db)
{
    return db_only(db_query(
        db,
        "SELECT 1 FROM pg_stat_activity AS a WHERE datname = current_database() AND "
        "(application_name IN ('sagabox', nullif(current_setting('application_name'), '')) OR "
        "pid IN (SELECT pid FROM pg_locks JOIN token ON id = classid::bigint << 32 | objid::bigint "
        "WHERE locktype = 'advisory' AND objsubid = 1)) AND NOT EXISTS (SELECT FROM pg_locks WHERE "
        "pid = a.pid AND locktype = 'advisory' AND classid = " LOCK_CLASS " AND objid = 1) LIMIT 1",
        NO_ARGUMENTS));
}

/*
 * The table `identity` is locked, so a tool that connects after the check for other users must
 * wait, and then sees the new format.
 */
static void upgrade(struct db *db, const struct db_schema *schema)
{
    int64_t deadline = clock_steady() + DB_UPGRADE_PATIENCE;

    db_done(db_query(db, "SELECT pg_advisory_lock_shared(" LOCK_CLASS ", 1)", NO_ARGUMENTS));
    for (;;) {
        db_begin(db);
        db_run(db, "LOCK TABLE identity", NO_ARGUMENTS);
        db_set_format(db, schema, read_identity(db, &db->postgres->identity));
        if (db->failed || db->format == schema->version || !has_other_users(db))
            break;
        db_rollback(db);
        if (clock_steady() >= deadline)
            db_fail_in_use(db);
        poll(NULL, 0, DB_UPGRADE_PATIENCE / 20);
    }
    if (db->format != schema->version) {
        schema->migrate(db);
        db_send(db, "UPDATE identity SET version = ?1", INTEGER(schema->version));
    }
    db->format = schema->version;
    postgres_commit(db);
}

void postgres_open(struct db *db, const struct db_schema *schema, enum db_mode mode)
{
    struct postgres *postgres = memory_new(sizeof *postgres);
    struct error error;

    *postgres = (struct postgres){.mark = random_id(), .bell = -1, .rung = -1, .lifeline = -1};
    db->driver = &driver;
    db->postgres = postgres;

    if (!libpq_load(&error))
        postgres_fail(db, error.status, "%s", error.text);
    if (!db->failed)
        postgres_connect(db);
    if (!exists(db) && !db->failed) {
        if (mode != DB_CREATE) {
            close_connection(db);
            db->failed = !folder_open_private(&db->folder, 0, &db->failure);
            sqlite_open_empty(db, schema);
            return;
        }
        make_tables(db, schema);
    }
    if (mode == DB_UPGRADE)
        upgrade(db, schema);
    db_set_format(db, schema, read_identity(db, &postgres->identity));
    if (!db->failed)
        db->failed = !folder_open_private(&db->folder, postgres->identity, &db->failure);
}

bool postgres_reconnect(struct db *db)
{
    struct postgres *postgres = db->postgres;
    int64_t identity = 0;

    postgres_disconnect(db);
    batch_flush(db);
    pipeline_sync(db);
    db->failed = db->locked = postgres->owns = false;
    postgres_connect(db);
    if (read_identity(db, &identity) != db->format || identity != postgres->identity)
        postgres_fail(db, STATUS_IO, "is no longer the box that this process opened");
    return !db->failed;
}
