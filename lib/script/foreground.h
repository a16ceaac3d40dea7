/*
 * A script's command. Its stdout is recorded as it passes, and its stdin is given again to each
 * attempt: a file is rewound, and anything else but a pipe is just passed on. From a pipe, what an
 * attempt has read is kept, and no more than that is ever taken, so the rest is still there for the
 * next command of a `while read` loop.
 */
#pragma once

#include "process/command.h"

struct feed {
    enum { FEED_DIRECT, FEED_FILE, FEED_PIPE } kind;
    int64_t start;
    struct spill kept;
    struct events *events;
    struct watch watch;
    int ends[2];
    int64_t replayed;
    size_t lent; /* bytes that the attempt has been shown, and that are still in stdin */
    struct error error;
};

/* Without `repeats`, stdin is always passed on as it is. */
void feed_open(struct feed *feed, bool repeats, const char *directory);
void feed_close(struct feed *feed);

struct foreground {
    /* The caller zeroes the rest, and sets these: of the command, all but its input and output. */
    struct supervisor supervisor;
    struct command command;
    bool withholds; /* its stdout is only recorded */

    /* Once it has ended. */
    int signal;             /* that interrupted it, or this process; or 0 */
    struct error unprinted; /* why its stdout, though recorded, was not all passed on */

    struct watch lifeline;
    struct spill recorded;
    struct error error;
};

/* Fails only if the box is lost, or what the command has read or printed cannot be kept. */
bool foreground_run(struct foreground *foreground, struct feed *feed, struct error *error);
void foreground_release(struct foreground *foreground);

/* Waits, or skips the wait. Gives the signal that cut it short, or 0. */
int foreground_pause(int64_t delay, bool fast_forward);
