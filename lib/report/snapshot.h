/*
 * What mbox-ls --html reads of a box. Each queue's totals are exact. Ages, steps and arrivals come
 * from a bounded number of rows, so that a box of any size is read quickly. A failure to read
 * sticks to the journal.
 */
#pragma once

#include "report/status.h"

enum { AGE_BANDS = 7, PERIODS = 3, MOST_BARS = 60 };

/* Work is in the first band whose limit its age is below. */
extern const struct age_band {
    int64_t limit;
    const char *name;
} age_bands[AGE_BANDS];

/* A stretch of time that ends now, cut into bars. */
extern const struct chart_period {
    const char *name;
    const char *start; /* when the period starts, in words */
    const char *each;  /* a bar's length, in words */
    int64_t bar;
    size_t bar_count;
} periods[PERIODS];

/* The live instances of one version of a flow. */
struct version_census {
    int64_t number;
    int64_t count;
    struct overview *steps; /* by the id of the statement at which they stand */
    size_t step_count;
    int64_t unplaced; /* those that stand at no statement, or whose state is damaged */
};

struct queue_census {
    struct queue queue;
    struct queue_counts counts;
    struct overview all;
    const char *status; /* what holds it up, or NULL */
    int64_t ages[AGE_BANDS];
    int64_t unread;                  /* how much of its work is in neither `ages` nor `versions` */
    struct version_census *versions; /* newest first */
    size_t version_count;
};

/* The bars run from the newest to the oldest. */
struct type_census {
    struct span type;
    int64_t bars[PERIODS][MOST_BARS];
    int64_t sums[PERIODS];
};

struct box_snapshot {
    int64_t now;
    struct queue_census *queues; /* those with the most stuck come first, and then the fullest */
    size_t queue_count;
    struct overview all;
    struct overview ages[AGE_BANDS];
    int64_t unread;
    struct type_census arrivals; /* of every type together */
    struct type_census *types;   /* the most frequent first; the rarest may be missing */
    size_t type_count;
    int64_t arrivals_cut; /* if not 0, nothing that came before this instant was counted */
    struct arena arena;
};

void snapshot_take(struct journal *journal, struct box_snapshot *snapshot);
void snapshot_release(struct box_snapshot *snapshot);
