/* Keeps the chunk that was last read, so that going through its messages one by one is cheap. */
#pragma once

#include "journal/chunk.h"

/* Zero it, and name the journal. */
struct shelf {
    struct journal *journal;
    bool loads; /* most bodies will be read, so read them together */
    struct chunk chunk;
    const struct message *messages;
    struct arena arena;
};

/* A stored message, or NULL. It is valid until one of another chunk is asked for. */
const struct message *shelf_get(struct shelf *shelf, int64_t id);

/* The same for the first message whose id is above `after`. */
const struct message *shelf_next(struct shelf *shelf, int64_t after);

void shelf_release(struct shelf *shelf);
