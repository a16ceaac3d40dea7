#include "source/spool_options.h"

#include <strings.h>

#include "format/filetype.h"

struct spool_options spool_options;

#define FIELD(name) offsetof(struct spool_options, name)

const struct option_row spool_option_rows[] = {

    {"glob", 0, OPTION_LIST, FIELD(globs), "GLOB", "only these files", 0},
    {"recursive", 0, OPTION_FLAG, FIELD(recursive), NULL, "those in its folders too", 0},
    {"marker", 0, OPTION_TEXT, FIELD(marker), "SUFFIX", "wait for NAME.SUFFIX", 0},
    {"settle", 0, OPTION_DURATION, FIELD(settle), "D", "wait until unchanged this long (1s)", 0},
    {"done", 0, OPTION_TEXT, FIELD(done), "DIR", "move files there instead of removing them", 0},
    {"keep", 0, OPTION_FLAG, FIELD(keep), NULL, "leave files in place, and remember them", 0},
    {"reset", 0, OPTION_FLAG, FIELD(reset), NULL, "stop waiting for a mount that has gone", 0},

    {0},
};

bool spool_check_options(struct spool_options *options, struct error *error)
{

    if (options->keep && options->done)
        return error_set(error, STATUS_USAGE, "--keep and --done exclude each other");
    if (options->marker && options->marker[0] == '.')
        options->marker++;
    if (options->marker && (!options->marker[0] || strchr(options->marker, '/')))
        return error_set(error, STATUS_USAGE, "--marker: needs a suffix, such as ready");
    return true;
}

const char *spool_marker_of(const struct spool_options *options, const char *name,
                            struct arena *arena)
{
    return options->marker ? arena_printf(arena, "%s.%s", name, options->marker) : NULL;
}

struct span spool_marked_by(const struct spool_options *options, const char *name)
{
    size_t size = strlen(name), suffix = span_of(options->marker).size;
    bool marks = options->marker && size > suffix + 1 && name[size - suffix - 1] == '.' &&
                 strcmp(name + size - suffix, options->marker) == 0;

    return (struct span){name, marks ? size - suffix - 1 : 0};
}

/* Whether a file is an unfinished download or upload, a lock, or a file manager's own. */
static bool is_litter(const char *path)
{
    const char *name = names_base(path);
    size_t size = strlen(name);

    return names_have_extension(name, ".tmp .temp .part .filepart .partial .crdownload .download "
                                      ".opdownload .lock .lck .laccdb .swp") ||
           span_starts(span_of(name), SPAN("~$")) || (size > 0 && name[size - 1] == '~') ||
           (size > 1 && name[0] == '#' && name[size - 1] == '#') ||
           strcasecmp(name, "Thumbs.db") == 0 || strcasecmp(name, "ehthumbs.db") == 0 ||
           strcasecmp(name, "desktop.ini") == 0 || strcmp(name, "Icon\r") == 0;
}

bool spool_chooses(const struct spool_options *options, const char *name)
{
    return (options->recursive || !strchr(name, '/')) && spool_marked_by(options, name).size == 0 &&
           !is_litter(name) && names_match(&options->globs, name);
}
