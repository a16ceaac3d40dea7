#include "repair/repair.h"

#include "base/file.h"
#include "repair/mend.h"
#include "sink/draft.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Zero it, and name the mending. */
struct repair_batch {
    struct mending *mending;
    struct repair_target *items;
    size_t count;
    int64_t first_commit; /* the time of its first commit, or 0 */
    struct arena arena;
};

enum { MOST_TARGETS = 1024 };

static const char *const verbs[] = {
    [ACTION_RESUME] = "resumed",    [ACTION_SKIP] = "skipped",
    [ACTION_RESTART] = "restarted", [ACTION_REPLACE] = "replaced",
    [ACTION_DISCARD] = "discarded", [ACTION_TERMINATE] = "terminated"};

/* Tells stderr of something that is left undone, and lets the run go on. */
static void request_complain(struct change_request *request, const struct error *error)
{
    error_notice("%s", error->text);
    request->status = MAX(request->status, error->status);
}

/* Reads a target's work again, now that the lock is held. False if someone has moved it on. */
static bool reread(struct repair_batch *batch, const struct repair_target *target,
                   struct work *work)
{
    const struct work *seen = &target->finding.work;

    if (!work_find(batch->mending->journal, seen->ref, work, &batch->arena) ||
        work->status == WORK_RUNNING)
        return false;
    if (target->finding.kind == FINDING_DOUBT)
        return true;
    if (work->status != seen->status || work->since != seen->since ||
        work->ref + work->n < seen->ref + seen->n)
        return false;
    work_narrow(batch->mending->journal, work, seen->ref, seen->n);
    return true;
}

/*
 * Applies the action to one target. If that fails, the target is left and reported. But if the
 * parcel holds messages for it, or the journal has failed, this returns false and the commit must
 * be called off.
 */
static bool apply(struct repair_batch *batch, struct repair_target *target,
                  struct leftovers *leftovers, struct error *error)
{
    struct mending *mending = batch->mending;
    struct work work;

    arena_reset(&batch->arena);
    if (!reread(batch, target, &work)) {
        work_refuse(mending->journal, &target->finding.work, error, STATUS_LATER,
                    "another process has just changed it; check its state and try again");
    } else {
        struct work before = work;
        if (mend_apply(mending, target, &work, error)) {
            leftovers_add(leftovers, mending->journal, &before);
            return true;
        }
    }
    if (target->count > 0 || !journal_check(mending->journal, error))
        return false;
    target->left = true;
    alerts_add(&mending->alerts, 0, "%s", error->text);
    mending->request->status = MAX(mending->request->status, error->status);
    return true;
}

static void note_if_unrouted(struct repair_batch *batch, struct repair_target *target)
{
    struct mending *mending = batch->mending;
    const struct work *work = &target->finding.work;

    if (target->left || ref_queue(work->ref) != QUEUE_UNROUTED ||
        !work_find(mending->journal, work->ref, &(struct work){0}, &batch->arena))
        return;
    target->left = true;
    alerts_add(&mending->alerts, work->n,
               "%s%s: still no subscription matches; declare one, or --discard it",
               label_of(mending->journal, work, &batch->arena), work->n > 1 ? " and others" : "");
}

static bool store(struct repair_batch *batch, struct error *error)
{
    struct mending *mending = batch->mending;
    struct leftovers leftovers = {0};

    if (!parcel_prepare(mending->parcel, error))
        return false;
    journal_begin(mending->journal);
    if (!batch->first_commit)
        batch->first_commit = journal_time(mending->journal);
    parcel_store(mending->parcel);
    for (size_t i = 0; i < batch->count; i++) {
        if (!apply(batch, &batch->items[i], &leftovers, error)) {
            leftovers_end(&leftovers, false);
            journal_rollback(mending->journal);
            return false;
        }
    }
    rerouting_flush(&mending->rerouting);
    for (size_t i = 0; i < batch->count; i++)
        note_if_unrouted(batch, &batch->items[i]);
    bool committed = journal_commit(mending->journal, error);
    leftovers_end(&leftovers, committed);
    if (!committed || !parcel_announce(mending->parcel, -1, &mending->alerts.count, error))
        return false;
    alerts_tell(&mending->alerts);
    if (mending->alerts.count > 0)
        mending->request->status = MAX(mending->request->status, STATUS_ATTENTION);
    parcel_reset(mending->parcel);
    return true;
}

static bool batch_commit(struct repair_batch *batch, struct error *error)
{
    const struct change_request *request = batch->mending->request;
    int64_t told = 0;

    if (batch->count > 0 && !request->dry && !store(batch, error))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct work *work = &batch->items[i].finding.work;
        if (batch->items[i].left || work->ref == told)
            continue;
        request->done(request->context, work, verbs[batch->mending->repair->action]);
        told = work->ref;
    }
    batch->count = 0;
    return true;
}

/*
 * Prepares a finding that the action suits, and commits if that fills the batch. An input that is
 * refused again is reported on stderr, and is a failure only for --replace.
 */
static bool batch_take(struct repair_batch *batch, const struct finding *finding,
                       struct error *error)
{
    struct mending *mending = batch->mending;
    struct repair_target target = {.finding = *finding};

    if (!mending->request->dry && !mend_prepare(mending, &target, error)) {
        if (mending->repair->action == ACTION_REPLACE ||
            (error->status != STATUS_MALFORMED && error->status != STATUS_ATTENTION))
            return false;
        error->status = STATUS_ATTENTION;
        request_complain(mending->request, error);
        return true;
    }
    const struct work *work = &target.finding.work;
    target.finding = (struct finding){
        finding->kind, .step = finding->step, .doubts = finding->doubts,
        .work = {work->ref, work->n, work->status, .since = work->since, .flags = work->flags}};
    *APPEND(batch->items, batch->count) = target;
    return batch->count < MOST_TARGETS || batch_commit(batch, error);
}

static void batch_release(struct repair_batch *batch)
{
    free(batch->items);
    arena_release(&batch->arena);
}

/* One pass over the findings: the first only checks them, and the second acts. */
struct repair_pass {
    struct repair_batch *batch;
    bool acts;
    bool named;
    int64_t fitting; /* how many findings of the REF at hand the action suits */
    int64_t taken;   /* how many findings have been given to the action, in all */
    int64_t message; /* the message that --replace is about */
    bool refused;    /* `refusal` says why some finding of the REF at hand does not fit */
    struct error refusal;
    bool failed;
    struct error *error;
};

/* Whether this run has itself suspended or parked the work, and so must not act on it again. */
static bool is_own_doing(const struct repair_batch *batch, const struct finding *finding)
{
    return batch->first_commit && finding->kind != FINDING_DOUBT &&
           finding->work.since >= batch->first_commit &&
           finding->work.since <= journal_time(batch->mending->journal);
}

static bool is_about_one_message(struct repair_pass *pass, const struct work *work)
{
    bool same = work->n == 1 && (!pass->message || pass->message == ref_message(work->ref));

    pass->message = ref_message(work->ref);
    return same || error_set(pass->error, STATUS_USAGE,
                             "--replace corrects one message, but several are chosen; name one by "
                             "its REF, like 17@billing");
}

static bool has_enough(const struct repair_pass *pass)
{
    int64_t most = pass->batch->mending->repair->most;

    return most > 0 && pass->taken >= most;
}

static bool consider(void *context, const struct finding *finding)
{
    struct repair_pass *pass = context;
    struct mending *mending = pass->batch->mending;
    struct error why;

    if (!pass->named && is_own_doing(pass->batch, finding))
        return true;
    enum suitability suitability = mend_suitability(mending, finding, &why);
    if (suitability != SUITABLE) {
        if (suitability == UNSUITABLE_STATE || !pass->refused)
            pass->refusal = why;
        pass->refused = true;
        if (suitability == UNSUITABLE_STATE && pass->acts && !pass->named)
            request_complain(mending->request, &why);
        return true;
    }
    struct finding part = *finding;
    if (mending->repair->most > 0)
        part.work.n = MIN(part.work.n, mending->repair->most - pass->taken);
    pass->taken += part.work.n;
    pass->fitting++;
    if (pass->acts)
        pass->failed = !batch_take(pass->batch, &part, pass->error);
    else if (mending->repair->action == ACTION_REPLACE)
        pass->failed = !is_about_one_message(pass, &part.work);
    return !pass->failed && !has_enough(pass);
}

/* A person may also act on work that is no finding, by its own REF. */
static void consider_work(struct repair_pass *pass, int64_t ref, struct arena *arena)
{
    struct journal *journal = pass->batch->mending->journal;
    struct finding finding = {.kind = FINDING_NONE};

    if (!work_find(journal, ref, &finding.work, arena))
        return;
    finding.work.ref = ref;
    finding.work.n = 1;
    consider(pass, &finding);
}

static bool explain(struct repair_pass *pass, int64_t ref, struct arena *arena)
{
    struct journal *journal = pass->batch->mending->journal;
    struct queue queue = {0};
    struct work work;

    if (pass->refused) {
        *pass->error = pass->refusal;
        return false;
    }
    const char *label = label_of(journal, &(struct work){.ref = ref}, arena);
    while (ref_queue(ref) == 0 && queue_next(journal, &queue, arena))
        if (work_find(journal, ref_make(queue.id, ref), &work, arena) &&
            (work.status == WORK_RUNNING || work.status == WORK_LEASED) &&
            !finding_is_abandoned(journal, &work))
            return error_set(pass->error, STATUS_LATER, "%s: %s is working on it; try again later",
                             label, queue.name);
    return journal_check(journal, pass->error) &&
           error_set(pass->error, STATUS_MISSING, "%s: %s; mbox-trace shows what happened to it",
                     label,
                     ref_queue(ref) ? "it has already finished" : "nothing about it is stuck");
}

static bool pass_over_ref(struct repair_pass *pass, struct criteria criteria, int64_t ref)
{
    struct mending *mending = pass->batch->mending;
    bool narrowed = criteria_narrow(&criteria);
    SCOPED_ARENA arena = {0};

    criteria.refs = &(struct refs){&ref, 1};
    pass->fitting = 0;
    pass->refused = false;
    if (mending->repair->action != ACTION_TERMINATE &&
        !search_findings(mending->journal, &criteria, consider, pass, pass->error))
        return false;
    if (pass->fitting == 0 && !narrowed && ref_queue(ref) != 0)
        consider_work(pass, ref, &arena);
    return !pass->failed &&
           (pass->fitting > 0 || (narrowed && !pass->refused) || explain(pass, ref, &arena));
}

static bool pass_over(struct repair_batch *batch, const struct criteria *criteria, bool acts,
                      struct error *error)
{
    struct repair_pass pass = {batch, acts, .named = criteria->refs, .error = error};

    if (!criteria->refs) {
        bool ok = search_findings(batch->mending->journal, criteria, consider, &pass, error) &&
                  !pass.failed;
        /* Say so if nothing matched, or a mistyped cause would look like a successful repair. */
        if (ok && acts && criteria->cause && pass.taken == 0)
            error_notice("nothing was changed: no finding with the cause %s suits this action",
                         criteria->cause);
        return ok;
    }
    for (size_t i = 0; i < criteria->refs->count && !has_enough(&pass); i++)
        if (!pass_over_ref(&pass, *criteria, criteria->refs->items[i]))
            return false;
    return true;
}

/* A regular file is streamed, and anything else is read into `bytes`. */
static bool open_replacement(struct mending *mending, int *fd, struct buffer *bytes,
                             struct error *error)
{
    const char *path = mending->repair->replacement;
    struct stat status;

    path = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    if (journal_owns_file(mending->journal, path))
        return error_set(error, STATUS_USAGE, "%s: is one of the box's own files", path);
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        bool loaded = file_load(path, bytes, error);
        mending->replacement = body_of(buffer_span(bytes));
        return loaded;
    }
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    mending->replacement = body_of_file(*fd, 0, status.st_size);
    return *fd >= 0 || error_system(error, "%s", path);
}

bool repair_run(struct change_request *request, const struct repair *repair,
                const struct criteria *criteria, struct error *error)
{
    struct journal *journal = request->journal;
    struct mending mending = {request,
                              journal,
                              repair,
                              .parcel = parcel_new(journal),
                              .rerouting = {{.journal = journal}, .alerts = &mending.alerts},
                              .chunk_cache = {.journal = journal}};
    struct repair_batch batch = {.mending = &mending};
    SCOPED_BUFFER signature = {0}, bytes = {0};
    bool replaces = repair->action == ACTION_REPLACE;
    int fd = -1;

    signature_add(&signature, request->note);
    mending.signature = buffer_span(&signature);
    bool ok = (!replaces || open_replacement(&mending, &fd, &bytes, error)) &&
              ((!criteria->refs && !replaces) || pass_over(&batch, criteria, false, error)) &&
              pass_over(&batch, criteria, true, error) && batch_commit(&batch, error);
    batch_release(&batch);
    parcel_free(mending.parcel);
    chunk_cache_release(&mending.chunk_cache);
    chunk_cache_release(&mending.rerouting.chunk_cache);
    alerts_release(&mending.alerts);
    file_close(&fd);
    return ok;
}
