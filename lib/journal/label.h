/* Refs as people write them: a message (17), a delivery (17@billing) or an instance (order/17). */
#pragma once

#include "journal/work.h"

/* The label of the first message of some work. A script's instance has the script's name. */
void label_add(struct journal *journal, struct buffer *to, int64_t ref, bool instance);
const char *label_of(struct journal *journal, const struct work *work, struct arena *arena);

/* Fails with STATUS_MISSING if the text is no label, or names no queue or script. */
bool label_parse(struct journal *journal, const char *text, int64_t *ref, struct error *error);
