/* What a directory and a remote spool have in common: the options, and the files they choose. */
#pragma once

#include "base/clock.h"
#include "base/options.h"

/*
 * The box's names are purged in time, and a --keep file would then be taken again. So the name of a
 * file that is still there is stored again at this interval, long before it could be purged.
 */
#define SPOOL_RENEWAL (30 * DAY)

struct spool_options {

    struct words globs;
    bool recursive;
    const char *marker;
    int64_t settle;
    const char *done;
    bool keep;
    bool reset;
};

extern const struct option_row spool_option_rows[];
/* As the command line has given them. */
extern struct spool_options spool_options;

/*
 * Fails with STATUS_USAGE if the options contradict each other. A leading dot is removed from the
 * marker's suffix.
 */
bool spool_check_options(struct spool_options *options, struct error *error);

/* Whether --glob and --recursive choose this relative name. Markers are never chosen. */
bool spool_chooses(const struct spool_options *options, const char *name);

/* The name of a file's marker, or NULL without --marker. */
const char *spool_marker_of(const struct spool_options *options, const char *name,
                            struct arena *arena);

/* The reverse: the name of a marker's file. It is empty if this is no marker. */
struct span spool_marked_by(const struct spool_options *options, const char *name);

/* Whether a file is gone for good once it has been taken. */
static inline bool spool_deletes(const struct spool_options *options)
{
    return !options->keep && !options->done;
}
