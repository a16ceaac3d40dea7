#include "repair/repair.h"

#include "base/file.h"
#include "journal/label.h"
#include "journal/signature.h"
#include "repair/targets.h"

#include <fcntl.h>
#include <sys/stat.h>

/* One pass over the findings: the first only checks them, and the second acts. */
struct pass {
    struct targets *batch;
    bool acts;
    bool named;
    int64_t fitting; /* how many the action fits, of the REF at hand */
    int64_t message; /* the one that --replace is about */
    bool refused;    /* `refusal` says why some finding of the REF at hand does not fit */
    struct error refusal;
    bool failed;
    struct error *error;
};

/* What this run has itself suspended or parked is not for it to act on again. */
static bool is_own_doing(const struct targets *batch, const struct finding *finding)
{
    return batch->first_commit && finding->kind != FINDING_DOUBT &&
           finding->work.since >= batch->first_commit &&
           finding->work.since <= journal_time(batch->mending->journal);
}

static bool is_about_one_message(struct pass *pass, const struct work *work)
{
    bool same = work->n == 1 && (!pass->message || pass->message == ref_message(work->ref));

    pass->message = ref_message(work->ref);
    return same || error_set(pass->error, STATUS_USAGE,
                             "--replace: that is more than one message; name one by its REF");
}

static bool consider(void *context, const struct finding *finding)
{
    struct pass *pass = context;
    struct mending *mending = pass->batch->mending;
    struct error why;

    if (!pass->named && is_own_doing(pass->batch, finding))
        return true;
    enum fitness fitness = mend_fitness(mending, finding, &why);
    if (fitness != FITNESS_FITS) {
        if (fitness == FITNESS_REFUSED || !pass->refused)
            pass->refusal = why;
        pass->refused = true;
        if (fitness == FITNESS_REFUSED && pass->acts && !pass->named)
            mandate_complain(mending->mandate, &why);
        return true;
    }
    pass->fitting++;
    if (pass->acts)
        pass->failed = !targets_take(pass->batch, finding, pass->error);
    else if (mending->repair->action == ACTION_REPLACE)
        pass->failed = !is_about_one_message(pass, &finding->work);
    return !pass->failed;
}

/* A person may also act on work that is no finding, by its own REF. */
static void consider_work(struct pass *pass, int64_t ref, struct arena *arena)
{
    struct journal *journal = pass->batch->mending->journal;
    struct finding finding = {.kind = FINDING_NONE};

    if (!work_find(journal, ref, &finding.work, arena))
        return;
    finding.work.ref = ref;
    finding.work.n = 1;
    consider(pass, &finding);
}

static bool explain(struct pass *pass, int64_t ref, struct arena *arena)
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
           error_set(pass->error, STATUS_MISSING, "%s: %s; mbox-trace tells its story", label,
                     ref_queue(ref) ? "it is settled already" : "nothing about it is stuck");
}

static bool pass_over_ref(struct pass *pass, struct criteria criteria, int64_t ref)
{
    struct mending *mending = pass->batch->mending;
    bool narrowed = criteria.in || criteria.reason;
    struct arena arena = {0};

    criteria.refs = &(struct refs){&ref, 1};
    pass->fitting = 0;
    pass->refused = false;
    if (mending->repair->action != ACTION_TERMINATE &&
        !search_findings(mending->journal, &criteria, consider, pass, pass->error))
        return false;
    if (pass->fitting == 0 && !narrowed && ref_queue(ref) != 0)
        consider_work(pass, ref, &arena);
    bool ok = !pass->failed &&
              (pass->fitting > 0 || (narrowed && !pass->refused) || explain(pass, ref, &arena));
    arena_release(&arena);
    return ok;
}

static bool pass_over(struct targets *batch, const struct criteria *criteria, bool acts,
                      struct error *error)
{
    struct pass pass = {batch, acts, .named = criteria->refs, .error = error};

    if (!criteria->refs)
        return search_findings(batch->mending->journal, criteria, consider, &pass, error) &&
               !pass.failed;
    for (size_t i = 0; i < criteria->refs->count; i++)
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

bool repair_run(struct mandate *mandate, const struct repair *repair,
                const struct criteria *criteria, struct error *error)
{
    struct journal *journal = mandate->journal;
    struct mending mending = {mandate,
                              journal,
                              repair,
                              .parcel = parcel_new(journal),
                              .rerouting = {{.journal = journal}, .alerts = &mending.alerts},
                              .chunk_cache = {.journal = journal}};
    struct targets batch = {.mending = &mending};
    struct buffer signature = {0}, bytes = {0};
    bool replaces = repair->action == ACTION_REPLACE;
    int fd = -1;

    signature_add(&signature, mandate->note);
    mending.signature = buffer_span(&signature);
    bool ok = (!replaces || open_replacement(&mending, &fd, &bytes, error)) &&
              ((!criteria->refs && !replaces) || pass_over(&batch, criteria, false, error)) &&
              pass_over(&batch, criteria, true, error) && targets_commit(&batch, error);
    targets_release(&batch);
    parcel_free(mending.parcel);
    chunk_cache_release(&mending.chunk_cache);
    chunk_cache_release(&mending.rerouting.chunk_cache);
    alerts_release(&mending.alerts);
    buffer_release(&signature);
    buffer_release(&bytes);
    file_close(&fd);
    return ok;
}
