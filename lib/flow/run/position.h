/* Where instances stand in their flows, and how they came there: for drawings and pages. */
#pragma once

#include "flow/run/instance.h"

/*
 * The statement of the instance's own flow at which a thread stands, or NULL. For a thread that is
 * in another flow, it is the `call`.
 */
const struct statement *position_of_thread(struct thread *thread);

/*
 * Reads an instance's visits from its row, and marks the statements at which it stands. An instance
 * that has undone its work and is suspended stands where it failed. No message or stashed value is
 * read, so this is quick. Returns false if the state is damaged. Either way, the caller frees the
 * items.
 */
bool position_read(struct engine *engine, const struct work *work, struct visits *visits);

/*
 * Appends Graphviz source for the path of the instance with this label. Fails with STATUS_MISSING
 * if that names no instance of a flow, and with STATUS_ATTENTION if its state is damaged.
 */
bool position_draw(struct journal *journal, const char *label, struct buffer *to,
                   struct error *error);
