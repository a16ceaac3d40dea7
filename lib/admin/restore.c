#include "admin/restore.h"

#include "admin/restore_read.h"
#include "admin/restore_work.h"
#include "base/memory.h"
#include "journal/chunk.h"
#include "journal/dump.h"
#include "journal/history.h"
#include "journal/loose.h"
#include "journal/owner.h"
#include "publish/suspend.h"

#include <stdlib.h>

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

/* A commit for each, since a blob that none has kept needs an open file until one does. */
static bool finish_blob(struct restoring *restoring, struct error *error)
{
    struct journal *journal = restoring->journal;

    if (!restoring->blob)
        return true;
    bool ok = blob_sync(journal, restoring->blob, restoring->size, error);
    if (ok) {
        journal_begin(journal);
        loose_add(journal, restoring->blob, owner_id(journal));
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
    return bytes.size == 0 || blob_write(restoring->journal, restoring->blob, offset, bytes, error);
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

    /* What a restore that was killed has left may be all the room there is. */
    while (loose_remove_some(journal))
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
