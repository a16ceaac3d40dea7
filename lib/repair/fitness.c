/* Which action suits which finding. */
#include "repair/mend.h"

#include "flow/run/control.h"
#include "journal/label.h"

#define BIT(kind) (1U << (kind))
#define DELIVERIES (BIT(FINDING_DELIVERY) | BIT(FINDING_STALLED) | BIT(FINDING_LEASE))
#define STRAYS (BIT(FINDING_INPUT) | BIT(FINDING_UNROUTED) | BIT(FINDING_REPLY))
#define INSTANCES (BIT(FINDING_INSTANCE) | BIT(FINDING_INTERRUPTED))

/* Nothing but --resume takes an orphan that was not named, since it may yet be running. */
static const struct {
    unsigned kinds;
    const char *otherwise;
} suits[] = {
    [ACTION_RESUME] = {DELIVERIES | STRAYS | INSTANCES | BIT(FINDING_ORPHANED),
                       "it is not stuck, so there is nothing to resume"},
    [ACTION_SKIP] = {DELIVERIES | INSTANCES | BIT(FINDING_DOUBT),
                     "it has not stopped at a delivery, step or undo, so there is nothing to skip"},
    [ACTION_RESTART] = {INSTANCES, "only an instance can be restarted; --resume tries again"},
    [ACTION_REPLACE] = {DELIVERIES | STRAYS | BIT(FINDING_INSTANCE),
                        "it has no body that could be replaced now"},
    [ACTION_DISCARD] = {DELIVERIES | STRAYS | INSTANCES | BIT(FINDING_DOUBT),
                        "it is not stuck; mbox-ctl terminate ends an instance that is live"},
    [ACTION_TERMINATE] = {0, "it is no instance; poison-check --discard gives up on a delivery"},
};

static enum fitness refuse(struct journal *journal, const struct work *work, enum fitness fitness,
                           enum status status, const char *cause, struct error *error)
{
    struct arena arena = {0};

    error_fill(error, status, "%s: %s", label_of(journal, work, &arena), cause);
    arena_release(&arena);
    return fitness;
}

static bool suits_named(enum action action, const struct work *work)
{
    bool instance = work->flags & WORK_INSTANCE;
    bool orphan = work->status == WORK_RUNNING ||
                  (work->status == WORK_READY && (work->flags & WORK_ORPHANED));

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
    /* Then --skip is about those steps, and not about where the instance has stopped since. */
    if (finding->doubts == DOUBTS_BEHIND && action == ACTION_SKIP)
        return false;
    return suits[action].kinds & BIT(finding->kind);
}

enum fitness mend_fitness(const struct mending *mending, const struct finding *finding,
                          struct error *error)
{
    struct journal *journal = mending->journal;
    enum action action = mending->repair->action;
    struct work work = finding->work;
    bool claimed = work.status == WORK_RUNNING || work.status == WORK_LEASED;
    bool fits = suits_finding(action, finding);

    if (work.status == WORK_MAILED || (claimed && !finding_is_abandoned(journal, &work)))
        return refuse(journal, &work, fits ? FITNESS_REFUSED : FITNESS_OTHER, STATUS_LATER,
                      work.status == WORK_LEASED ? "it is leased; try again once the lease is over"
                                                 : "it is being worked on; try again later",
                      error);
    if (!fits || (action == ACTION_REPLACE && ref_queue(work.ref) == QUEUE_SCRIPTS))
        return refuse(journal, &work, FITNESS_OTHER, STATUS_ATTENTION, suits[action].otherwise,
                      error);
    /* This is what it will be once its dead owner has been cleared away. */
    if (work.status == WORK_RUNNING)
        work.status = ref_queue(work.ref) == QUEUE_SCRIPTS ? WORK_INTERRUPTED : WORK_READY;
    if (!(work.flags & WORK_INSTANCE) || finding->kind == FINDING_DOUBT)
        return FITNESS_FITS;
    bool allowed = action == ACTION_DISCARD || action == ACTION_TERMINATE
                       ? instance_terminate(journal, &work, (struct span){0}, true, error)
                       : mend_revive(journal, action, &work, true, error);
    return allowed ? FITNESS_FITS : FITNESS_REFUSED;
}
