/* Finding the work that is due, and admitting it. */
#include "loop/loop.h"

#include "journal/mail.h"
#include "loop/verdict.h"

enum {
    MOST_READ_AHEAD = 128,
    /*
     * One turn may spend CHORES_IN_TURN on work that it only expires or moves. Each row costs
     * CHORE_OF_ROW, and each message that expires costs 1 more.
     */
    CHORES_IN_TURN = 4096,
    CHORE_OF_ROW = 8,
};

#define ANY_PRIORITY INT64_MIN

static bool first_with(struct consumer *consumer, enum work_status status, struct work *work,
                       struct arena *arena)
{
    return work_first_with(consumer->loop->journal, consumer->queue, status, work, 1, arena) > 0;
}

static bool has_room(struct loop *loop)
{
    struct error error;
    bool was_short = loop->short_of_room;

    if (loop->room_checked)
        return !was_short;
    loop->room_checked = true;
    loop->short_of_room = !journal_check_room_to_drain(loop->journal, 0, &error);
    if (loop->short_of_room && !was_short)
        alerts_add(&loop->alerts, 0, "%s", error.text);
    return !loop->short_of_room;
}

bool claim_may_begin(struct consumer *consumer)
{
    int64_t now = journal_time(consumer->loop->journal);

    if (consumer->window && !consumer->opens) {
        SCOPED_ARENA arena = {0};
        struct schedule hours;
        consumer->opens = consumer_load_schedule(consumer, consumer->window, &hours, &arena)
                              ? schedule_opens(&hours, now)
                              : NEVER;
    }
    if (consumer->opens <= now)
        return has_room(consumer->loop);
    consumer->due = MIN(consumer->due, consumer->opens);
    return false;
}

/*
 * Suspends work whose body is lost, and returns true if it did. A delivery that already has a draft
 * is left alone, since it no longer needs its body.
 */
static bool set_aside_if_lost(struct loop *loop, struct work *work)
{
    struct error error;

    if ((work->state.size > 0 && !(work->flags & WORK_INSTANCE)) ||
        !work_body_is_lost(loop->journal, work, &error))
        return false;

    if (work->n > 1) {
        /* A file that is cut short may still have the first of these bodies. */
        work_narrow(loop->journal, work, work->ref, 1);
        return set_aside_if_lost(loop, work);
    }
    work_explain(work, CAUSE_OTHER, span_of(error.text));
    settle_failed(loop->journal, work, &loop->alerts);
    work->reason = (struct span){0};
    return true;
}

/*
 * Whether a delivery should be held back because this run is about to move the instance that waits
 * for it. The instance goes first, since it may withdraw the delivery.
 */
static bool yields_to_waiter(struct loop *loop, const struct work *work)
{
    const struct consumer *flow =
        work->waiter > 0 ? loop_consumer(loop, ref_queue(work->waiter)) : NULL;
    int64_t now = journal_time(loop->journal);
    SCOPED_ARENA arena = {0};
    struct queue queue;
    struct work waiter;

    if (!flow || flow->foreign || (flow->only && flow->only != work->waiter))
        return false;
    bool yields = work_find(loop->journal, work->waiter, &waiter, &arena);
    if (yields && waiter.status == WORK_RUNNING)
        yields = waiter.owner == owner_id(loop->journal) && waiter.since == now;
    else if (yields)
        yields = work_is_pending(waiter.status) && waiter.due <= now &&
                 queue_get(loop->journal, flow->queue, &queue, &arena) && !queue.paused;
    return yields;
}

int64_t claim_offer(struct consumer *consumer, struct work *work, int64_t most)
{
    struct loop *loop = consumer->loop;
    int64_t room = consumer->type->room(consumer, work), n = MIN(MIN(work->n, most), room);

    if (!(work->flags & WORK_INSTANCE))
        n = MIN(n, consumer->vacancies);
    if (n > 0 && yields_to_waiter(loop, work))
        return 0;
    if (n > 0 && consumer->gate && (room = gate_rate_room(consumer->gate, consumer)) < n)
        n = room;
    if (n > 0 && (room = isolation_room(&loop->isolation, work->max_in_flight,
                                        (int64_t)loop->turns + 1)) < n)
        n = room;
    if (n <= 0 || !claim_may_begin(consumer))
        return 0;
    work_narrow(loop->journal, work, work->ref, n);
    bool lost = set_aside_if_lost(loop, work);
    n = work->n;
    if (lost)
        return n;
    if (consumer->gate)
        gate_spend(consumer->gate, loop->journal, n);
    loop->taken += n;
    consumer->type->take(consumer, work);
    if (work->status == WORK_RUNNING && !(work->flags & WORK_INSTANCE))
        consumer->vacancies -= n;
    return n;
}

/*
 * Counts the cost of expiring or moving one row. Returns false once this turn has spent its
 * allowance, and then another turn follows at once.
 */
static bool may_do_more(struct consumer *consumer, int64_t messages)
{
    consumer->chores += CHORE_OF_ROW + messages;
    consumer->loop->is_held_up |= consumer->chores >= CHORES_IN_TURN;
    return consumer->chores < CHORES_IN_TURN;
}

static bool expire(struct consumer *consumer, struct work *work)
{
    settle_expired(consumer->loop->journal, work, consumer->loop->quiet, &consumer->loop->alerts);
    return may_do_more(consumer, work->n);
}

/* Moves work whose time has come among the ready work, where it goes by its rank. */
static bool make_ready(struct consumer *consumer, struct work *work)
{
    int64_t since = MAX(work->since, work->due);

    work_set(consumer->loop->journal, work, WORK_READY, 0);
    work->since = since;
    work_update(consumer->loop->journal, work);
    return may_do_more(consumer, 0);
}

static bool lacks_vacancy(const struct consumer *consumer, const struct work *work)
{
    return consumer->vacancies <= 0 && !(work->flags & WORK_INSTANCE);
}

/*
 * Offers only instances, for a flow that may begin no new ones. New messages are ranked apart from
 * instances, so one look-up skips all the new messages of a priority.
 */
static bool offer_instances(struct consumer *consumer, int64_t least, struct arena *arena)
{
    struct journal *journal = consumer->loop->journal;

    for (struct work work = {0};
         work_next_with(journal, consumer->queue, WORK_READY, &work, arena) &&
         work.priority >= least;
         arena_reset(arena)) {
        if (work_has_expired(journal, &work)) {
            if (!expire(consumer, &work))
                return false;
        } else if (!(work.flags & WORK_INSTANCE)) {
            work.ref = INT64_MAX;
        } else if (claim_offer(consumer, &work, 1) == 0) {
            return false;
        }
    }
    return true;
}

/*
 * Tells the journal whose mail is about to be read, since each instance that is taken reads its
 * mail.
 */
static void foresee_mail(struct journal *journal, const struct work *works, size_t count)
{
    int64_t instances[MOST_READ_AHEAD];
    struct mail_outlook outlook = {.instances = instances};

    for (const struct work *work = works; work < works + count; work++)
        if (work->flags & WORK_INSTANCE)
            instances[outlook.count++] = work->ref;
    mail_foresee(journal, &outlook);
}

enum offering {
    OFFERED_ALL,
    OFFERED_SOME,     /* some work that is due was not taken */
    OFFERED_TOO_SOON, /* nothing was offered, since work with priorities must be ranked first */
};

/*
 * Offers the work with a status, in order, down to the priority `least`. For as long as rows are
 * taken whole, more and more are read at once. A turn begins with as many as the last one took.
 */
static enum offering offer_all(struct consumer *consumer, enum work_status status, int64_t least,
                               struct arena *arena)
{
    struct journal *journal = consumer->loop->journal;
    struct work works[MOST_READ_AHEAD];
    size_t most = status == WORK_READY ? MIN(consumer->rows_taken + 1, MOST_READ_AHEAD) : 1, count;
    size_t rows = 0;

    for (; (count = work_first_with(journal, consumer->queue, status, works, most, arena)) > 0;
         arena_reset(arena)) {
        bool whole = true;
        foresee_mail(journal, works, count);
        for (struct work *work = works; whole && work < works + count; work++) {
            if (work->due > journal_time(journal)) {
                consumer->due = MIN(consumer->due, work->due);
                return OFFERED_ALL;
            }
            if (work->priority < least)
                return OFFERED_ALL;
            if (status != WORK_READY && !consumer->is_ranked) {
                consumer->is_ranked = true;
                if (work_has_priorities(journal, consumer->queue))
                    return OFFERED_TOO_SOON;
            }
            bool goes_on;
            if (work_has_expired(journal, work)) {
                /*
                 * Expiring work that has an order key may release the next work with that key,
                 * which may come before the rows already read. So the rows are read again.
                 */
                whole = work->key.size == 0;
                goes_on = expire(consumer, work);
            } else if (!lacks_vacancy(consumer, work)) {
                int64_t n = work->n, taken = claim_offer(consumer, work, n);
                whole = taken == n;
                goes_on = taken > 0;
                if (whole && status == WORK_READY)
                    consumer->rows_taken = ++rows;
            } else if (status == WORK_READY) {
                return offer_instances(consumer, least, arena) ? OFFERED_ALL : OFFERED_SOME;
            } else {
                /*
                 * The flow is full. Move this new message aside, so that it does not hide the
                 * instances' timers behind it.
                 */
                goes_on = make_ready(consumer, work);
            }
            if (!goes_on)
                return OFFERED_SOME;
        }
        most = whole ? MIN(2 * most, MOST_READ_AHEAD) : 1;
    }
    return OFFERED_ALL;
}

/*
 * Makes ready the retries and timers that have a priority, so that they are ranked. Then offers all
 * the ready work whose priority is above 0.
 */
static bool offer_urgent(struct consumer *consumer, struct arena *arena)
{
    struct journal *journal = consumer->loop->journal;
    struct work work;

    for (; work_first_with_priority(journal, consumer->queue, WORK_RETRYING, &work, arena) ||
           work_first_with_priority(journal, consumer->queue, WORK_WAITING, &work, arena);
         arena_reset(arena))
        if (!make_ready(consumer, &work))
            return false;
    return offer_all(consumer, WORK_READY, 1, arena) == OFFERED_ALL;
}

/* Higher priorities go first. Among the usual ones, retries and timers go before the rest. */
static void offer_in_order(struct consumer *consumer, struct arena *arena)
{
    static const enum work_status order[] = {WORK_RETRYING, WORK_WAITING, WORK_READY};

    for (size_t i = 0; i < COUNT_OF(order); i++) {
        enum offering offering = offer_all(consumer, order[i], ANY_PRIORITY, arena);
        if (offering == OFFERED_TOO_SOON && offer_urgent(consumer, arena))
            offering = offer_all(consumer, order[i], ANY_PRIORITY, arena);
        if (offering != OFFERED_ALL)
            return;
    }
}

static void offer_only(struct consumer *consumer, struct arena *arena)
{
    struct work work;

    if (!work_find(consumer->loop->journal, consumer->only, &work, arena) ||
        !work_is_pending(work.status))
        return;
    if (work.due > journal_time(consumer->loop->journal))
        consumer->due = work.due;
    else
        claim_offer(consumer, &work, 1);
}

/*
 * During an outage, offers one message after each delay, as a probe of the destination. A message
 * that has not been tried is preferred.
 */
static void offer_probe(struct consumer *consumer, struct arena *arena)
{
    static const enum work_status order[] = {WORK_READY, WORK_WAITING, WORK_RETRYING};
    struct journal *journal = consumer->loop->journal;
    struct outage *outage = &consumer->outage;
    int64_t now = journal_time(journal), allowed = 0;
    struct work work;

    /*
     * If the destination has asked for a wait, that wait began with its answer to the last probe.
     */
    int64_t held_until = pace_held_until(journal, consumer->queue);
    if (outage->probed && outage->probed <= now)
        allowed = outage->probed + policy_asked_delay(&consumer->policy, outage->probes,
                                                      held_until - outage->probed);
    allowed = MAX(allowed, held_until);
    for (size_t i = 0; i < COUNT_OF(order) && consumer->held == 0; i++) {
        bool found;
        while ((found = first_with(consumer, order[i], &work, arena)) &&
               work_has_expired(journal, &work))
            if (!expire(consumer, &work))
                return;
        if (!found)
            continue;
        if (MAX(work.due, allowed) > now) {
            consumer->due = MIN(consumer->due, MAX(work.due, allowed));
            continue;
        }
        /*
         * The outage has held this work up even before its first try, so that time counts towards
         * --retry-for.
         */
        if (!work.outage_since)
            work.outage_since = MAX(outage->since, MAX(work.since, work.due));
        consumer->probing = claim_offer(consumer, &work, 1) > 0;
        if (consumer->probing) {
            outage->probed = now;
            queue_save_outage(journal, consumer->queue, outage);
        }
        return;
    }
}

void claim_due(struct consumer *consumer)
{
    struct journal *journal = consumer->loop->journal;
    SCOPED_ARENA arena = {0};
    struct queue queue;

    consumer->due = NEVER;
    consumer->paced = consumer->crowded = false;
    consumer->is_ranked = false;
    consumer->opens = consumer->chores = 0;
    if (consumer->loop->stopping || consumer->foreign || consumer_is_halted(consumer) ||
        consumer->type->room(consumer, NULL) <= 0)
        return;
    consumer->wanted = !consumer->only_awaited || work_is_awaited(journal, consumer->queue);
    if (consumer->wanted && queue_get(journal, consumer->queue, &queue, &arena) && !queue.paused) {
        consumer->outage = queue.outage;
        consumer->vacancies = consumer->max_instances
                                  ? consumer->max_instances - tally_live(journal, consumer->queue)
                                  : INT64_MAX;
        if (consumer->has_lines)
            gate_call_lines(consumer, consumer->type->room(consumer, NULL));
        if (consumer->only)
            offer_only(consumer, &arena);
        else if (consumer->offer_due)
            consumer->offer_due(consumer);
        else if (queue.outage.since)
            offer_probe(consumer, &arena);
        else
            offer_in_order(consumer, &arena);
    }
}

static void end_leases(struct consumer *consumer, struct arena *arena)
{
    struct journal *journal = consumer->loop->journal;
    int64_t now = journal_time(journal), living = 0;
    struct work work = {0};

    for (; work_next_with(journal, consumer->queue, WORK_LEASED, &work, arena);
         arena_reset(arena)) {
        if (work.due > now) {
            consumer->lapse = MIN(consumer->lapse, work.due);
            break;
        }
        if (work.owner == living || owner_lives(journal, work.owner)) {
            living = work.owner;
            /*
             * A dying process may wake us just before it releases its owner's lock, and so still
             * seem alive. Look again in a second.
             */
            if (living != owner_id(journal))
                consumer->lapse = now + SECOND;
            continue;
        }
        struct work lapsed = work;
        work_set(journal, &lapsed, WORK_READY, 0);
        lapsed.outage_tries++;
        lapsed.outage_since = lapsed.outage_since ? lapsed.outage_since : work.since;
        work_update(journal, &lapsed);
        log_event(journal, work.ref, work.n, EVENT_RELEASED, SPAN("its lease lapsed"));
    }
}

static void end_parking(struct consumer *consumer, struct arena *arena)
{
    struct journal *journal = consumer->loop->journal;
    struct work work;

    for (; first_with(consumer, WORK_PARKED, &work, arena); arena_reset(arena)) {
        if (work.due > journal_time(journal)) {
            consumer->lapse = MIN(consumer->lapse, work.due);
            break;
        }
        if (work_has_expired(journal, &work)) {
            if (!expire(consumer, &work))
                break;
            continue;
        }
        reply_unpark(journal, &work);
        work_explain(&work, CAUSE_OTHER, SPAN("no instance has claimed this reply in 7 days"));
        suspend_work(journal, &work, &consumer->loop->alerts);
    }
}

void claim_expire(struct consumer *consumer)
{
    SCOPED_ARENA arena = {0};

    consumer->lapse = NEVER;
    consumer->chores = 0;
    end_leases(consumer, &arena);
    if (!consumer->only)
        end_parking(consumer, &arena);
}

void claim_revive(struct consumer *consumer)
{
    struct journal *journal = consumer->loop->journal;
    SCOPED_ARENA arena = {0};
    struct work work;

    consumer->stalls = 0;
    for (; first_with(consumer, WORK_STALLED, &work, &arena); arena_reset(&arena)) {
        work_set(journal, &work, WORK_READY, 0);
        work_update(journal, &work);
    }
}
