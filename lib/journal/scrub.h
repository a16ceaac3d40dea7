/*
 * A blob stays while one of its bodies does. Scrubbing overwrites the rest of it with zeros: the
 * bodies that were purged or erased, and those of duplicates. The box lists the blobs that wait for
 * this, so that a kill leaves none out. Failure sticks to the journal.
 */
#pragma once

#include "journal/journal.h"

/* In a transaction: the first lists one blob for scrubbing, and the second lists every blob. */
void scrub_ask(struct journal *journal, int64_t blob);
void scrub_ask_all(struct journal *journal);

/*
 * Scrubs one blob, in transactions of its own. True if it did, and so there may be more. It does
 * none while a process is copying the box, whose snapshot may still need those bytes.
 */
bool scrub_next(struct journal *journal);

bool scrub_is_pending(struct journal *journal);
