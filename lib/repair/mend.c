/* What each action does to the journal. */
#include "repair/mend.h"

#include "base/random.h"
#include "flow/run/control.h"
#include "journal/log.h"
#include "journal/mail.h"
#include "publish/settle.h"
#include "repair/doubt.h"

enum { MOST_LINKED = 1000 };

static const enum event_kind events[] = {
    [ACTION_RESUME] = EVENT_RESUMED,    [ACTION_SKIP] = EVENT_SKIPPED,
    [ACTION_RESTART] = EVENT_RESTARTED, [ACTION_REPLACE] = EVENT_REPLACED,
    [ACTION_DISCARD] = EVENT_DISCARDED, [ACTION_TERMINATE] = EVENT_TERMINATED};

/* An event for each message that came of it lets a trace follow them. */
static void log_action(struct mending *mending, const struct target *target, struct span step)
{
    struct event event = {events[mending->repair->action], journal_time(mending->journal),
                          .scope = step, .detail = mending->signature};
    struct buffer packed = {0};

    for (int64_t i = 0; i < target->count && i < MOST_LINKED; i++) {
        int64_t id = parcel_id(mending->parcel, target->index + i);
        event.message = chunk_cache_get(&mending->chunk_cache, id) ? id : 0;
        if (!event.message)
            continue;
        event_pack(&packed, &event);
        event = (struct event){EVENT_PUBLISHED, event.at, .detail = SPAN("from the same input")};
    }
    if (packed.size == 0)
        event_pack(&packed, &event);
    log_add(mending->journal, target->finding.work.ref, target->finding.work.n,
            buffer_span(&packed));
    buffer_release(&packed);
}

/* Only in a flow's queue is `state` the keys under which it may be parked. */
static void unpark(struct journal *journal, struct work *work)
{
    struct arena arena = {0};
    struct queue queue;

    if (work->state.size > 0 && queue_get(journal, ref_queue(work->ref), &queue, &arena) &&
        queue.kind == QUEUE_FLOW)
        reply_unpark(journal, work);
    arena_release(&arena);
}

void mend_close(struct journal *journal, struct work *work, struct span signature)
{
    struct arena arena = {0};

    /* Once its work is gone, only the trail can tell. */
    if (doubt_surrounds(work))
        log_event(journal, work->ref, work->n, EVENT_UNKNOWN, SPAN("it may have arrived"));
    log_event(journal, work->ref, work->n, EVENT_DISCARDED, signature);
    unpark(journal, work);
    work->flags &= ~(unsigned)WORK_DOUBT;
    work->reason = span_of(arena_printf(&arena, "discarded %.*s", SPAN_ARGS(signature)));
    if (work->waiter > 0)
        settle_nacked(journal, work);
    else
        work_delete(journal, work);
    arena_release(&arena);
}

bool mend_terminate(struct journal *journal, struct work *work, struct span signature,
                    struct error *error)
{
    if (!instance_terminate(journal, work, signature, false, error))
        return false;
    log_event(journal, work->ref, 1, EVENT_TERMINATED, signature);
    return true;
}

bool mend_revive(struct journal *journal, enum action action, struct work *work, bool dry,
                 struct error *error)
{
    bool undone = (work->flags & WORK_SPENT) || work->status == WORK_COMPENSATED;

    if (action == ACTION_RESTART || (action == ACTION_REPLACE && undone))
        return instance_restart(journal, work, dry, error);
    /* An orphan is due as soon as its dead owner has been cleared away. */
    return (action == ACTION_RESUME && work->status == WORK_READY) ||
           instance_resume(journal, work, action == ACTION_SKIP, dry, error);
}

static void make_due(struct journal *journal, struct work *work)
{
    /* An orphan's account is what guards against poison, and against repeating --once. */
    if (work->status == WORK_READY && (work->flags & WORK_ORPHANED))
        return;
    work->tries = work->outage_tries = work->outage_since = work->max_in_flight = 0;
    work->reason = work->stderr_tail = (struct span){0};
    if (work->flags & WORK_DOUBT)
        work->state = (struct span){0};
    work->flags &= ~(unsigned)WORK_BACKUP;
    work_set(journal, work, WORK_READY, 0);
    work_update(journal, work);
    queue_save_outage(journal, ref_queue(work->ref), &(struct outage){0});
}

static void resume(struct mending *mending, struct work *work)
{
    int64_t queue = ref_queue(work->ref);

    if (!mend_republishes(work)) {
        make_due(mending->journal, work);
        return;
    }
    unpark(mending->journal, work);
    if (queue != QUEUE_UNROUTED)
        work_delete(mending->journal, work);
    if (queue != QUEUE_REFUSED || (work->flags & WORK_CONFLICT))
        rerouting_add(&mending->rerouting, queue, ref_message(work->ref), work->n);
}

static void substitute(struct mending *mending, const struct target *target, struct work *work)
{
    work->substitute = parcel_id(mending->parcel, target->index);
    work->epoch = random_id();
}

static void replace(struct mending *mending, const struct target *target, struct work *work)
{
    if (!mend_republishes(work)) {
        substitute(mending, target, work);
        /* What the destination has prepared is the old body. */
        work->state = (struct span){0};
        make_due(mending->journal, work);
        return;
    }
    unpark(mending->journal, work);
    work_delete(mending->journal, work);
    if (ref_queue(work->ref) >= QUEUE_FIRST_DECLARED)
        rerouting_add(&mending->rerouting, ref_queue(work->ref),
                      parcel_id(mending->parcel, target->index), 1);
}

static void mend_delivery(struct mending *mending, const struct target *target, struct work *work)
{
    enum action action = mending->repair->action;

    if (action == ACTION_DISCARD) {
        mend_close(mending->journal, work, mending->signature);
        return;
    }
    log_action(mending, target, (struct span){0});
    if (action == ACTION_RESUME) {
        resume(mending, work);
    } else if (action == ACTION_REPLACE) {
        replace(mending, target, work);
    } else {
        unpark(mending->journal, work);
        settle_delivered(mending->journal, work, SPAN("a person says so"), (struct span){0});
    }
}

static bool mend_instance(struct mending *mending, const struct target *target, struct work *work,
                          struct error *error)
{
    enum action action = mending->repair->action;

    if (action == ACTION_DISCARD || action == ACTION_TERMINATE)
        return mend_terminate(mending->journal, work, mending->signature, error);
    if (action == ACTION_REPLACE)
        substitute(mending, target, work);
    if (!mend_revive(mending->journal, action, work, false, error))
        return false;
    log_action(mending, target, (struct span){0});
    return true;
}

/* For --skip, that the step did happen; for --discard, that it did not. */
static bool answer_doubt(struct mending *mending, const struct target *target, struct error *error)
{
    bool happened = mending->repair->action == ACTION_SKIP;
    struct record record = {.seq = target->finding.step + 1};
    struct arena arena = {0};
    struct work work;
    bool ok = true;

    if (work_find(mending->journal, target->finding.work.ref, &work, &arena) &&
        doubt_next(mending->journal, work.ref, &record, &arena) &&
        record.seq == target->finding.step) {
        if (happened)
            ok = instance_confirm(mending->journal, &work, &record, error);
        else
            record_delete(mending->journal, &record);
        /* To skip the step at which an instance has stopped is logged as skipping the instance. */
        if (ok && (!happened || target->finding.kind == FINDING_DOUBT))
            log_action(mending, target, record.name);
    }
    arena_release(&arena);
    return ok;
}

bool mend_apply(struct mending *mending, const struct target *target, struct work *work,
                struct error *error)
{
    enum action action = mending->repair->action;
    bool answers = target->finding.doubts == DOUBTS_HERE &&
                   (action == ACTION_SKIP || action == ACTION_DISCARD);

    if (target->finding.kind == FINDING_DOUBT)
        return answer_doubt(mending, target, error);
    if (work->flags & WORK_INSTANCE)
        return mend_instance(mending, target, work, error) &&
               (!answers || answer_doubt(mending, target, error));
    mend_delivery(mending, target, work);
    return true;
}
