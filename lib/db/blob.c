/*
 * With a server, a blob is written to a file on this host. Each part is sent as soon as it is
 * whole, so that the server stores it while the next is made, and db_blob_sync sends the rest.
 */
#include "db/driver.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct open_blob {
    int64_t id;
    int fd;
    int token;    /* -1 if it is only being read */
    int64_t sent; /* the server has an up-to-date copy of the parts before this byte */
};

static bool fail(const struct db *db, int64_t id, struct error *error)
{
    error_fill_system(error, "%s/%s", db->folder.path, folder_name("blobs", id).text);
    if (error->status == STATUS_MISSING)
        error->status = STATUS_IO;
    return false;
}

static void forget(struct db *db, struct open_blob *blob)
{
    file_close(&blob->fd);
    file_close(&blob->token);
    *blob = db->blobs[--db->blob_count];
}

/* Finds an open blob, or opens it for reading. Only the latest that was opened so stays open. */
static struct open_blob *find(struct db *db, int64_t id)
{
    for (size_t i = 0; i < db->blob_count; i++)
        if (db->blobs[i].id == id)
            return &db->blobs[i];
    for (size_t i = 0; i < db->blob_count; i++)
        if (db->blobs[i].token < 0)
            forget(db, &db->blobs[i]);
    int fd =
        openat(db->folder.fd, folder_name("blobs", id).text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct open_blob *blob = APPEND(db->blobs, db->blob_count);
    *blob = (struct open_blob){id, fd, .token = -1};
    return blob;
}

int64_t db_blob_create(struct db *db, struct error *error)
{
    struct open_blob blob = {.fd = -1};

    blob.token = token_create(&db->folder, &blob.id, error);
    if (blob.token < 0)
        return 0;
    if (file_sync_directory(db->folder.fd, "run"))
        blob.fd = folder_create_file(&db->folder, folder_name("blobs", blob.id).text, O_EXCL);
    if (blob.fd < 0) {
        fail(db, blob.id, error);
        token_remove(&db->folder, blob.id, &blob.token);
        return 0;
    }
    *APPEND(db->blobs, db->blob_count) = blob;
    if (db->driver->server)
        db->driver->server->hold_token(db, blob.id, false);
    return blob.id;
}

/* Sends the parts from blob->sent to the byte `end`. */
static bool send_parts(struct db *db, const struct open_blob *blob, int64_t end,
                       struct error *error)
{
    char *part = memory_resize(NULL, DB_PART_SIZE);
    bool ok = true;

    for (int64_t offset = blob->sent; ok && offset < end; offset += DB_PART_SIZE) {
        size_t length = (size_t)MIN(end - offset, DB_PART_SIZE);
        if ((ok = file_read_at(blob->fd, part, length, offset) || fail(db, blob->id, error)))
            db->driver->server->write_part(db, blob->id, offset, (struct span){part, length});
        ok = ok && db_check(db, error);
    }
    free(part);
    return ok;
}

static int64_t part_start(int64_t offset)
{
    return offset - offset % DB_PART_SIZE;
}

bool db_blob_write(struct db *db, int64_t id, int64_t offset, struct span bytes,
                   struct error *error)
{
    struct open_blob *blob = find(db, id);
    int64_t whole = part_start(offset + (int64_t)bytes.size);

    if (!blob || lseek(blob->fd, offset, SEEK_SET) < 0 || !file_write(blob->fd, bytes))
        return fail(db, id, error);
    if (!db->driver->server) {
        file_start_sync(blob->fd);
        return true;
    }
    blob->sent = MIN(blob->sent, part_start(offset));
    if (whole == blob->sent || !db->driver->server->is_idle(db))
        return db_check(db, error);
    if (!send_parts(db, blob, whole, error))
        return false;
    blob->sent = whole;
    return true;
}

bool blob_is_being_written(const struct db *db, int64_t id)
{
    for (size_t i = 0; i < db->blob_count; i++)
        if (db->blobs[i].id == id)
            return db->blobs[i].token >= 0;
    return false;
}

bool db_blob_read(struct db *db, int64_t id, int64_t offset, char *to, size_t size,
                  struct error *error)
{
    if (db->driver->server && !blob_is_being_written(db, id)) {
        bool whole = db->driver->server->read_blob(db, id, offset, to, size);
        return db_check(db, error) &&
               (whole ||
                error_set(error, STATUS_IO, "box %s: parts of a body are missing", db->name));
    }
    const struct open_blob *blob = find(db, id);
    return (blob && file_read_at(blob->fd, to, size, offset)) || fail(db, id, error);
}

static bool send_rest(struct db *db, struct open_blob *blob, int64_t size, struct error *error)
{
    blob->sent = MIN(blob->sent, part_start(size));
    if (!send_parts(db, blob, size, error))
        return false;
    db->driver->server->cut_blob(db, blob->id, size);
    return db_check(db, error);
}

bool db_blob_sync(struct db *db, int64_t id, int64_t size, struct error *error)
{
    struct open_blob *blob = find(db, id);

    if (blob && db->driver->server)
        return send_rest(db, blob, size, error);
    return (blob && file_resize(blob->fd, size) && fsync(blob->fd) == 0 &&
            file_sync_directory(db->folder.fd, "blobs")) ||
           fail(db, id, error);
}

void db_blob_insist(struct db *db, int64_t id)
{
    if (db->driver->server && blob_is_being_written(db, id))
        db->driver->server->insist_on_token(db, id);
}

const char *db_blob_check(struct db *db, int64_t id, int64_t size, struct arena *arena)
{
    struct folder_name name = folder_name("blobs", id);
    struct stat status;

    if (db->driver->server)
        return db->driver->server->measure_blob(db, id) < size
                   ? "parts of the blob that holds its body are missing"
                   : NULL;
    if (fstatat(db->folder.fd, name.text, &status, 0) != 0)
        return arena_printf(arena, "%s, which holds its body: %s", name.text, strerror(errno));
    return status.st_size < size
               ? arena_printf(arena, "%s, which holds its body, is cut short", name.text)
               : NULL;
}

void db_blob_remove(struct db *db, int64_t id)
{
    struct error error;

    if (db->driver->server)
        db->driver->server->remove_blob(db, id);
    else if (!blob_remove_file(db, id, &error))
        db_fail(db, &error);
}

void db_blob_finish(struct db *db, int64_t id, bool known)
{
    const struct db_server *server = db->driver->server;

    if (server && known)
        server->drop_token(db, id, true);
    if (server)
        blob_remove_file(db, id, &(struct error){0});
    struct open_blob *blob = find(db, id);
    if (blob && (known || server))
        token_remove(&db->folder, id, &blob->token);
    if (blob)
        forget(db, blob);
}

/*
 * The directory is synced even if the file is already gone. A process may have removed it and died
 * before the sync, and the caller is about to forget the only record of the blob.
 */
bool blob_remove_file(struct db *db, int64_t id, struct error *error)
{
    return ((unlinkat(db->folder.fd, folder_name("blobs", id).text, 0) == 0 || errno == ENOENT) &&
            file_sync_directory(db->folder.fd, "blobs")) ||
           fail(db, id, error);
}

void blobs_release(struct db *db)
{
    while (db->blob_count > 0)
        forget(db, db->blobs);
    free(db->blobs);
    db->blobs = NULL;
}
