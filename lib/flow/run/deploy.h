/* Storing flows in the box, with their ports and routes. */
#pragma once

#include "flow/language/file.h"

/*
 * Deploys them all in one commit, or none. A file that has changed, or moved, is a new version.
 * The number of messages that were suspended as they were adopted is added to *suspended.
 */
bool deploy(struct journal *journal, struct flow_file *files, size_t count, int64_t *suspended,
            struct arena *arena, struct error *error);
