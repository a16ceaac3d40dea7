/*
 * All that has come of some messages: their deliveries and instances, the work that took them as a
 * reply or as part of a batch, what any of that published, and so on. Failure sticks to the
 * journal.
 */
#pragma once

#include "journal/chunk.h"
#include "repair/refs.h"

/* Zero it, and name the journal. */
struct lineage {
    struct journal *journal;
    struct refs refs; /* each once; one in queue 0 is a message, or what a duplicate has left */
    void *seen;       /* the same, for tsearch */
    struct arena arena;
};

void lineage_add(struct lineage *lineage, int64_t ref);

/* Adds all that has come of those, and sorts `refs`. Call it once, in one state of the box. */
void lineage_follow(struct lineage *lineage);

void lineage_release(struct lineage *lineage);
