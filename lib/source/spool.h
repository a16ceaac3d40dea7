/*
 * --spool: takes each file of a directory exactly once. spool.c looks again and again, survey.c
 * finds the files, ready.c reads those that can be read, and claims.c or kept.c sees that none is
 * read twice. This header is for those files.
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

/* A share's clock is not ours, so a file there is only as old as this run has seen it the same. */
struct sighting {
    uint64_t stamp; /* a digest of its name, size and times */
    int64_t since;  /* by clock_steady */
};

/* The oldest files, oldest first. There is a most, so that memory is bounded. Zero it. */
struct survey {
    struct spool_file *files;
    size_t count;
    bool partial;            /* survey_spool would find newer ones, if it is called again */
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
    struct arena arena; /* of those two */
    struct refusal *refusals;
    size_t refusal_count;
    struct sighting *sightings; /* of the last survey, by stamp */
    size_t sighting_count;

    /* The look at hand. */
    enum { SPOOL_RESTING, SPOOL_RECOVERING, SPOOL_SETTLING, SPOOL_TAKING } stage;
    int64_t wake;       /* when a file that was not ready may be, by clock_steady */
    DIR *claim_folders; /* while it is recovering */
    struct survey survey;
    size_t start, end; /* of the batch at hand, in the survey */
    struct claim_folder *claimed;
    struct kept_batch *kept;
};

struct spool_file spool_describe(char *name, const struct stat *status);

/* Complains of a file, and leaves it alone for a while, so that -f does not do so without end. */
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

/* How long until a file that has been quiet since then has settled. Not above 0 once it has. */
int64_t ready_time_to_settle(const struct spool *spool, int64_t quiet_since);

/* Whether it has settled, can be read, and is not being written. It tells stderr of a refusal. */
bool ready_check(struct spool *spool, const struct spool_file *file);

/*
 * Reads a file, which is now at `path`, into the intake's parcel. False if it was not taken: it is
 * no longer the file that was checked, or else stderr has been told why.
 */
bool ready_read(struct spool *spool, const struct spool_file *file, const char *path);

/* Claims those of some files that are ready, and reads them. */
bool claims_take(struct spool *spool, const struct spool_file *files, size_t count,
                 struct error *error);
/* The same for the next folder that a dead run has left. If there is none, `claimed` stays NULL. */
bool claims_recover(struct spool *spool, struct error *error);
/* After the commit: removes the files that are in the box, and gives the others back. */
bool claims_acknowledge(struct spool *spool, struct error *error);
/* Lets go of the folder. Any files stay claimed: only the box can say if their commit happened. */
void claims_close(struct spool *spool);

/* --keep: reads those of some files that are new and ready. */
void kept_take(struct spool *spool, const struct spool_file *files, size_t count);
/* In the commit: false if another run has taken one of them meanwhile. */
bool kept_check(struct spool *spool);
