/*
 * What a command publishes is staged: mbox-put leaves it in a folder of that attempt, and the
 * command's runner commits it with the attempt's outcome, or drops it.
 */
#pragma once

#include "publish/parcel.h"

/* Whether this process runs under an attempt in this box, so that its puts must be staged. */
bool stage_is_wanted(struct journal *journal);

/* Hands a parcel to the attempt's runner. Fails with STATUS_ATTENTION once the attempt is over. */
bool stage_parcel(struct journal *journal, struct parcel *parcel, struct error *error);

/* The `cause` and `hops` of what this process publishes at once, under a command; else zeros. */
void stage_origin(struct journal *journal, int64_t *cause, int64_t *hops);
