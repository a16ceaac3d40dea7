#include "base/file.h"

#include "base/disk.h"
#include "base/limit.h"
#include "base/portable.h"
#include "base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_write(int fd, struct span bytes)
{
    while (bytes.size > 0) {
        ssize_t written = write(fd, bytes.data, bytes.size);
        if (written >= 0)
            bytes = span_after(bytes, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool file_read_at(int fd, void *to, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)to + done, size - done, offset + (int64_t)done);
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0) {
            errno = EIO;
            return false;
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

ssize_t file_read_some(int fd, struct buffer *to, size_t most)
{
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(to, most), most));

    if (count > 0)
        to->size += (size_t)count;
    return count;
}

bool file_load(const char *path, struct buffer *to, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = fd < 0 ? -1 : 1;

    while (count > 0 && (int64_t)to->size <= limit_of(LIMIT_PARSED))
        count = file_read_some(fd, to, 1 << 16);
    file_close(&fd);
    if (count < 0)
        return error_system(error, "%s", path);
    return limit_check(LIMIT_PARSED, (int64_t)to->size, error) || error_context(error, "%s", path);
}

bool file_sync_directory(int at, const char *path)
{
    int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;

    file_close(&fd);
    return synced;
}

bool file_sync_name(int at, const char *path)
{
    SCOPED_BUFFER parent = {0};

    buffer_printf(&parent, "%s/..", path);
    return file_sync_directory(at, buffer_text(&parent)) || errno == EACCES || errno == EINVAL ||
           errno == EROFS;
}

bool file_resize(int fd, int64_t size)
{
    return TEMP_FAILURE_RETRY(ftruncate(fd, size)) == 0;
}

bool file_rewrite(int fd)
{
    char bytes[1 << 16];
    ssize_t count;

    for (int64_t at = 0; (count = pread(fd, bytes, sizeof bytes, at)) > 0; at += count)
        if ((count = pwrite(fd, bytes, (size_t)count, at)) < 0)
            return false;
    return count == 0;
}

/*
 * A process that made the deepest existing directory may have died before it synced that name, so
 * the name is synced again. The directories above were synced before it was made.
 */
bool file_make_directories(int at, const char *path, mode_t mode)
{
    struct stat status;

    if (fstatat(at, path, &status, 0) == 0) {
        errno = ENOTDIR;
        return S_ISDIR(status.st_mode) && file_sync_name(at, path);
    }
    if (errno != ENOENT)
        return false;
    char *copy = span_copy(span_of(path));
    const char *parent = dirname(copy);
    bool made = strcmp(parent, path) != 0 && file_make_directories(at, parent, mode) &&
                (mkdirat(at, path, mode) == 0 || errno == EEXIST) &&
                file_sync_directory(at, parent);
    free(copy);
    return made;
}

/*
 * Renames unless `to` exists. The check and the rename are two steps, so sagabox processes keep
 * each other out by a lock on the folder, at a byte that is derived from the new name.
 */
static bool rename_if_free(int from_at, const char *from, int to_at, const char *to)
{
    const char *slash = strrchr(to, '/'), *name = slash ? slash + 1 : to;
    int byte = (int)(random_digest(0, span_of(name)) & INT_MAX);
    SCOPED_BUFFER path = {0};
    struct stat status;
    bool renamed = false;

    buffer_printf(&path, "%.*s.", (int)(name - to), to);
    int folder = openat(to_at, buffer_text(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    if ((disk_share_byte(folder, byte) && disk_byte_is_locked(folder, byte)) ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        errno = EEXIST;
    else if (errno == ENOENT)
        renamed = renameat(from_at, from, folder, name) == 0;
    file_close(&folder);
    return renamed;
}

/* After EEXIST: finishes a move that a crash has cut short between its link and its unlink. */
static bool finish_linking(int from_at, const char *from, int to_at, const char *to)
{
    struct stat old, new;

    if (fstatat(from_at, from, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        fstatat(to_at, to, &new, AT_SYMLINK_NOFOLLOW) == 0 && old.st_dev == new.st_dev &&
        old.st_ino == new.st_ino)
        return unlinkat(from_at, from, 0) == 0;
    errno = EEXIST;
    return false;
}

static bool lacks_flag(void)
{
    return errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP;
}

bool file_rename_once(int from_at, const char *from, int to_at, const char *to)
{
    return portable_rename_new(from_at, from, to_at, to) ||
           (lacks_flag() && rename_if_free(from_at, from, to_at, to)) ||
           (errno == EEXIST && finish_linking(from_at, from, to_at, to));
}

/*
 * Whether two hard links can be recognised as one file. Through FUSE they may show different
 * inodes, so finish_linking could not finish a move that a crash had cut short.
 */
static bool shows_links(int at, const char *path)
{
    int fd = openat(at, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    bool shows = disk_kind_of(fd) != DISK_FUSE;

    file_close(&fd);
    return shows;
}

bool file_rename_new(int from_at, const char *from, int to_at, const char *to)
{
    if (portable_rename_new(from_at, from, to_at, to))
        return true;
    if (!lacks_flag())
        return errno == EEXIST && finish_linking(from_at, from, to_at, to);
    if (shows_links(from_at, from) && linkat(from_at, from, to_at, to, 0) == 0)
        return unlinkat(from_at, from, 0) == 0;
    return file_rename_once(from_at, from, to_at, to);
}

DIR *file_list(int at, const char *path)
{
    int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);

    if (!directory)
        file_close(&fd);
    return directory;
}

void file_remove_directory(int at, const char *path)
{
    DIR *directory = file_list(at, path);

    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        unlinkat(dirfd(directory), entry->d_name, 0);
    closedir(directory);
    unlinkat(at, path, AT_REMOVEDIR);
}

int file_temporary(const char *directory)
{
    SCOPED_BUFFER path = {0};

    buffer_printf(&path, "%s/.scratch-XXXXXX", directory);
    int fd = mkostemp(buffer_text(&path), O_CLOEXEC);
    if (fd >= 0)
        unlink(path.data);
    return fd;
}

int file_reopen(int fd)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void file_start_sync(int fd)
{
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

const char *file_absolute(const char *base, const char *path, struct arena *arena)
{
    if (path[0] == '/')
        return path;
    while (path[0] == '.' && path[1] == '/')
        path += 1 + strspn(path + 1, "/");
    char *current = base ? NULL : getcwd(NULL, 0);
    const char *from = base ? base : current ? current : ".";
    const char *result = arena_printf(arena, "%s/%s", strcmp(from, "/") == 0 ? "" : from, path);
    free(current);
    return result;
}

void file_close(int *fd)
{
    int number = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = number;
}

const char *helper_locate(const char *name, struct arena *arena, struct error *error)
{
    char self[PATH_MAX];
    ssize_t size = readlink("/proc/self/exe", self, sizeof self - 1);

    if (size < 0) {
        error_fill_system(error, "cannot find the helper %s: /proc/self/exe", name);
        return NULL;
    }
    self[size] = '\0';
    return arena_printf(arena, "%s/libexec/sagabox/%s", dirname(dirname(self)), name);
}
