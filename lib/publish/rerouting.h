/*
 * Routes stored messages again, in a transaction. Routing evaluates filters for a whole chunk, so
 * the messages of one chunk and queue are collected first.
 *
 * A message that its queue no longer takes is given back, which the trail records. Unless another
 * queue has had it, it then goes to those that match it, or else is unrouted.
 */
#pragma once

#include "journal/chunk.h"
#include "publish/settle.h"

/* Zero it, and set the chunk_cache's journal and `alerts`. The caller releases the chunk_cache. */
struct rerouting {
    struct chunk_cache chunk_cache;
    struct alerts *alerts;
    bool leaving;     /* their queue is being dropped, so it takes none of them */
    bool as_replies;  /* they start no instance if a `receive` can wait for them */
    int64_t returned; /* how many have been given back */
    int64_t queue;    /* 0 while nothing is collected */
    bool chosen[CHUNK_MOST_MESSAGES];
};

/*
 * Adds `n` messages from `id`, which were held up in `queue`. Messages from QUEUE_UNROUTED, where
 * their work must still be, are routed to the queues that have not had them. Those from
 * QUEUE_REFUSED are routed to all queues. Those from any other queue are routed to that queue
 * again.
 */
void rerouting_add(struct rerouting *rerouting, int64_t queue, int64_t id, int64_t n);
void rerouting_flush(struct rerouting *rerouting);

/* Takes work that is not an instance out of its queue, and calls rerouting_add for its messages. */
void rerouting_take(struct rerouting *rerouting, struct work *work);

/*
 * Routes one message again, on its own. If that suspends it, it is listed as usual, but stderr is
 * not told.
 */
void rerouting_one(struct journal *journal, int64_t ref);

/* The key of the line that the work's message has in its flow's newest version, or none. */
struct span rerouting_convoy_key(struct journal *journal, const struct work *work,
                                 struct arena *arena);

/*
 * Moves an instance that is about to begin anew to its line in the convoy of its flow's newest
 * version. The caller's copy of the work is out of date afterwards.
 */
void rerouting_restarted(struct journal *journal, const struct work *restarted);

/*
 * Routes all of a flow's messages that no instance has taken, after its routes have changed. One
 * that is in an instance's mail is marked, to be routed if it comes back. This does only a first
 * slice, so call slices_finish afterwards.
 */
void rerouting_backlog(struct journal *journal, int64_t flow, struct alerts *alerts);
