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

/* What sources remember in NAME_SOURCE. */
enum source_record {
    SOURCE_RECORD_CLAIM,        /* a local file that is in the box, but not yet removed */
    SOURCE_RECORD_REMOTE_CLAIM, /* the same on a server */
    SOURCE_RECORD_KEPT,         /* a file that was taken, and stays where it is */
    SOURCE_RECORD_ROW,          /* a row that was taken, or how far a query has come */
    SOURCE_RECORD_LEASE,        /* which owner is taking from a server or a database */
    SOURCE_RECORD_UNCONFIRMED,  /* messages in the box whose broker may send them again */
    SOURCE_RECORD_MOUNT,        /* the mount point of a spool, or of its --done */
};

/* The key that such a record is stored under, which keeps the kinds apart. */
struct span name_source_key(enum source_record kind, struct span key, struct arena *arena);

/* Moves to the key's first entry after name->ref and name->seq. Its data goes in the arena. */
bool name_next(struct journal *journal, struct name *name, struct arena *arena);

/* The key's first entry. */
bool name_find(struct journal *journal, enum name_space space, struct span key, struct name *name,
               struct arena *arena);

/* Moves to the first entry of the space's next key after name->key. */
bool name_next_key(struct journal *journal, struct name *name, struct arena *arena);

enum { NAME_PAGE = 32 };

/* Reads the next entries whose keys start with `prefix` and come after `last`. Gives their count.
 */
size_t name_read_page(struct journal *journal, enum name_space space, struct span prefix,
                      struct span last, struct name page[NAME_PAGE], struct arena *arena);

/* Adds an entry, or replaces the one with the same key, ref and seq. */
void name_put(struct journal *journal, const struct name *name);
void name_delete(struct journal *journal, const struct name *name);

/* Deletes the entries of every key that starts with `prefix`. */
void name_delete_under(struct journal *journal, enum name_space space, struct span prefix);
