/* What a filter asks of a message's key and properties, so that an index can narrow the search. */
#pragma once

#include "expr/expression.h"

/* Appends a value's spelling, which is the same for all that == takes as equal: 7, 7.0, "007". */
void wanted_add_value(struct buffer *to, struct span text);

/* Takes note of a name and a value's text. False if messages cannot be found by that name. */
typedef bool wanted_add(struct buffer *to, struct span name, struct span text);

/*
 * True if the filter matches only messages that have one of some properties, which `add` is then
 * given; the key goes by the name "key". If it is false, `to` is as it was.
 */
bool wanted_list(const struct expression *filter, wanted_add *add, struct buffer *to);
