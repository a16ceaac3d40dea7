/*
 * What the HTML pages share. A page has no script and fetches nothing. Anything but a constant or a
 * number gets into one only through html_add or html_add_brief.
 */
#pragma once

#include "report/screen.h"

/*
 * `styles` is CSS that follows the common styles, which define the colours. The title is `kind` and
 * then `name`.
 */
void html_begin(struct screen *screen, const char *styles, const char *kind, const char *name);
void html_end(struct screen *screen, const char *box);

/* These add markup. */
void html_put(struct screen *screen, const char *markup);
PRINTF(2, 3) void html_printf(struct screen *screen, const char *format, ...);

/* These add text, escaped, between two pieces of markup. html_add_brief shortens a long text. */
void html_add(struct screen *screen, const char *before, struct span text, const char *after);
void html_add_brief(struct screen *screen, const char *before, struct span text, const char *after);

/* Adds a count with commas between its thousands. */
void html_add_count(struct screen *screen, const char *before, int64_t count, const char *after);

/* The class that sets --tone to a tone's colour. */
const char *html_class(enum tone tone);
