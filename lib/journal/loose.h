/*
 * A loose blob is one that no chunk names: a purge has done with it, or a restore has yet to use
 * it. The box lists these, so that a crash leaves none behind. They are removed only while no
 * process is copying the box, since its snapshot may be older than the purge.
 */
#pragma once

#include "journal/journal.h"

/* In a transaction. The blob stays while `owner`, which may be 0, lives. */
void loose_add(struct journal *journal, int64_t blob, int64_t owner);

/* In a transaction: this process's loose blob is now kept for the chunk `first`. */
void loose_adopt(struct journal *journal, int64_t blob, int64_t first);

/* From now until this process closes the journal or calls loose_unhold, no blob is removed. */
bool loose_hold(struct journal *journal, struct error *error);
bool loose_unhold(struct journal *journal, struct error *error);

/* Removes a few, in transactions of its own. True if it did, and so there may be more. */
bool loose_remove_some(struct journal *journal);
