#include "publish/receipt.h"

#include "journal/label.h"
#include "journal/log.h"
#include "journal/owner.h"
#include "publish/settle.h"

void receipt_add(struct buffer *to, const struct receipt *receipt)
{
    buffer_add_number(to, receipt->ref);
    buffer_add_byte(to, '-');
    buffer_add_number(to, receipt->owner);
    buffer_add_byte(to, '-');
    buffer_add_number(to, receipt->attempt);
}

bool receipt_parse(struct span text, struct receipt *receipt)
{
    return span_to_count(span_cut(&text, '-'), &receipt->ref) &&
           span_to_count(span_cut(&text, '-'), &receipt->owner) &&
           span_to_count(text, &receipt->attempt);
}

static bool find_lease(struct journal *journal, const struct receipt *receipt, struct work *work,
                       struct arena *arena, struct error *error)
{
    const char *cause = "it is settled already";

    if (work_find(journal, receipt->ref, work, arena)) {
        bool same = work->status == WORK_LEASED && work->owner == receipt->owner &&
                    work->attempts == receipt->attempt;
        if (same && (work->due > journal_time(journal) || owner_lives(journal, work->owner)))
            return true;
        cause = same ? "its lease has lapsed, so the message will come again"
                     : "it has been used, or its lease has lapsed";
    }
    return error_set(error, STATUS_ATTENTION, "%s: the receipt does nothing: %s",
                     label_of(journal, &(struct work){.ref = receipt->ref}, arena), cause);
}

bool receipt_check(struct journal *journal, const struct receipt *receipt, struct error *error)
{
    struct arena arena = {0};
    struct work work;
    bool holds = find_lease(journal, receipt, &work, &arena, error);

    arena_release(&arena);
    return holds;
}

/* How many receipts, from the first, are for consecutive messages of the same lease. */
static int64_t count_run(const struct receipt *receipts, size_t count, const struct work *work)
{
    int64_t n = 1;

    while ((size_t)n < count && receipts[n].ref == receipts->ref + n &&
           receipts[n].ref < work->ref + work->n && receipts[n].owner == receipts->owner &&
           receipts[n].attempt == receipts->attempt)
        n++;
    return n;
}

size_t receipts_settle(struct journal *journal, const struct receipt *receipts, size_t count,
                       enum settlement settlement, struct span reason, struct alerts *alerts)
{
    struct alerts rejected = {0}; /* whoever asked for that need not be told */
    struct arena arena = {0};
    struct error error;
    struct work work;
    size_t stale = 0;

    for (size_t i = 0; i < count; arena_reset(&arena)) {
        if (!find_lease(journal, &receipts[i], &work, &arena, &error)) {
            if (!journal_check(journal, &(struct error){0}))
                break;
            alerts_add(alerts, 1, "%s", error.text);
            stale++, i++;
            continue;
        }
        work_narrow(journal, &work, receipts[i].ref, count_run(&receipts[i], count - i, &work));
        i += (size_t)work.n;
        work_explain(&work, settlement == SETTLE_INVALID ? CAUSE_BAD_MESSAGE : CAUSE_OTHER, reason);
        if (settlement == SETTLE_ACK) {
            settle_delivered(journal, &work, SPAN("acknowledged"), (struct span){0});
        } else if (settlement != SETTLE_RELEASE) {
            settle_failed(journal, &work, &rejected);
        } else {
            int64_t lessor = work.owner;
            work_set(journal, &work, WORK_READY, 0);
            work.owner = lessor; /* so that it can tell, and does not lease it again at once */
            work_update(journal, &work);
            log_event(journal, work.ref, work.n, EVENT_RELEASED, (struct span){0});
        }
    }
    alerts_release(&rejected);
    arena_release(&arena);
    return stale;
}
