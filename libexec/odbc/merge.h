/* Running one statement for many messages at once, since each round trip costs more than a row. */
#pragma once

#include "connection.h"

/* The merged statement is `head`, `term` for each message with `separator` between, and `tail`. */
struct merged_form {
    struct buffer head, term, tail;
    const char *separator; /* NULL if the statement cannot be merged */
    bool needs_integers;   /* it has one parameter, and is right only if that is an integer */
};

/* Does what sql_driver's `run_merged` does. */
enum sql_result odbc_run_merged(const char *text, const struct span *values, size_t count,
                                size_t *done, struct error *error);

/* Call this before the connection is closed. */
void odbc_merges_forget(void);
