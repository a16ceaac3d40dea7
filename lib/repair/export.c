#include "repair/export.h"

#include "base/file.h"
#include "base/memory.h"
#include "journal/label.h"
#include "journal/log.h"
#include "journal/signature.h"
#include "process/bundle.h"
#include "repair/export_members.h"

#include <stdlib.h>

enum { MOST_IN_COMMIT = 1024 };

struct exporting {
    struct mandate *mandate;
    struct bundle bundle;
    struct chunk_cache chunk_cache;
    struct exported {
        int64_t ref, n;
        unsigned flags;
    } * done;
    size_t count;
    bool failed;
    struct error *error;
    struct arena arena;
};

static bool add_finding(void *context, const struct finding *finding)
{
    struct exporting *job = context;
    const struct work *work = &finding->work;
    struct finding one = *finding;

    one.work.n = 1;
    for (; !job->mandate->dry && one.work.ref < work->ref + work->n; one.work.ref++) {
        job->failed = !export_add_members(&job->bundle.packer, &job->chunk_cache, &one, job->error);
        if (job->failed)
            return false;
    }
    *APPEND(job->done, job->count) = (struct exported){work->ref, work->n, work->flags};
    return true;
}

static bool add_matching(struct exporting *job, const struct criteria *criteria)
{
    return search_findings(job->mandate->journal, criteria, add_finding, job, job->error) &&
           !job->failed;
}

static bool add_findings(struct exporting *job, const struct criteria *criteria)
{
    struct criteria one = *criteria;

    if (!criteria->refs || criteria->in || criteria->reason)
        return add_matching(job, criteria);
    for (size_t i = 0; i < criteria->refs->count; i++) {
        struct work named = {.ref = criteria->refs->items[i]};
        size_t before = job->count;
        one.refs = &(struct refs){&named.ref, 1};
        if (!add_matching(job, &one))
            return false;
        if (job->count == before)
            return error_set(job->error, STATUS_MISSING,
                             "%s: nothing about it is stuck; mbox-ls body prints any message",
                             label_of(job->mandate->journal, &named, &job->arena));
    }
    return true;
}

static bool write_archive(struct exporting *job, const char *path, const struct criteria *criteria)
{
    bool ok = bundle_open(&job->bundle, path, job->error) && add_findings(job, criteria) &&
              bundle_finish(&job->bundle, job->error);

    bundle_close(&job->bundle);
    return ok;
}

static bool record(struct exporting *job, const char *path)
{
    struct journal *journal = job->mandate->journal;
    struct buffer detail = {0};
    bool ok = true;

    buffer_printf(&detail, "to %s ", file_absolute(NULL, path, &job->arena));
    signature_add(&detail, job->mandate->note);
    for (size_t first = 0; ok && first < job->count; first += MOST_IN_COMMIT) {
        journal_begin(journal);
        for (size_t i = first; i < MIN(job->count, first + MOST_IN_COMMIT); i++)
            log_event(journal, job->done[i].ref, job->done[i].n, EVENT_EXPORTED,
                      buffer_span(&detail));
        ok = journal_commit(journal, job->error);
    }
    buffer_release(&detail);
    return ok;
}

bool export_run(struct mandate *mandate, const char *path, const struct criteria *criteria,
                struct error *error)
{
    struct exporting job = {mandate, .chunk_cache = {.journal = mandate->journal}, .error = error};

    if (!bundle_check_name(path, error))
        return false;
    bool ok = mandate->dry ? add_findings(&job, criteria)
                           : write_archive(&job, path, criteria) && record(&job, path);
    for (size_t i = 0; ok && i < job.count; i++)
        mandate->done(mandate->context,
                      &(struct work){job.done[i].ref, job.done[i].n, .flags = job.done[i].flags},
                      "exported");
    chunk_cache_release(&job.chunk_cache);
    arena_release(&job.arena);
    free(job.done);
    return ok;
}
