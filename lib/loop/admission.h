/* What limits the work that a loop admits: rates and isolation. loop/gate.h builds on the rates. */
#pragma once

#include <stdint.h>

#include "journal/journal.h"
#include "journal/work.h"

/*
 * How fast a queue may go: its --rate, and a destination's Retry-After. Both are kept in the box,
 * so they hold across runs. All but rate_parse are for a transaction.
 */

/* At most `count` attempts start in any `period`. A zeroed rate is no limit. */
struct rate {
    int64_t count;
    int64_t period;
};

/* Reads N/D, where NULL is no limit. Fails with STATUS_USAGE. */
bool rate_parse(const char *text, struct rate *rate, struct error *error);

/*
 * Returns how many attempts may start now, among those that share `key` in a queue. If that is
 * none, *next is the time at which some may.
 */
int64_t pace_room(struct journal *journal, int64_t queue, const char *key, const struct rate *rate,
                  int64_t *next);
void pace_spend(struct journal *journal, int64_t queue, const char *key, const struct rate *rate,
                int64_t count);

/*
 * pace_hold records that the destination has asked to be left alone for `duration`. pace_held_until
 * returns the time at which that hold ends, or 0.
 */
void pace_hold(struct journal *journal, int64_t queue, int64_t duration);
int64_t pace_held_until(struct journal *journal, int64_t queue);

/*
 * The one rule for isolating a poison message, in a loop and in a pool of workers alike.
 *
 * Work that was in flight together when a process died comes back with a `max_in_flight`, which
 * makes it a suspect. While a suspect is in flight, no more than that many messages may be in
 * flight.
 *
 * Under that rule alone, work that hangs would hold up everything else. So after a while a loop
 * "excuses" all that it has in flight: that work no longer counts against the limit. The wait
 * before excusing doubles with each attempt, so a message that is slow to kill its runner is in the
 * end alone for long enough to be identified.
 */

/* Start with it zeroed. Throughout, a `max_in_flight` of 0 means that the work is not a suspect. */
struct isolation {
    int64_t in_flight;
    int64_t suspects;       /* how many of those are suspects */
    int64_t max_in_flight;  /* the least among the suspects */
    int64_t blocked;        /* the last turn in which a suspect found no room, or 0 */
    int64_t excused;        /* how many of those in flight no longer count */
    int64_t excuse_at;      /* when the rest are to be excused, by clock_steady; or 0 */
    int64_t newest;         /* the latest `since` of any work that has been in flight */
    int64_t excused_before; /* work is excused if its `since` is earlier */
};

/*
 * Returns how many messages may join those in flight. `turn` is the number of the loop's turn,
 * counted from 1. Once a suspect has found no room, no other work is given room for the rest of
 * that turn. Otherwise a stream of other work could hold up the suspect for ever.
 */
int64_t isolation_room(struct isolation *isolation, int64_t max_in_flight, int64_t turn);

/* Adds `count` messages to those in flight, or removes them if `count` is negative. */
void isolation_count(struct isolation *isolation, int64_t max_in_flight, int64_t count);

/*
 * Like isolation_count, for a loop: `sign` is 1 when the work starts and -1 when it ends. The
 * work's `since` must be the same in both calls.
 */
void isolation_count_work(struct isolation *isolation, const struct work *work, int sign);

/* Excuses what is in flight, if it is time to. */
void isolation_excuse(struct isolation *isolation);
