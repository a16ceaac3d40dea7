/* A SQLite box: making it, opening it, and its transactions. */
#include "db/sqlite/sqlite.h"

#include "base/disk.h"
#include "base/file.h"
#include "db/sqlite/committer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { APPLICATION_ID = 0x53616761 /* "Saga" */, BUSY_MILLISECONDS = 60000 };

bool sqlite_execute(struct db *db, const char *sql)
{
    return !db->failed &&
           sqlite_accept(db, lite.exec(db->sqlite.connection, sql, NULL, NULL, NULL));
}

bool sqlite_fail_file(struct db *db, const char *name)
{
    struct error error;

    error_fill_system(&error, "%s/%s", db->folder.path, name);
    db_fail(db, &error);
    return false;
}

bool sqlite_set_pragma(struct db *db, const char *name, int value)
{
    char sql[64];

    snprintf(sql, sizeof sql, "PRAGMA %s = %d", name, value);
    return sqlite_execute(db, sql);
}

bool sqlite_stamp(struct db *db)
{
    return sqlite_set_pragma(db, "application_id", APPLICATION_ID);
}

static bool connect_to(struct db *db, const char *name, int flags)
{
    SCOPED_BUFFER path = {0};
    struct error error;
    struct stat named;

    if (!libsqlite_load(&error)) {
        db_fail(db, &error);
        return false;
    }
    /*
     * A committer's client may open the journal late, after the box's folder has been moved or
     * replaced. The folder is then reached through its descriptor.
     */
    if (db->sqlite.in_memory ||
        (stat(db->folder.path, &named) == 0 && file_is_same(&named, &db->folder.status)))
        buffer_printf(&path, "%s/%s", db->folder.path, name);
    else
        buffer_printf(&path, "/proc/self/fd/%d/%s", db->folder.fd, name);
    int code =
        lite.open_v2(db->sqlite.in_memory ? ":memory:" : buffer_text(&path), &db->sqlite.connection,
                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | flags, vfs_name());
    return sqlite_accept(db, code);
}

static void disconnect(struct db *db)
{
    if (db->sqlite.connection)
        lite.close(db->sqlite.connection);
    db->sqlite.connection = NULL;
}

static bool make_tables(struct db *db, const struct db_schema *schema)
{
    sqlite_execute(db, "PRAGMA auto_vacuum = INCREMENTAL; BEGIN");
    for (const char *const *sql = schema->sqlite; *sql; sql++)
        sqlite_execute(db, *sql);
    return sqlite_stamp(db) && sqlite_set_pragma(db, "user_version", schema->version) &&
           sqlite_execute(db, "COMMIT");
}

static bool exists(const struct db *db)
{
    return db->folder.fd >= 0 &&
           (faccessat(db->folder.fd, "journal.db", F_OK, 0) == 0 || errno != ENOENT);
}

/*
 * SQLite would create this file itself, but it would not say why that failed, nor notice if the
 * file's name was not synced.
 */
static void create_empty(struct db *db, const char *name)
{
    int fd = db->failed ? -1 : folder_create_file(&db->folder, name, O_TRUNC);

    if (fd < 0)
        sqlite_fail_file(db, name);
    file_close(&fd);
}

/* The journal is built under another name, so that a box is either whole or not there. */
static void create_files(struct db *db, const struct db_schema *schema)
{
    static const char draft[] = "journal.new";
    int at = db->folder.fd, fd = -1;

    if (!file_write(db->sqlite.lock, SPAN("\n")) || !file_sync_name(at, ".") ||
        !folder_create_directory(&db->folder, "run") ||
        !folder_create_directory(&db->folder, "blobs") ||
        (fd = folder_create_file(&db->folder, draft, O_TRUNC)) < 0)
        sqlite_fail_file(db, draft);
    if (!db->failed && connect_to(db, draft, 0) &&
        sqlite_execute(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF") &&
        make_tables(db, schema))
        sqlite_execute(db, "PRAGMA journal_mode = WAL");
    disconnect(db);
    create_empty(db, "journal.db-wal");
    create_empty(db, "journal.db-shm");
    if (!db->failed && (fsync(fd) != 0 || fsync(db->sqlite.lock) != 0 ||
                        renameat(at, draft, at, "journal.db") != 0 || fsync(at) != 0))
        sqlite_fail_file(db, draft);
    db->sqlite.wal_is_named = true;
    file_close(&fd);
}

static void check_stamp(struct db *db, const struct db_schema *schema)
{
    int64_t version = db_only(db_query(db, "PRAGMA user_version", NO_ARGUMENTS));
    struct error error;

    if (db_only(db_query(db, "PRAGMA application_id", NO_ARGUMENTS)) != APPLICATION_ID) {
        error_fill(&error, STATUS_IO, "box %s: journal.db is damaged, or is not a sagabox journal",
                   db->folder.path);
        db_fail(db, &error);
    }
    db_set_format(db, schema, version);
}

static void open_files(struct db *db, const struct db_schema *schema)
{
    if (db->failed || !connect_to(db, "journal.db", 0))
        return;
    wal_adopt(db);
    lite.db_config(db->sqlite.connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    /* Without QPSG, a statement that might use a partial index is compiled again for each value. */
    lite.db_config(db->sqlite.connection, SQLITE_DBCONFIG_ENABLE_QPSG, 1, NULL);
    lite.busy_timeout(db->sqlite.connection, BUSY_MILLISECONDS);
    /*
     * secure_delete = FAST blanks deleted bytes only in pages that are written anyway; a purge cuts
     * off the free pages. The stamp is read in one transaction, so that the WAL's locks are taken
     * once.
     */
    sqlite_execute(
        db, "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA cache_size = -8000;"
            "PRAGMA temp_store = MEMORY; BEGIN");
    check_stamp(db, schema);
    sqlite_execute(db, "COMMIT");
}

static void close_files(struct db *db)
{
    for (size_t i = 0; i < DB_MOST_STATEMENTS; i++) {
        if (db->cache[i].statement)
            lite.finalize(db->cache[i].statement);
        client_release_rows(&db->cache[i]);
    }
    wal_leave(db);
    disconnect(db);
    file_close(&db->sqlite.lock);
    file_close(&db->sqlite.listener);
}

static void begin(struct db *db)
{
    if (!db->failed && wal_lock(db)) {
        wal_prepare(db);
        db_run(db, "BEGIN IMMEDIATE", NO_ARGUMENTS);
        db->sqlite.changes = lite.total_changes64(db->sqlite.connection);
    }
}

static void hush(struct db *db)
{
    if (db->sqlite.listener >= 0)
        disk_forget_rings(db->sqlite.listener);
}

static void commit(struct db *db)
{
    bool writes = !db->failed && !db->sqlite.in_memory &&
                  lite.total_changes64(db->sqlite.connection) != db->sqlite.changes;

    if (writes)
        wal_begin_commit(db);
    vfs_begin_commit();
    db_run(db, "COMMIT", NO_ARGUMENTS);
    vfs_end_commit();
    if (writes && !db->failed)
        wal_end_commit(db);
    /*
     * Silence the watch while still under the lock, so that no later commit's wake-up is lost with
     * ours.
     */
    hush(db);
    db_rollback(db);
}

/* After a full disk or an I/O error, SQLite may have rolled back already. */
static void rollback(struct db *db)
{
    if (db->sqlite.connection && !lite.get_autocommit(db->sqlite.connection))
        sqlite_accept(db, lite.exec(db->sqlite.connection, "ROLLBACK", NULL, NULL, NULL));
    wal_unlock(db);
}

static void begin_reading(struct db *db)
{
    db_done(db_query(db, "BEGIN", NO_ARGUMENTS));
}

static int watch(struct db *db, struct error *error)
{
    SCOPED_BUFFER path = {0};

    buffer_printf(&path, "%s/lock", db->folder.path);
    if (db->sqlite.listener < 0)
        db->sqlite.listener = disk_listen(buffer_text(&path));
    if (db->sqlite.listener < 0)
        error_fill_system(error, "cannot watch %s", buffer_text(&path));
    return db->sqlite.listener;
}

static void verify(struct db *db, struct buffer *faults)
{
    for (struct db_rows *row = db_query(db, "PRAGMA integrity_check", NO_ARGUMENTS); row;
         row = db_next(row)) {
        struct span line = db_span(row);
        if (!span_is(line, "ok"))
            buffer_printf(faults, "%.*s\n", SPAN_ARGS(line));
    }
}

bool sqlite_check_trust(struct db *db, struct error *error)
{
    return folder_check_trust(&db->folder, error);
}

static int64_t measure(struct db *db)
{
    return db_only(db_query(db,
                            "SELECT (page_count - freelist_count) * page_size FROM "
                            "pragma_page_count, pragma_freelist_count, pragma_page_size",
                            NO_ARGUMENTS));
}

/* The checkpoint runs under the write lock, so it must not wait for readers. */
static void empty_log(struct db *db)
{
    sqlite_cut_log(db, 0);
}

static bool shrink(struct db *db)
{
    if (db_only(db_query(db, "PRAGMA freelist_count", NO_ARGUMENTS)) == 0)
        return false;
    db_begin(db);
    /*
     * Each page that is moved goes through the WAL, so move fewer at once if the disk is nearly
     * full.
     */
    bool has_room = folder_check_room(&db->folder, 0, &(struct error){0});
    for (struct db_rows *page = db_query(
             db, has_room ? "PRAGMA incremental_vacuum(512)" : "PRAGMA incremental_vacuum(32)",
             NO_ARGUMENTS);
         page;)
        page = db_next(page);
    db->sqlite.changes = -1; /* no row has changed, but commit() must treat it as a write */
    db_commit(db, &(struct error){0});

    /* The file shrinks only at a checkpoint. */
    empty_log(db);
    return !db->failed;
}

static const struct db_driver driver = {.close = close_files,
                                        .begin = begin,
                                        .commit = commit,
                                        .rollback = rollback,
                                        .begin_reading = begin_reading,
                                        .watch = watch,
                                        .hush = hush,
                                        .verify = verify,
                                        .check_trust = sqlite_check_trust,
                                        .write = sqlite_write,
                                        .query = sqlite_query,
                                        .next = sqlite_next,
                                        .done = sqlite_done,
                                        .integer = sqlite_integer,
                                        .span = sqlite_span,
                                        .space_used = measure,
                                        .empty_log = empty_log,
                                        .wipe = sqlite_wipe,
                                        .shrink = shrink,
                                        .settle = wal_settle};

static void start(struct db *db)
{
    db->driver = &driver;
    db->sqlite = (struct sqlite){.lock = -1, .listener = -1};
}

void sqlite_take_over(struct db *db)
{
    start(db);
    open_files(db, db->schema);
    if (db->format != db->schema->version)
        db_fail_in_use(db);
    wal_settle(db);
}

void sqlite_open_empty(struct db *db, const struct db_schema *schema)
{
    start(db);
    db->sqlite.in_memory = true;
    if (connect_to(db, "", SQLITE_OPEN_CREATE))
        make_tables(db, schema);
}

void sqlite_open(struct db *db, const char *path, const struct db_schema *schema, enum db_mode mode)
{
    bool create = mode == DB_CREATE || mode == DB_SHARE;

    start(db);
    db->failed = !folder_open(&db->folder, path, create, &db->failure);
    if (db->failed)
        return;
    db->name = span_copy(span_of(db->folder.path));
    if (mode == DB_SHARE && client_connect(db))
        return;
    if (!exists(db)) {
        if (!create) {
            sqlite_open_empty(db, schema);
            return;
        }
        if (wal_lock(db) && !exists(db))
            create_files(db, schema);
        wal_unlock(db);
    }
    if (mode == DB_UPGRADE)
        wal_lock(db);
    open_files(db, schema);
    if (mode == DB_UPGRADE && !db->failed)
        sqlite_upgrade(db, schema);
    /*
     * A journal in an older format is not settled here. Waiting for the lock with it open would
     * hold up its migration.
     */
    if (create && db->format == schema->version)
        wal_settle(db);
}
