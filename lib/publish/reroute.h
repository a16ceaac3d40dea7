/* Routing messages that are in the box already. Call these in a transaction. */
#pragma once

#include "journal/chunk.h"
#include "publish/settle.h"

/* Gives a queue the unrouted messages that it matches. */
void reroute_unrouted(struct journal *journal, int64_t queue, struct alerts *alerts);

/* Gives a queue the messages from `first` and before `end` that it matches and has never had. */
void reroute_missed(struct journal *journal, int64_t queue, int64_t first, int64_t end,
                    struct alerts *alerts);

/* Routes some of a chunk's messages, which have no work, to one queue or, if that is 0, to all. */
void reroute_chosen(struct journal *journal, int64_t queue, const struct chunk *chunk,
                    const bool *chosen, struct alerts *alerts);

/* Puts a queue's backlog in the lines of a new key, which is an expression or NULL. */
void reroute_order(struct journal *journal, int64_t queue, const char *key, struct alerts *alerts);

/* Releases a held message to a port, for an instance that waits for the outcome. */
void reroute_release(struct journal *journal, int64_t ref, int64_t waiter);
