/* What mbox-trace --output prints: what the box has kept of the output of steps and commands. */
#pragma once

#include "repair/refs.h"
#include "report/screen.h"

/* It covers all the work in each ref's story. A failure to read is the journal's. */
void outputs_print(struct journal *journal, const struct refs *refs, struct screen *screen);
