/*
 * Files, with every failure checked. Functions without a `struct error` leave the cause in errno.
 * Every descriptor that they open is close-on-exec.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Writes everything, waiting where the descriptor is not ready. */
bool file_write(int fd, struct span bytes);

/* Reads exactly `size` bytes. A file that is too short is EIO. */
bool file_read_at(int fd, void *to, size_t size, int64_t offset);

/* Appends up to `most` bytes with one read. Returns their count, 0 at the end, or -1. */
ssize_t file_read_some(int fd, struct buffer *to, size_t most);

/* Appends a whole file, which must not be past the limit `parsed`. */
bool file_load(const char *path, struct buffer *to, struct error *error);

/* Makes the names in a directory durable. `path` is relative to `at`, as for openat. */
bool file_sync_directory(int at, const char *path);

/*
 * Makes a directory's own name durable, by syncing its parent. A parent that cannot be read, or
 * that does not support syncing, is no failure.
 */
bool file_sync_name(int at, const char *path);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool file_resize(int fd, int64_t size);

/* Writes all of a file's bytes over themselves. */
bool file_rewrite(int fd);

/* Makes a directory and any missing parents. It is then durable, even if it was there before. */
bool file_make_directories(int at, const char *path, mode_t mode);

/*
 * These rename, or fail with EEXIST if the new name is taken. They differ where the file system
 * cannot do that in one step, as on NFS. There file_rename_new prefers a link, which never replaces
 * a file, but a crash may leave both names. file_rename_once never leaves both, but would replace a
 * file that another program has made in that very moment.
 */
bool file_rename_new(int from_at, const char *from, int to_at, const char *to);
bool file_rename_once(int from_at, const char *from, int to_at, const char *to);

/* Opens a directory as opendir does, but does not follow a symbolic link. */
DIR *file_list(int at, const char *path);

/* Removes a directory and the files in it. */
void file_remove_directory(int at, const char *path);

/* Opens a file with no name, on the file system of `directory`. */
int file_temporary(const char *directory);

/* Opens an open file again for reading, at its start and with a position of its own. */
int file_reopen(int fd);

/* Starts writing a file's new pages to disk, so that the sync to come has less to wait for. */
void file_start_sync(int fd);

/* Makes a path absolute against `base`, or against the current directory if that is NULL. */
const char *file_absolute(const char *base, const char *path, struct arena *arena);

/* Closes *fd if it is open, and sets it to -1. errno is kept. */
void file_close(int *fd);

/* The path of libexec/sagabox/NAME beside the folder that this program is in. NULL on failure. */
const char *helper_locate(const char *name, struct arena *arena, struct error *error);
