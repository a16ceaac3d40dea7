/* Renames. All are first tried together, and each that fails is then looked into by itself. */
#include "sftp_files.h"

static uint32_t send_rename(const struct sftp_job *job, bool replaces)
{
    return replaces ? sftp_send(SFTP_EXTENDED, "ttt", SFTP_POSIX_RENAME, job->path, job->new_path)
                    : sftp_send(SFTP_RENAME, "tt", job->path, job->new_path);
}

static bool replaces_at_once(const struct sftp_job *job)
{
    return job->overwrite && sftp_offers(SFTP_POSIX_RENAME);
}

static struct sftp_reply try_rename(const struct sftp_job *job)
{
    struct sftp_reply reply = sftp_await(send_rename(job, replaces_at_once(job)), SFTP_STATUS);

    return replaces_at_once(job) && sftp_is_forbidden(reply)
               ? sftp_await(send_rename(job, false), SFTP_STATUS)
               : reply;
}

static struct sftp_entry look_at(struct sftp_work *work, const char *path)
{
    struct sftp_entry entry;

    sftp_look(work, &(struct sftp_job){.path = path}, 1, false, &entry);
    return entry;
}

/*
 * Without posix-rename, the old file has to be removed first. If the server forbids renaming, the
 * old file is left alone.
 */
static struct sftp_reply replace_in_two_steps(struct sftp_job *job, struct sftp_reply refusal)
{
    if (sftp_is_forbidden(refusal) || refusal.code == SFTP_NO_SUCH_FILE ||
        sftp_await(sftp_send(SFTP_REMOVE, "t", job->new_path), SFTP_STATUS).code != SFTP_OK)
        return refusal;
    return try_rename(job);
}

/*
 * The new name is looked up before the old one, since a rename that timed out earlier may take
 * effect between the two.
 */
static void move_alone(struct sftp_work *work, struct sftp_job *job)
{
    struct sftp_entry new = look_at(work, job->new_path), old = look_at(work, job->path);
    const char *no_folder = NULL;

    if (old.state == ENTRY_ABSENT) {
        sftp_end_missing(work, job);
        return;
    }
    if (new.state == ENTRY_PRESENT && !job->overwrite) {
        sftp_end_job(job, REMOTE_EXISTS, NULL);
        return;
    }
    if (new.state != ENTRY_PRESENT)
        no_folder = sftp_make_folders(work, job);
    struct sftp_reply reply = try_rename(job);
    if (reply.code != SFTP_OK && job->overwrite && new.state != ENTRY_ABSENT &&
        !replaces_at_once(job))
        reply = replace_in_two_steps(job, reply);
    if (reply.code == SFTP_OK)
        sftp_end_job(job, REMOTE_DONE, NULL);
    else if (look_at(work, job->path).state == ENTRY_ABSENT ||
             (reply.code == SFTP_NO_SUCH_FILE && old.state == ENTRY_UNKNOWN && !no_folder))
        sftp_end_missing(work, job);
    else if (no_folder && reply.code == SFTP_NO_SUCH_FILE)
        sftp_end_job(job, REMOTE_REFUSED, no_folder);
    else
        sftp_end_job(job, REMOTE_NO_RENAME,
                     arena_printf(work->arena, "the server will not rename it: %s", reply.cause));
}

static bool repeats_a_name(const struct sftp_work *work, const struct sftp_job *job)
{
    for (const struct sftp_job *earlier = work->jobs; earlier < job; earlier++)
        if (strcmp(earlier->new_path, job->new_path) == 0)
            return true;
    return false;
}

/*
 * Some servers replace a file when another is renamed to it, so this checks that the new names are
 * free.
 */
void sftp_move(struct sftp_work *work)
{
    struct sftp_entry entries[REMOTE_MOST_REQUESTS];
    uint32_t ids[REMOTE_MOST_REQUESTS] = {0};
    bool tried[REMOTE_MOST_REQUESTS] = {0};

    sftp_look(work, work->jobs, work->count, true, entries);
    for (size_t i = 0; i < work->count; i++)
        if ((tried[i] = entries[i].state != ENTRY_PRESENT && !repeats_a_name(work, &work->jobs[i])))
            ids[i] = send_rename(&work->jobs[i], replaces_at_once(&work->jobs[i]));
    for (size_t i = 0; i < work->count; i++)
        if (tried[i] && sftp_await(ids[i], SFTP_STATUS).code == SFTP_OK)
            sftp_end_job(&work->jobs[i], REMOTE_DONE, NULL);
    for (size_t i = 0; i < work->count; i++)
        if (!work->jobs[i].ended)
            move_alone(work, &work->jobs[i]);
}
