/* What a filter asks of a message's key and properties, so that an index can narrow the search. */
#pragma once

#include "expr/expression.h"

/*
 * Appends a value's spelling, which is the same for all values that == takes as equal, such as 7,
 * 7.0 and "007".
 */
void wanted_add_value(struct buffer *to, struct span text);

/* Takes note of a name and a value's text. False if messages cannot be found by that name. */
typedef bool wanted_add(struct buffer *to, struct span name, struct span text);

/*
 * True if the filter can match only messages that have at least one of certain property values.
 * `add` is then called for each of those, and the message's key goes by the name "key". If the
 * result is false, `to` is unchanged.
 */
bool wanted_list(const struct expression *filter, wanted_add *add, struct buffer *to);
