/*
 * Routing has two halves. router_plan decides who gets each message of a chunk, which may take
 * time and needs no lock. plan_store then makes that work, in a transaction.
 */
#pragma once

#include "journal/chunk.h"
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
    bool late;        /* they were stored before, and may be among the unrouted */
    struct alerts *alerts;
};

void plan_store(struct journal *journal, const struct chunk *chunk, struct span plan,
                const struct placement *placement);

/* The key of work for a key's value. It is never empty, as that would mean no key. */
struct span router_line_key(struct span key, struct arena *arena);
