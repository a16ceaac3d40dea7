#include "db/folder.h"

#include "base/disk.h"
#include "base/file.h"
#include "base/limit.h"
#include "base/memory.h"
#include "base/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const char *const own_files[] = {"journal.db", "journal.db-wal", "journal.db-shm", "lock"};

struct folder_name folder_name(const char *directory, int64_t id)
{
    struct folder_name name;

    snprintf(name.text, sizeof name.text, "%s/%016" PRIx64, directory, (uint64_t)id);
    return name;
}

bool folder_open(struct db_folder *folder, const char *path, bool create, struct error *error)
{
    enum { FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

    *folder = (struct db_folder){.fd = open(path, FLAGS)};
    if (folder->fd < 0 && errno == ENOENT) {
        if (!create) {
            folder->path = span_copy(span_of(path));
            return true;
        }
        if (file_make_directories(AT_FDCWD, path, 0700))
            folder->fd = open(path, FLAGS);
    }
    if (folder->fd < 0 || fstat(folder->fd, &folder->status) != 0 ||
        !(folder->path = realpath(path, NULL)))
        return error_system(error, "box %s", path);
    if (mount_is_shared(folder->fd))
        return error_set(error, STATUS_IO,
                         "box %s: is on a network file system, where SQLite cannot keep it safe; "
                         "put it on a local disk",
                         path);
    return true;
}

/*
 * Makes the directory, and checks that only this user can write it. In a place like /var/tmp,
 * another user may have taken the name first.
 */
static bool make_private(const char *path, struct error *error)
{
    struct stat status;

    if (lstat(path, &status) != 0 &&
        (!file_make_directories(AT_FDCWD, path, 0700) || lstat(path, &status) != 0))
        return error_system(error, "%s", path);
    if (S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return true;
    return error_set(error, STATUS_IO,
                     "%s: is not a directory that only this user can write; set SAGABOX_SCRATCH to "
                     "one that is",
                     path);
}

bool folder_open_private(struct db_folder *folder, int64_t identity, struct error *error)
{
    SCOPED_BUFFER path = {0};

    buffer_add_text(&path, getenv("SAGABOX_SCRATCH"));
    if (path.size == 0)
        buffer_printf(&path, "/var/tmp/sagabox-%u", (unsigned)geteuid());
    bool ok = make_private(buffer_text(&path), error);
    if (identity)
        buffer_add_text(&path, folder_name("", identity).text);
    ok = ok && folder_open(folder, buffer_text(&path), true, error) &&
         (!identity ||
          (folder_create_directory(folder, "run") && folder_create_directory(folder, "blobs")) ||
          error_system(error, "%s", folder->path));
    /* systemd-tmpfiles leaves old files alone in a directory that is locked. */
    if (ok)
        flock(folder->fd, LOCK_SH | LOCK_NB);
    return ok;
}

void folder_close(struct db_folder *folder)
{
    file_close(&folder->fd);
    free(folder->path);
    folder->path = NULL;
}

/*
 * Opens a new file to all who can write the folder. A file that root makes is given to the box's
 * owner, who would otherwise be locked out of the box.
 */
static bool share(const struct db_folder *folder, int fd, mode_t all)
{
    mode_t mode = folder->status.st_mode;
    mode_t sharers = S_IRWXU | (mode & S_IWGRP ? S_IRWXG : 0) | (mode & S_IWOTH ? S_IRWXO : 0);

    if (geteuid() == 0 && folder->status.st_uid != 0 &&
        fchown(fd, folder->status.st_uid, folder->status.st_gid) != 0)
        return false;
    return sharers == S_IRWXU || fchmod(fd, all & (sharers | (mode & S_ISGID))) == 0;
}

int folder_create_file(const struct db_folder *folder, const char *name, int flags)
{
    int fd = openat(folder->fd, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, 0600);

    if (fd >= 0 && !share(folder, fd, 0666))
        file_close(&fd);
    return fd;
}

bool folder_create_directory(const struct db_folder *folder, const char *name)
{
    if (mkdirat(folder->fd, name, 0700) != 0)
        return errno == EEXIST;
    int fd = openat(folder->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool made = fd >= 0 && share(folder, fd, 0777 | S_ISGID);
    file_close(&fd);
    return made;
}

static bool check_writers(const struct db_folder *folder, const char *name, struct error *error)
{
    struct stat status;
    const char *cause = NULL;

    if (fstatat(folder->fd, name, &status, 0) != 0)
        return true;
    if (status.st_uid != 0 && status.st_uid != geteuid())
        cause = "belongs to another user, who could make it run any command; run as that user";
    else if (status.st_mode & (S_IWGRP | S_IWOTH))
        cause = "can be written by other users, who could make it run any command; chmod go-w it";
    if (!cause)
        return true;
    return error_set(error, STATUS_ATTENTION, "%s%s%s: %s, or give --trust", folder->path,
                     *name == '.' ? "" : "/", *name == '.' ? "" : name, cause);
}

bool folder_check_trust(const struct db_folder *folder, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(own_files); i++)
        if (!check_writers(folder, own_files[i], error))
            return false;
    return check_writers(folder, ".", error) && check_writers(folder, "run", error) &&
           check_writers(folder, "blobs", error);
}

/* Fails unless the reserve, divided by `share`, would still be free after `size` more bytes. */
static bool check_room(const struct db_folder *folder, int64_t size, int share, struct error *error)
{
    struct statvfs disk;

    if (fstatvfs(folder->fd, &disk) != 0 || disk.f_blocks == 0)
        return true;
    int64_t spare = (int64_t)(disk.f_bavail * disk.f_frsize);
    int64_t reserve = limit_of(LIMIT_RESERVE);
    if (reserve == 0)
        reserve = MIN((int64_t)(disk.f_blocks * disk.f_frsize / 8), 64 << 20);
    reserve /= share;
    if (spare - size >= reserve)
        return true;
    return error_set(
        error, STATUS_LATER,
        "box %s: short of disk space (%" PRId64 " KiB free, of which %" PRId64
        " are kept for settling by the limit reserve); drain and purge the box, or free "
        "some, and try again",
        folder->path, spare >> 10, reserve >> 10);
}

bool folder_check_room(const struct db_folder *folder, int64_t size, struct error *error)
{
    return check_room(folder, size, 1, error);
}

bool folder_check_room_to_drain(const struct db_folder *folder, int64_t size, struct error *error)
{
    return check_room(folder, size, 4, error);
}

bool folder_owns_file(const struct db_folder *folder, const char *path)
{
    struct stat theirs, ours;

    if (stat(path, &theirs) != 0 || theirs.st_dev != folder->status.st_dev)
        return false;
    for (size_t i = 0; i < COUNT_OF(own_files); i++)
        if (fstatat(folder->fd, own_files[i], &ours, 0) == 0 && ours.st_ino == theirs.st_ino)
            return true;
    return false;
}
