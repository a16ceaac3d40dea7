/* Uploads. The files of a call take each step together, so they share round trips and syncs. */
#include "serve.h"
#include "sftp_files.h"

enum { MOST_WRITES = 64 }; /* how many writes of an attachment may await their replies */

enum {
    AS_NEW = SFTP_WRITES | SFTP_CREATES | SFTP_IS_NEW,
    OVER_OLD = SFTP_WRITES | SFTP_CREATES | SFTP_TRUNCATES,
};

struct sftp_upload {
    struct sftp_job *job;
    struct span handle;
    uint32_t next, end;       /* the ids of the requests that are outstanding */
    struct sftp_reply failed; /* the first reply that was a failure */
};

static void await_next(struct sftp_upload *upload)
{
    struct sftp_reply reply = sftp_await(upload->next++, SFTP_STATUS);

    if (upload->failed.code == SFTP_OK)
        upload->failed = reply;
}

static void queue_writes(struct sftp_work *work, struct sftp_upload *upload)
{
    const struct sftp_job *job = upload->job;

    upload->next = upload->end = 0;
    for (int64_t offset = 0; offset < job->size && upload->failed.code == SFTP_OK;) {
        struct span part =
            job->bytes.size > 0 ? span_after(job->bytes, (size_t)offset) : serve_read(SFTP_BLOCK);
        part.size = MIN(part.size, SFTP_BLOCK);
        work->unread -= job->bytes.size > 0 ? 0 : (int64_t)part.size;
        upload->end = sftp_send(SFTP_WRITE, "sqs", upload->handle, offset, part) + 1;
        if (offset == 0)
            upload->next = upload->end - 1;
        offset += (int64_t)part.size;
        if (upload->end - upload->next == MOST_WRITES)
            await_next(upload);
    }
}

static void write_and_sync(struct sftp_work *work, struct sftp_upload *uploads, size_t count)
{
    struct sftp_upload *end = uploads + count;

    for (struct sftp_upload *upload = uploads; upload < end; upload++)
        queue_writes(work, upload);
    for (struct sftp_upload *upload = uploads; upload < end; upload++)
        while (upload->next != upload->end)
            await_next(upload);
    if (!sftp_offers(SFTP_FSYNC))
        return;
    for (struct sftp_upload *upload = uploads; upload < end; upload++)
        upload->next = sftp_send(SFTP_EXTENDED, "ts", SFTP_FSYNC, upload->handle);
    for (struct sftp_upload *upload = uploads; upload < end; upload++) {
        struct sftp_reply reply = sftp_await(upload->next, SFTP_STATUS);
        if (upload->failed.code == SFTP_OK && sftp_sync_has_failed(reply))
            upload->failed = reply;
    }
}

static bool erase(const char *path)
{
    return sftp_await(sftp_send(SFTP_REMOVE, "t", path), SFTP_STATUS).code == SFTP_OK;
}

static void end_unkept(struct sftp_work *work, struct sftp_job *job, const char *cause)
{
    if (erase(job->path))
        sftp_end_job(
            job, REMOTE_REFUSED,
            arena_printf(work->arena, "the server has not kept what was uploaded: %s", cause));
    else
        sftp_end_job(
            job, REMOTE_DOUBT,
            arena_printf(work->arena,
                         "the upload failed (%s), and its hidden draft could not be removed",
                         cause));
}

/* Some servers do not store a file until it is closed, so the close may fail too. */
static void fill_drafts(struct sftp_work *work, struct sftp_upload *uploads, size_t count)
{
    struct sftp_upload *end = uploads + count;

    write_and_sync(work, uploads, count);
    /*
     * A partial upload is removed before it is closed, since some servers take a file once it is
     * closed.
     */
    for (struct sftp_upload *upload = uploads; upload < end; upload++)
        if (upload->failed.code != SFTP_OK) {
            erase(upload->job->path);
            sftp_end_job(upload->job, REMOTE_UNAVAILABLE,
                         arena_printf(work->arena, "cannot write: %s", upload->failed.cause));
        }
    for (struct sftp_upload *upload = uploads; upload < end; upload++)
        upload->next = sftp_send(SFTP_CLOSE, "s", upload->handle);
    for (struct sftp_upload *upload = uploads; upload < end; upload++)
        await_next(upload);
    for (struct sftp_upload *upload = uploads; upload < end; upload++)
        if (!upload->job->ended && upload->failed.code != SFTP_OK)
            end_unkept(work, upload->job, upload->failed.cause);
}

static struct sftp_upload upload_of(struct sftp_work *work, struct sftp_job *job,
                                    struct sftp_reply opened)
{
    return (struct sftp_upload){job,
                                .handle = arena_copy(work->arena, sftp_take_span(&opened.fields))};
}

static struct sftp_reply create(const char *path, unsigned how)
{
    return sftp_await(sftp_send(SFTP_OPEN, "tuu", path, how, 0U), SFTP_HANDLE);
}

/*
 * Uploads a file whose draft could not be created with the others. An earlier attempt may have left
 * that draft, or the server may allow only a few open files.
 */
static void put_alone(struct sftp_work *work, struct sftp_job *job)
{
    struct sftp_reply reply = create(job->path, OVER_OLD);

    if (reply.code == SFTP_OK) {
        struct sftp_upload upload = upload_of(work, job, reply);
        fill_drafts(work, &upload, 1);
    } else {
        sftp_end_job(job, REMOTE_UNAVAILABLE,
                     arena_printf(work->arena, "cannot make a hidden draft: %s", reply.cause));
    }
}

static void check_drafts(struct sftp_work *work)
{
    struct sftp_entry entries[REMOTE_MOST_REQUESTS];

    sftp_look(work, work->jobs, work->count, false, entries);
    for (size_t i = 0; i < work->count; i++) {
        struct sftp_job *job = &work->jobs[i];
        if (job->ended)
            continue;
        if (entries[i].state == ENTRY_ABSENT)
            sftp_end_job(job, REMOTE_MISSING, NULL);
        else if (entries[i].state == ENTRY_PRESENT && entries[i].size >= 0 &&
                 entries[i].size != job->size)
            end_unkept(work, job, "its size is wrong");
        else
            sftp_end_job(job, REMOTE_DONE, NULL);
    }
}

/* A draft is opened as a new file, so that a request that arrives late cannot empty a later one. */
void sftp_put(struct sftp_work *work)
{
    struct sftp_upload uploads[REMOTE_MOST_REQUESTS];
    struct sftp_entry entries[REMOTE_MOST_REQUESTS];
    uint32_t ids[REMOTE_MOST_REQUESTS] = {0};
    bool refused[REMOTE_MOST_REQUESTS] = {0};
    size_t count = 0;

    sftp_look(work, work->jobs, work->count, true, entries);
    for (size_t i = 0; i < work->count; i++)
        if (entries[i].state == ENTRY_PRESENT)
            sftp_end_job(&work->jobs[i], REMOTE_EXISTS, NULL);
        else
            ids[i] = sftp_send(SFTP_OPEN, "tuu", work->jobs[i].path, AS_NEW, 0U);
    for (size_t i = 0; i < work->count; i++) {
        if (work->jobs[i].ended)
            continue;
        struct sftp_reply reply = sftp_await(ids[i], SFTP_HANDLE);
        if (!(refused[i] = reply.code != SFTP_OK))
            uploads[count++] = upload_of(work, &work->jobs[i], reply);
    }
    fill_drafts(work, uploads, count);
    for (size_t i = 0; i < work->count; i++)
        if (refused[i])
            put_alone(work, &work->jobs[i]);
    check_drafts(work);
    /*
     * A draft that is not known to be durable is written again by the next attempt. One that has
     * vanished must not be, since the server may have taken it, so that one is in doubt.
     */
    for (size_t i = 0; i < work->count; i++)
        if (work->jobs[i].result == REMOTE_MISSING)
            sftp_end_job(&work->jobs[i], REMOTE_DOUBT, REMOTE_DRAFT_TAKEN);
    sftp_sync_folders(work, false, REMOTE_UNAVAILABLE);
}

/* Opens the file under its own name. If that fails, it ends the job. */
static struct sftp_reply open_in_place(struct sftp_work *work, struct sftp_job *job,
                                       struct sftp_entry before)
{
    unsigned how = job->overwrite ? OVER_OLD : AS_NEW;
    struct sftp_reply reply = create(job->new_path, how);
    const char *why = NULL;

    if (reply.code == SFTP_NO_SUCH_FILE) {
        why = sftp_make_folders(work, job);
        reply = create(job->new_path, how);
    }
    if (reply.code == SFTP_UNSUPPORTED && before.state == ENTRY_ABSENT)
        reply = create(job->new_path, OVER_OLD);
    if (reply.code == SFTP_FAILURE)
        sftp_end_job(
            job, REMOTE_REFUSED,
            arena_printf(work->arena, "cannot make it, and it may exist: %s", reply.cause));
    else if (reply.code != SFTP_OK)
        sftp_end_job(job, REMOTE_UNAVAILABLE,
                     why ? why : arena_printf(work->arena, "cannot make it: %s", reply.cause));
    return reply;
}

/* The file is not looked at afterwards, since its reader may take it as it is closed. */
void sftp_put_in_place(struct sftp_work *work)
{
    struct sftp_job *job = work->jobs;
    struct sftp_entry before;

    /*
     * This finds a dead connection before the upload begins, while a failure still leaves nothing
     * in doubt.
     */
    if (job->overwrite)
        sftp_await(sftp_send(SFTP_STAT, "t", work->directory), SFTP_ATTRS);
    sftp_look(work, job, 1, true, &before);
    if (before.state == ENTRY_PRESENT) {
        sftp_end_job(job, REMOTE_EXISTS, NULL);
        return;
    }
    work->exposed = !sftp_loss();
    struct sftp_reply reply = open_in_place(work, job, before);
    if (job->ended)
        return;
    struct sftp_upload upload = upload_of(work, job, reply);
    write_and_sync(work, &upload, 1);
    bool withdrawn = upload.failed.code != SFTP_OK && erase(job->new_path);
    upload.next = sftp_send(SFTP_CLOSE, "s", upload.handle);
    await_next(&upload);
    if (upload.failed.code == SFTP_OK)
        sftp_end_job(job, REMOTE_DONE, NULL);
    else
        sftp_end_job(job, withdrawn ? REMOTE_UNAVAILABLE : REMOTE_DOUBT,
                     arena_printf(work->arena, "cannot write: %s", upload.failed.cause));
    sftp_sync_folders(work, true, REMOTE_DOUBT);
}
