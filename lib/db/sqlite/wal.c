#include "db/sqlite/sqlite.h"

#include "base/disk.h"
#include "base/file.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    FRAMES_WHILE_OPEN = 2000,
    FRAMES_LEFT_BEHIND = 100,
    /* The most frames on a disk that is down to its reserve, which the WAL would use up. */
    FRAMES_IN_RESERVE = 32,
    LOCK_SIZE = 1,
    LOCK_SIZE_IN_DOUBT = 2,
    WRITERS_BYTE = 0, /* of the lock file: all who have that open share a lock on it */
};

static const char wal_name[] = "journal.db-wal";

static int note_frames(void *context, sqlite3 *connection, const char *name, int frames)
{
    (void)connection, (void)name;
    ((struct db *)context)->sqlite.wal_frames = frames;
    return SQLITE_OK;
}

void wal_adopt(struct db *db)
{
    lite.db_config(db->sqlite.connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* This takes the place of automatic checkpoints. */
    lite.wal_hook(db->sqlite.connection, note_frames, db);
}

static bool open_lock(struct db *db)
{
    int *lock = &db->sqlite.lock;

    if (*lock >= 0)
        return true;
    *lock = openat(db->folder.fd, "lock", O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (*lock < 0 && errno == ENOENT)
        *lock = folder_create_file(&db->folder, "lock", 0);
    if (*lock < 0)
        return sqlite_fail_file(db, "lock");
    disk_share_byte(*lock, WRITERS_BYTE);
    return true;
}

bool wal_await_lock(struct db *db)
{
    return open_lock(db) && (sqlite_lock_within_tick(db->sqlite.lock) ||
                             (errno != EINTR && sqlite_fail_file(db, "lock")));
}

bool wal_lock(struct db *db)
{
    assert(!db->locked);
    db->locked = db->sqlite.in_memory || (open_lock(db) && sqlite_take_lock(db));
    return db->locked;
}

void wal_unlock(struct db *db)
{
    if (db->locked && !db->sqlite.in_memory)
        flock(db->sqlite.lock, LOCK_UN);
    db->locked = false;
}

static bool is_in_doubt(const struct db *db)
{
    return !db->sqlite.in_memory && lseek(db->sqlite.lock, 0, SEEK_END) > LOCK_SIZE;
}

void wal_begin_commit(struct db *db)
{
    if (!file_resize(db->sqlite.lock, LOCK_SIZE_IN_DOUBT))
        sqlite_fail_file(db, "lock");
}

void wal_call_off_commit(struct db *db)
{
    file_resize(db->sqlite.lock, LOCK_SIZE);
}

/*
 * A checkpoint that fails loses nothing, and a later one does its work. It never waits for readers.
 */
static bool checkpoint(struct db *db)
{
    int frames = -1, copied = -1;

    return lite.wal_checkpoint_v2(db->sqlite.connection, NULL, SQLITE_CHECKPOINT_PASSIVE, &frames,
                                  &copied) == SQLITE_OK &&
           copied == frames;
}

void wal_end_commit(struct db *db)
{
    file_resize(db->sqlite.lock, LOCK_SIZE);
    disk_ring(db->sqlite.lock);
    struct error error;
    if (db->sqlite.wal_frames > FRAMES_WHILE_OPEN ||
        (db->sqlite.wal_frames > FRAMES_IN_RESERVE && !folder_check_room(&db->folder, 0, &error)))
        checkpoint(db);
}

static void commit_nothing(struct db *db)
{
    wal_begin_commit(db);
    if (sqlite_stamp(db))
        file_resize(db->sqlite.lock, LOCK_SIZE);
}

/*
 * The kernel marks pages as clean even if their sync failed, so only writing them again gets them
 * to the disk.
 */
static bool rewrite_wal(struct db *db)
{
    int fd = openat(db->folder.fd, wal_name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    bool written = fd >= 0 && file_rewrite(fd);

    file_close(&fd);
    return written || sqlite_fail_file(db, wal_name);
}

/*
 * Syncs the folder if the WAL is empty. An empty WAL may be a new file whose name is not yet
 * durable, since other SQLite programs delete the WAL when they close.
 */
static bool sync_name(struct db *db)
{
    struct stat status;

    db->sqlite.wal_is_named =
        db->sqlite.wal_is_named || db->sqlite.in_memory ||
        (fstatat(db->folder.fd, wal_name, &status, 0) == 0 && status.st_size > 0) ||
        fsync(db->folder.fd) == 0 || sqlite_fail_file(db, wal_name);
    return db->sqlite.wal_is_named;
}

/*
 * An empty commit settles a commit in doubt. If that one is visible, the new commit's sync makes it
 * durable. If not, the new commit overwrites it in the WAL.
 */
void wal_prepare(struct db *db)
{
    if (sync_name(db) && is_in_doubt(db) && rewrite_wal(db))
        commit_nothing(db);
}

void wal_settle(struct db *db)
{
    if (db->failed || db->locked || db->sqlite.in_memory || !open_lock(db) || !is_in_doubt(db))
        return;
    if (wal_lock(db))
        wal_prepare(db);
    wal_unlock(db);
}

/*
 * The first commit after a whole checkpoint begins the WAL again. That is better than emptying the
 * file, since a sync of bytes written over others takes half as long as one of bytes appended.
 */
void wal_leave(struct db *db)
{
    if (db->failed || db->sqlite.wal_frames <= FRAMES_LEFT_BEHIND ||
        !disk_is_last_at_byte(db->sqlite.lock, WRITERS_BYTE) || !wal_lock(db))
        return;
    wal_prepare(db);
    if (!db->failed && checkpoint(db) && sqlite_execute(db, "PRAGMA journal_size_limit = 524288"))
        commit_nothing(db);
    wal_unlock(db);
}
