/* Reading many rows in few queries, for the page that shows a whole box. No read is left open. */
#pragma once

#include "journal/work.h"

enum { CENSUS_BATCH = 500 };

/* Zero it, and set `queue` and `status`. */
struct census_cursor {
    int64_t queue;
    enum work_status status;
    int64_t due;
    int64_t ref;
};

/*
 * Reads up to CENSUS_BATCH more of a queue's work that has one status, and gives 0 at the end. Each
 * has only its ref, n, status, flags, due, since, owner and version, and an instance its state.
 */
size_t census_next_work(struct journal *journal, struct census_cursor *cursor, struct work *works,
                        struct arena *arena);

/* Messages that were stored together. */
struct arrival {
    int64_t first;
    int64_t count;
    int64_t at;
    struct span type;
};

/* Reads up to CENSUS_BATCH arrivals whose ids are below `before`, newest first. */
size_t census_arrivals(struct journal *journal, int64_t before, struct arrival *arrivals,
                       struct arena *arena);
