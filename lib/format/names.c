#include "format/names.h"

#include <fnmatch.h>
#include <strings.h>

const char *names_base(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;

    return slash ? slash + 1 : path;
}

bool names_have_extension(const char *name, const char *extensions)
{
    struct span own = span_of(name ? strrchr(name, '.') : NULL);

    for (struct span rest = span_of(extensions); own.data && rest.size > 0;) {
        struct span extension = span_cut(&rest, ' ');
        if (extension.size == own.size && strncasecmp(extension.data, own.data, own.size) == 0)
            return true;
    }
    return false;
}

bool names_match(const struct words *globs, const char *path)
{
    for (size_t i = 0; i < globs->count; i++)
        if (fnmatch(globs->items[i], path, 0) == 0 ||
            fnmatch(globs->items[i], names_base(path), 0) == 0)
            return true;
    return globs->count == 0;
}
