/* A receipt is the right to settle one leased delivery, once. */
#pragma once

#include "publish/suspend.h"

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
