/* A script's command, whose stdout is recorded as it passes. */
#pragma once

#include "process/keeper.h"
#include "script/feed.h"

struct foreground {
    /* The caller zeroes the rest, and sets these: of the command, all but its output. */
    struct supervisor supervisor;
    struct command command;
    int64_t instance; /* for an outermost scope, which obeys a request to halt; else 0 */
    bool withholds;   /* its stdout is only recorded */

    /* Once it has ended. */
    int signal;             /* that interrupted it, or this process; or 0 */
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

/* Waits, or skips the wait. Gives the signal that cut it short, or 0. */
int foreground_pause(int64_t delay, bool fast_forward);
