/* Setting work aside for a person, and saying so. */
#pragma once

#include "journal/work.h"

/*
 * A notice, and all that it causes, has this in its hops. Their suspension publishes no notice,
 * so a broken alert cannot feed itself.
 */
#define HOPS_FROM_NOTICE (INT64_C(1) << 40)

/* What stderr is to be told once the transaction has committed. Zero it. */
struct alerts {
    struct buffer lines;
    int64_t untold; /* past the most that are spelled out */
    int64_t count;  /* of messages that need a person, ever */
};

/* Adds a line, for `count` messages that need a person. */
PRINTF(3, 4) void alerts_add(struct alerts *alerts, int64_t count, const char *format, ...);
void alerts_tell(struct alerts *alerts);
void alerts_release(struct alerts *alerts);

/* In a transaction: suspends work that has a row, for work->reason, and logs and announces it. */
void suspend_work(struct journal *journal, struct work *work, struct alerts *alerts);

/* Just announces it, by an alert and a sagabox.suspended for each message. */
void suspend_announce(struct journal *journal, const struct work *work, struct alerts *alerts);

/* delivery, input or instance. */
const char *suspend_kind(const struct work *work);

/* Gives work a new reason, so that the cause of the last one does not stay with it. */
static inline void work_explain(struct work *work, enum cause cause, struct span reason)
{
    work->cause = cause;
    work->reason = reason;
}
