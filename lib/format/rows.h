/* A stream's CSV rows, each with its line and its own bytes. It does not check the encoding. */
#pragma once

#include "format/stream.h"

#include <csv.h>

struct rows {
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

void rows_init(struct rows *rows, struct stream *stream, char separator);
void rows_release(struct rows *rows);

/* Passes over everything before a line, quotes and all. */
bool rows_skip_to(struct rows *rows, int64_t line, struct error *error);

/* Fails as damage at a quote that is never closed, and past the limit `parsed`. */
bool rows_next(struct rows *rows, struct error *error);

struct span rows_field(const struct rows *rows, size_t index);

/* A field less the spaces around it. */
struct span rows_trim(struct span field);
