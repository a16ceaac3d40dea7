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

/* How many attempts may start now, of those that share a key in a queue. If none, *next is when
 * some may. */
int64_t pace_room(struct journal *journal, int64_t queue, const char *key, const struct rate *rate,
                  int64_t *next);
void pace_spend(struct journal *journal, int64_t queue, const char *key, const struct rate *rate,
                int64_t count);

/* Notes that the destination has asked to be left alone so long; and gives until when, or 0. */
void pace_hold(struct journal *journal, int64_t queue, int64_t duration);
int64_t pace_held_until(struct journal *journal, int64_t queue);

/*
 * The one rule for isolating a poison message, in a loop and in a pool of workers alike. Work that
 * was in flight together when something died comes back with a `max_in_flight`, which makes it a
 * suspect. While a suspect is in flight, no more than that many messages are.
 *
 * Work that hangs would then hold up everything. So after a while a loop excuses all that it has in
 * flight, which counts no more. That while doubles with each attempt, so a message that is slow to
 * kill its runner is in the end alone for long enough.
 */

/* Zero it. Throughout, a `max_in_flight` of 0 is that of work which is no suspect. */
struct isolation {
    int64_t in_flight;
    int64_t suspects;       /* how many of those are suspects */
    int64_t max_in_flight;  /* the least among the suspects */
    int64_t blocked;        /* the last turn in which a suspect found no room, or 0 */
    int64_t excused;        /* how many in flight count no more */
    int64_t excuse_at;      /* when the rest are to be excused, by clock_steady; or 0 */
    int64_t newest;         /* the latest `since` of any work that has been in flight */
    int64_t excused_before; /* work is excused if its `since` is earlier */
};

/*
 * How many messages may join those in flight, in a turn that is counted from 1. Once a suspect has
 * found no room, nothing has any in that turn, or a stream of other work could hold it up for ever.
 */
int64_t isolation_room(struct isolation *isolation, int64_t max_in_flight, int64_t turn);

/* Counts messages into flight; or out of it, if `count` is negative. */
void isolation_count(struct isolation *isolation, int64_t max_in_flight, int64_t count);

/* The same for a loop, where `sign` is 1 or -1. The work's `since` must be the same for both. */
void isolation_count_work(struct isolation *isolation, const struct work *work, int sign);

/* Excuses what is in flight, if it is time to. */
void isolation_excuse(struct isolation *isolation);
