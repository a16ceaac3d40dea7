/* Percent-encoding, as RFC 3986 has it. */
#pragma once

#include "base/buffer.h"

/* Appends text, encoding all but the unreserved characters and those in `kept`. */
void percent_add(struct buffer *to, struct span text, const char *kept);
