/*
 * Routes stored messages again. Routing evaluates filters for a whole chunk at a time, so the
 * messages of one chunk and queue are gathered first. Use it in a transaction.
 */
#pragma once

#include "journal/chunk_cache.h"
#include "publish/suspend.h"

/* Zero it, and set the chunk_cache's journal and `alerts`. */
struct rerouting {
    struct chunk_cache chunk_cache;
    struct alerts *alerts;
    int64_t queue; /* 0 while nothing is gathered */
    bool chosen[CHUNK_MOST_MESSAGES];
};

/*
 * `queue` is where `n` messages were held up. From QUEUE_UNROUTED, where their work must still be,
 * they go to the queues that have not had them; from QUEUE_REFUSED to all; from any other, there.
 */
void rerouting_add(struct rerouting *rerouting, int64_t queue, int64_t id, int64_t n);
void rerouting_flush(struct rerouting *rerouting);
