/* Look-ups by name. A key may have several entries, which are ordered by ref, then seq. */
#pragma once

#include "journal/format.h"
#include "journal/journal.h"

struct name {
    enum name_space space;
    struct span key;
    int64_t ref;
    int64_t seq;
    int64_t at; /* set by name_put */
    struct span data;
};

/* Moves to the key's first entry after name->ref and name->seq. Its data goes in the arena. */
bool name_next(struct journal *journal, struct name *name, struct arena *arena);

/* The key's first entry. */
bool name_find(struct journal *journal, enum name_space space, struct span key, struct name *name,
               struct arena *arena);

/* Moves to the first entry of the space's next key after name->key. */
bool name_next_key(struct journal *journal, struct name *name, struct arena *arena);

/* Adds an entry, or replaces the one with the same key, ref and seq. */
void name_put(struct journal *journal, const struct name *name);
void name_delete(struct journal *journal, const struct name *name);

/* Deletes the entries of every key that starts with `prefix`. */
void name_delete_under(struct journal *journal, enum name_space space, struct span prefix);
