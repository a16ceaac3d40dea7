/* --spool: takes each file of a directory exactly once. claims.h says how. */
#pragma once

#include "intake/intake.h"

struct spool_options {
    const char *directory;
    struct words globs;
    bool recursive;
    const char *marker;
    int64_t settle;
    const char *done;
    bool keep;
    bool follow;
    int64_t duration;
};

extern const struct option_row spool_option_rows[];

/* Fails with STATUS_USAGE if they contradict each other. */
bool spool_check_options(struct spool_options *options, struct error *error);

/* Takes what is ready; with `follow`, goes on until SIGTERM or SIGINT, or for `duration`. */
bool spool_run(struct intake *intake, const struct spool_options *options, struct error *error);
