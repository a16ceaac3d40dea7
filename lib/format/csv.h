/*
 * What the CSV splitters are built on: a file's rows (csv_rows.c), what their cells look like
 * (csv_cells.c), where the table is (csv_layout.c), and its columns (csv_header.c).
 */
#pragma once

#include <csv.h>

#include "format/split.h"

/*
 * Reads a stream's CSV rows, and gives the line and the bytes of each. It does not check the
 * encoding.
 */
struct csv_rows {
    /* These describe the current row, until the next is read. */
    bool ended; /* there was no row left */
    int64_t line;
    struct span bytes; /* with its line end */
    size_t count;      /* of its fields; an empty line has none */
    size_t extent;     /* the number of fields up to the last that is not blank */
    bool has_empty;    /* one of the fields is empty */
    const char *fault; /* why the row cannot be cut into fields, or NULL */

    /* A directory for the scratch file that is used in the search for a closing quote; or NULL. */
    const char *directory;
    bool spaced; /* a space after a separator is part of the separator */

    /* The rest is private to csv_rows.c. */
    struct stream *stream;
    struct csv_parser parser;
    int64_t next_line;
    bool complete;
    struct buffer text; /* the fields, end to end */
    struct buffer ends; /* where each field ends, as a size_t */
};

void rows_init(struct csv_rows *rows, struct stream *stream, char separator);
void rows_release(struct csv_rows *rows);

/* Skips everything before a line, without parsing its quotes. */
bool rows_skip_to(struct csv_rows *rows, int64_t line, struct error *error);

/*
 * Fails with STATUS_MALFORMED at a quote that is never closed. It also fails if the row is past the
 * limit `parsed`.
 */
bool rows_next(struct csv_rows *rows, struct error *error);

struct span rows_field(const struct csv_rows *rows, size_t index);

/* A field without the spaces around it. */
struct span rows_trim(struct span field);

/* Skips empty rows, and fails with STATUS_MALFORMED if the next row is not UTF-8 text. */
bool rows_next_filled(struct csv_rows *rows, struct error *error);

/*
 * Checks that bytes which start on `line` are text. They may end inside a character if `more`
 * follows.
 */
bool rows_check_text(struct span bytes, int64_t line, bool more, struct error *error);

/* What the cells of a CSV file look like. */

enum decimal_spelling {
    SPELLING_NONE,   /* it is no number with a decimal comma; it may be a date, for example */
    SPELLING_NUMBER, /* 1.234,50 or -1.234 or 12 */
    SPELLING_POINTS, /* 10.200, which could be an article's number */
    SPELLING_SPACES, /* 123 456, which could be a telephone number */
};

/* Appends 1.234,50 as "1234.50". If the result is SPELLING_NONE, discard what it has appended. */
enum decimal_spelling cells_add_decimal(struct buffer *to, struct span text);

/*
 * Whether a field is a figure: a number, an amount or a date. A figure is unlikely to name a
 * column.
 */
bool cells_is_figure(struct span field);

/* Whether the row at hand, which is not empty, is labelled as a total. */
bool cells_are_totals(const struct csv_rows *rows);

/*
 * If the current row has only short words, as a row of units does, gives a bit for each column that
 * it fills. Otherwise gives 0.
 */
uint64_t cells_short_words(const struct csv_rows *rows);

/* Whether the row at hand has a figure in each of these columns. */
bool cells_are_figures(const struct csv_rows *rows, uint64_t columns);

/* Finds a CSV file's separator and header from its first rows, or else says what is unclear. */

struct csv_layout {
    char separator;
    int64_t header_line; /* stays 0 if the file has no header */
    bool is_named;       /* --columns names the columns */
};

/*
 * Fills in whichever of `separator` and `header_line` is 0, and takes nothing from the stream.
 * `usual` is the separator to use for a file with one column. If the layout is in doubt, this fails
 * with STATUS_MALFORMED and names the option that would settle it.
 */
bool layout_find(struct csv_layout *layout, struct stream *stream, char usual, struct error *error);

/* A table's columns, as its header or --columns names them. */

enum decimal_reading {
    DECIMALS_NONE,
    DECIMALS_IF_SURE, /* --decimal-comma names no column */
    DECIMALS_ALWAYS,
};

struct csv_column {
    const char *name;  /* empty if it has none */
    struct span label; /* the name as a JSON string, followed by a colon */
    enum decimal_reading decimals;
};

struct csv_header {
    struct span bytes; /* as a line of CSV, which is kept with a refused row */
    struct span
        replaced; /* the bytes of the row that --columns replaces, if it has several cells */
    int64_t line;
    struct csv_column *columns;
    size_t count, extent; /* as in `struct csv_rows`; there are `extent` columns */
};

/* Fails with STATUS_USAGE unless the value of --columns gives each column a different name. */
bool header_check_names(const char *names, struct error *error);

/* Reads up to the first row of data. The header lives in the arena; an empty file has no columns.
 */
bool header_read(struct csv_header *header, struct csv_rows *rows, const struct csv_layout *layout,
                 const struct csv_options *options, struct arena *arena, struct error *error);
