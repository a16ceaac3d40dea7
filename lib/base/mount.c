#include "base/mount.h"

#include "base/disk.h"
#include "base/file.h"
#include "base/portable.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* fuseblk has a disk of its own, as ntfs-3g does. The others encrypt or join local folders. */
static bool is_local_fuse(struct span type)
{
    static const char *const local[] = {"fuseblk",       "fuse.fuse-overlayfs", "fuse.gocryptfs",
                                        "fuse.encfs",    "fuse.cryfs",          "fuse.securefs",
                                        "fuse.mergerfs", "fuse.bindfs",         "fuse.shfs"};

    for (size_t i = 0; i < COUNT_OF(local); i++)
        if (span_is(type, local[i]))
            return true;
    return false;
}

bool mount_is_shared(int fd)
{
    enum disk_kind kind = disk_kind_of(fd);
    SCOPED_BUFFER table = {0}, device = {0};
    struct stat status;

    if (kind != DISK_FUSE || fstat(fd, &status) != 0 ||
        !file_load("/proc/self/mountinfo", &table, &(struct error){0}))
        return kind != DISK_LOCAL;
    buffer_printf(&device, "%u:%u", major(status.st_dev), minor(status.st_dev));
    /* A line's third word is the device, and the type follows a lone hyphen. */
    for (struct span rest = buffer_span(&table); rest.size > 0;) {
        struct span line = span_cut(&rest, '\n');
        span_cut(&line, ' ');
        span_cut(&line, ' ');
        if (!span_equal(span_cut(&line, ' '), buffer_span(&device)))
            continue;
        while (line.size > 0 && !span_is(span_cut(&line, ' '), "-"))
            continue;
        return !is_local_fuse(span_cut(&line, ' '));
    }
    return true;
}

/* Resolves as much of a path as exists. */
static void resolve(const char *path, char real[PATH_MAX])
{
    char *copy = span_copy(span_of(path));

    for (char *part = copy; !realpath(part, real) && strlen(part) > 1;)
        part = dirname(part);
    free(copy);
}

const char *mount_point_of(const char *path, struct arena *arena)
{
    char real[PATH_MAX] = "/";

    resolve(path, real);
    for (char *slash; (slash = strrchr(real, '/')); *slash = '\0') {
        const char *parent = arena_text(arena, (struct span){real, (size_t)(slash - real) + 1});
        if (portable_is_mount_point(real, parent))
            return arena_text(arena, span_of(real));
    }
    return "/";
}

bool mount_is_lost(const char *path, const char *mount_point)
{
    SCOPED_ARENA arena = {0};
    char real[PATH_MAX] = "/";

    if (!mount_point || strcmp(mount_point, "/") == 0)
        return false;
    resolve(path, real);
    struct span below = span_of(arena_printf(&arena, "%s/", mount_point));
    struct span reached = span_of(arena_printf(&arena, "%s/", real[1] ? real : ""));
    /* The mount point itself may have gone with its mount, as a removable disk's does. */
    if (span_starts(span_of(path), below) && reached.size < below.size)
        return span_starts(below, reached);
    return span_starts(reached, below) &&
           strlen(mount_point_of(real, &arena)) < strlen(mount_point);
}
