/* Keeps the chunk that was last read, so that going through its messages one by one is cheap. */
#pragma once

#include "journal/chunk.h"

/* Zero it, and name the journal. */
struct chunk_cache {
    struct journal *journal;
    bool loads; /* most bodies will be read, so read them together */
    struct chunk chunk;
    const struct message *messages;
    struct arena arena;
};

/* A stored message, or NULL. It is valid until one of another chunk is asked for. */
const struct message *chunk_cache_get(struct chunk_cache *chunk_cache, int64_t id);

/* The same for the first message whose id is above `after`. */
const struct message *chunk_cache_next(struct chunk_cache *chunk_cache, int64_t after);

void chunk_cache_release(struct chunk_cache *chunk_cache);
