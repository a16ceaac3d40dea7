/*
 * A token is a file in the folder's run/, which stays locked while its holder lives. A box on a
 * server has a second token on the server, held for as long as the connection lasts. The holder's
 * own host checks the file, and other hosts check the server's token.
 */
#include "db/driver.h"

#include "base/disk.h"
#include "base/file.h"
#include "base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

/*
 * A token's holder locks both bytes. An heir, which clears up after a dead holder, locks only the
 * second, so that the holder does not seem to be alive.
 */
enum { HOLDER_BYTE, HEIR_BYTE };

int token_create(const struct db_folder *folder, int64_t *id, struct error *error)
{
    for (;;) {
        struct stat status;
        *id = random_id();
        int fd = folder_create_file(folder, folder_name("run", *id).text, O_EXCL);
        bool held = fd >= 0 && disk_lock_byte(fd, HOLDER_BYTE) && disk_lock_byte(fd, HEIR_BYTE) &&
                    fstat(fd, &status) == 0;
        if (held && status.st_nlink > 0)
            return fd;
        /*
         * An heir may have taken the new token for dead before it was locked, and has removed it or
         * soon will. In that case, try again with a new id.
         */
        file_close(&fd);
        if (!held && errno != EAGAIN) {
            error_fill_system(error, "%s/run", folder->path);
            return -1;
        }
    }
}

static bool token_is_held(const struct db_folder *folder, int64_t id)
{
    int fd = openat(folder->fd, folder_name("run", id).text, O_RDONLY | O_CLOEXEC);
    bool held = fd < 0 ? errno != ENOENT : disk_byte_is_locked(fd, HOLDER_BYTE);

    file_close(&fd);
    return held;
}

/*
 * Opens and locks a token that nobody holds, so that only this process clears it up; or gives -1.
 */
static int token_inherit(const struct db_folder *folder, int64_t id)
{
    int fd = openat(folder->fd, folder_name("run", id).text, O_RDWR | O_NOFOLLOW | O_CLOEXEC);

    if (fd >= 0 && !disk_lock_byte(fd, HEIR_BYTE))
        file_close(&fd);
    return fd;
}

void token_remove(const struct db_folder *folder, int64_t id, int *fd)
{
    unlinkat(folder->fd, folder_name("run", id).text, 0);
    file_close(fd);
}

static int64_t *token_list(const struct db_folder *folder, size_t *count)
{
    DIR *directory = file_list(folder->fd, "run");
    int64_t *ids = NULL;

    *count = 0;
    if (!directory)
        return NULL;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char *end;
        int64_t id = strtoll(entry->d_name, &end, 16);
        if (id > 0 && !*end)
            *APPEND(ids, *count) = id;
    }
    closedir(directory);
    return ids;
}

int db_token_create(struct db *db, int64_t *id, struct error *error)
{
    int fd = token_create(&db->folder, id, error);

    if (fd >= 0 && db->driver->server)
        db->driver->server->hold_token(db, *id, true);
    return fd;
}

void db_token_remove(struct db *db, int64_t id, int *fd)
{
    if (db->driver->server)
        db->driver->server->drop_token(db, id, true);
    token_remove(&db->folder, id, fd);
}

static bool is_here(struct db *db, int64_t id)
{
    return faccessat(db->folder.fd, folder_name("run", id).text, F_OK, 0) == 0;
}

bool db_token_is_held(struct db *db, int64_t id)
{
    const struct db_server *server = db->driver->server;

    return token_is_held(&db->folder, id) ||
           (server && !is_here(db, id) && server->token_is_held(db, id));
}

bool db_token_was_left(struct db *db, int64_t id)
{
    return is_here(db, id) || (db->driver->server && db->driver->server->token_was_left(db, id));
}

/* Removes the folders in which an owner's commands staged puts. They are named after its token. */
static void remove_staged(const struct db_folder *folder, int64_t owner)
{
    SCOPED_BUFFER pattern = {0};
    glob_t found;

    for (const char *letter = folder->path; *letter; letter++)
        buffer_printf(&pattern, "\\%c", *letter);
    buffer_printf(&pattern, "/%s.*", folder_name("run", owner).text);
    if (glob(buffer_text(&pattern), GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            file_remove_directory(AT_FDCWD, found.gl_pathv[i]);
    globfree(&found);
}

/*
 * Clears up what a dead holder left on this host. True if its token can go. With a server, another
 * host may have taken over the holder's work but could not stop its commands, so they are killed
 * here.
 */
static bool clear_here(struct db *db, int64_t id, const struct db_heir *heir)
{
    if (heir->is_needed(heir->context, id) || db->failed)
        return false;
    if (!db->driver->server)
        return heir->commands_have_ended(heir->context, id, false) &&
               heir->remove_blob(heir->context, id);
    blob_remove_file(db, id, &(struct error){0});
    return heir->commands_have_ended(heir->context, id, true);
}

void db_tokens_clear(struct db *db, const struct db_heir *heir)
{
    const struct db_server *server = db->driver->server;
    size_t count;
    int64_t *ids = token_list(&db->folder, &count);

    for (size_t i = 0; i < count; i++) {
        int fd = token_inherit(&db->folder, ids[i]);
        if (fd >= 0)
            db_settle(db);
        if (fd >= 0 && clear_here(db, ids[i], heir)) {
            remove_staged(&db->folder, ids[i]);
            token_remove(&db->folder, ids[i], &fd);
        }
        file_close(&fd);
    }
    free(ids);
    /*
     * With a server, a blob is judged only once its token there is dead too. Until then, the last
     * commit of a killed process may still be on its way.
     */
    for (int64_t id = 0; server && (id = server->next_dead_token(db, id));)
        if (!blob_is_being_written(db, id) && !heir->is_needed(heir->context, id) &&
            heir->remove_blob(heir->context, id))
            server->drop_token(db, id, false);
}
