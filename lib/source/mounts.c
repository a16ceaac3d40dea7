#include "source/mounts.h"

#include "base/file.h"
#include "base/mount.h"
#include "journal/home.h"
#include "journal/name.h"
#include "source/spool_options.h"

#include <inttypes.h>

/* The box's own file system cannot be missing while the box is in use. */
static const char *losable_mount_point(struct journal *journal, const char *path,
                                       struct arena *arena)
{
    const char *point = mount_point_of(path, arena);
    bool has_box = !home_matters(journal) &&
                   strcmp(point, mount_point_of(journal_scratch(journal), arena)) == 0;

    return has_box || strcmp(point, "/") == 0 ? NULL : point;
}

bool mounts_recall(struct journal *journal, const char *path, bool forget,
                   struct mounted_folder *folder, struct arena *arena, struct error *error)
{
    struct span whole = span_of(file_absolute(NULL, path, arena));
    struct name old;

    while (whole.size > 0 && whole.data[whole.size - 1] == '/')
        whole.size--;
    folder->path = arena_printf(arena, "%.*s/", SPAN_ARGS(whole));
    /* Each host has mounts of its own. */
    const char *place = arena_printf(arena, "%" PRId64 ":%s", home_mark(journal), folder->path);
    struct span key = name_source_key(SOURCE_RECORD_MOUNT, span_of(place), arena);
    bool known = name_find(journal, NAME_SOURCE, key, &old, arena);
    folder->mount_point = known && !forget ? arena_text(arena, old.data) : NULL;
    if (mount_is_lost(folder->path, folder->mount_point))
        return true;
    const char *point = folder->mount_point = losable_mount_point(journal, folder->path, arena);
    if (known ? point && span_is(old.data, point) && clock_now() - old.at < SPOOL_RENEWAL : !point)
        return journal_check(journal, error);
    journal_begin(journal);
    (point ? name_put
           : name_delete)(journal, &(struct name){NAME_SOURCE, .key = key, .data = span_of(point)});
    return journal_commit(journal, error);
}

bool mounts_check(const struct mounted_folder *folder, struct error *error)
{
    return !mount_is_lost(folder->path, folder->mount_point) ||
           error_set(error, STATUS_LATER,
                     "%s: nothing is mounted on %s now; mount it, or give --reset if it has gone "
                     "for good",
                     folder->path, folder->mount_point);
}
