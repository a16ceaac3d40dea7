/*
 * Restoring a backup. All of it is checked before the box is touched, and its rows go in by one
 * commit, so a restore that is killed leaves an empty box and can be run again.
 *
 * A backup that is damaged, cut short or of a newer format fails with STATUS_MALFORMED, and a box
 * that is not empty with STATUS_ATTENTION.
 */
#pragma once

#include "journal/journal.h"

/* Changes nothing. The journal may be that of a missing box. */
bool restore_check(struct journal *journal, const char *path, struct error *error);

/* Once that has succeeded. The note may be NULL. */
bool restore_run(struct journal *journal, const char *path, const char *note, struct error *error);
