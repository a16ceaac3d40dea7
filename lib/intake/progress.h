/* One line on stderr, if that is a terminal, for an input that takes more than a second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zero it. */
struct progress {
    int64_t bytes;
    int64_t looked; /* `bytes` when the clock was last read */
    int64_t due;
    bool shown;
};

/* Counts bytes on their way to the box. It makes no system call for a small input. */
void progress_add(struct progress *progress, int64_t bytes, const char *name);
void progress_clear(struct progress *progress);
