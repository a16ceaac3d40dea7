/* Prepared statements, which are kept for reuse, and the values that are bound to them. */
#pragma once

#include "../common/sql_value.h"
#include "connection.h"

struct odbc_statement {
    char *text; /* as it was asked for */
    SQLHSTMT handle;
    size_t parameters;
    bool *takes_money;       /* for each parameter, if the product has said; else NULL */
    struct pg_place *places; /* likewise; each is zeroed until an array is bound there */
    bool gives_rows;
    int64_t timeout; /* that the driver has been given */
};

/* Runs a statement as sql_driver's `run` does. *changed is the number of rows changed, or -1. */
enum sql_result odbc_statement_run(const char *text, struct span array, int64_t timeout,
                                   struct result_rows *rows, int64_t *changed, struct error *error);

/* Binds a value to each parameter, and leaves any results to be read. */
enum sql_result odbc_statement_execute(struct odbc_statement *statement, struct sql_value *values,
                                       struct arena *arena, struct error *error);

/* Whether a statement's first word is one of these, which end in a NULL. */
bool odbc_verb_is(const char *text, const char *const *verbs);

/*
 * Call this after each transaction, since a driver keeps a query's old columns when its table has
 * changed.
 */
void odbc_queries_forget(void);

/* Call this before the connection is closed. */
void odbc_statements_forget(void);
