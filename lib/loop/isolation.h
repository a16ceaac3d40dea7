/*
 * The one rule for isolating a poison message, in a loop and in a pool of workers alike. Work that
 * was in flight together when something died comes back with a `max_in_flight`, which makes it a
 * suspect. While a suspect is in flight, no more than that many messages are.
 */
#pragma once

#include <stdint.h>

/* Zero it. Throughout, a `max_in_flight` of 0 is that of work which is no suspect. */
struct isolation {
    int64_t in_flight;
    int64_t suspects;      /* how many of those are suspects */
    int64_t max_in_flight; /* the least among the suspects */
    int64_t blocked;       /* the last turn in which a suspect found no room, or 0 */
};

/*
 * How many messages may join those in flight, in a turn that is counted from 1. Once a suspect has
 * found no room, nothing has any in that turn, or a stream of other work could hold it up for ever.
 */
int64_t isolation_room(struct isolation *isolation, int64_t max_in_flight, int64_t turn);

/* Counts messages into flight; or out of it, if `count` is negative. */
void isolation_count(struct isolation *isolation, int64_t max_in_flight, int64_t count);
