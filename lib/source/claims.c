/*
 * How a spool's files are taken exactly once. A run claims a batch of files by renaming them into
 * a new folder, DIR/.sagabox/ID, whose .lock it holds. Then, each step durable before the next
 * begins:
 *
 *     1. the renames;
 *     2. one commit, with the messages and a NAME_SOURCE "ID/NAME" for each file;
 *     3. the removal of the files;
 *     4. a commit that forgets the names; and at last the folder goes.
 *
 * So a folder that can be locked is a dead run's, and its names say which files are in the box.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "source/shift.h"
#include "source/spool.h"

#define LOCK ".lock"

struct claim {
    const struct spool_file *file;
    bool in_box;
};

struct claim_folder {
    struct spool *spool;
    const char *id;
    const char *folder;
    int lock;
    struct claim *claims;
    size_t count;
    struct shifts shifts;
    struct survey left; /* the files that a dead run left in the folder */
};

static const char *claims_folder(struct spool *spool)
{
    return spool_path(spool, spool->directory, ".sagabox");
}

static struct span key_of(const struct claim_folder *batch, const char *name)
{
    struct arena *arena = &batch->spool->source->arena;

    return name_source_key(SOURCE_RECORD_CLAIM,
                           span_of(arena_printf(arena, "%s/%s", batch->id, name)), arena);
}

static const char *marker_of(struct spool *spool, const char *name)
{
    return spool_marker_of(spool->options, name, &spool->source->arena);
}

static const char *lock_path(const struct claim_folder *batch)
{
    return spool_path(batch->spool, batch->folder, LOCK);
}

/*
 * Locks a folder of claims. Fails with EWOULDBLOCK if a live run holds it, and ENOENT if a run has
 * just finished with it. The lock is on a file in the folder, since NFS shares a lock between hosts
 * only if it is on a regular file that is open for writing.
 */
static bool lock_batch(struct claim_folder *batch, const char *id)
{
    struct stat held, named;

    batch->id = id;
    batch->folder = spool_path(batch->spool, claims_folder(batch->spool), id);
    int folder = open(batch->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0)
        batch->lock = openat(folder, LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    file_close(&folder);
    if (batch->lock >= 0 && flock(batch->lock, LOCK_EX | LOCK_NB) == 0 &&
        fstat(batch->lock, &held) == 0 && lstat(lock_path(batch), &named) == 0) {
        if (held.st_ino == named.st_ino)
            return true;
        errno = ENOENT;
    }
    file_close(&batch->lock);
    return false;
}

/*
 * Until a new folder is locked, another run may mistake it for a dead run's and take it over. If
 * that happens, this tries again with another folder.
 */
static bool create_batch(struct claim_folder *batch, struct error *error)
{
    struct spool *spool = batch->spool;

    for (;;) {
        const char *id = arena_printf(&spool->source->arena, "%016" PRIx64, (uint64_t)random_id());
        if (!file_make_directories(AT_FDCWD, spool_path(spool, claims_folder(spool), id), 0777))
            return error_system(error,
                                "%s: cannot claim its files by moving them to a folder within it",
                                spool->source->options.spool);
        if (lock_batch(batch, id))
            return true;
        if (errno != EWOULDBLOCK && errno != ENOENT)
            return error_system(error, "%s", batch->folder);
    }
}

/* The marker is moved first. Left behind, it would make the next file of that name look ready. */
static void claim_file(struct claim_folder *batch, const struct spool_file *file)
{
    struct spool *spool = batch->spool;
    const char *marker = marker_of(spool, file->name);
    struct error cause;
    bool marked =
        !marker || shift_to_claim(&batch->shifts, spool->directory, batch->folder, marker);

    if (marked && shift_to_claim(&batch->shifts, spool->directory, batch->folder, file->name)) {
        batch->claims[batch->count++] = (struct claim){file, false};
        return;
    }
    error_fill_system(&cause, "%s: cannot claim it", file->name);
    if (cause.status != STATUS_MISSING)
        spool_refuse(spool, file, &cause);
    if (marker && marked)
        shift_file(&batch->shifts, batch->folder, spool->directory, marker);
}

/*
 * Moves a claimed file back to the spool. If another file has taken its name, it stays claimed, and
 * the next run tries it from the folder of claims.
 */
static void give_back(struct claim_folder *batch, const char *name)
{
    struct spool *spool = batch->spool;

    if (!shift_file(&batch->shifts, batch->folder, spool->directory, name))
        error_notice("%s: was not taken, and cannot be moved back to the spool from %s: %s", name,
                     batch->folder, strerror(errno));
    else if (spool->options->marker)
        shift_file(&batch->shifts, batch->folder, spool->directory, marker_of(spool, name));
}

static bool dispose(struct claim_folder *batch, const char *name)
{
    const char *done = batch->spool->options->done;

    return done ? shift_to_done(&batch->shifts, batch->folder, done, name, batch->id)
                : unlink(spool_path(batch->spool, batch->folder, name)) == 0;
}

/*
 * The marker is removed first, since recovery gives back to the spool any marker that it finds
 * without its file.
 */
static void remove_file(struct claim_folder *batch, const struct spool_file *file)
{
    struct spool *spool = batch->spool;
    struct error cause;

    /*
     * If the --done folder's mount is lost, the file stays claimed. The next batch reports the lost
     * mount, and waits for it.
     */
    if (!mounts_check(&spool->done_mount, &cause))
        return;
    if ((!spool->options->marker || dispose(batch, marker_of(spool, file->name)) ||
         errno == ENOENT) &&
        dispose(batch, file->name))
        return;
    error_fill(&cause, errno == ENOSPC || errno == EDQUOT ? STATUS_LATER : STATUS_IO,
               "%s: is in the box, but cannot be %s %s: %s; later runs retry only that", file->name,
               spool->options->done ? "moved to" : "removed from",
               spool->options->done ? spool->options->done : batch->folder, strerror(errno));
    spool_refuse(spool, file, &cause);
}

static bool read_claims(struct claim_folder *batch, struct error *error)
{
    struct spool *spool = batch->spool;

    if (!shifts_sync(&batch->shifts, error))
        return false;
    for (struct claim *claim = batch->claims; claim < batch->claims + batch->count; claim++) {
        const char *path = spool_path(spool, batch->folder, claim->file->name);
        if (claim->in_box || source_is_over(spool->source) || !ready_read(spool, claim->file, path))
            continue;
        claim->in_box = true;
        source_remember(spool->source,
                        (struct name){NAME_SOURCE, .key = key_of(batch, claim->file->name)});
    }
    return true;
}

static bool forget_batch(struct claim_folder *batch, struct error *error)
{
    struct journal *journal = batch->spool->source->intake->journal;

    if (!file_sync_directory(AT_FDCWD, batch->folder))
        return error_system(error, "%s", batch->folder);
    journal_begin(journal);
    name_delete_under(journal, NAME_SOURCE, key_of(batch, ""));
    if (!journal_commit(journal, error))
        return false;
    unlink(lock_path(batch));
    file_close(&batch->lock); /* while it is open, NFS keeps the file under another name */
    rmdir(batch->folder);
    return true;
}

bool claims_acknowledge(struct spool *spool, struct error *error)
{
    struct claim_folder *batch = spool->claimed;

    for (const struct claim *claim = batch->claims; claim < batch->claims + batch->count; claim++) {
        if (claim->in_box)
            remove_file(batch, claim->file);
        else
            give_back(batch, claim->file->name);
    }
    return shifts_sync(&batch->shifts, error) &&
           (!shift_prune(batch->folder, &batch->spool->source->arena) ||
            forget_batch(batch, error));
}

static struct claim_folder *new_batch(struct spool *spool)
{
    struct claim_folder *batch = arena_take(&spool->source->arena, sizeof *batch);

    *batch = (struct claim_folder){spool, .lock = -1, .shifts.arena = &spool->source->arena};
    return spool->claimed = batch;
}

void claims_close(struct spool *spool)
{
    if (!spool->claimed)
        return;
    file_close(&spool->claimed->lock);
    survey_release(&spool->claimed->left);
    spool->claimed = NULL;
}

bool claims_take(struct spool *spool, const struct spool_file *files, size_t count,
                 struct error *error)
{
    struct claim_folder *batch = new_batch(spool);

    batch->claims = arena_take(&spool->source->arena, count * sizeof *batch->claims);
    for (size_t i = 0; i < count; i++) {
        if (!ready_check(spool, &files[i]))
            continue;
        if (batch->lock < 0 && !(journal_check_room(spool->source->intake->journal, 0, error) &&
                                 create_batch(batch, error)))
            return false;
        claim_file(batch, &files[i]);
    }
    if (batch->lock >= 0)
        return read_claims(batch, error);
    claims_close(spool);
    return true;
}

/* A marker alone means that its run died before it could claim the file. */
static void recover_marker(struct claim_folder *batch, const char *name, struct span marked)
{
    struct spool *spool = batch->spool;

    if (access(spool_path(spool, batch->folder, arena_text(&spool->source->arena, marked)), F_OK) !=
            0 &&
        !shift_file(&batch->shifts, batch->folder, spool->directory, name) && errno == EEXIST)
        unlink(spool_path(spool, batch->folder, name));
}

/*
 * Whether a claimed file is in the spool too. Where file_rename_new takes two steps, a run may have
 * died between them as it gave the file back.
 */
static bool is_half_back(struct spool *spool, const struct spool_file *file)
{
    struct stat status;

    return lstat(spool_path(spool, spool->directory, file->name), &status) == 0 &&
           status.st_ino == file->inode;
}

static void recover_file(struct claim_folder *batch, const struct spool_file *file)
{
    struct spool *spool = batch->spool;
    struct span marked = spool_marked_by(spool->options, file->name);
    struct name name;

    if (marked.size > 0)
        recover_marker(batch, file->name, marked);
    if (!spool_chooses(spool->options, file->name) || spool_is_refused(spool, file))
        return;
    bool in_box = name_find(spool->source->intake->journal, NAME_SOURCE, key_of(batch, file->name),
                            &name, &spool->source->arena);
    if (!in_box && is_half_back(spool, file)) {
        give_back(batch, file->name);
        return;
    }
    batch->claims[batch->count++] = (struct claim){file, in_box};
    /* The dead run may not have synced its rename. */
    shifts_note(&batch->shifts, spool_path(spool, batch->folder, file->name));
    if (in_box)
        error_notice("%s: is in the box already, from an earlier run; only its removal is left",
                     file->name);
}

static bool recover_batch(struct spool *spool, const char *id, struct error *error)
{
    struct claim_folder *batch = new_batch(spool);

    if (!lock_batch(batch, arena_text(&spool->source->arena, span_of(id)))) {
        spool->claimed = NULL;
        return errno == EWOULDBLOCK || errno == ENOENT || errno == ENOTDIR ||
               error_system(error, "%s", batch->folder);
    }
    journal_catch_up(spool->source->intake->journal);
    if (!survey_folder(spool, batch->folder, &batch->left, error))
        return false;
    batch->claims = arena_take(&spool->source->arena, batch->left.count * sizeof *batch->claims);
    for (size_t i = 0; i < batch->left.count; i++)
        recover_file(batch, &batch->left.files[i]);
    return journal_check(spool->source->intake->journal, error) && read_claims(batch, error);
}

bool claims_recover(struct spool *spool, struct error *error)
{
    /*
     * file_list follows no link, since whoever can drop files in the spool must not be able to
     * point .sagabox at another folder.
     */
    if (!spool->claim_folders &&
        !(spool->claim_folders = file_list(AT_FDCWD, claims_folder(spool))))
        return errno == ENOENT || error_system(error, "%s", claims_folder(spool));
    for (const struct dirent *entry; (entry = readdir(spool->claim_folders));) {
        if (entry->d_name[0] != '.' && !recover_batch(spool, entry->d_name, error))
            return false;
        if (spool->claimed)
            return true;
    }
    closedir(spool->claim_folders);
    spool->claim_folders = NULL;
    return true;
}
