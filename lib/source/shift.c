#include "source/shift.h"

#include "base/file.h"
#include "value/message.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *folder_of(const char *path, struct arena *arena)
{
    return arena_text(arena, (struct span){path, (size_t)(strrchr(path, '/') - path)});
}

void shifts_note(struct shifts *shifts, const char *path)
{
    const char *folder = folder_of(path, shifts->arena);

    for (size_t i = 0; i < shifts->folders.count; i++)
        if (strcmp(shifts->folders.items[i], folder) == 0)
            return;
    words_add(&shifts->folders, folder, shifts->arena);
}

bool shifts_sync(struct shifts *shifts, struct error *error)
{
    for (size_t i = 0; i < shifts->folders.count; i++)
        if (!file_sync_directory(AT_FDCWD, shifts->folders.items[i]) && errno != ENOENT)
            return error_system(error, "%s", shifts->folders.items[i]);
    shifts->folders = (struct words){0};
    return true;
}

typedef bool renaming(int from_at, const char *from, int to_at, const char *to);

/*
 * The new name's folder is synced before the old one's, so that a crash always leaves the file
 * under at least one of its names.
 */
static bool move_by(renaming *how, struct shifts *shifts, const char *from, const char *to)
{
    if (!how(AT_FDCWD, from, AT_FDCWD, to) &&
        !(errno == ENOENT && file_make_directories(AT_FDCWD, folder_of(to, shifts->arena), 0777) &&
          how(AT_FDCWD, from, AT_FDCWD, to)))
        return false;
    shifts_note(shifts, to);
    shifts_note(shifts, from);
    return true;
}

static bool move(struct shifts *shifts, const char *from, const char *to)
{
    return move_by(file_rename_new, shifts, from, to);
}

static bool rename_at_once(int from_at, const char *from, int to_at, const char *to)
{
    return renameat(from_at, from, to_at, to) == 0;
}

bool shift_to_claim(struct shifts *shifts, const char *from, const char *to, const char *name)
{
    return move_by(rename_at_once, shifts, arena_printf(shifts->arena, "%s/%s", from, name),
                   arena_printf(shifts->arena, "%s/%s", to, name));
}

bool shift_file(struct shifts *shifts, const char *from, const char *to, const char *name)
{
    return move(shifts, arena_printf(shifts->arena, "%s/%s", from, name),
                arena_printf(shifts->arena, "%s/%s", to, name));
}

static bool copy_file(const char *from, const char *to)
{
    int source = open(from, O_RDONLY | O_NOFOLLOW | O_CLOEXEC), copy = -1;
    struct stat status;
    struct error ignored;
    bool ok = source >= 0 && fstat(source, &status) == 0;

    unlink(to);
    if (ok) {
        struct body body = body_of_file(source, 0, status.st_size);
        copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & 0666);
        ok = copy >= 0 && body_write(&body, copy, to, &ignored) &&
             futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim}) == 0 &&
             fsync(copy) == 0;
    }
    file_close(&source);
    file_close(&copy);
    return ok;
}

static bool move_to_free_name(struct shifts *shifts, const char *from, const char *to,
                              const char *suffix)
{
    const char *name = strrchr(to, '/') + 1;
    int most = (int)(name - to) + NAME_MAX - 1 - (int)strlen(suffix);

    return move(shifts, from, to) ||
           (errno == EEXIST &&
            move(shifts, from, arena_printf(shifts->arena, "%.*s.%s", most, to, suffix)));
}

bool shift_to_done(struct shifts *shifts, const char *from, const char *to, const char *name,
                   const char *suffix)
{
    const char *old = arena_printf(shifts->arena, "%s/%s", from, name);
    const char *new = arena_printf(shifts->arena, "%s/%s", to, name);
    const char *hidden = arena_printf(shifts->arena, "%s/.%s", to, suffix);

    /* A run that died may have made the file's folder, and not synced it. */
    if (strchr(name, '/'))
        shifts_note(shifts, folder_of(new, shifts->arena));
    if (move_to_free_name(shifts, old, new, suffix))
        return true;
    /*
     * Across file systems, the file is copied and synced before the original is removed. A crash in
     * between leaves a spare copy, and never loses the file.
     */
    return errno == EXDEV && copy_file(old, hidden) &&
           (move_to_free_name(shifts, hidden, new, suffix) ||
            (errno == EEXIST && unlink(hidden) == 0)) &&
           file_sync_directory(AT_FDCWD, folder_of(new, shifts->arena)) && unlink(old) == 0;
}

bool shift_prune(const char *path, struct arena *arena)
{
    DIR *folder = opendir(path);
    bool empty = folder != NULL;
    struct stat status;

    for (const struct dirent *entry; errno = 0, folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        const char *inner = arena_printf(arena, "%s/%s", path, entry->d_name);
        /* A run that died may not have synced the renames that emptied it. */
        empty &= lstat(inner, &status) == 0 && S_ISDIR(status.st_mode) &&
                 shift_prune(inner, arena) && file_sync_directory(AT_FDCWD, inner) &&
                 rmdir(inner) == 0;
    }
    empty &= errno == 0;
    if (folder)
        closedir(folder);
    return empty;
}
