/*
 * What differs from SQLite's usual way with files, all of it for the WAL.
 *
 * SQLite writes each page of a commit with two calls, one for the frame's header and one for the
 * page, and those calls cost more than the sync that follows them. So the frames of a commit are
 * held here, and written together before that sync. No other process looks at a frame until it has
 * been synced.
 */
#include "db/sqlite/sqlite.h"

#include <unistd.h>

/* SQLite's own VFS cannot write 128 KiB at once. */
enum { MOST_HELD = 96 << 10 };

static sqlite3_vfs *usual_vfs;
static const sqlite3_io_methods *usual;

/* A process makes one commit at a time. */
static struct {
    bool is_on;
    sqlite3_file *file; /* the WAL, once some of this commit has been held */
    sqlite3_int64 offset;
    int size;
    char bytes[MOST_HELD];
} held;

static int write_held(void)
{
    int size = held.size;

    held.size = 0;
    return size > 0 ? usual->xWrite(held.file, held.bytes, size, held.offset) : SQLITE_OK;
}

static int write_wal(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    /*
     * The WAL's header is not held. It has its own sync, which sync_wal must not take for the
     * commit's.
     */
    bool holds = held.is_on && offset > 0 && size <= MOST_HELD;
    bool follows = file == held.file && offset == held.offset + held.size;
    int code = holds && follows && size <= MOST_HELD - held.size ? SQLITE_OK : write_held();

    if (code != SQLITE_OK)
        return code;
    if (!holds)
        return usual->xWrite(file, bytes, size, offset);
    if (held.size == 0) {
        held.file = file;
        held.offset = offset;
    }
    memcpy(held.bytes + held.size, bytes, (size_t)size);
    held.size += size;
    return SQLITE_OK;
}

static int sync_wal(sqlite3_file *file, int flags)
{
    int code = write_held();

    /*
     * Stop holding after the commit's sync. SQLite may then pad the commit, and nothing would write
     * that padding out.
     */
    held.is_on &= !held.file;
    return code == SQLITE_OK ? usual->xSync(file, flags) : code;
}

static int read_wal(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    int code = write_held();

    return code == SQLITE_OK ? usual->xRead(file, bytes, size, offset) : code;
}

void vfs_begin_commit(void)
{
    held.is_on = true;
}

void vfs_end_commit(void)
{
    held.is_on = false;
    held.file = NULL;
    held.size = 0; /* only a commit that has failed leaves any */
}

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                     int *out_flags)
{
    static sqlite3_io_methods methods;
    bool is_wal = flags & SQLITE_OPEN_WAL;

    /*
     * SQLite syncs the directory of a WAL that it may have created, which would double a lone put's
     * syncs. So an existing WAL is opened without SQLITE_OPEN_CREATE.
     */
    if (is_wal && access(path, F_OK) == 0)
        flags &= ~SQLITE_OPEN_CREATE;
    int code = usual_vfs->xOpen(vfs, path, file, flags, out_flags);
    if (code != SQLITE_OK || !is_wal)
        return code;
    usual = file->pMethods;
    methods = *usual;
    methods.xRead = read_wal;
    methods.xWrite = write_wal;
    methods.xSync = sync_wal;
    file->pMethods = &methods;
    return SQLITE_OK;
}

const char *vfs_name(void)
{
    static sqlite3_vfs vfs;

    if (!usual_vfs && (usual_vfs = lite.vfs_find(NULL))) {
        vfs = *usual_vfs;
        vfs.zName = "sagabox";
        vfs.xOpen = open_file;
        lite.vfs_register(&vfs, false);
    }
    return vfs.zName;
}
