/* What mbox-trace prints. A failure to read is the journal's, and one to write is the screen's. */
#pragma once

#include "repair/refs.h"
#include "report/listing.h"

/* Adds the messages that a listing takes, but for those that are in another one's story anyway. */
void trace_find(const struct listing *listing, struct refs *refs);

/* One story after another: as tables, as JSON, or as one page. */
void trace_print(struct journal *journal, const struct refs *refs, bool html,
                 struct screen *screen);
