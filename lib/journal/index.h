/* Ways to find messages besides their ids. Each is one kind of record in the table `name`. */
#pragma once

#include "journal/chunk.h"
#include "journal/name.h"

/*
 * Finds what a delivery or an instance has published. The index is coarse: it names the chunks that
 * hold a message caused by one of 64 neighbouring refs, so a busy run adds few entries to it.
 */

/* In the transaction that stores the chunk. */
void cause_index(struct journal *journal, const struct chunk *chunk);
void cause_forget(struct journal *journal, const struct chunk *chunk); /* or purges it */

/* The first id of the next chunk after `after` that may hold a message with this cause; or 0. */
int64_t cause_next_chunk(struct journal *journal, int64_t cause, int64_t after);

/*
 * A pin records that the work `ref` needs a message besides its own, which a purge must then keep.
 * The pin lapses when that work is gone.
 */

void pin_add(struct journal *journal, int64_t message, int64_t ref);

/* Moves to the next pin of a message from `first` and before `end`. *pin is zeroed at first. */
bool pin_next(struct journal *journal, int64_t first, int64_t end, struct name *pin,
              struct arena *arena);
