/* Questions about many rows at once, for the listings. */
#pragma once

#include "journal/log.h"
#include "journal/work.h"

struct tally {
    int64_t rows;
    int64_t instances;
    int64_t messages; /* in the other rows */
    int64_t due;      /* those of the messages that are due by now */
    int64_t oldest;   /* the earliest `since`, or 0 */
};

/* Counts a queue's work that has a status, looking at no more than `most` rows. */
struct tally tally_work(struct journal *journal, int64_t queue, enum work_status status,
                        int64_t most);

/* When the newest message of a type was stored, or 0. */
int64_t tally_last_of_type(struct journal *journal, struct span type);

/* Moves to the next entry that starts from `first` and before `end`. *entry is zeroed at first. */
bool tally_next_entry(struct journal *journal, int64_t first, int64_t end, struct log_entry *entry,
                      struct arena *arena);
