/* What follows an attempt, for deliveries, steps and undos alike. */
#pragma once

#include "journal/log.h"
#include "process/outcome.h"
#include "publish/settings.h"

enum verdict_kind {
    VERDICT_DONE,
    VERDICT_RETRY,     /* after `delay` */
    VERDICT_AGAIN,     /* at once, and uncharged; with at most `max_in_flight`, unless that is 0 */
    VERDICT_STALL,     /* uncharged, once someone has mended the command */
    VERDICT_EXHAUSTED, /* its retries are used up */
    VERDICT_REFUSED,   /* it is bad, and no other attempt would do better */
    VERDICT_DOUBT,     /* it may have happened, and must not happen twice */
};

struct verdict {
    enum verdict_kind kind;
    int64_t delay;
    int64_t max_in_flight;
};

/*
 * The attempts and failures of a piece of work so far. It starts zeroed, and its fields mean what
 * they do in `struct work`.
 */
struct account {
    int64_t attempts;
    int64_t tries;
    int64_t outage_tries;
    int64_t outage_since;
    bool doubt;
};

/* Gives the settings that are unset their usual values; `retry` is the caller's to choose. */
struct policy policy_complete(struct policy policy, int64_t retry);

/* The wait after the `count`th unavailability in a row. */
int64_t policy_probe_delay(const struct policy *policy, int64_t count);

/*
 * Like policy_probe_delay, for a destination that has asked for a wait of `asked`. That is used as
 * the first wait, even if it is shorter than the policy's, and no later wait is shorter than it. If
 * `asked` is not positive, it is ignored.
 */
int64_t policy_asked_delay(const struct policy *policy, int64_t count, int64_t asked);

/* Enters an outcome in the account. The policy must be complete. */
struct verdict verdict_of(const struct outcome *outcome, const struct policy *policy, int64_t now,
                          struct account *account);

/*
 * If a runner dies with no command of the user's running, the message is seldom the cause. So this
 * many extra deaths are allowed before the message is treated as poison.
 */
enum { SPARE_DEATHS = 20 };

/* How many messages may be in flight together again, after `count` were when their runner died. */
int64_t verdict_max_in_flight(int64_t count);

/* Appends an outcome's reason, and the last line of its stderr. */
void outcome_describe(struct buffer *to, const struct outcome *outcome);

/* The event that records an attempt which did not succeed. */
enum event_kind outcome_event(const struct outcome *outcome);

/* Appends what is to happen next, for a verdict of VERDICT_RETRY. */
void verdict_describe(struct buffer *to, const struct verdict *verdict,
                      const struct outcome *outcome, const struct policy *policy,
                      const struct account *account);
