/* What --where means for retained messages. */
#pragma once

#include "expr/expression.h"
#include "journal/journal.h"

/*
 * Whether a filter takes a message. A box holds messages of every shape, so one that the filter
 * faults on just does not match. A body that cannot be read is the journal's failure.
 */
bool choice_matches(struct journal *journal, const struct expression *filter,
                    const struct message *message, struct arena *arena);
