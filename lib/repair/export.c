#include "repair/export.h"

#include "base/file.h"
#include "repair/cause.h"
#include "value/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

bool member_add(struct packer *packer, struct span name, const struct body *body, int64_t time,
                struct error *error)
{
    SCOPED_BUFFER scratch = {0};
    struct span part = {0};
    bool ok = packer_begin(packer, name, body->size, time, error);

    for (int64_t from = 0; ok && from < body->size; from += (int64_t)part.size)
        ok = body_part(body, from, &scratch, &part, error) && packer_write(packer, part, error);
    return ok;
}

/*
 * Returns a folder name that any system can unpack. A step in doubt adds its number, since an
 * instance may have several.
 */
static const char *folder_of(const struct finding *finding, struct arena *arena)
{
    struct buffer name = {0};

    buffer_printf(&name, "%" PRId64 "@", ref_message(finding->work.ref));
    for (const char *at = finding->queue->name; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        buffer_printf(&name, isalnum(byte) || strchr("._-", byte) ? "%c" : "%%%02X", byte);
    }
    if (finding->kind == FINDING_DOUBT)
        buffer_printf(&name, "@step-%" PRId64, finding->step);
    return arena_keep(&name, arena).data;
}

static void add_reason(struct buffer *to, const char *label, const struct finding *finding,
                       const struct message *message)
{
    struct finding_cause cause = {0};

    cause_of_finding(finding, &cause);
    buffer_add_byte(to, '{');
    json_member_text(to, "ref", span_of(label));
    json_member_text(to, "kind", span_of(finding_kind_name(finding->kind)));
    json_member_text(to, "in", span_of(finding->queue->name));
    json_member_text(to, "reason", finding->reason);
    json_member_number(to, "attempts", finding->work.attempts);
    json_member_text(to, "stderr", finding->work.stderr_tail);
    if (finding->since)
        json_member_instant(to, "since", finding->since);
    json_member_text(to, "cause", span_of(cause.name));
    buffer_release(&cause.text);
    if (message) {
        json_member_text(to, "type", message->type);
        json_member(to, "props");
        message_add_props(message, to);
    }
    buffer_add_text(to, "}\n");
}

/* Adds ID@QUEUE/reason.json for a finding about one message, and body.EXT unless it is purged. */
static bool export_add_members(struct packer *packer, struct chunk_cache *chunk_cache,
                               const struct finding *finding, struct error *error)
{
    const struct work *work = &finding->work;
    const struct message *message =
        chunk_cache_get(chunk_cache, work->substitute ? work->substitute : ref_message(work->ref));
    SCOPED_BUFFER reason = {0};
    SCOPED_ARENA arena = {0};
    const char *folder = folder_of(finding, &arena);

    add_reason(&reason, label_of(chunk_cache->journal, work, &arena), finding, message);
    bool ok = journal_check(chunk_cache->journal, error) &&
              packer_add(packer, span_of(arena_printf(&arena, "%s/reason.json", folder)),
                         buffer_span(&reason), clock_now(), error);
    struct message copy = message ? *message : (struct message){0};
    if (ok && message && !message_leave_out(&copy)) {
        const char *name =
            arena_printf(&arena, "%s/body.%s", folder, format_extension(message->format));
        ok = member_add(packer, span_of(name), &copy.body, message->time, error);
    }
    return ok;
}

enum { MOST_IN_COMMIT = 1024 };

struct exporting {
    struct change_request *request;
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
    for (; !job->request->dry && one.work.ref < work->ref + work->n; one.work.ref++) {
        job->failed = !export_add_members(&job->bundle.packer, &job->chunk_cache, &one, job->error);
        if (job->failed)
            return false;
    }
    *APPEND(job->done, job->count) = (struct exported){work->ref, work->n, work->flags};
    return true;
}

static bool add_matching(struct exporting *job, const struct criteria *criteria)
{
    return search_findings(job->request->journal, criteria, add_finding, job, job->error) &&
           !job->failed;
}

static bool add_findings(struct exporting *job, const struct criteria *criteria)
{
    struct criteria one = *criteria;

    if (!criteria->refs || criteria_narrow(criteria))
        return add_matching(job, criteria);
    for (size_t i = 0; i < criteria->refs->count; i++) {
        struct work named = {.ref = criteria->refs->items[i]};
        size_t before = job->count;
        one.refs = &(struct refs){&named.ref, 1};
        if (!add_matching(job, &one))
            return false;
        if (job->count == before)
            return work_refuse(job->request->journal, &named, job->error, STATUS_MISSING,
                               "nothing about it is stuck; mbox-ls body prints any message");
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
    struct journal *journal = job->request->journal;
    SCOPED_BUFFER detail = {0};
    bool ok = true;

    buffer_printf(&detail, "to %s ", file_absolute(NULL, path, &job->arena));
    signature_add(&detail, job->request->note);
    for (size_t first = 0; ok && first < job->count; first += MOST_IN_COMMIT) {
        journal_begin(journal);
        for (size_t i = first; i < MIN(job->count, first + MOST_IN_COMMIT); i++)
            log_event(journal, job->done[i].ref, job->done[i].n, EVENT_EXPORTED,
                      buffer_span(&detail));
        ok = journal_commit(journal, job->error);
    }
    return ok;
}

bool export_run(struct change_request *request, const char *path, const struct criteria *criteria,
                struct error *error)
{
    struct exporting job = {request, .chunk_cache = {.journal = request->journal}, .error = error};

    if (!bundle_check_name(path, error))
        return false;
    bool ok = request->dry ? add_findings(&job, criteria)
                           : write_archive(&job, path, criteria) && record(&job, path);
    for (size_t i = 0; ok && i < job.count; i++)
        request->done(request->context,
                      &(struct work){job.done[i].ref, job.done[i].n, .flags = job.done[i].flags},
                      "exported");
    chunk_cache_release(&job.chunk_cache);
    arena_release(&job.arena);
    free(job.done);
    return ok;
}
