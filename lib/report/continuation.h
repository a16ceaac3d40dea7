/* The command that continues a stopped script, as a report prints it. */
#pragma once

#include "repair/finding.h"

/*
 * Gives finding_command's line, with the box added if the line would not find it otherwise. The
 * result is empty if the finding has no such command.
 */
struct span continuation_of(struct journal *journal, const struct finding *finding,
                            struct arena *arena);
