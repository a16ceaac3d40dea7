/* Restoring a backup, and what becomes of its work. */
#include "admin/admin.h"

#include "journal/dump.h"
#include "journal/owner.h"
#include "loop/reap.h"
#include "publish/settings.h"
#include "publish/settle.h"

#include <stdlib.h>

/*
 * Puts a --once delivery in doubt. One that has a draft is left alone, since its draft shows
 * whether it arrived.
 */
static void doubt(struct journal *journal, struct work *work, struct alerts *alerts)
{
    if (work->status == WORK_SUSPENDED || work->status == WORK_GATHERED || work->state.size > 0)
        return;
    /*
     * Blocked work must keep its place in line. Marked as an orphan, it is put in doubt when its
     * turn comes.
     */
    if (work->status == WORK_BLOCKED) {
        work->flags |= WORK_ORPHANED;
        work_update(journal, work);
        return;
    }
    work->flags = (work->flags & ~(unsigned)WORK_ORPHANED) | WORK_DOUBT;
    work_explain(work, CAUSE_IN_DOUBT,
                 SPAN("in doubt: " WORK_RESTORED_CAUSE ", and --once forbids another attempt"));
    settle_failed(journal, work, alerts);
}

static void release_leases(struct journal *journal, int64_t queue, struct arena *arena)
{
    for (struct work work = {0}; work_next_with(journal, queue, WORK_LEASED, &work, arena);
         work.ref = 0, arena_reset(arena)) {
        work_set(journal, &work, WORK_READY, 0);
        work_update(journal, &work);
        log_event(journal, work.ref, work.n, EVENT_RELEASED, SPAN("the box was restored"));
    }
}

static void restore_queue(struct journal *journal, const struct queue *queue, struct alerts *alerts)
{
    bool has_steps = queue->kind == QUEUE_FLOW || queue->id == QUEUE_SCRIPTS;
    SCOPED_ARENA arena = {0};
    struct settings settings;

    queue_settings(queue, &settings, &arena);
    bool once = settings.policy.once;
    release_leases(journal, queue->id, &arena);
    for (struct work work = {0};
         (once || has_steps) && work_next(journal, queue->id, work.ref, &work, &arena);
         arena_reset(&arena)) {
        if (!has_steps) {
            doubt(journal, &work, alerts);
        } else if (!work_has_ended(work.status)) {
            work.flags |= WORK_RESTORED;
            work_update(journal, &work);
        }
    }
}

/*
 * In the transaction that loaded the backup: pauses every queue, and gives back what was running or
 * leased. What must not happen twice is put in doubt, since it may have happened after the backup.
 */
static void restore_work(struct journal *journal, struct alerts *alerts)
{
    SCOPED_ARENA arena = {0};

    /*
     * The owners are processes of the box that was backed up, so it does not matter whether they
     * are alive.
     */
    for (int64_t owner = 0; (owner = work_next_owner(journal, 0, owner));)
        reap_stranger(journal, owner);
    for (struct queue queue = {0}; queue_next(journal, &queue, &arena); arena_reset(&arena)) {
        queue.paused = true;
        if (queue.kind != QUEUE_BUILT_IN)
            queue_save(journal, &queue);
        restore_queue(journal, &queue, alerts);
    }
}

struct restoring {
    struct journal *journal;
    struct dump_blobs blobs;
    int64_t blob; /* the one that is being written, or 0 */
    int64_t size;
    int64_t format;
};

static bool check_empty(struct journal *journal, struct error *error)
{
    bool empty = dump_box_is_empty(journal);

    return journal_check(journal, error) &&
           (empty || error_set(error, STATUS_ATTENTION,
                               "box %s: is not empty; move it aside, or restore into another with "
                               "-b",
                               journal_box(journal)));
}

bool restore_check(struct journal *journal, const char *path, struct error *error)
{
    return check_empty(journal, error) && restore_read(path, &(struct backup_reader){0}, error);
}

/*
 * Each blob gets a commit of its own, since a blob needs an open file until a commit has recorded
 * it.
 */
static bool finish_blob(struct restoring *restoring, struct error *error)
{
    struct journal *journal = restoring->journal;

    if (!restoring->blob)
        return true;
    bool ok = blob_sync(journal, restoring->blob, restoring->size, error);
    if (ok) {
        journal_begin(journal);
        blob_mark_unused(journal, restoring->blob, owner_id(journal));
        ok = journal_commit(journal, error);
    }
    blob_discard(journal, restoring->blob);
    restoring->blob = restoring->size = 0;
    return ok;
}

static bool write_blob(void *context, int64_t number, struct span bytes, struct error *error)
{
    struct restoring *restoring = context;
    struct dump_blobs *blobs = &restoring->blobs;

    if ((size_t)number != blobs->count) {
        if (!finish_blob(restoring, error) ||
            !(restoring->blob = blob_create(restoring->journal, error)))
            return false;
        *APPEND(blobs->ids, blobs->count) = restoring->blob;
    }
    int64_t offset = restoring->size;
    restoring->size += (int64_t)bytes.size;
    return bytes.size == 0 ||
           (journal_check_room(restoring->journal, (int64_t)bytes.size, error) &&
            blob_write(restoring->journal, restoring->blob, offset, bytes, error));
}

static bool load_rows(void *context, int64_t format, struct span part, struct error *error)
{
    struct restoring *restoring = context;

    restoring->format = format;
    return dump_load(restoring->journal, format, part, &restoring->blobs, error);
}

static bool load(struct restoring *restoring, const char *path, const char *note,
                 struct error *error)
{
    struct journal *journal = restoring->journal;
    struct alerts alerts = {0};

    journal_begin(journal);
    bool ok = check_empty(journal, error);
    if (ok)
        dump_clear(journal);
    if (!ok || !restore_read(path, &(struct backup_reader){.rows = load_rows, .context = restoring},
                             error)) {
        journal_rollback(journal);
        return false;
    }
    dump_upgrade(journal, restoring->format);
    restore_work(journal, &alerts);
    history_add(journal, EVENT_RESTORED, NULL, path, note);
    if ((ok = journal_commit(journal, error)))
        alerts_tell(&alerts);
    alerts_release(&alerts);
    return ok;
}

bool restore_run(struct journal *journal, const char *path, const char *note, struct error *error)
{
    struct restoring restoring = {.journal = journal};

    /*
     * First remove the blobs that a killed restore has left, since they may take up all the room.
     */
    while (blobs_remove_unused(journal))
        continue;
    bool ok = owner_enrol(journal, error) &&
              restore_read(path, &(struct backup_reader){.blob = write_blob, .context = &restoring},
                           error) &&
              finish_blob(&restoring, error) && load(&restoring, path, note, error);
    if (restoring.blob)
        blob_discard(journal, restoring.blob);
    free(restoring.blobs.ids);
    return ok;
}
