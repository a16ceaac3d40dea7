/* What a directory and a remote spool have in common: the options, and the files they choose. */
#pragma once

#include "base/clock.h"
#include "base/options.h"

/* Names are purged in time, so that of a kept file which is still there is renewed long before. */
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

/* Fails with STATUS_USAGE if they contradict each other. The marker loses any leading point. */
bool spool_check_options(struct spool_options *options, struct error *error);

/* Whether --glob and --recursive choose this relative name. Markers are never chosen. */
bool spool_chooses(const struct spool_options *options, const char *name);

/* The name of a file's marker, or NULL without --marker. */
const char *spool_marker_of(const struct spool_options *options, const char *name,
                            struct arena *arena);

/* The reverse: the name of a marker's file. It is empty if this is no marker. */
struct span spool_marked_by(const struct spool_options *options, const char *name);
