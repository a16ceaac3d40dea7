#include "process/bundle.h"

#include "base/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

bool bundle_check_name(const char *path, struct error *error)
{
    return packer_format(path, error) &&
           (access(path, F_OK) != 0 ||
            error_set(error, STATUS_ATTENTION, "%s: exists; remove it, or choose another name",
                      path));
}

bool bundle_open(struct bundle *bundle, const char *path, struct error *error)
{
    char *copy = span_copy(span_of(path));

    *bundle = (struct bundle){{.input = -1, .complaints = -1}, .path = path, .fd = -1};
    bundle->folder = arena_text(&bundle->arena, span_of(dirname(copy)));
    free(copy);
    if (!bundle_check_name(path, error))
        return false;
    /* With no name, what a kill cuts short takes no space afterwards. */
    if (access("/proc/self/fd", X_OK) == 0)
        bundle->fd = open(bundle->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (bundle->fd < 0) {
        bundle->draft =
            span_copy(span_of(arena_printf(&bundle->arena, "%s/.sagabox-XXXXXX", bundle->folder)));
        bundle->fd = mkostemp(bundle->draft, O_CLOEXEC);
    }
    return (bundle->fd >= 0 || error_system(error, "%s", path)) &&
           packer_start(&bundle->packer, path, bundle->fd, error);
}

static bool give_name(struct bundle *bundle)
{
    if (bundle->draft)
        return file_rename_new(AT_FDCWD, bundle->draft, AT_FDCWD, bundle->path);
    return linkat(AT_FDCWD, arena_printf(&bundle->arena, "/proc/self/fd/%d", bundle->fd), AT_FDCWD,
                  bundle->path, AT_SYMLINK_FOLLOW) == 0;
}

bool bundle_finish(struct bundle *bundle, struct error *error)
{
    return packer_finish(&bundle->packer, error) &&
           ((fsync(bundle->fd) == 0 && give_name(bundle) &&
             file_sync_directory(AT_FDCWD, bundle->folder)) ||
            error_system(error, "%s", bundle->path));
}

void bundle_close(struct bundle *bundle)
{
    packer_close(&bundle->packer);
    if (bundle->draft && bundle->fd >= 0)
        unlink(bundle->draft);
    file_close(&bundle->fd);
    free(bundle->draft);
    arena_release(&bundle->arena);
}
