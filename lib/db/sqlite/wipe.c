/* Leaving nothing that was deleted in the files of a SQLite box. */
#include "db/sqlite/sqlite.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { READER_PATIENCE = 100 };

static void remove_copies(struct db *db)
{
    static const char *const names[] = {"journal.copy", "journal.format-1.db"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (unlinkat(db->folder.fd, names[i], 0) == 0)
            error_notice("box %s: removed %s, the journal from before the upgrade", db->name,
                         names[i]);
        else if (errno != ENOENT)
            sqlite_fail_file(db, names[i]);
    }
    if (fsync(db->folder.fd) != 0)
        sqlite_fail_file(db, ".");
}

/*
 * Rewrites the journal. Even secure_delete leaves the copies that SQLite makes as it moves rows
 * between pages.
 */
static void rebuild(struct db *db)
{
    struct error error;

    if (!folder_check_room(&db->folder, db_size(db), &error))
        db_fail(db, &error);
    if (db->failed || !wal_lock(db))
        return;
    wal_prepare(db);
    wal_begin_commit(db);
    if (sqlite_execute(db, "PRAGMA temp_store = FILE; VACUUM"))
        wal_end_commit(db);
    wal_unlock(db);
}

/* Syncs the emptied WAL. Otherwise a power cut could give the file its old length again. */
static void sync_log(struct db *db)
{
    int fd = openat(db->folder.fd, "journal.db-wal", O_RDWR | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0 || fsync(fd) != 0)
        sqlite_fail_file(db, "journal.db-wal");
    file_close(&fd);
}

bool sqlite_cut_log(struct db *db, int patience)
{
    int usual = (int)db_only(db_query(db, "PRAGMA busy_timeout", NO_ARGUMENTS));

    if (db->failed)
        return false;
    db_begin(db);
    db_run(db, "COMMIT", NO_ARGUMENTS);
    lite.busy_timeout(db->sqlite.connection, patience);
    bool cut =
        !db->failed && lite.wal_checkpoint_v2(db->sqlite.connection, NULL,
                                              SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) == SQLITE_OK;
    lite.busy_timeout(db->sqlite.connection, usual);
    db_rollback(db);
    return cut;
}

bool sqlite_wipe(struct db *db)
{
    remove_copies(db);
    rebuild(db);
    for (int64_t end = clock_steady() + db->timeout; !sqlite_cut_log(db, READER_PATIENCE);
         poll(NULL, 0, READER_PATIENCE))
        if (db->failed || clock_steady() > end)
            return false;
    sync_log(db);
    return !db->failed;
}
