/*
 * Control numbers with no gap and no repeat. Expressions are evaluated outside the write lock, so a
 * number is first reserved for this process, in a commit of its own. The commit that stores what
 * was made of it ends the reservation. A number that is given back, or whose process has died, is
 * the next to be drawn. Failure sticks to the journal.
 */
#pragma once

#include "base/memory.h"
#include "journal/journal.h"

/* The numbers that this process has drawn since it last stored them. Zero it. */
struct sequences {
    struct drawn_number {
        struct span name;
        int64_t number;
    } * items;
    size_t count;
    struct arena arena;
};

/* Outside a transaction, as an owner: draws a number, which is `first` at least. */
bool sequence_draw(struct sequences *drawn, struct journal *journal, struct span name,
                   int64_t first, int64_t *number, struct error *error);
/*
 * Outside a transaction: gives back all but the first `count` drawn numbers, which will not be
 * used.
 */
void sequences_give_back(struct sequences *drawn, struct journal *journal, size_t count);
/* Call it in the transaction that stores what uses the drawn numbers. Leaves `drawn` empty. */
void sequences_store(struct sequences *drawn, struct journal *journal);
void sequences_release(struct sequences *drawn);
