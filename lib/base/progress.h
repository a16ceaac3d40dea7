/*
 * One line on stderr, if that is a terminal, for work that takes more than a second: how much is
 * done, how fast, and how long the rest will take. Nothing here makes a system call for short work.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum progress_unit { PROGRESS_BYTES, PROGRESS_MESSAGES };

struct progress {
    enum progress_unit unit;
    int64_t done;
    int64_t total; /* 0 if it is not known; the caller may set it at any time */

    int64_t began, due; /* by clock_steady */
    int64_t looked;     /* `done` when the clock was last read */
    bool shown;
};

struct progress progress_begin(enum progress_unit unit);

/* Counts more work as done, and says whether it is time to call progress_show. */
bool progress_add(struct progress *progress, int64_t amount);
void progress_show(struct progress *progress, const char *name);

/* Shows progress by a descriptor's position, if that is in a regular file. */
void progress_show_file(struct progress *progress, const char *name, int fd);

/* Takes the line away, before other output and at the end. */
void progress_clear(struct progress *progress);
