/* A CSV file as its splitters read it: each row is a JSON object of strings, named by the header.
 */
#pragma once

#include "format/rows.h"
#include "format/split.h"

struct sheet {
    struct span header; /* its own bytes, with its line end */
    struct rows rows;   /* at the row at hand, or ended */
    bool good;          /* else the error says why that row is bad */
    struct buffer object;

    /* The rest is its own. */
    struct reading *reading;
    struct column *columns;
    size_t count, extent; /* the header's, as in `rows` */
    int64_t rows_read;
    struct arena arena;
};

/* Reads up to the header. Whether this succeeds or not, the caller closes the sheet. */
bool sheet_open(struct sheet *sheet, struct reading *reading, struct stream *stream,
                struct error *error);
void sheet_close(struct sheet *sheet);

/* Goes to the next row that is not empty, or to the end. A bad row is no failure. */
bool sheet_next(struct sheet *sheet, struct error *error);

/* A splitter's `read_again`, for a record that is kept with its header. */
void sheet_read_again(const struct reading *reading, const struct record *record,
                      struct intake_options *options);
