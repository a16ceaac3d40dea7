/*
 * Routing has two halves. router_plan decides who gets each message of a chunk, which may take
 * time and needs no lock. plan_store then makes that work, in a transaction.
 */
#pragma once

#include "journal/chunk.h"
#include "journal/queue.h"
#include "publish/settle.h"

/* Zero it, and name the journal. It keeps the routes that it has compiled. */
struct router {
    struct journal *journal;
    int64_t only; /* a queue, if no other is to be considered */
    int64_t generation;
    bool needs_ids; /* an expression looked at an id, which a message has only once it is stored */
    struct route_lookup *lookups;
    size_t lookup_count;
    struct arena routes;
    struct arena scratch;
};

/* Forgets the routes if they have changed. True if they had not. */
bool router_refresh(struct router *router);
void router_plan(struct router *router, const struct chunk *chunk, struct buffer *plan);
void router_release(struct router *router);

struct placement {
    const bool *skip; /* which of the chunk's messages to leave out, or NULL */
    enum placement_kind {
        PLACE_NEW,
        PLACE_LATE,    /* they were stored before, and may be among the unrouted */
        PLACE_REPLIES, /* the same, and they start no instance if a `receive` can wait for them */
    } kind;
    struct alerts *alerts;
};

void plan_store(struct journal *journal, const struct chunk *chunk, struct span plan,
                const struct placement *placement);

/* The key of work for a key's value. It is never empty, as that would mean no key. */
struct span router_line_key(struct span key, struct arena *arena);

/* The expression by which a message that is addressed to a queue stands in line there; or NULL. */
const char *router_line_source(struct journal *journal, const struct queue *queue, struct span type,
                               struct arena *arena);

/*
 * Whether a queue is a tap. A tap only gets copies: it adopts no unrouted messages, and a message
 * that it has still needs another route.
 */
bool queue_is_tap(const struct queue *queue);

/*
 * Routing messages that are in the box already. Call these in a transaction. reroute_unrouted,
 * reroute_from_start and reroute_order do only a first slice, so call slices_finish afterwards.
 */

/* Gives each of some queues the unrouted messages that it matches. Several may get the same. */
void reroute_unrouted(struct journal *journal, const int64_t *queues, size_t count,
                      struct alerts *alerts);

/* Gives a queue the messages from `first` and before `end` that it matches and has never had. */
void reroute_missed(struct journal *journal, int64_t queue, int64_t first, int64_t end,
                    struct alerts *alerts);

/* Routes some of a chunk's messages, which have no work, to one queue or, if that is 0, to all. */
void reroute_chosen(struct journal *journal, int64_t queue, const struct chunk *chunk,
                    const bool *chosen, bool as_replies, struct alerts *alerts);

/* Gives a queue every stored message that it matches and has never had. */
void reroute_from_start(struct journal *journal, int64_t queue, struct alerts *alerts);

/* Puts a queue's backlog in the lines of the key that it now has, if any. */
void reroute_order(struct journal *journal, int64_t queue, struct alerts *alerts);

/* Releases a held message to a port, for an instance that waits for the outcome. */
void reroute_release(struct journal *journal, int64_t ref, int64_t waiter, bool is_asked);
