/* The rows that a statement gives, as JSON objects: in memory, or a line each in a file. */
#pragma once

#include "base/error.h"

/* How a step of a transaction has ended. All but the first come with an error's text. */
enum sql_result {
    SQL_DONE,
    SQL_REFUSED,
    SQL_TIMED_OUT,
    SQL_UNAVAILABLE,
    SQL_AGAIN, /* a lost connection or a deadlock: a new transaction may well do */
};

struct rows {
    struct buffer json;
    int64_t most; /* bytes in memory */
    int fd;       /* or 0 */
    bool begun;   /* the row at hand has a column */
};

struct rows *rows_start(struct rows *rows, int64_t most, int fd);

/* Begins a column of the row at hand. The caller appends its value to the buffer. */
struct buffer *rows_column(struct rows *rows, const char *name);
void rows_add_bytes(struct buffer *to, struct span bytes);
enum sql_result rows_end_row(struct rows *rows, struct error *error);

/* Those in memory, with commas between. */
struct span rows_list(const struct rows *rows);

/* Moves those in memory to the file. */
enum sql_result rows_flush(struct rows *rows, struct error *error);
