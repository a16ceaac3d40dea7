/*
 * --envelopes. Those with a receipt wait in a relay, and are committed in batches of their own:
 * should a receipt no longer hold by then, the batch is built again without its envelope.
 */
#pragma once

#include "format/split.h"

extern const struct splitter relay_splitter;

/* Publishes the envelopes that wait, if any, and settles their receipts in the same commit. */
bool relay_commit(struct reading *reading, struct error *error);

/* NULL is allowed. */
void relay_free(struct relay *relay);
