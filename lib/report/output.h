/* What mbox-trace --output prints: what the box has kept of the output of steps and commands. */
#pragma once

#include "repair/refs.h"
#include "report/screen.h"

/*
 * Prints the output of all the work in each ref's trace. A failure to read sticks to the journal.
 */
void outputs_print(struct journal *journal, const struct refs *refs, struct screen *screen);
