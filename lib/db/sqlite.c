/*
 * SQLite up to 3.51.2 can lose acknowledged commits if one restarts the WAL while another process
 * begins a checkpoint. So every write and every checkpoint happens under one flock, and SQLite is
 * never left to checkpoint by itself, neither after a commit nor on closing.
 *
 * A commit that is written but not synced, because its process was killed or the sync failed, is
 * left in doubt: the next process to open the box alone takes it from the WAL, though a power cut
 * would still lose it; and those that have the box open do not see it, though it may appear once
 * they have gone. So the lock file is a byte longer during a commit, and whoever finds it so
 * settles the matter before anything is done on the strength of what the box says.
 */
#include "db/driver.h"

#include "base/disk.h"
#include "base/file.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    APPLICATION_ID = 0x53616761, /* "Saga" */
    BUSY_MILLISECONDS = 60000,
    FRAMES_WHILE_OPEN = 2000,
    FRAMES_LEFT_BEHIND = 100, /* the next process to open the box reads them all */
    LOCK_SIZE = 1,
    LOCK_SIZE_IN_DOUBT = 2,
};

static bool execute(struct db *db, const char *sql)
{
    return !db->failed &&
           sqlite_accept(db, sqlite3_exec(db->sqlite.connection, sql, NULL, NULL, NULL));
}

static bool fail_system(struct db *db, const char *name)
{
    struct error error;

    error_fill_system(&error, "%s/%s", db->folder.path, name);
    db_fail(db, &error);
    return false;
}

static bool open_lock(struct db *db)
{
    if (db->sqlite.lock < 0)
        db->sqlite.lock = openat(db->folder.fd, "lock", O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (db->sqlite.lock < 0 && errno == ENOENT)
        db->sqlite.lock = folder_create_file(&db->folder, "lock", 0);
    return db->sqlite.lock >= 0 || fail_system(db, "lock");
}

static bool lock(struct db *db)
{
    assert(!db->locked);
    db->locked = db->sqlite.in_memory ||
                 (open_lock(db) && (TEMP_FAILURE_RETRY(flock(db->sqlite.lock, LOCK_EX)) == 0 ||
                                    fail_system(db, "lock")));
    return db->locked;
}

static void unlock(struct db *db)
{
    if (db->locked && !db->sqlite.in_memory)
        flock(db->sqlite.lock, LOCK_UN);
    db->locked = false;
}

static bool is_in_doubt(const struct db *db)
{
    return !db->sqlite.in_memory && lseek(db->sqlite.lock, 0, SEEK_END) > LOCK_SIZE;
}

/* Pages whose sync has failed count as clean, so only writing them again gets them to the disk. */
static bool rewrite_wal(struct db *db)
{
    static const char name[] = "journal.db-wal";
    int fd = openat(db->folder.fd, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    bool written = fd >= 0 && file_rewrite(fd);

    file_close(&fd);
    return written || fail_system(db, name);
}

/* A new commit syncs the one in doubt if that is visible, and else takes its place in the WAL. */
static void end_doubt(struct db *db)
{
    char stamp[48];

    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d", APPLICATION_ID);
    if (is_in_doubt(db) && rewrite_wal(db) && execute(db, stamp))
        file_resize(db->sqlite.lock, LOCK_SIZE);
}

static void settle(struct db *db)
{
    if (db->failed || db->locked || db->sqlite.in_memory || !open_lock(db) || !is_in_doubt(db))
        return;
    if (lock(db))
        end_doubt(db);
    unlock(db);
}

static int note_frames(void *context, sqlite3 *connection, const char *name, int frames)
{
    (void)connection, (void)name;
    ((struct db *)context)->sqlite.wal_frames = frames;
    return SQLITE_OK;
}

static bool connect_to(struct db *db, const char *name, int flags)
{
    struct buffer path = {0};

    buffer_printf(&path, "%s/%s", db->folder.path, name);
    int code = sqlite3_open_v2(db->sqlite.in_memory ? ":memory:" : buffer_text(&path),
                               &db->sqlite.connection,
                               SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | flags, NULL);
    buffer_release(&path);
    return sqlite_accept(db, code);
}

static bool make_tables(struct db *db, const struct db_schema *schema)
{
    char stamp[96];

    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d",
             APPLICATION_ID, schema->version);
    execute(db, "PRAGMA auto_vacuum = INCREMENTAL; BEGIN");
    for (const char *const *sql = schema->sqlite; *sql; sql++)
        execute(db, *sql);
    return execute(db, stamp) && execute(db, "COMMIT");
}

static bool exists(const struct db *db)
{
    return db->folder.fd >= 0 &&
           (faccessat(db->folder.fd, "journal.db", F_OK, 0) == 0 || errno != ENOENT);
}

/* SQLite would make it, but neither say why it could not, nor notice if its name was not synced. */
static void create_empty(struct db *db, const char *name)
{
    int fd = db->failed ? -1 : folder_create_file(&db->folder, name, O_TRUNC);

    if (fd < 0)
        fail_system(db, name);
    file_close(&fd);
}

/* It is built under another name, so that a box is either whole or not there. */
static void create_files(struct db *db, const struct db_schema *schema)
{
    static const char draft[] = "journal.new";
    int at = db->folder.fd, fd = -1;

    if (!file_write(db->sqlite.lock, SPAN("\n")) || !file_sync_name(at, ".") ||
        !folder_create_directory(&db->folder, "run") ||
        !folder_create_directory(&db->folder, "blobs") ||
        (fd = folder_create_file(&db->folder, draft, O_TRUNC)) < 0)
        fail_system(db, draft);
    if (!db->failed && connect_to(db, draft, 0) &&
        execute(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF") &&
        make_tables(db, schema))
        execute(db, "PRAGMA journal_mode = WAL");
    sqlite3_close(db->sqlite.connection);
    db->sqlite.connection = NULL;
    create_empty(db, "journal.db-wal");
    create_empty(db, "journal.db-shm");
    if (!db->failed && (fsync(fd) != 0 || fsync(db->sqlite.lock) != 0 ||
                        renameat(at, draft, at, "journal.db") != 0 || fsync(at) != 0))
        fail_system(db, draft);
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
    db_check_version(db, schema, version);
}

static void open_files(struct db *db, const struct db_schema *schema)
{
    if (db->failed || !connect_to(db, "journal.db", 0))
        return;
    sqlite3_db_config(db->sqlite.connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_db_config(db->sqlite.connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    /* Otherwise a statement that might use a partial index is compiled again for each value. */
    sqlite3_db_config(db->sqlite.connection, SQLITE_DBCONFIG_ENABLE_QPSG, 1, NULL);
    sqlite3_wal_hook(db->sqlite.connection, note_frames,
                     db); /* in place of automatic checkpoints */
    sqlite3_busy_timeout(db->sqlite.connection, BUSY_MILLISECONDS);
    /* One transaction, so that the locks on the WAL are taken once. */
    execute(db, "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -8000;"
                "PRAGMA temp_store = MEMORY; BEGIN");
    check_stamp(db, schema);
    execute(db, "COMMIT");
}

/* One that fails loses nothing, and a later one does its work. Readers are never waited for. */
static void checkpoint(struct db *db, int mode)
{
    sqlite3_busy_timeout(db->sqlite.connection, 0);
    sqlite3_wal_checkpoint_v2(db->sqlite.connection, NULL, mode, NULL, NULL);
    sqlite3_busy_timeout(db->sqlite.connection, BUSY_MILLISECONDS);
}

static void close_files(struct db *db)
{
    for (size_t i = 0; i < DB_MOST_STATEMENTS; i++)
        sqlite3_finalize(db->cache[i].statement);
    if (!db->failed && db->sqlite.wal_frames > FRAMES_LEFT_BEHIND && lock(db)) {
        checkpoint(db, SQLITE_CHECKPOINT_TRUNCATE);
        unlock(db);
    }
    sqlite3_close(db->sqlite.connection);
    file_close(&db->sqlite.lock);
    file_close(&db->sqlite.listener);
}

static void begin(struct db *db)
{
    if (!db->failed && lock(db)) {
        end_doubt(db);
        db_run(db, "BEGIN IMMEDIATE", NO_ARGUMENTS);
    }
    db->sqlite.changes = sqlite3_total_changes64(db->sqlite.connection);
}

static void commit(struct db *db)
{
    bool writes = !db->failed && !db->sqlite.in_memory &&
                  sqlite3_total_changes64(db->sqlite.connection) != db->sqlite.changes;

    if (writes && !file_resize(db->sqlite.lock, LOCK_SIZE_IN_DOUBT))
        fail_system(db, "lock");
    db_run(db, "COMMIT", NO_ARGUMENTS);
    if (writes && !db->failed) {
        file_resize(db->sqlite.lock, LOCK_SIZE);
        disk_ring(db->sqlite.lock);
        if (db->sqlite.wal_frames > FRAMES_WHILE_OPEN)
            checkpoint(db, SQLITE_CHECKPOINT_PASSIVE);
    }
    /* Still under the lock, so that no later commit's ring is forgotten with ours. */
    if (db->sqlite.listener >= 0)
        disk_forget_rings(db->sqlite.listener);
    db_rollback(db);
}

/* After a full disk or an I/O error, SQLite may have rolled back already. */
static void rollback(struct db *db)
{
    if (!sqlite3_get_autocommit(db->sqlite.connection))
        sqlite_accept(db, sqlite3_exec(db->sqlite.connection, "ROLLBACK", NULL, NULL, NULL));
    unlock(db);
}

static void begin_reading(struct db *db)
{
    db_done(db_query(db, "BEGIN", NO_ARGUMENTS));
}

static int watch(struct db *db, struct error *error)
{
    struct buffer path = {0};

    buffer_printf(&path, "%s/lock", db->folder.path);
    if (db->sqlite.listener < 0)
        db->sqlite.listener = disk_listen(buffer_text(&path));
    if (db->sqlite.listener < 0)
        error_fill_system(error, "cannot watch %s", buffer_text(&path));
    buffer_release(&path);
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

static bool check_trust(struct db *db, struct error *error)
{
    return folder_check_trust(&db->folder, error);
}

static const struct db_driver driver = {close_files,   begin,          commit,       rollback,
                                        begin_reading, watch,          verify,       check_trust,
                                        sqlite_run,    sqlite_send,    sqlite_query, sqlite_next,
                                        sqlite_done,   sqlite_integer, sqlite_span,  settle};

static void start(struct db *db)
{
    db->driver = &driver;
    db->sqlite = (struct sqlite){.lock = -1, .listener = -1};
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

void sqlite_open_empty(struct db *db, const struct db_schema *schema)
{
    start(db);
    db->sqlite.in_memory = true;
    if (connect_to(db, "", SQLITE_OPEN_CREATE))
        make_tables(db, schema);
}

void sqlite_open(struct db *db, const char *path, const struct db_schema *schema, bool create)
{
    start(db);
    db->failed = !folder_open(&db->folder, path, create, &db->failure);
    if (db->failed)
        return;
    db->name = span_copy(span_of(db->folder.path));
    if (!exists(db)) {
        if (!create) {
            sqlite_open_empty(db, schema);
            return;
        }
        if (lock(db) && !exists(db))
            create_files(db, schema);
        unlock(db);
    }
    open_files(db, schema);
    if (create)
        settle(db);
}
