/*
 * Everything derived from some messages: their deliveries and instances, the work that took them as
 * a reply or as part of a batch, what any of that published, and so on. A failure is left in the
 * journal, for the caller to check.
 */
#pragma once

#include "journal/chunk.h"
#include "repair/refs.h"

/* Zero it, and name the journal. */
struct lineage {
    struct journal *journal;
    struct refs refs; /* each once; a ref in queue 0 is a message, or what is left of a duplicate */
    void *seen;       /* the same, for tsearch */
    struct arena arena;
};

void lineage_add(struct lineage *lineage, int64_t ref);

/*
 * Adds everything derived from the refs added so far, and sorts `refs`. Call it once, within one
 * transaction or snapshot.
 */
void lineage_follow(struct lineage *lineage);

void lineage_release(struct lineage *lineage);
