/* What a SQLite box needs around its migration: to have no other user, and a copy of the journal.
 */
#include "db/sqlite/sqlite.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/*
 * Every connection to a journal in WAL mode shares a lock on its file for as long as it is open,
 * however idle it is. So the exclusive lock shows that there is no other, and keeps new ones
 * waiting until this one closes. Tools of this version close theirs before they wait to migrate.
 */
static bool shut_others_out(struct db *db)
{
    lite.busy_timeout(db->sqlite.connection, DB_UPGRADE_PATIENCE);
    int code =
        lite.exec(db->sqlite.connection, "PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT",
                  NULL, NULL, NULL);

    if (code == SQLITE_BUSY)
        db_fail_in_use(db);
    return sqlite_accept(db, code);
}

/*
 * SQLite makes the copy, since closing a second descriptor of the journal would drop this process's
 * locks on it.
 */
static bool copy_pages(struct db *db, const char *name)
{
    SCOPED_BUFFER path = {0};
    struct error error;
    sqlite3 *copy;

    buffer_printf(&path, "%s/%s", db->folder.path, name);
    int code = lite.open_v2(buffer_text(&path), &copy, SQLITE_OPEN_READWRITE, NULL);
    if (code == SQLITE_OK)
        code = lite.exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL,
                         NULL);
    sqlite3_backup *backup =
        code == SQLITE_OK ? lite.backup_init(copy, "main", db->sqlite.connection, "main") : NULL;
    if (backup)
        code = lite.backup_step(backup, -1);
    lite.backup_finish(backup);
    lite.close(copy);
    if (code != SQLITE_DONE) {
        error_fill(&error, code == SQLITE_FULL ? STATUS_LATER : STATUS_IO,
                   "box %s: cannot copy the journal before it is upgraded: %s", db->name,
                   lite.errstr(code));
        db_fail(db, &error);
    }
    return code == SQLITE_DONE;
}

/*
 * Keeps a copy of the journal, which is whole and durable before the migration changes anything. If
 * the upgrade is tried again, the copy is made again.
 */
static void keep_copy(struct db *db)
{
    static const char draft[] = "journal.copy";
    int at = db->folder.fd;
    struct error error;
    char name[32];

    snprintf(name, sizeof name, "journal.format-%d.db", (int)db->format);
    int fd = folder_create_file(&db->folder, draft, O_TRUNC);
    if (fd >= 0 && !folder_check_room(&db->folder, db_size(db), &error))
        db_fail(db, &error);
    else if (fd < 0 || (copy_pages(db, draft) &&
                        (fsync(fd) != 0 || renameat(at, draft, at, name) != 0 || fsync(at) != 0)))
        sqlite_fail_file(db, name);
    if (db->failed)
        unlinkat(at, draft, 0);
    file_close(&fd);
}

void sqlite_upgrade(struct db *db, const struct db_schema *schema)
{
    wal_prepare(db);
    if (db->failed || db->format == schema->version || !shut_others_out(db))
        return;
    keep_copy(db);
    /* A statement's temporary data may be as large as a table, so it goes in files. */
    sqlite_execute(db, "PRAGMA temp_store = FILE; BEGIN IMMEDIATE");
    schema->migrate(db);
    sqlite_set_pragma(db, "user_version", schema->version);
    db->sqlite.changes = -1; /* commit() must treat it as a write, even if no row has changed */
    db->driver->commit(db);
    /*
     * This keeps wal_leave from waiting for the write lock. The lock's next holder would in turn be
     * waiting for this connection to close.
     */
    db->sqlite.wal_frames = 0;
}
