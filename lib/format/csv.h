/* What the CSV splitters are built on: rows (csv_rows.c), and what they look like (csv_layout.c).
 */
#pragma once

#include <csv.h>

#include "format/split.h"

/* A stream's CSV rows, each with its line and its own bytes. It does not check the encoding. */
struct csv_rows {
    /* The row at hand, until the next. */
    bool ended; /* there was none left */
    int64_t line;
    struct span bytes; /* with its line end */
    size_t count;      /* of its fields; an empty line has none */
    size_t extent;     /* how many there are up to the last that is not blank */
    const char *fault; /* why its fields cannot be told, or NULL */

    /* Where it may keep a file while it looks for a closing quote; or NULL. */
    const char *directory;
    bool spaced; /* a space after a separator is part of the separator */

    /* The rest is its own. */
    struct stream *stream;
    struct csv_parser parser;
    int64_t next_line;
    bool complete;
    struct buffer text; /* the fields, end to end */
    struct buffer ends; /* where each ends, as a size_t */
};

void rows_init(struct csv_rows *rows, struct stream *stream, char separator);
void rows_release(struct csv_rows *rows);

/* Passes over everything before a line, quotes and all. */
bool rows_skip_to(struct csv_rows *rows, int64_t line, struct error *error);

/* Fails as damage at a quote that is never closed, and past the limit `parsed`. */
bool rows_next(struct csv_rows *rows, struct error *error);

struct span rows_field(const struct csv_rows *rows, size_t index);

/* A field less the spaces around it. */
struct span rows_trim(struct span field);

/* What the cells of a CSV file look like. */

/* Appends 1.234,50 as "1234.50". For anything else, such as a date, it fails part of the way. */
bool cells_add_decimal(struct buffer *to, struct span text);

/* Whether it is a number or a date, and so is unlikely to name a column. */
bool cells_is_figure(struct span field);

/* Whether the row at hand, which is not empty, looks like one that a spreadsheet has for people. */
bool cells_are_totals(const struct csv_rows *rows);
bool cells_are_units(const struct csv_rows *rows);

/* Finds a CSV file's separator and header from its first rows, or else says what is unclear. */

struct csv_layout {
    char separator;
    int64_t header_line;
};

/*
 * Fills in whichever of the two is 0, and takes nothing from the stream. `usual` is the separator
 * of a file with one column. Where there is doubt, it fails as damage and names the option.
 */
bool layout_find(struct csv_layout *layout, struct stream *stream, char usual, struct error *error);
