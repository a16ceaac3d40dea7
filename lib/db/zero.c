/* Overwriting part of a blob. */
#include "db/driver.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const char *zeros(struct arena *arena)
{
    return arena_new(arena, DB_PART_SIZE);
}

/* Bytes that are zero already are not written again, since a blob may be scrubbed many times. */
static bool zero_file(int fd, int64_t from, int64_t end)
{
    SCOPED_ARENA arena = {0};
    char *part = arena_take(&arena, DB_PART_SIZE);
    struct span nothing = {zeros(&arena), 0};
    int64_t size = lseek(fd, 0, SEEK_END);

    for (end = MIN(end, size); from < end; from += (int64_t)nothing.size) {
        nothing.size = (size_t)MIN(end - from, DB_PART_SIZE);
        if (!file_read_at(fd, part, nothing.size, from) ||
            (memcmp(part, nothing.data, nothing.size) != 0 &&
             (lseek(fd, from, SEEK_SET) < 0 || !file_write(fd, nothing))))
            return false;
    }
    return size >= 0 && fdatasync(fd) == 0;
}

static void zero_parts(struct db *db, int64_t id, int64_t from, int64_t end)
{
    SCOPED_ARENA arena = {0};
    struct span nothing = {zeros(&arena), 0};
    int64_t size = db->driver->server->measure_blob(db, id);

    for (end = MIN(end, size); from < end; from += (int64_t)nothing.size) {
        int64_t within = from % DB_PART_SIZE;
        nothing.size = (size_t)MIN(end - from, DB_PART_SIZE - within);
        db_done(db_query(db,
                         "UPDATE part SET data = overlay(data placing ?4 from ?3::int + 1) "
                         "WHERE blob = ?1 AND seq = ?2 AND "
                         "substr(data, ?3::int + 1, ?5::int) <> ?4",
                         INTEGER(id), INTEGER(from / DB_PART_SIZE), INTEGER(within), BYTES(nothing),
                         INTEGER((int64_t)nothing.size)));
    }
}

void db_blob_zero(struct db *db, int64_t id, int64_t from, int64_t end)
{
    struct folder_name name = folder_name("blobs", id);
    struct error error;

    if (db->failed || from >= end)
        return;
    if (db->driver->server) {
        zero_parts(db, id, from, end);
        return;
    }
    int fd = openat(db->folder.fd, name.text, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 ? errno != ENOENT : !zero_file(fd, from, end)) {
        error_fill_system(&error, "%s/%s", db->folder.path, name.text);
        db_fail(db, &error);
    }
    file_close(&fd);
}
