/*
 * A script's command, run as timeout(1) or flock(1) would: in the caller's process group, with its
 * terminal, and with the signals that this process gets. Its stdout is recorded as it passes.
 */
#pragma once

#include "journal/owner.h"
#include "process/family.h"
#include "process/outcome.h"
#include "process/streams.h"
#include "script/feed.h"

struct foreground {
    /* The caller zeroes the rest, and sets these. */
    struct journal *journal;
    const char *const *argv;
    const char *const *environment; /* with the mark of this process as an owner */
    struct feed *feed;
    int64_t timeout;
    bool withholds; /* its stdout is only recorded */
    struct attempt_slot attempt;

    /* Once it has ended. */
    struct outcome outcome;
    int signal;             /* that interrupted it, or this process; or 0 */
    struct error unprinted; /* why its stdout, though recorded, was not all passed on */

    struct events events;
    struct watch lifeline;
    struct family family;
    struct streams streams;
    struct spill recorded;
    struct buffer reason;
    struct error error;
    int64_t kill_at;
};

/* The attempt must be open, and is closed. Fails only if what it printed cannot be kept. */
bool foreground_run(struct foreground *foreground, struct error *error);
void foreground_release(struct foreground *foreground);

/* Waits, or skips the wait. Gives the signal that cut it short, or 0. */
int foreground_pause(int64_t delay, bool fast_forward);
