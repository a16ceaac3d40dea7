/*
 * An instance's records of the scopes that have committed and are not yet compensated, and the
 * large values that it has put aside. The journal does not interpret the contents of either.
 */
#pragma once

#include "journal/format.h"
#include "journal/journal.h"

struct undo {
    int64_t ref;
    int64_t parent;
    int64_t seq;   /* the order of commit */
    int64_t scope; /* its own number, which its children have as `parent` */
    struct span name;
    struct span data; /* how to undo it; if empty, by undoing its children */
};

void undo_insert(struct journal *journal, const struct undo *undo);
void undo_delete(struct journal *journal, const struct undo *undo);

/* The last child of undo->parent before undo->seq, with this name unless it is empty. */
bool undo_previous(struct journal *journal, struct undo *undo, struct span name,
                   struct arena *arena);

/* Moves to an instance's next record by parent, then seq. The parent is -1 at first. */
bool undo_next(struct journal *journal, struct undo *undo, struct arena *arena);

bool undo_exists(struct journal *journal, int64_t ref);

/* The first instance after `ref` that has a step in doubt, or 0. */
int64_t undo_next_in_doubt(struct journal *journal, int64_t ref);

/* Forgets an instance's records and values, but for its steps in doubt if `keep_doubts`. */
void undo_forget(struct journal *journal, int64_t ref, bool keep_doubts);

/*
 * A stashed value has a number and a size. It is stored in pieces, so that one which grows at its
 * end costs only what is added: a longer value of the same number has one more piece. That piece
 * may begin at the last byte of the shorter value, such as a closing bracket, and replaces it.
 */
struct stash_piece {
    int64_t number;
    int64_t offset;
    struct span bytes;
};

enum { STASH_OFFSET_BITS = 32 };

void stash_put(struct journal *journal, int64_t ref, const struct stash_piece *piece);

/* Reads the value that has value->size bytes. False if it is lost, or has changed. */
bool stash_get(struct journal *journal, int64_t ref, int64_t number, struct span *value,
               struct arena *arena);

/* The size of the longest value with a number, or 0. No value is read. */
int64_t stash_size(struct journal *journal, int64_t ref, int64_t number);

/* Deletes the values whose numbers are from `first` and before `end`. */
void stash_delete(struct journal *journal, int64_t ref, int64_t first, int64_t end);

/* The first instance after `ref` that has a piece which has changed, or 0. */
int64_t stash_next_damaged(struct journal *journal, int64_t ref);
