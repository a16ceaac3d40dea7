/* Other people's text, made safe for where it is shown. */
#pragma once

#include "base/arena.h"

/* Spells out control characters, bytes that are not UTF-8, and marks that reorder a line. */
void text_add_printable(struct buffer *to, struct span text);

/* Appends it, printable, as the text of an HTML element or of a quoted attribute. */
void text_add_html(struct buffer *to, struct span text);

/* How many columns printable text takes on a terminal. */
size_t text_width(struct span text);

/* The longest start of printable text that takes at most `width` columns. */
struct span text_fit(struct span text, size_t width);

/* The last line that is not blank. */
struct span text_last_line(struct span text);

/* Moves a buffer's contents to the arena, and releases it. */
struct span text_keep(struct buffer *buffer, struct arena *arena);
