#include "base/helper.h"

#include <libgen.h>
#include <limits.h>
#include <unistd.h>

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
