/*
 * What the helper `sftp` does with files, over sftp_session.h. client/remote.h says what each
 * action means. No result counts if the connection has been lost.
 */
#pragma once

#include "client/remote.h"
#include "sftp_session.h"

/* What a call is to do with one file. The paths are in the form that the server takes. */
struct sftp_job {
    const char *path, *new_path;
    const char *new_name; /* the end of `new_path`, whose folders may be made */
    bool overwrite;
    struct span bytes; /* what to write, unless the call has an attachment */
    int64_t size;

    bool ended;
    enum remote_result result;
    struct span text;
};

struct sftp_work {
    const char *directory;
    struct sftp_job jobs[REMOTE_MOST_REQUESTS];
    size_t count;
    int64_t unread; /* how many bytes of the attachment are still to be read */
    bool exposed;   /* a file has been opened under its own name, so its reader may have it */
    struct arena *arena;
};

static inline void sftp_end_job(struct sftp_job *job, enum remote_result result, const char *text)
{
    job->ended = true;
    job->result = result;
    job->text = span_of(text);
}

struct sftp_entry {
    enum { ENTRY_UNKNOWN, ENTRY_ABSENT, ENTRY_PRESENT } state;
    char kind;              /* as in ls -l */
    int64_t modified, size; /* -1 if the server does not say */
    const char *cause;      /* why the state is unknown */
};

/*
 * Looks up each job's path, or its new path. If the server forbids stat, it lists their folders
 * instead.
 */
void sftp_look(struct sftp_work *work, struct sftp_job *jobs, size_t count, bool at_new_path,
               struct sftp_entry *entries);

/* Appends a folder's entries, each as REMOTE_LIST has it. Gives the reply that ended that. */
struct sftp_reply sftp_list(const char *folder, struct buffer *to, struct arena *arena);

/*
 * Ends a job whose file is not there. The file counts as missing only if the directory is still
 * there.
 */
void sftp_end_missing(struct sftp_work *work, struct sftp_job *job);

/* Makes the folders of a job's new name. Gives why the last of them was not made, or NULL. */
const char *sftp_make_folders(struct sftp_work *work, const struct sftp_job *job);

/* The folder that a path is in. */
const char *sftp_folder_of(const char *path, struct arena *arena);

/*
 * Whether a reply to fsync says that the sync failed, and not merely that the server does not sync.
 */
bool sftp_sync_has_failed(struct sftp_reply reply);

/*
 * Syncs the directory and, with `of_new_names`, the folders of the new names. If a sync fails, the
 * jobs that were done get the result `failure`.
 */
void sftp_sync_folders(struct sftp_work *work, bool of_new_names, enum remote_result failure);

void sftp_put(struct sftp_work *work);
void sftp_put_in_place(struct sftp_work *work);
void sftp_move(struct sftp_work *work);
