#include "platter.h"

#include "base/file.h"
#include "base/memory.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SECTOR = 512, PAGE = 4096, BROKEN = 2, MOST_OPEN = 16 };

struct node {
    int fd; /* keeps its inode number from being used again, and follows its renames */
    struct stat status;
    struct node *parent; /* these three are as on the disk; NULL if it has no name there */
    char *name;
    struct buffer bytes;
    struct buffer unwritten; /* its bytes when a sync failed */
};

static struct node **nodes;
static size_t node_count;
static const char *top;

static struct node *node_at(const char *path)
{
    struct stat status;
    int fd = open(path, O_PATH | O_CLOEXEC);

    if (fd < 0 || fstat(fd, &status) != 0)
        err(BROKEN, "%s", path);
    for (size_t i = 0; i < node_count; i++) {
        if (nodes[i]->status.st_ino == status.st_ino && nodes[i]->status.st_dev == status.st_dev) {
            close(fd);
            return nodes[i];
        }
    }
    struct node *node = *APPEND(nodes, node_count) = memory_new(sizeof *node);
    node->fd = fd;
    node->status = status;
    return node;
}

static const char *link_of(const struct node *node)
{
    static char link[32];

    snprintf(link, sizeof link, "/proc/self/fd/%d", node->fd);
    return link;
}

static struct buffer present_bytes(const struct node *node)
{
    struct buffer bytes = {0};
    struct error error;

    if (!file_load(link_of(node), &bytes, &error))
        errx(BROKEN, "%s", error.text);
    return bytes;
}

/* The directory that it is in now, and its name there. NULL if it has been removed. */
static struct node *present_place(const struct node *node, const char **name)
{
    static char path[PATH_MAX];
    struct stat status;
    ssize_t size = readlink(link_of(node), path, sizeof path - 1);

    if (size <= 0 || fstat(node->fd, &status) != 0)
        err(BROKEN, "%s", link_of(node));
    path[size] = '\0';
    char *slash = strrchr(path, '/');
    *name = slash + 1;
    if (status.st_nlink == 0 || slash == path)
        return NULL;
    *slash = '\0';
    return node_at(path);
}

static void sync_name(struct node *node)
{
    const char *name;

    node->parent = present_place(node, &name);
    free(node->name);
    node->name = span_copy(span_of(name));
}

static void sync_directory(const struct node *directory)
{
    DIR *entries = opendir(link_of(directory));
    char path[PATH_MAX];

    for (size_t i = 0; i < node_count; i++)
        if (nodes[i]->parent == directory)
            sync_name(nodes[i]);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        snprintf(path, sizeof path, "%s/%s", link_of(directory), entry->d_name);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            sync_name(node_at(path));
    }
    if (entries)
        closedir(entries);
}

static struct span page_of(const struct buffer *bytes, size_t at)
{
    return at < bytes->size ? (struct span){bytes->data + at, MIN(PAGE, bytes->size - at)}
                            : (struct span){0};
}

static void sync_file(struct node *file)
{
    struct buffer bytes = present_bytes(file);

    for (size_t at = 0; at < bytes.size; at += PAGE) {
        struct span page = page_of(&bytes, at), old = page_of(&file->bytes, at);
        if (!span_equal(page, page_of(&file->unwritten, at)))
            continue;
        memset(bytes.data + at, 0, page.size);
        if (old.size > 0)
            memcpy(bytes.data + at, old.data, MIN(page.size, old.size));
    }
    buffer_release(&file->bytes);
    file->bytes = bytes;
}

void platter_sync(const char *path)
{
    struct node *node = node_at(path);

    if (S_ISDIR(node->status.st_mode))
        sync_directory(node);
    else if (S_ISREG(node->status.st_mode))
        sync_file(node);
}

void platter_fail_sync(const char *path)
{
    struct node *node = node_at(path);

    if (!S_ISREG(node->status.st_mode))
        return;
    buffer_release(&node->unwritten);
    node->unwritten = present_bytes(node);
}

void platter_note_write(const char *path, size_t from, size_t size)
{
    struct buffer *unwritten = &node_at(path)->unwritten;

    for (size_t at = from - from % PAGE; at < MIN(from + size, unwritten->size); at += PAGE)
        memset(unwritten->data + at, '?', page_of(unwritten, at).size);
}

static int sync_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    platter_sync(path);
    return 0;
}

void platter_init(const char *root)
{
    top = root;
    if (nftw(top, sync_one, MOST_OPEN, FTW_PHYS) != 0)
        err(BROKEN, "%s", top);
}

static int sync_names(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return kind == FTW_D ? sync_one(path, status, kind, place) : 0;
}

void platter_keep_names(void)
{
    if (nftw(top, sync_names, MOST_OPEN, FTW_PHYS) != 0)
        err(BROKEN, "%s", top);
}

static void pad(struct buffer *bytes, size_t size)
{
    while (bytes->size < size)
        buffer_add(bytes, (struct span){(char[SECTOR]){0}, MIN(SECTOR, size - bytes->size)});
}

/* One sector in 2, 8, 32 or 128 is lost, since a commit that lacks few is the harder to tell. */
static int tear_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)kind, (void)place;
    if (!S_ISREG(status->st_mode))
        return 0;
    struct node *file = node_at(path);
    struct buffer bytes = present_bytes(file);
    size_t size = random() % 4 ? bytes.size : file->bytes.size;
    long rarity = 2L << (random() % 4 * 2);

    pad(&file->bytes, bytes.size);
    for (size_t at = 0; at < bytes.size; at += SECTOR)
        if (random() % rarity)
            memcpy(file->bytes.data + at, bytes.data + at, MIN(SECTOR, bytes.size - at));
    file->bytes.size = size;
    buffer_release(&bytes);
    return 0;
}

void platter_tear(void)
{
    if (nftw(top, tear_one, MOST_OPEN, FTW_PHYS) != 0)
        err(BROKEN, "%s", top);
}

static bool is_in_place(const struct node *node)
{
    const char *name;

    return node == node_at(top) || (node->parent && present_place(node, &name) == node->parent &&
                                    strcmp(name, node->name) == 0 && is_in_place(node->parent));
}

static int remove_unsynced(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return is_in_place(node_at(path)) ? 0 : remove(path);
}

/* What has not changed is left alone, since a spool and a port may know it by its inode. */
static void restore_file(const struct node *file, const char *path)
{
    /* A committer's socket has no bytes. If its name has lasted, it stays, with nobody behind it.
     */
    if (S_ISSOCK(file->status.st_mode))
        return;
    struct buffer bytes = present_bytes(file);

    if (!is_in_place(file) || !span_equal(buffer_span(&bytes), buffer_span(&file->bytes))) {
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, file->status.st_mode & 0777);
        if (fd < 0 || !file_write(fd, buffer_span(&file->bytes)))
            err(BROKEN, "%s", path);
        close(fd);
    }
    buffer_release(&bytes);
}

static void restore_directory(const struct node *directory, const char *path)
{
    char inner[PATH_MAX];

    if (!file_make_directories(AT_FDCWD, path, directory->status.st_mode & 0777))
        err(BROKEN, "%s", path);
    for (size_t i = 0; i < node_count; i++) {
        if (nodes[i]->parent != directory)
            continue;
        snprintf(inner, sizeof inner, "%s/%s", path, nodes[i]->name);
        (S_ISDIR(nodes[i]->status.st_mode) ? restore_directory : restore_file)(nodes[i], inner);
    }
}

void platter_cut_power(void)
{
    if (nftw(top, remove_unsynced, MOST_OPEN, FTW_PHYS | FTW_DEPTH) != 0)
        err(BROKEN, "%s", top);
    restore_directory(node_at(top), top);
}
