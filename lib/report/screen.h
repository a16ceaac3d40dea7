/*
 * Stdout, for listings. Writing may block for ever, so no transaction may be open around it.
 * A failure sticks, and screen_close reports it.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

enum tone { TONE_PLAIN, TONE_FAINT, TONE_STRONG, TONE_GOOD, TONE_WARNING, TONE_BAD };

struct screen {
    bool json;
    bool quiet;
    bool colour;
    size_t width; /* of the terminal, or 0 if stdout is not one */
    int failure;  /* an errno */
    struct buffer pending;
};

struct screen screen_open(bool json, bool quiet);

/* Adds text, made printable. */
void screen_add(struct screen *screen, enum tone tone, struct span text);
PRINTF(3, 4) void screen_printf(struct screen *screen, enum tone tone, const char *format, ...);
void screen_pad(struct screen *screen, size_t count);

/*
 * Adds text that starts in column `indent`. If the terminal is too narrow, its further lines start
 * in that column too.
 */
void screen_wrap(struct screen *screen, enum tone tone, struct span text, size_t indent);
void screen_end_line(struct screen *screen);

/* Writes what is pending. Gives false once writing has failed or the reader has gone. */
bool screen_flush(struct screen *screen);

/* A reader that has gone away is no failure. */
bool screen_close(struct screen *screen, struct error *error);

/* Spells out control characters, bytes that are not UTF-8, and marks that reorder a line. */
void text_add_printable(struct buffer *to, struct span text);

/* Appends it, printable, as the text of an HTML element or of a quoted attribute. */
void text_add_html(struct buffer *to, struct span text);

/* How many columns printable text takes on a terminal. */
size_t text_width(struct span text);

/* The longest start of printable text that takes at most `width` columns. */
struct span text_fit(struct span text, size_t width);
