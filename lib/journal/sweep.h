/*
 * The purge that ordinary runs share: rounds over the old chunks, a few milliseconds at a time,
 * with a rest between rounds. The box remembers how far the round has come, and what time it was,
 * by which a clock that has jumped is noticed. Failure sticks to the journal.
 */
#pragma once

#include "journal/purge.h"

/* How long one step may hold the write lock, give or take a chunk. */
enum { SWEEP_STEP = 10 };

/* A process's part in it. Zero it. Its times are by clock_steady. */
struct sweeper {
    int64_t look; /* nothing is done before this */
    int64_t wake; /* when a process that has nothing else to do should call sweep_tend */
    bool busy;    /* there is more to do now */
    bool tidying; /* the round is over, but for giving back the space */
};

/* Takes a step if one is due, in transactions of its own. If none is, it costs next to nothing. */
void sweep_tend(struct sweeper *sweeper, struct journal *journal);

/* For a process that is about to end: goes on for a moment, so that short runs too keep up. */
void sweep_finish(struct sweeper *sweeper, struct journal *journal);

/* Gives a little disk space back, after a purge. True if there may be more. */
bool sweep_give_back(struct journal *journal);

/* Lets those who wait for the write lock have it. */
void sweep_make_way(void);

/* Whether the clock can be believed: it has not lately been seen to jump. */
bool sweep_believes_clock(struct journal *journal);

/* In a transaction: a round is due at once, or with `vouch`, the clock is right as it is. */
void sweep_renew(struct journal *journal, bool vouch);
