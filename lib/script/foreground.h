/* A script's command, whose stdout is recorded as it passes. */
#pragma once

#include "process/keeper.h"
#include "script/feed.h"

struct foreground {
    /*
     * The caller sets this first group, including all of `command` but its output, and zeroes the
     * rest.
     */
    struct supervisor supervisor;
    struct command command;
    int64_t instance; /* for an outermost scope, which obeys a request to halt; else 0 */
    bool withholds;   /* the command's stdout is recorded, but not passed on */

    /* These are set once the command has ended. */
    int signal;             /* the signal that interrupted the command or this process, or 0 */
    struct error unprinted; /* why its stdout, though recorded, was not all passed on */

    bool lost_reader;    /* our stdout is a pipe that nobody reads any more */
    int64_t appended_at; /* where its stdout began, in a file that is appended to; or UNSET */

    struct keeper keeper;
    struct watch lifeline;
    struct spill recorded;
    struct error error;
};

/* Fails only if the box is lost, or what the command has read or printed cannot be kept. */
bool foreground_run(struct foreground *foreground, struct feed *feed, struct error *error);
void foreground_release(struct foreground *foreground);

/*
 * Waits for `delay`, or skips the clock ahead with `fast_forward`. Returns the signal that cut the
 * wait short, or 0.
 */
int foreground_pause(int64_t delay, bool fast_forward);
