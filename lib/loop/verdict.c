#include "loop/verdict.h"

#include "base/clock.h"
#include "process/complaint.h"
#include "value/utf8.h"

#include <inttypes.h>

#define LONGEST_DELAY (15 * MINUTE)

enum { SHORTEST_PROBE = 10, DIVISOR_AFTER_DEATH = 16 };

struct policy policy_complete(struct policy policy, int64_t retry)
{
    if (policy.retry == UNSET)
        policy.retry = retry;
    if (policy.retry_delay == UNSET)
        policy.retry_delay = 10 * SECOND;
    if (policy.retry_for == UNSET)
        policy.retry_for = 3 * DAY;
    return policy;
}

/* The wait after the `count`th failure in a row. */
static int64_t policy_delay(const struct policy *policy, int64_t count)
{
    int64_t delay = policy->retry_delay;

    for (; count > 1 && delay > 0 && delay < LONGEST_DELAY; count--)
        delay = MIN(delay * 2, LONGEST_DELAY);
    return delay;
}

int64_t policy_probe_delay(const struct policy *policy, int64_t count)
{
    /*
     * Tries at an unavailable destination do not count against --retry. Without a minimum delay,
     * they would repeat with no pause.
     */
    return policy_delay(&(struct policy){.retry_delay = MAX(policy->retry_delay, SHORTEST_PROBE)},
                        count);
}

int64_t policy_asked_delay(const struct policy *policy, int64_t count, int64_t asked)
{
    struct policy sooner = {.retry_delay = MIN(policy->retry_delay, asked)};

    return MAX(policy_probe_delay(asked > 0 ? &sooner : policy, count), asked);
}

static struct verdict after_later(const struct policy *policy, int64_t asked, int64_t now,
                                  struct account *account)
{
    if (account->outage_since == 0 || account->outage_since > now)
        account->outage_since = now;
    int64_t left = account->outage_since + policy->retry_for - now;
    if (left <= 0)
        return (struct verdict){.kind = VERDICT_EXHAUSTED};
    int64_t delay = policy_asked_delay(policy, ++account->outage_tries, asked);
    return (struct verdict){VERDICT_RETRY, delay, 0};
}

struct verdict verdict_of(const struct outcome *outcome, const struct policy *policy, int64_t now,
                          struct account *account)
{
    bool unknown = outcome->kind == OUTCOME_UNKNOWN || outcome->kind == OUTCOME_STOPPED;

    account->doubt |= unknown || outcome->doubtful;
    if (outcome->keyed && (outcome->kind == OUTCOME_BAD || outcome->kind == OUTCOME_FAILED))
        account->doubt = false;
    if (unknown && (outcome->once || (policy->once && !outcome->keyed)))
        return (struct verdict){.kind = VERDICT_DOUBT};
    switch (outcome->kind) {
    case OUTCOME_OK:
        account->doubt = false;
        return (struct verdict){.kind = VERDICT_DONE};
    case OUTCOME_DRAFTED:
        return (struct verdict){.kind = VERDICT_AGAIN};
    case OUTCOME_STOPPED:
    case OUTCOME_UNTRIED:
    case OUTCOME_STALLED:
        account->attempts--;
        return (struct verdict){.kind = outcome->kind == OUTCOME_STALLED ? VERDICT_STALL
                                                                         : VERDICT_AGAIN};
    case OUTCOME_LATER:
        return after_later(policy, outcome->retry_after, now, account);
    case OUTCOME_BAD:
    case OUTCOME_FAILED:
    case OUTCOME_UNKNOWN:
        break;
    }
    if (outcome->max_in_flight > 1)
        return (struct verdict){VERDICT_AGAIN, 0, (outcome->max_in_flight + 1) / 2};
    account->outage_tries = account->outage_since = 0;
    if (outcome->kind == OUTCOME_BAD)
        return (struct verdict){.kind = VERDICT_REFUSED};
    if (++account->tries > policy->retry)
        return (struct verdict){.kind = VERDICT_EXHAUSTED};
    return (struct verdict){VERDICT_RETRY,
                            MAX(policy_delay(policy, account->tries), outcome->retry_after), 0};
}

int64_t verdict_max_in_flight(int64_t count)
{
    return MAX(count / DIVISOR_AFTER_DEATH, 1);
}

void outcome_describe(struct buffer *to, const struct outcome *outcome)
{
    struct span tail = utf8_prefix(complaint_of(outcome->stderr_tail), COMPLAINT_MOST_QUOTED);

    buffer_add(to, outcome->reason);
    if (tail.size > 0)
        buffer_printf(to, ": %.*s", SPAN_ARGS(tail));
}

void verdict_describe(struct buffer *to, const struct verdict *verdict,
                      const struct outcome *outcome, const struct policy *policy,
                      const struct account *account)
{
    if (outcome->kind == OUTCOME_LATER)
        buffer_add_text(to, "; unavailable, next try in ");
    else
        buffer_printf(to, "; retry %" PRId64 " of %" PRId64 " in ", account->tries, policy->retry);
    clock_add_duration(to, verdict->delay);
}

enum event_kind outcome_event(const struct outcome *outcome)
{
    switch (outcome->kind) {
    case OUTCOME_LATER:
        return EVENT_UNAVAILABLE;
    case OUTCOME_UNKNOWN:
        return EVENT_UNKNOWN;
    case OUTCOME_STOPPED:
        return EVENT_INTERRUPTED;
    default:
        return EVENT_FAILED;
    }
}
