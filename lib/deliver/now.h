/* Delivering at once, for a caller that waits for the outcome. */
#pragma once

#include "publish/parcel.h"

/*
 * Runs a port until the messages of a stored parcel, which are addressed to it, are delivered or
 * NACKed, sitting out their retries. A NACKed one is closed, told to stderr and counted in *nacked.
 * A duplicate has the outcome of the message that it repeats.
 */
bool deliver_now(struct journal *journal, const char *port, struct parcel *parcel, int64_t *nacked,
                 struct error *error);
