/*
 * How fast a port may go: its --rate, and a destination's Retry-After. Both are kept in the box, so
 * they hold across runs. All but rate_parse are for a transaction.
 */
#pragma once

#include "journal/journal.h"

/* At most `count` attempts start in any `period`. A zeroed rate is no limit. */
struct rate {
    int64_t count;
    int64_t period;
};

/* Reads N/D, where NULL is no limit. Fails with STATUS_USAGE. */
bool rate_parse(const char *text, struct rate *rate, struct error *error);

/* How many attempts may start now. If none, *next is when some may. */
int64_t pace_room(struct journal *journal, int64_t queue, const struct rate *rate, int64_t *next);
void pace_spend(struct journal *journal, int64_t queue, const struct rate *rate, int64_t count);

/* Notes that the destination has asked to be left alone so long; and gives until when, or 0. */
void pace_hold(struct journal *journal, int64_t queue, int64_t duration);
int64_t pace_held_until(struct journal *journal, int64_t queue);
