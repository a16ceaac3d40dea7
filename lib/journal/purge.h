/*
 * What may be purged, and purging it. A chunk loses its bodies first, and later all the rest: its
 * row, its trail and its keys. An instance that has ended goes on its own.
 *
 * A chunk is needed while any of its messages
 *   - has work that is unsettled, or an instance that can still be compensated;
 *   - is pinned by such work, as a reply that an instance took, or as a corrected body; or
 *   - was published by such work, which may yet release it, print it or ask if it was delivered.
 */
#pragma once

#include "journal/chunk.h"

/* Each includes those before it. */
enum purge_extent { PURGE_NOTHING, PURGE_BODIES, PURGE_ALL };

struct purge_totals {
    int64_t bodies;
    int64_t bytes;    /* in those bodies */
    int64_t messages; /* that are gone altogether */
    int64_t instances;
    int64_t kept; /* bodies that are old enough, but are needed or stand beside one that is */
};

/* Zero it, and set the first four. */
struct purge {
    struct journal *journal;
    int64_t bodies; /* those that nothing has happened to since this instant may go */
    int64_t trail;  /* the same for all the rest; it is no later */
    bool thorough;  /* look at every chunk, in case the clock was once set back */
    int64_t cursor; /* the first id of the last chunk that was looked at */
    bool ended;
    struct purge_totals totals;
};

/* Moves on by a short way. True if that has led to a chunk that is old enough to be judged. */
bool purge_next(struct purge *purge, struct chunk *chunk, struct arena *arena);

/* How much of a chunk could go. It changes nothing but the totals, which it adds that to. */
enum purge_extent purge_foresee(struct purge *purge, const struct chunk *chunk);

/* In a transaction, with a chunk that was read in it: purges what can go, up to `most`. */
void purge_chunk(struct purge *purge, const struct chunk *chunk, enum purge_extent most);

/* Forgets the files and rows that sources no longer hold. It makes its own transactions. */
void purge_sources(struct purge *purge);
