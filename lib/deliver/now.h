/* Delivering at once, for a caller that waits for the outcome. */
#pragma once

#include "journal/journal.h"

/*
 * Runs a port until `count` messages from `first`, which are addressed to it, are delivered or
 * NACKed, sitting out their retries. A NACKed one is closed, told to stderr and counted in *nacked.
 */
bool deliver_now(struct journal *journal, const char *port, int64_t first, int64_t count,
                 int64_t *nacked, struct error *error);
