/*
 * Changes that are too large for one commit. The first commit decides such a change and records
 * it here. Later ones carry it out in slices (publish/slice.h), each of which moves the record on.
 * Adding or removing a record changes the generation of the routes, by which runs notice it.
 */
#pragma once

#include "journal/format.h"
#include "journal/journal.h"

struct unfinished {
    int64_t id; /* 0 until it is recorded */
    enum unfinished_kind kind;
    int64_t next, end; /* how far it has come: a byte of `blocks`, a message's id or a ref */

    /* For a put. */
    int64_t blocks; /* the blob with its blocks; the put is alive while that blob's token is held */
    int64_t bodies; /* the blob that has its bodies */
    bool bodies_kept; /* a stored chunk names that blob */
    int64_t first;    /* the first of the ids that are set aside for it */
    int64_t at;

    /* For the other kinds: the queues that are being changed, which deliver nothing meanwhile. */
    const int64_t *queues;
    size_t queue_count;
    int64_t returned; /* how many messages a flow's new version has given back so far */
};

/* Moves to the next record after change->id, which is 0 at first. */
bool unfinished_next(struct journal *journal, struct unfinished *change, struct arena *arena);

bool unfinished_holds_queue(struct journal *journal, int64_t queue);
bool unfinished_needs_blob(struct journal *journal, int64_t blob);

/* In a transaction: records how far a change has come, or forgets one that is `done`. */
void unfinished_save(struct journal *journal, struct unfinished *change, bool done);

/* In a transaction: no other message gets an id below `end`. */
void unfinished_reserve_ids(struct journal *journal, int64_t end);
