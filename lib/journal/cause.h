/*
 * Finds what a delivery or an instance has published. The index is coarse: it names the chunks that
 * hold a message caused by one of 64 neighbouring refs, so a busy run adds few entries to it.
 */
#pragma once

#include "journal/chunk.h"

/* In the transaction that stores the chunk. */
void cause_index(struct journal *journal, const struct chunk *chunk);
void cause_forget(struct journal *journal, const struct chunk *chunk); /* or purges it */

/* The first id of the next chunk after `after` that may hold a message with this cause; or 0. */
int64_t cause_next_chunk(struct journal *journal, int64_t cause, int64_t after);
