/* Ways to find messages besides their ids. Each is one kind of record in the table `name`. */
#pragma once

#include "journal/chunk.h"
#include "journal/name.h"

/*
 * The keys that messages were put with, by which a repeat is known. A digest covers a message's
 * type, key and body, so it finds a repeat at once however many bodies a key has had.
 */

enum put_key_use { PUT_KEY_NEW, PUT_KEY_DUPLICATE, PUT_KEY_CONFLICT };

/* Appends a type and key as they are stored, and as a digest begins with them. */
void put_key_add(struct buffer *to, const struct message *message);

/*
 * Records a message's key, unless it is a duplicate. *earlier gets the id of the message that it
 * repeats, or for a conflict that of the first with its key.
 */
enum put_key_use put_key_use(struct journal *journal, const struct message *message,
                             struct span digest, int64_t *earlier);

/* The id of the first message that has this one's type and key, or 0. */
int64_t put_key_first(struct journal *journal, const struct message *message);

void put_key_forget(struct journal *journal, const struct message *message);

/*
 * Finds what a delivery or an instance has published. The index is coarse: it names the chunks that
 * hold a message caused by one of 64 neighbouring refs, so a busy run adds few entries to it.
 */

/* In the transaction that stores the chunk. */
void cause_index(struct journal *journal, const struct chunk *chunk);
void cause_forget(struct journal *journal, const struct chunk *chunk); /* or purges it */

/* The first id of the next chunk after `after` that may hold a message with this cause; or 0. */
int64_t cause_next_chunk(struct journal *journal, int64_t cause, int64_t after);

/* A pin says that some work needs a message besides its own. It lapses when that work does. */

void pin_add(struct journal *journal, int64_t message, int64_t ref);

/* Moves to the next pin of a message from `first` and before `end`. *pin is zeroed at first. */
bool pin_next(struct journal *journal, int64_t first, int64_t end, struct name *pin,
              struct arena *arena);
