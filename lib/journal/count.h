/*
 * Keeps the table `tally` equal to the table `work`. Whatever adds, changes or removes a row tells
 * this module, which sums the differences in memory and stores them as the transaction commits.
 *
 * Only work whose message is below box.floor is tallied, and the floor follows the newest id in
 * strides. So most puts, and work that is done as it arrives, store no tally at all; a listing
 * counts the few rows above the floor itself.
 */
#pragma once

#include "journal/work.h"

/* What the tally knows of a row. */
struct counted {
    int64_t n; /* 0 if it is not tallied */
    enum work_status status;
    bool instance;
    bool timed; /* it has a `due` */
};

/* Part of the journal. Zero it. */
struct counts {
    int64_t transaction; /* counts them */
    bool writing;
    int64_t floor;      /* it only rises, so an old reading is a lower bound */
    int64_t floor_read; /* in which transaction */
    int64_t next_id;    /* after the chunks that this transaction has stored, or 0 */
    struct count_memo *memos;
    struct count_change *changes;
    size_t change_count;
};

void count_begin(struct journal *journal);
void count_store(struct journal *journal); /* just before the commit */
void count_end(struct journal *journal, bool committed);

int64_t count_floor(struct journal *journal);

/* Raises the floor to the id that the next message will get. */
void count_raise_floor(struct journal *journal, int64_t next_id);

struct counted count_of(const struct work *work);

/* Notes a row that was read, which spares count_out a query. */
void count_remember(struct journal *journal, const struct work *work);

/* The first takes a row out of the tally before it changes, and the second puts it in after. */
struct counted count_out(struct journal *journal, int64_t ref);
void count_in(struct journal *journal, int64_t ref, struct counted row);

/* The same for all of a queue's rows: `sign` is -1 before, and 1 after. */
void count_queue(struct journal *journal, int64_t queue, int sign);
