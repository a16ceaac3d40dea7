/* Whether a spool's file can be taken yet, and reading it if so. */
#pragma once

#include "intake/survey.h"

/* How long until a file that last changed then has settled. Not above 0 once it has. */
int64_t ready_time_to_settle(const struct spool *spool, int64_t changed);

/* Whether it has settled, can be read, and is not being written. It tells stderr of a refusal. */
bool ready_check(struct spool *spool, const struct spool_file *file);

/*
 * Reads a file, which is now at `path`, into the intake's parcel. False if it was not taken: it is
 * no longer the file that was checked, or else stderr has been told why.
 */
bool ready_read(struct spool *spool, const struct spool_file *file, const char *path);

/* Complains of a file, and leaves it alone for a while, so that -f does not complain without end.
 */
void ready_shelve(struct spool *spool, const struct spool_file *file, const struct error *cause);
bool ready_is_shelved(struct spool *spool, const struct spool_file *file);

/* FOLDER/NAME, which lasts as long as the batch. */
const char *ready_path(struct spool *spool, const char *folder, const char *name);

/* Whether the run has been signalled, or has had its time. */
bool ready_is_over(struct spool *spool);
