/* Questions about many rows at once, for the listings. */
#pragma once

#include "journal/log.h"
#include "journal/work.h"

/* How much of a queue's work has each status. */
struct tally {
    int64_t instances[WORK_STATUSES];
    int64_t messages[WORK_STATUSES]; /* in the other rows */
};

/* It takes the same time however much there is. Call it while reading, for sums that agree. */
struct tally tally_work(struct journal *journal, int64_t queue);

/* How many of a queue's delayed messages are due by now. */
int64_t tally_ripe(struct journal *journal, int64_t queue);

/* The earliest `since` among the work with a status that is first in line; or 0. */
int64_t tally_oldest(struct journal *journal, int64_t queue, enum work_status status);

/*
 * These move *queue, which starts at -1, to the next that has work or a trail for some message
 * from `first` and before `end`.
 */
bool tally_next_with_work(struct journal *journal, int64_t *queue, int64_t first, int64_t end);
bool tally_next_with_trail(struct journal *journal, int64_t *queue, int64_t first, int64_t end);

/* When the newest message of a type was stored, or 0. */
int64_t tally_last_of_type(struct journal *journal, struct span type);
