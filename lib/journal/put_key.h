/*
 * The keys that messages were put with, by which a repeat is known. A digest covers a message's
 * type, key and body, so it finds a repeat at once however many bodies a key has had.
 *
 * A duplicate has no row here, and nor has a message that is held back from routing.
 */
#pragma once

#include "journal/chunk.h"

enum { DIGEST_SIZE = 16 };

enum put_key_use { PUT_KEY_NEW, PUT_KEY_DUPLICATE, PUT_KEY_CONFLICT };

struct put_key_finding {
    enum put_key_use use;
    int64_t earlier; /* the message that it repeats, or for a conflict the first with its key */
};

/* Appends a type and key as a digest begins with them. */
void put_key_add(struct buffer *to, const struct message *message);

/*
 * Records the keys of `n` messages, as if one by one, except those of duplicates. Their digests
 * stand end to end. Each message gets a finding, and one with no key is new.
 */
void put_keys_use(struct journal *journal, const struct message *messages, size_t n,
                  const char *digests, struct put_key_finding *findings);

/* The id of the first message that has this one's type and key, or 0. */
int64_t put_key_first(struct journal *journal, const struct message *message);

/*
 * The first message after `after`, of any type, whose key equals this one as the operator == of
 * expressions compares them; or 0.
 */
int64_t put_key_next(struct journal *journal, struct span key, int64_t after);

void put_key_forget(struct journal *journal, const struct message *message);
