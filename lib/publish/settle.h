/* How work ends: it is delivered, or given up and set aside for a person, who is told. */
#pragma once

#include "journal/work.h"

/*
 * A notice, and every message that it causes, has this added to its hops. Suspending such a message
 * publishes no notice, so a broken handler of notices cannot feed itself.
 */
#define HOPS_FROM_NOTICE (INT64_C(1) << 40)

/* What stderr is to be told once the transaction has committed. Zero it. */
struct alerts {
    struct buffer lines;
    int64_t untold; /* how many lines were left out, since there were too many */
    int64_t count;  /* of messages that need a person, ever */
};

/* Adds a line, for `count` messages that need a person. */
PRINTF(3, 4) void alerts_add(struct alerts *alerts, int64_t count, const char *format, ...);
void alerts_tell(struct alerts *alerts);
void alerts_release(struct alerts *alerts);

/* In a transaction: suspends work that has a row, for work->reason, and logs and announces it. */
void suspend_work(struct journal *journal, struct work *work, struct alerts *alerts);

/*
 * Only announces a suspension: by an alert, by a sagabox.suspended notice for each message, and by
 * an answer to anyone who asked.
 */
void suspend_announce(struct journal *journal, const struct work *work, struct alerts *alerts);

/* Gives "delivery", "input" or "instance". */
const char *suspend_kind(const struct work *work);

/* Gives work a new reason, so that the cause of the last one does not stay with it. */
static inline void work_explain(struct work *work, enum cause cause, struct span reason)
{
    work->cause = cause;
    work->reason = reason;
}

/*
 * settle_delivered and settle_failed are the two ends of a delivery. Call them in a transaction.
 * Both tell the instance that waits for the delivery, if there is one.
 */

void settle_delivered(struct journal *journal, struct work *work, struct span detail,
                      struct span response);

/*
 * Gives up, for work->reason. The delivery is suspended; or, if an instance waits for it, closed,
 * so that nobody can resume it after the flow has compensated.
 */
void settle_failed(struct journal *journal, struct work *work, struct alerts *alerts);

/*
 * Ends work that has expired, with a line in the trail, a notice and, unless `quiet`, an alert. If
 * an attempt may have had an effect, the work is suspended instead.
 */
void settle_expired(struct journal *journal, struct work *work, bool quiet, struct alerts *alerts);

/*
 * Closes a delivery as failed, for work->reason, without suspending it. An instance that waits for
 * it will act on the failure, so nobody may resume it.
 */
void settle_nacked(struct journal *journal, struct work *work);

/*
 * The same two ends for a delivery whose destination has answered with properties, such as an HTTP
 * status. `response` is those, packed, and then the body. settle_refused is only for a delivery
 * that an instance waits for, and whose outcome is not in doubt.
 */
void settle_responded(struct journal *journal, struct work *work, struct span detail,
                      struct span response);
void settle_refused(struct journal *journal, struct work *work, struct span response);

/* A receipt is the right to settle one leased delivery, once. */

/* SETTLE_INVALID rejects a message that has failed a check of its contents. */
enum settlement { SETTLE_ACK, SETTLE_REJECT, SETTLE_INVALID, SETTLE_RELEASE };

struct receipt {
    int64_t ref;
    int64_t owner;
    int64_t attempt;
};

void receipt_add(struct buffer *to, const struct receipt *receipt);
bool receipt_parse(struct span text, struct receipt *receipt);

/*
 * In a transaction: whether a receipt still holds. If it is repeated or outdated, the error
 * (STATUS_ATTENTION) says so.
 */
bool receipt_check(struct journal *journal, const struct receipt *receipt, struct error *error);

/*
 * In a transaction: settles the deliveries of `count` receipts; `reason` is a rejection's. Adds an
 * alert for each receipt that does not hold, and gives their number.
 */
size_t receipts_settle(struct journal *journal, const struct receipt *receipts, size_t count,
                       enum settlement settlement, struct span reason, struct alerts *alerts);
