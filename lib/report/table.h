/*
 * The printer of every listing: a table for people, or JSON Lines. A table's columns are sized by
 * its first rows, so one of any length takes little memory; with no rows, it prints nothing.
 */
#pragma once

#include "report/screen.h"

enum { TABLE_MOST_COLUMNS = 16 };

/* What a column does on a terminal that is too narrow. */
enum fit { FIT_KEEP, FIT_CUT, FIT_WRAP /* only the last may */ };

/* A list of columns ends with a zeroed one. */
struct output_table_column {
    const char *field;   /* its name in JSON, or NULL */
    const char *heading; /* its heading in a table, or NULL */
    enum fit fit;
};

struct output_table_cell {
    enum { CELL_NULL, CELL_TEXT, CELL_JSON, CELL_NUMBER, CELL_FLAG, CELL_TIME, CELL_AGE } kind;
    enum tone tone;
    struct span text; /* in a cell with a number, what follows that in a table */
    int64_t number;
};

struct output_table_cell cell_text(struct span text);
struct output_table_cell cell_word(const char *text, enum tone tone);
struct output_table_cell cell_optional(struct span text); /* null if it is empty */
struct output_table_cell cell_json(struct span json);
struct output_table_cell cell_number(int64_t number);
struct output_table_cell cell_count(int64_t count,
                                    enum tone tone); /* the tone is for when it is not 0 */
struct output_table_cell cell_flag(bool flag);       /* for JSON only */

/* Instants, which are null if 0 or NEVER. A table shows the local time, or how far off it is. */
struct output_table_cell cell_time(int64_t instant);
struct output_table_cell cell_age(int64_t instant);

/* Appends a cell as a table would show it. */
void cell_add(struct buffer *to, const struct output_table_cell *cell);

/* Zero it, and set its first two members. */
struct output_table {
    struct screen *screen;
    const struct output_table_column *columns;
    struct output_table_cell *held; /* rows that wait for the widths to be known */
    size_t held_count;
    size_t widths[TABLE_MOST_COLUMNS]; /* 0 hides a column */
    bool begun;
    struct arena arena;
    struct buffer scratch;
};

/* Takes a cell for each column. */
void table_add(struct output_table *table, const struct output_table_cell *cells);

/* Prints what is held back, and releases the table. */
void table_end(struct output_table *table);
