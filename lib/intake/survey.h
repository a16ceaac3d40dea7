/* Looking at a spool: which files it has, and in what order they are to be taken. */
#pragma once

#include "intake/input.h"
#include "intake/spool.h"

#include <sys/stat.h>

struct spool {
    struct intake *intake;
    const struct spool_options *options;
    const char *directory; /* absolute */
    const char *marker;    /* the suffix with its point, or NULL */
    int64_t settle;
    int64_t deadline; /* by clock_steady, as is `wake` */
    int64_t wake;     /* when a file that was not ready may be */
    int listener;
    struct stat box, done; /* two folders that are never part of a spool */
    struct shelved *shelved;
    size_t shelved_count;
    struct arena arena; /* for one batch */
};

struct spool_file {
    char *name; /* relative to the spool */
    uint64_t inode;
    int64_t size;
    int64_t modified, changed; /* in nanoseconds */
};

/* The oldest files, oldest first. There is a most, so that memory is bounded. Zero it. */
struct survey {
    struct spool_file *files;
    size_t count;
    bool partial;            /* survey_spool would find newer ones, if it is called again */
    int64_t last_change;     /* of any file */
    struct spool_file after; /* where the next survey starts, if it has a name */
};

/* Finds the files that the options choose. */
bool survey_spool(struct spool *spool, struct survey *survey, struct error *error);

/* Finds every file under a folder. */
bool survey_folder(struct spool *spool, const char *path, struct survey *survey,
                   struct error *error);

/* Makes the next survey start after the files of this one. */
void survey_advance(struct survey *survey);
void survey_release(struct survey *survey);

/* Whether --glob and --recursive choose this name. Markers are never chosen. */
bool survey_chooses(const struct spool *spool, const char *name);
bool survey_is_marker(const struct spool *spool, const char *name);

struct spool_file survey_describe(char *name, const struct stat *status);
