/*
 * The index by which --where finds messages. A term is the name of a property, or "key", and its
 * value. The index leads from a term to the chunks that have it, and only rules chunks out: the
 * filter must still be tried on the messages of the others. Most keys are found through
 * journal/put_key.h instead. Failure sticks to the journal.
 */
#pragma once

#include "expr/expression.h"
#include "journal/chunk.h"

/* How many terms there are in some properties. */
int64_t term_count(struct span props);

/*
 * Indexes a chunk's terms, in the transaction that stores the chunk. Gives how many rows it added.
 * If `has_own` is false, the caller knows that no message has terms of its own, so the messages are
 * not read.
 */
int64_t term_index(struct journal *journal, const struct chunk *chunk, bool has_own);

/* Removes a chunk's terms from the index, in the transaction that deletes the chunk. */
void term_forget(struct journal *journal, const struct chunk *chunk);

/* Whether the index narrows the search for a filter, which here and below may be NULL. */
bool term_narrows(const struct expression *filter);

/* The next chunk that may have a match. `after` is 0, or the last id of the chunk before. */
bool term_next_chunk(struct journal *journal, const struct expression *filter, int64_t after,
                     struct chunk *chunk, struct arena *arena);

/* The same for the next chunk that may have a message with this key. */
bool term_next_with_key(struct journal *journal, struct span key, int64_t after,
                        struct chunk *chunk, struct arena *arena);

/* As chunk_cache_next, but it passes over the chunks in which nothing can match. */
const struct message *term_next_message(struct chunk_cache *chunk_cache,
                                        const struct expression *filter, int64_t after);
