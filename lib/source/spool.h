/*
 * --spool: takes each file of a directory exactly once. spool.c repeats the looks at the directory,
 * survey.c finds the files, ready.c reads those that can be read, and claims.c or kept.c makes sure
 * that none is read twice. This header is for those files.
 */
#pragma once

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

#include "source/mounts.h"
#include "source/source.h"
#include "source/spool_options.h"

struct spool_file {
    char *name; /* relative to the spool */
    uint64_t inode;
    int64_t size;
    int64_t modified, changed; /* in nanoseconds */
    int64_t quiet_since;       /* it has not changed since then, by clock_host */
};

/*
 * A network share's clock is not ours, so the times of its files cannot be trusted. A file there
 * counts as unchanged only for as long as this run has seen it stay the same.
 */
struct sighting {
    uint64_t stamp; /* a digest of its name, size and times */
    int64_t since;  /* by clock_steady */
};

/*
 * The oldest files, oldest first. Their number is limited, to bound memory. Start with it zeroed.
 */
struct survey {
    struct spool_file *files;
    size_t count;
    bool partial;            /* there are newer files, which another survey_spool would find */
    int64_t last_change;     /* the latest `quiet_since` of any file */
    struct spool_file after; /* where the next survey starts, if it has a name */
};

struct spool {
    struct source *source;
    const struct spool_options *options;
    char directory[PATH_MAX]; /* absolute */
    int64_t settle;
    int listener;
    struct stat box, done; /* two folders that are never part of a spool */
    struct mounted_folder own_mount, done_mount;
    struct arena arena; /* holds the strings of own_mount and done_mount */
    struct refusal *refusals;
    size_t refusal_count;
    struct sighting *sightings; /* of the last survey, by stamp */
    size_t sighting_count;

    /* The look at hand. */
    enum { SPOOL_RESTING, SPOOL_RECOVERING, SPOOL_SETTLING, SPOOL_TAKING } stage;
    int64_t wake;       /* when a file that was not ready may become so, by clock_steady */
    DIR *claim_folders; /* while it is recovering */
    struct survey survey;
    size_t start, end; /* of the batch at hand, in the survey */
    struct claim_folder *claimed;
    struct kept_batch *kept;
};

struct spool_file spool_describe(char *name, const struct stat *status);

/*
 * Complains of a file, and leaves it alone for a while, so that --follow does not repeat the
 * complaint at every look.
 */
void spool_refuse(struct spool *spool, const struct spool_file *file, const struct error *cause);
bool spool_is_refused(struct spool *spool, const struct spool_file *file);

/* FOLDER/NAME, which lasts as long as the batch. */
const char *spool_path(struct spool *spool, const char *folder, const char *name);

/* Finds the files that the options choose. */
bool survey_spool(struct spool *spool, struct survey *survey, struct error *error);

/* Finds every file under a folder. */
bool survey_folder(struct spool *spool, const char *path, struct survey *survey,
                   struct error *error);

/* Makes the next survey start after the files of this one. */
void survey_advance(struct survey *survey);
void survey_release(struct survey *survey);

/*
 * Returns how long it is until a file that has not changed since `quiet_since` has settled. The
 * result is 0 or less once it has.
 */
int64_t ready_time_to_settle(const struct spool *spool, int64_t quiet_since);

/*
 * Whether a file has settled, can be read, and is not being written. If the file is refused, the
 * reason is reported on stderr.
 */
bool ready_check(struct spool *spool, const struct spool_file *file);

/*
 * Reads a file, which is now at `path`, into the intake's parcel. False if it was not taken: it is
 * no longer the file that was checked, or else stderr has been told why.
 */
bool ready_read(struct spool *spool, const struct spool_file *file, const char *path);

/* Claims those of the given files that are ready, and reads them. */
bool claims_take(struct spool *spool, const struct spool_file *files, size_t count,
                 struct error *error);
/*
 * Takes over the next folder of claims that a dead run has left, and reads its files. If there is
 * none, `claimed` stays NULL.
 */
bool claims_recover(struct spool *spool, struct error *error);
/* After the commit: removes the files that are in the box, and gives the others back. */
bool claims_acknowledge(struct spool *spool, struct error *error);
/*
 * Unlocks the folder of claims. Any files in it stay claimed, since only the box can say whether
 * their commit happened.
 */
void claims_close(struct spool *spool);

/* --keep: reads those of the given files that are new and ready. */
void kept_take(struct spool *spool, const struct spool_file *files, size_t count);
/* In the commit: false if another run has meanwhile taken one of the batch's files. */
bool kept_check(struct spool *spool);
