/*
 * An instance's records of the scopes that have committed and are not yet compensated, and the
 * large values that it has put aside. What is in either is the instance's own business.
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

bool undo_exists(struct journal *journal, int64_t ref);

/* The first instance after `ref` that has a step in doubt, or 0. */
int64_t undo_next_in_doubt(struct journal *journal, int64_t ref);

/* Forgets an instance's records and values, but for its steps in doubt if `keep_doubts`. */
void undo_forget(struct journal *journal, int64_t ref, bool keep_doubts);

void stash_put(struct journal *journal, int64_t ref, int64_t seq, struct span data);
bool stash_get(struct journal *journal, int64_t ref, int64_t seq, struct span *data,
               struct arena *arena);

/* Whether a value of this size is in the stash. The value is not read. */
bool stash_has(struct journal *journal, int64_t instance, int64_t seq, int64_t size);
