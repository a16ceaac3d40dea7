/*
 * The members of a gathered batch. A batch is a delivery with WORK_BATCH, of a message that only
 * stands for it; its body, once that is built, is its substitute. Each member keeps its row, as
 * WORK_GATHERED with the batch's id in `due`, until the batch ends. It then ends in the same way.
 */
#pragma once

#include "journal/work.h"

#define TYPE_BATCH "sagabox.batch"

/* Moves to a batch's next member after member->ref, which is 0 at first. */
bool members_next(struct journal *journal, int64_t batch, struct work *member, struct arena *arena);

/*
 * In a transaction: if this work is a batch, gives its members the fate `fate`. Many members are
 * changed in slices, and their port delivers nothing meanwhile.
 */
void members_follow(struct journal *journal, const struct work *work, enum member_fate fate);
