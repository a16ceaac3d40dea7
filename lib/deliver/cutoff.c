/* Which messages make the next batch of a port that gathers, and when. */
#include "deliver/gather.h"

#include "publish/slice.h"

/* Each turn looks at every open batch under the lock, so a broken port must stop making more. */
enum { MOST_OPEN_BATCHES = 100 };

/* What was being retried before the port began to gather is gathered too. */
static const enum work_status statuses[] = {WORK_RETRYING, WORK_WAITING, WORK_READY};

static int64_t stored_at(struct journal *journal, const struct work *work, struct arena *arena)
{
    struct chunk chunk;

    return chunk_find(journal, ref_message(work->ref), &chunk, arena) ? chunk.at : work->since;
}

/*
 * Returns when the work became due at this port. A message that the port adopted counts from when
 * it was stored, which was before the port was declared.
 */
static int64_t arrival(const struct consumer *consumer, const struct work *work,
                       struct arena *arena)
{
    if (work->status != WORK_READY)
        return work->due;
    if (ref_message(work->ref) < consumer->start && work->attempts == 0)
        return stored_at(consumer->loop->journal, work, arena);
    return work->since;
}

/*
 * Whether the work is delivered by itself instead of being gathered: it is a batch already, or it
 * has a draft at the destination, which must be finished as it was begun.
 */
static bool goes_alone(const struct work *work)
{
    return (work->flags & WORK_BATCH) || work->draft.size > 0;
}

static void offer_when_due(struct consumer *consumer, struct work work)
{
    if (work.due > journal_time(consumer->loop->journal))
        consumer->due = MIN(consumer->due, work.due);
    else
        claim_offer(consumer, &work, work.n);
}

/*
 * Offers the existing batches that are due. Returns true if the next batch must wait: a batch is
 * being made, or has yet to be tried or retried, or too many are open.
 */
static bool offer_batches(struct consumer *consumer, struct arena *arena)
{
    struct journal *journal = consumer->loop->journal;
    struct work member = {0}, batch;
    bool waits = false;
    int open = 0;

    for (; work_next_with(journal, consumer->queue, WORK_GATHERED, &member, arena);
         member.ref = INT64_MAX, arena_reset(arena)) {
        if (!work_find(journal, ref_make(consumer->queue, member.due), &batch, arena))
            continue;
        waits |= ++open >= MOST_OPEN_BATCHES || work_is_pending(batch.status) ||
                 batch.status == WORK_STALLED ||
                 (batch.status == WORK_RUNNING && !batch.substitute);
        if (work_is_pending(batch.status))
            offer_when_due(consumer, batch);
    }
    return waits;
}

/*
 * Returns when the first batch of the work with this status is due. The first row does not settle
 * that: ready work of each priority is in the order of its messages, and a message that came back
 * after a repair has a later cut-off than the messages behind it.
 */
static int64_t first_due(struct consumer *consumer, enum work_status status,
                         const struct schedule *at, struct arena *arena)
{
    struct journal *journal = consumer->loop->journal;
    int64_t first = NEVER;

    for (struct work work = {0}; work_next_with(journal, consumer->queue, status, &work, arena);
         arena_reset(arena)) {
        if (goes_alone(&work)) {
            offer_when_due(consumer, work);
            continue;
        }
        if (!at)
            return work.due;
        first = MIN(first, schedule_next(at, arrival(consumer, &work, arena)));
        if (status != WORK_READY)
            break;
        if (schedule_next(at, stored_at(journal, &work, arena)) >= first)
            work.ref = INT64_MAX;
    }
    return first;
}

void cutoff_offer(struct consumer *consumer)
{
    struct delivery *delivery = (struct delivery *)consumer;
    const char *text = delivery->binding->port.at;
    SCOPED_ARENA arena = {0}, scratch = {0};
    struct schedule at;
    int64_t due = NEVER;

    if (offer_batches(consumer, &scratch) || delivery->gathering ||
        (text && !consumer_load_schedule(consumer, text, &at, &arena)))
        return;
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        int64_t first = first_due(consumer, statuses[i], text ? &at : NULL, &scratch);
        due = MIN(due, first);
    }
    if (due > journal_time(consumer->loop->journal))
        consumer->due = MIN(consumer->due, due);
    else if (claim_may_begin(consumer))
        gather_begin(delivery, text ? due : NEVER);
}

static void join(struct delivery *delivery, struct work member, int64_t arrived, int64_t most)
{
    struct loop *loop = delivery->consumer.loop;
    struct gathering *gathering = delivery->gathering;

    if (work_has_expired(loop->journal, &member)) {
        settle_expired(loop->journal, &member, loop->quiet, &loop->alerts);
        return;
    }
    work_narrow(loop->journal, &member, member.ref, MIN(member.n, most));
    /*
     * A member in doubt is suspended. Resuming it clears its reason, so it is gathered next time.
     */
    if ((member.flags & (WORK_DOUBT | WORK_ORPHANED)) && member.reason.size > 0) {
        member.flags = (member.flags & ~(unsigned)WORK_ORPHANED) | WORK_DOUBT;
        work_explain(&member, CAUSE_IN_DOUBT,
                     SPAN("in doubt: it may have been sent alone, before the port gathered"));
        settle_failed(loop->journal, &member, &loop->alerts);
        return;
    }
    work_set(loop->journal, &member, WORK_GATHERED, ref_message(gathering->batch.ref));
    member.since = arrived;
    member.attempts++;
    work_update(loop->journal, &member);
    gathering->count += member.n;
}

bool cutoff_claim(struct delivery *delivery)
{
    struct consumer *consumer = &delivery->consumer;
    struct journal *journal = consumer->loop->journal;
    struct gathering *gathering = delivery->gathering;
    int64_t most = gathering->binding->port.batch;
    struct slice slice = slice_new(NULL);
    struct work *work = &gathering->at;
    SCOPED_ARENA arena = {0};

    most = most == UNSET ? INT64_MAX : most;
    for (; gathering->stage < COUNT_OF(statuses) && gathering->count < most; arena_reset(&arena)) {
        bool more =
            work_next_with(journal, consumer->queue, statuses[gathering->stage], work, &arena) &&
            work->due <= journal_time(journal);
        int64_t arrived = more ? arrival(consumer, work, &arena) : 0;
        if (more && arrived >= gathering->cut_off) {
            more = work->status == WORK_READY;
            /* The remaining work with this priority was stored later still, so skip it. */
            if (more && stored_at(journal, work, &arena) >= gathering->cut_off)
                work->ref = INT64_MAX;
        } else if (more && !goes_alone(work)) {
            join(delivery, *work, arrived, most - gathering->count);
        }
        if (!more) {
            gathering->stage++;
            work->ref = 0;
        }
        slice.rows--;
        if (slice_is_spent(&slice))
            return false;
    }
    return true;
}
