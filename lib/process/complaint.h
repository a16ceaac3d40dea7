/* Finding the line of a command's stderr that says what went wrong. */
#pragma once

#include "base/buffer.h"

/* How much of that line a reason quotes. */
enum { COMPLAINT_MOST_QUOTED = 200 };

/*
 * The last line of the text, as a span within it. Stack frames, and the notes that Node.js and psql
 * add after an error, are passed over, unless there is nothing else.
 */
struct span complaint_of(struct span stderr_tail);
