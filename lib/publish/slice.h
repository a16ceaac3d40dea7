/*
 * Making a large change in slices, so that no other writer waits long for the lock.
 *
 * One commit decides the change, and holds all that is needed to carry it out. From then on it
 * only goes forward: if its process is killed, the next run goes on from the last slice.
 *
 * A large put first writes its blocks to a blob. The deciding commit keeps that blob and sets the
 * messages' ids aside. Each slice then stores some blocks as a small put would, with their keys
 * and work, so of two puts with one key it is still the first to store it that wins.
 */
#pragma once

#include "journal/unfinished.h"
#include "publish/parcel.h"
#include "publish/settle.h"

/* What one commit may still do. It ends after a number of rows, or a time if that comes first. */
struct slice {
    int64_t rows;
    int64_t until; /* by clock_steady */
    struct alerts *alerts;
};

struct slice slice_new(struct alerts *alerts);
bool slice_is_spent(const struct slice *slice);

/* Pauses between slices. If the lock were taken again at once, other writers would never get it. */
void slice_make_way(void);

/* In a transaction: does a change's first slice, and records the change if more is left. */
void slices_begin(struct journal *journal, struct unfinished *change, struct alerts *alerts);

/*
 * slices_finish always finishes the puts of dead processes. It also finishes the changes to queues,
 * if one of them holds up `queue`. These two values may be given in place of a queue.
 */
enum { SLICES_NO_QUEUE = 0, SLICES_EVERY_QUEUE = -1 };

/*
 * Outside a transaction: carries changes out to their end. Several processes may share that work.
 * A put that the disk has no room for is left, so that what is stored can drain; this then gives
 * false. Any other failure is the journal's.
 */
bool slices_finish(struct journal *journal, int64_t queue, struct alerts *alerts);

/* The same, for a caller that has no alerts of its own. It tells stderr. */
bool slices_finish_telling(struct journal *journal, int64_t queue);

/*
 * The first two are parcel_prepare and parcel_store for a parcel of any size. Call the third after
 * the commit, to store the slices that are left.
 */
bool slices_prepare_parcel(struct parcel *parcel, struct error *error);
bool slices_store_parcel(struct parcel *parcel); /* true if it has stored all of it */
bool slices_finish_parcel(struct parcel *parcel, struct error *error);

/* reroute.c and rerouting.c: a slice of each change to queues. True if the change is done. */
bool reroute_adoption_slice(struct journal *journal, struct unfinished *change,
                            struct slice *slice);
bool reroute_missed_slice(struct journal *journal, struct unfinished *change, struct slice *slice);
bool reroute_backlog_slice(struct journal *journal, struct unfinished *change, struct slice *slice);
bool reroute_order_slice(struct journal *journal, struct unfinished *change, struct slice *slice);
/* members.c: the same for the members of a batch. */
bool members_slice(struct journal *journal, struct unfinished *change, struct slice *slice);
