/*
 * Finds out which files a server has, with whichever requests it allows. Also makes and syncs
 * folders.
 */
#include "sftp_files.h"

#include <sys/stat.h>

enum { HAS_SIZE = 1, HAS_OWNER = 2, HAS_MODE = 4, HAS_TIMES = 8 };
#define HAS_EXTENSIONS 0x80000000U

static struct sftp_entry take_attributes(struct span *fields)
{
    struct sftp_entry entry = {ENTRY_PRESENT, .modified = -1, .size = -1};
    uint64_t flags = sftp_take_number(fields, 4);

    if (flags & HAS_SIZE)
        entry.size = (int64_t)(sftp_take_number(fields, 8) & INT64_MAX);
    if (flags & HAS_OWNER)
        sftp_take_number(fields, 8);
    uint64_t mode = flags & HAS_MODE ? sftp_take_number(fields, 4) : 0;
    if (mode & S_IFMT)
        entry.kind = (char)(S_ISREG(mode) ? '-' : S_ISDIR(mode) ? 'd' : '?');
    if (flags & HAS_TIMES)
        entry.modified = (int64_t)(sftp_take_number(fields, 8) & UINT32_MAX);
    for (uint64_t left = flags & HAS_EXTENSIONS ? 2 * sftp_take_number(fields, 4) : 0;
         left > 0 && !sftp_loss(); left--)
        sftp_take_span(fields);
    return entry;
}

static void add_entries(struct span fields, struct buffer *to)
{
    for (uint64_t left = sftp_take_number(&fields, 4); left > 0 && !sftp_loss(); left--) {
        struct span name = sftp_take_span(&fields), line = sftp_take_span(&fields);
        struct sftp_entry entry = take_attributes(&fields);
        /*
         * A server that leaves the file's kind out of the mode still begins its `ls -l` line with
         * it.
         */
        pack_number(to, entry.kind ? entry.kind : line.size > 0 ? *line.data : '-');
        pack_number(to, entry.modified);
        pack_number(to, entry.size);
        pack_span(to, name);
    }
}

struct sftp_reply sftp_list(const char *folder, struct buffer *to, struct arena *arena)
{
    struct sftp_reply reply = sftp_await(sftp_send(SFTP_OPENDIR, "t", folder), SFTP_HANDLE);

    if (reply.code != SFTP_OK)
        return reply;
    struct span handle = arena_copy(arena, sftp_take_span(&reply.fields));
    while ((reply = sftp_await(sftp_send(SFTP_READDIR, "s", handle), SFTP_NAME)).code == SFTP_OK)
        add_entries(reply.fields, to);
    sftp_await(sftp_send(SFTP_CLOSE, "s", handle), SFTP_STATUS);
    return reply;
}

const char *sftp_folder_of(const char *path, struct arena *arena)
{
    const char *slash = strrchr(path, '/');

    return slash ? arena_text(arena, (struct span){path, (size_t)MAX(slash - path, 1)}) : ".";
}

/* The listing that was read last. */
struct folder_listing {
    const char *folder;
    enum sftp_code code;
    struct buffer entries;
};

static void look_in_folder(const char *path, struct folder_listing *listing,
                           struct sftp_entry *entry, struct arena *arena)
{
    const char *folder = sftp_folder_of(path, arena), *slash = strrchr(path, '/');

    if (!listing->folder || strcmp(listing->folder, folder) != 0) {
        listing->folder = folder;
        listing->entries.size = 0;
        listing->code = sftp_list(folder, &listing->entries, arena).code;
    }
    if (listing->code == SFTP_EOF || listing->code == SFTP_NO_SUCH_FILE)
        entry->state = ENTRY_ABSENT;
    for (struct unpacker from = {.rest = buffer_span(&listing->entries)}; from.rest.size > 0;) {
        struct remote_entry listed = remote_take_entry(&from);
        if (span_is(listed.name, slash ? slash + 1 : path))
            *entry =
                (struct sftp_entry){ENTRY_PRESENT, listed.kind, listed.modified, listed.size, NULL};
    }
}

void sftp_look(struct sftp_work *work, struct sftp_job *jobs, size_t count, bool at_new_path,
               struct sftp_entry *entries)
{
    struct folder_listing listing = {0};
    uint32_t ids[REMOTE_MOST_REQUESTS];
    bool needed[REMOTE_MOST_REQUESTS];

    for (size_t i = 0; i < count; i++)
        if ((needed[i] = !jobs[i].ended && !(at_new_path && jobs[i].overwrite)))
            ids[i] = sftp_send(SFTP_LSTAT, "t", at_new_path ? jobs[i].new_path : jobs[i].path);
    for (size_t i = 0; i < count; i++) {
        entries[i] = (struct sftp_entry){.state = ENTRY_UNKNOWN};
        if (!needed[i])
            continue;
        struct sftp_reply reply = sftp_await(ids[i], SFTP_ATTRS);
        entries[i].cause = reply.cause;
        if (reply.code == SFTP_OK)
            entries[i] = take_attributes(&reply.fields);
        else if (reply.code == SFTP_NO_SUCH_FILE)
            entries[i].state = ENTRY_ABSENT;
    }
    for (size_t i = 0; i < count; i++)
        if (needed[i] && entries[i].state == ENTRY_UNKNOWN)
            look_in_folder(at_new_path ? jobs[i].new_path : jobs[i].path, &listing, &entries[i],
                           work->arena);
    buffer_release(&listing.entries);
}

void sftp_end_missing(struct sftp_work *work, struct sftp_job *job)
{
    struct sftp_reply reply = sftp_await(sftp_send(SFTP_STAT, "t", work->directory), SFTP_ATTRS);

    if (sftp_is_forbidden(reply) &&
        (reply = sftp_await(sftp_send(SFTP_OPENDIR, "t", work->directory), SFTP_HANDLE)).code ==
            SFTP_OK)
        sftp_await(sftp_send(SFTP_CLOSE, "s", sftp_take_span(&reply.fields)), SFTP_STATUS);
    if (reply.code == SFTP_OK || sftp_is_forbidden(reply))
        sftp_end_job(job, REMOTE_MISSING, NULL);
    else
        sftp_end_job(job, REMOTE_UNAVAILABLE,
                     arena_printf(work->arena, "the directory: %s", reply.cause));
}

/* The `index`th folder in a job's new name, or NULL. */
static const char *folder_in_name(const struct sftp_job *job, size_t index, struct arena *arena)
{
    const char *end = job->new_name;

    for (size_t i = 0; end && i <= index; i++)
        end = *end ? strchr(end + 1, '/') : NULL;
    return end ? arena_text(arena, (struct span){job->new_path, (size_t)(end - job->new_path)})
               : NULL;
}

const char *sftp_make_folders(struct sftp_work *work, const struct sftp_job *job)
{
    const char *folder, *why = NULL;

    for (size_t i = 0; (folder = folder_in_name(job, i, work->arena)); i++) {
        struct sftp_reply reply = sftp_await(sftp_send(SFTP_MKDIR, "tu", folder, 0U), SFTP_STATUS);
        why = reply.code == SFTP_OK
                  ? NULL
                  : arena_printf(work->arena, "cannot make the folder %s: %s", folder, reply.cause);
    }
    return why;
}

bool sftp_sync_has_failed(struct sftp_reply reply)
{
    return reply.code == SFTP_FAILURE || reply.code == SFTP_LOST;
}

/* OpenSSH can open a folder like a file, and so sync it. Gives why the sync has failed, or NULL. */
static const char *sync_folder(const char *folder, struct words *synced, struct arena *arena)
{
    for (size_t i = 0; i < synced->count; i++)
        if (strcmp(synced->items[i], folder) == 0)
            return NULL;
    words_add(synced, folder, arena);
    struct sftp_reply reply =
        sftp_await(sftp_send(SFTP_OPEN, "tuu", folder, SFTP_READS, 0U), SFTP_HANDLE);
    if (reply.code != SFTP_OK)
        return NULL;
    struct span handle = sftp_take_span(&reply.fields);
    uint32_t sync = sftp_send(SFTP_EXTENDED, "ts", SFTP_FSYNC, handle);
    sftp_await(sftp_send(SFTP_CLOSE, "s", handle), SFTP_STATUS);
    reply = sftp_await(sync, SFTP_STATUS);
    return sftp_sync_has_failed(reply)
               ? arena_printf(arena, "cannot sync %s: %s", folder, reply.cause)
               : NULL;
}

static bool has_changed_folder(const struct sftp_job *job)
{
    return job->result == REMOTE_DONE || job->result == REMOTE_MISSING;
}

void sftp_sync_folders(struct sftp_work *work, bool of_new_names, enum remote_result failure)
{
    struct sftp_job *end = work->jobs + work->count;
    struct words synced = {0};
    const char *why = NULL, *folder;

    if (!sftp_offers(SFTP_FSYNC))
        return;
    for (const struct sftp_job *job = work->jobs; job < end && !why; job++) {
        if (!has_changed_folder(job))
            continue;
        for (size_t i = 0; of_new_names && !why && (folder = folder_in_name(job, i, work->arena));
             i++)
            why = sync_folder(folder, &synced, work->arena);
        if (!why)
            why = sync_folder(sftp_folder_of(job->path, work->arena), &synced, work->arena);
    }
    for (struct sftp_job *job = work->jobs; job < end && why; job++)
        if (has_changed_folder(job))
            sftp_end_job(job, failure, why);
}
