/* Which action suits which finding, what it prepares before the lock, and what it then does. */
#include "repair/mend.h"

#include "base/random.h"
#include "intake/input.h"
#include "journal/job.h"
#include "journal/mail.h"
#include "journal/purge.h"
#include "publish/answering.h"
#include "publish/members.h"
#include "value/format.h"

#define BIT(kind) (1U << (kind))
#define DELIVERIES (BIT(FINDING_DELIVERY) | BIT(FINDING_STALLED) | BIT(FINDING_LEASE))
#define STRAYS (BIT(FINDING_INPUT) | BIT(FINDING_UNROUTED) | BIT(FINDING_REPLY))
#define STEPS (BIT(FINDING_DOUBT) | BIT(FINDING_FAILED_STEP))
#define INSTANCES (BIT(FINDING_INSTANCE) | BIT(FINDING_INTERRUPTED))

/*
 * Only --resume acts on an orphan that was not named by its REF, since its command may still be
 * running.
 */
static const struct {
    unsigned kinds;
    const char *otherwise;
} suits[] = {
    [ACTION_RESUME] = {DELIVERIES | STRAYS | INSTANCES | BIT(FINDING_ORPHANED),
                       "it is not stuck, so there is nothing to resume"},
    [ACTION_SKIP] = {DELIVERIES | INSTANCES | STEPS,
                     "it has not stopped at a delivery, step or undo, so there is nothing to skip"},
    [ACTION_RESTART] = {INSTANCES, "only an instance can be restarted; --resume tries again"},
    [ACTION_REPLACE] = {DELIVERIES | STRAYS | BIT(FINDING_INSTANCE),
                        "it is not stuck at a message whose body could be replaced"},
    [ACTION_DISCARD] = {DELIVERIES | STRAYS | INSTANCES | STEPS,
                        "it is not stuck; mbox-ctl terminate ends an unfinished instance"},
    [ACTION_TERMINATE] = {0,
                          "it is not an instance; poison-check --discard gives up on a delivery"},
};

static bool terminate(struct journal *journal, struct work *work, struct span reason, bool dry,
                      struct error *error)
{
    if (work->status == WORK_RUNNING || work_has_ended(work->status))
        return instance_refuse(journal, work, error);
    return instance_type_of(work->ref)->terminate(journal, work, reason, dry, error);
}

static bool is_undone(const struct work *work)
{
    return (work->flags & WORK_SPENT) || work->status == WORK_COMPENSATED;
}

/* Resumes or restarts an instance, as the action and its state call for. */
static bool revive(struct journal *journal, enum action action, struct work *work, bool dry,
                   struct error *error)
{
    const struct instance_type *type = instance_type_of(work->ref);

    if (action == ACTION_RESTART || (action == ACTION_REPLACE && is_undone(work)))
        return type->restart(journal, work, dry, error);
    /* An orphan is due as soon as its dead owner has been cleared away. */
    if (action == ACTION_RESUME && work->status == WORK_READY)
        return true;
    /*
     * If a person says that this step did not happen since the backup, then no later step did
     * either.
     */
    if (action != ACTION_SKIP && !dry)
        work->flags &= ~(unsigned)WORK_RESTORED;
    return type->resume(journal, work, action == ACTION_SKIP, dry, error);
}

static bool suits_named(enum action action, const struct work *work)
{
    bool instance = work->flags & WORK_INSTANCE;
    bool orphan = work->status == WORK_RUNNING ||
                  (work->status == WORK_READY && (work->flags & WORK_ORPHANED));

    /* These two actions answer a script that completed, and was then called with different work. */
    if (ref_queue(work->ref) == QUEUE_SCRIPTS && work->status == WORK_COMPLETED &&
        (action == ACTION_RESUME || action == ACTION_SKIP))
        return true;
    switch (action) {
    case ACTION_RESUME:
        return orphan ||
               (!instance && (work->status == WORK_RETRYING || work->status == WORK_LEASED));
    case ACTION_SKIP:
        return !instance && work->status != WORK_PARKED && ref_queue(work->ref) != QUEUE_REFUSED;
    case ACTION_REPLACE:
        return work->status == (instance ? WORK_COMPENSATED : WORK_RETRYING);
    case ACTION_DISCARD:
        return !instance || orphan;
    default:
        return instance;
    }
}

static bool suits_finding(enum action action, const struct finding *finding)
{
    if (finding->kind == FINDING_NONE)
        return suits_named(action, &finding->work);
    /*
     * If the instance has gone on past its steps in doubt, --skip applies to those steps, and not
     * to the place where it has since stopped.
     */
    if (finding->doubts == DOUBTS_BEHIND && action == ACTION_SKIP)
        return false;
    return suits[action].kinds & BIT(finding->kind);
}

enum suitability mend_suitability(const struct mending *mending, const struct finding *finding,
                                  struct error *error)
{
    struct journal *journal = mending->journal;
    enum action action = mending->repair->action;
    struct work work = finding->work;
    bool claimed = work.status == WORK_RUNNING || work.status == WORK_LEASED;
    bool fits = suits_finding(action, finding);
    bool message_driven = instance_type_of(work.ref)->message_driven;

    if (work.status == WORK_GATHERED) {
        work_refuse(journal, &work, error, STATUS_ATTENTION,
                    "it is part of batch %lld; act on the batch instead", (long long)work.due);
        return UNSUITABLE_KIND;
    }
    if (work.status == WORK_MAILED || (claimed && !finding_is_abandoned(journal, &work))) {
        work_refuse(journal, &work, error, STATUS_LATER,
                    work.status == WORK_LEASED
                        ? "it is leased to a reader; try again once the lease has ended"
                        : "it is being worked on; try again later");
        return fits ? UNSUITABLE_STATE : UNSUITABLE_KIND;
    }
    if (!fits || (action == ACTION_REPLACE && !message_driven)) {
        work_refuse(journal, &work, error, STATUS_ATTENTION, "%s", suits[action].otherwise);
        return UNSUITABLE_KIND;
    }
    /* Judge by the status that the work will have once its dead owner has been reaped. */
    if (work.status == WORK_RUNNING)
        work.status = message_driven ? WORK_READY : WORK_INTERRUPTED;
    if (!(work.flags & WORK_INSTANCE) || (BIT(finding->kind) & STEPS))
        return SUITABLE;
    bool allowed = action == ACTION_DISCARD || action == ACTION_TERMINATE
                       ? terminate(journal, &work, (struct span){0}, true, error)
                       : revive(journal, action, &work, true, error);
    return allowed ? SUITABLE : UNSUITABLE_STATE;
}

/*
 * Whether the work's message was never accepted by a queue, so that --resume routes it again and
 * --replace publishes anew.
 */
static bool republishes(const struct work *work)
{
    return ref_queue(work->ref) < QUEUE_SCRIPTS || (work->flags & (WORK_UNMATCHED | WORK_REPLY));
}

static bool reap(struct mending *mending, struct work *work, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct work reaped;

    if (!work_reap(mending->journal, work->ref, error))
        return false;
    if (work_find(mending->journal, work->ref, &reaped, &arena) && reaped.status != WORK_RUNNING) {
        work->status = reaped.status;
        work->since = reaped.since;
    }
    return true;
}

/*
 * Adds the corrected message. It gets no key, since with the original's key it would be refused as
 * a conflict.
 */
static bool add_corrected(struct mending *mending, const struct work *work,
                          const struct message *original, struct error *error)
{
    struct new_message draft = {.message = *original,
                                .held = ref_queue(work->ref) >= QUEUE_SCRIPTS};
    SCOPED_BUFFER props = {0};
    struct chunk_head head;

    chunk_unpack_head(&mending->chunk_cache.chunk, &head);
    message_add_props(original, &props);
    draft.port = head.port;
    draft.message.key = draft.message.shared_props = (struct span){0};
    draft.message.own_props = buffer_span(&props);
    draft.message.record = draft.message.line = draft.message.question = 0;
    draft.message.body = mending->replacement;
    bool ok = body_detect(&draft.message.body, &draft.message.format, error);
    draft.message.columns &= draft.message.format == FORMAT_JSON;
    ok = ok && parcel_add(mending->parcel, &draft, error);
    return ok;
}

bool mend_prepare(struct mending *mending, struct repair_target *target, struct error *error)
{
    struct work *work = &target->finding.work;
    bool replaces = mending->repair->action == ACTION_REPLACE;
    bool rereads = ref_queue(work->ref) == QUEUE_REFUSED && !(work->flags & WORK_CONFLICT) &&
                   (replaces || mending->repair->action == ACTION_RESUME);
    SCOPED_ARENA arena = {0};

    if (work->status == WORK_RUNNING && !reap(mending, work, error))
        return false;
    if (!replaces && !rereads)
        return true;
    /* A batch's properties are stored with its body, and not with the message that stands for it.
     */
    bool is_built = (work->flags & WORK_BATCH) && work->substitute;
    const struct message *message = chunk_cache_get(
        &mending->chunk_cache, is_built ? work->substitute : ref_message(work->ref));
    if (!message) {
        journal_damaged(mending->journal, "the message of some work");
        return journal_check(mending->journal, error);
    }
    target->index = parcel_count(mending->parcel);
    bool ok = rereads ? intake_again(mending->journal, mending->parcel, message, work->state,
                                     replaces ? &mending->replacement : &message->body,
                                     mending->repair->trusted, error)
                      : add_corrected(mending, work, message, error);
    parcel_end_input(mending->parcel);
    target->count = parcel_count(mending->parcel) - target->index;
    /* Otherwise a row that was given without its header would pass for one, and be lost. */
    if (ok && replaces && target->count == 0)
        ok = error_set(error, STATUS_MALFORMED,
                       "the corrected input has no records; give it whole, with any header, as "
                       "mbox-ls body shows it, or give up with --discard");
    if (!ok)
        error_add_context(error, "%s: %s", label_of(mending->journal, work, &arena),
                          replaces ? "not replaced" : "refused again");
    return ok;
}

enum { MOST_LINKED = 1000 };

static const enum event_kind events[] = {
    [ACTION_RESUME] = EVENT_RESUMED,    [ACTION_SKIP] = EVENT_SKIPPED,
    [ACTION_RESTART] = EVENT_RESTARTED, [ACTION_REPLACE] = EVENT_REPLACED,
    [ACTION_DISCARD] = EVENT_DISCARDED, [ACTION_TERMINATE] = EVENT_TERMINATED};

/*
 * Logs the action, with an event for each message that it produced, so that a trace can follow
 * them.
 */
static void log_action(struct mending *mending, const struct repair_target *target,
                       struct span step)
{
    struct event event = {events[mending->repair->action], journal_time(mending->journal),
                          .scope = step, .detail = mending->signature};
    SCOPED_BUFFER packed = {0};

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
}

void mend_close(struct journal *journal, struct work *work, struct span signature)
{
    SCOPED_ARENA arena = {0};
    bool doubt = doubt_surrounds(work);

    /* Record the doubt in the trail, since the work that holds it is about to go. */
    if (doubt)
        log_event(journal, work->ref, work->n, EVENT_UNKNOWN, SPAN("it may have arrived"));
    log_event(journal, work->ref, work->n, EVENT_DISCARDED, signature);
    reply_unpark(journal, work);
    work->flags &= ~(unsigned)WORK_DOUBT;
    work_explain(work, CAUSE_OTHER,
                 span_of(arena_printf(&arena, "discarded %.*s", SPAN_ARGS(signature))));
    if (work->waiter > 0)
        settle_nacked(journal, work);
    else
        work_delete(journal, work);
    answering_fail(journal,
                   &(struct work){work->ref, work->n, WORK_TERMINATED, .reason = work->reason});
    members_follow(journal, work, doubt && work->substitute ? MEMBERS_IN_DOUBT : MEMBERS_DISCARDED);
}

bool mend_terminate(struct journal *journal, struct work *work, struct span signature,
                    struct error *error)
{
    if (!terminate(journal, work, signature, false, error))
        return false;
    log_event(journal, work->ref, 1, EVENT_TERMINATED, signature);
    return true;
}

static void make_due(struct journal *journal, struct work *work)
{
    /*
     * An orphan is due already. Its counts and flags are kept, since they guard against poison and
     * against repeating --once work.
     */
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

    if (!republishes(work)) {
        make_due(mending->journal, work);
        return;
    }
    reply_unpark(mending->journal, work);
    if (queue != QUEUE_UNROUTED)
        work_delete(mending->journal, work);
    if (queue != QUEUE_REFUSED || (work->flags & WORK_CONFLICT))
        rerouting_add(&mending->rerouting, queue, ref_message(work->ref), work->n);
}

static void substitute(struct mending *mending, const struct repair_target *target,
                       struct work *work)
{
    work->substitute = parcel_id(mending->parcel, target->index);
    work->epoch = random_id();
}

static void replace(struct mending *mending, const struct repair_target *target, struct work *work)
{
    if (!republishes(work)) {
        substitute(mending, target, work);
        /* Forget any draft at the destination, since that holds the old body. */
        work->state = (struct span){0};
        make_due(mending->journal, work);
        return;
    }
    reply_unpark(mending->journal, work);
    work_delete(mending->journal, work);
    if (ref_queue(work->ref) >= QUEUE_FIRST_DECLARED)
        rerouting_add(&mending->rerouting, ref_queue(work->ref),
                      parcel_id(mending->parcel, target->index), 1);
}

static void mend_delivery(struct mending *mending, const struct repair_target *target,
                          struct work *work)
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
        reply_unpark(mending->journal, work);
        settle_delivered(mending->journal, work, SPAN("a person says so"), (struct span){0});
    }
}

static bool mend_instance(struct mending *mending, const struct repair_target *target,
                          struct work *work, struct error *error)
{
    enum action action = mending->repair->action;
    SCOPED_ARENA arena = {0};

    if (action == ACTION_DISCARD || action == ACTION_TERMINATE)
        return mend_terminate(mending->journal, work, mending->signature, error);
    if (action == ACTION_REPLACE)
        substitute(mending, target, work);
    if (action == ACTION_REPLACE && !is_undone(work) &&
        !instance_type_of(work->ref)->accept_correction(mending->journal, work, &arena, error))
        return false;
    bool ok = revive(mending->journal, action, work, false, error);
    work->key = (struct span){0}; /* It may be in the arena. */
    if (!ok)
        return false;
    log_action(mending, target, (struct span){0});
    return true;
}

/* Records that a step in doubt did happen, for --skip; or that it did not, for --discard. */
static bool answer_doubt(struct mending *mending, const struct repair_target *target,
                         struct error *error)
{
    bool happened = mending->repair->action == ACTION_SKIP;
    struct undo_record record;
    SCOPED_ARENA arena = {0};
    struct work work;
    bool ok = true;

    if (work_find(mending->journal, target->finding.work.ref, &work, &arena) &&
        record_find(mending->journal, work.ref, UNDO_DOUBT, target->finding.step, &record,
                    &arena)) {
        /* The step may be a secret one, so its deleted record must not stay on the disk. */
        if (ref_queue(work.ref) == QUEUE_SCRIPTS) {
            journal_overwrite_deleted(mending->journal);
            journal_empty_log_later(mending->journal);
        }
        if (happened)
            ok = instance_type_of(work.ref)->confirm(mending->journal, &work, &record, error);
        else
            record_delete(mending->journal, &record);
        /*
         * Skipping the step at which an instance has stopped is not logged here, since it is logged
         * as skipping the instance.
         */
        if (ok && (!happened || target->finding.kind == FINDING_DOUBT))
            log_action(mending, target, record.name);
    }
    return ok;
}

bool mend_apply(struct mending *mending, const struct repair_target *target, struct work *work,
                struct error *error)
{
    enum action action = mending->repair->action;
    bool answers = target->finding.doubts == DOUBTS_HERE &&
                   (action == ACTION_SKIP || action == ACTION_DISCARD);

    if (target->finding.kind == FINDING_FAILED_STEP) {
        failed_step_delete(mending->journal,
                           &(struct failed_step){work->ref, .scope = target->finding.step});
        log_action(mending, target, (struct span){0});
        return true;
    }
    if (target->finding.kind == FINDING_DOUBT)
        return answer_doubt(mending, target, error);
    if (work->flags & WORK_INSTANCE)
        return mend_instance(mending, target, work, error) &&
               (!answers || answer_doubt(mending, target, error));
    mend_delivery(mending, target, work);
    return true;
}
