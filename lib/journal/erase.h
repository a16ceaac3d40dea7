/* The deletions of a purge, each in the caller's transaction. Nothing here asks if it is safe. */
#pragma once

#include "journal/chunk.h"
#include "journal/work.h"

/* An instance that has ended, with its records, values and names. Its trail stays. */
void erase_instance(struct journal *journal, struct work *work);

/* A blob that no chunk names any more is left loose (loose.h). */
void erase_bodies(struct journal *journal, const struct chunk *chunk);

/* A chunk that has no work, with its bodies, trail, keys and pins. */
void erase_chunk(struct journal *journal, const struct chunk *chunk);
