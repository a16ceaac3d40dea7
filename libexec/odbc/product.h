/*
 * What ODBC leaves to each database: its settings, its errors, and the SQL for the key table. A
 * product that has no entry of its own is driven by the standard alone.
 */
#pragma once

#include "merge.h"
#include "statement.h"

struct odbc_product {
    const char *name;       /* how SQL_DBMS_NAME begins */
    const char *attributes; /* for the end of the connection string */
    bool warns_of_errors;   /* its driver reports some statements that have failed as warnings */
    bool reads_text;        /* it takes any value as text, and prints floats exactly */
    bool types_nulls;       /* a NULL must be bound with the type of its place */
    SQLSMALLINT text_type, long_text_type;

    /*
     * The start of an INSERT into the key table, to which "(?, ?)" is added for each key. It is
     * NULL if find_table sets the driver's `claim` itself.
     */
    const char *add_keys;
    size_t most_keys;     /* in one such statement; a power of two */
    SQLINTEGER duplicate; /* its code for a key that is there already; 0 for any of the class 23 */
    const char *make_table;
    /* Sets the driver's statements for the key table. It gives SQL_REFUSED if there is no table. */
    enum sql_result (*find_table)(struct sql_driver *driver, struct error *error);

    /* What odbc.state and odbc.code mean on a connection that goes on. It may reword the error. */
    enum sql_result (*judge)(struct error *error);
    enum sql_result (*begin)(const struct transaction_plan *plan, struct error *error);
    enum sql_result (*end)(SQLSMALLINT how, struct error *error);

    /* The rest may be NULL. This sets a time limit for later statements, if the driver cannot. */
    enum sql_result (*limit_time)(int64_t timeout, struct error *error);
    /* Adapts a statement and its values to each other, and gives the text to prepare. */
    const char *(*fit)(const char *text, struct sql_value *values, size_t count,
                       struct arena *arena);
    /* Looks at a statement that has just been prepared, and may prepare another in its place. */
    enum sql_result (*review)(struct odbc_statement *statement, struct error *error);
    /* Stands in for odbc_statement_execute. */
    enum sql_result (*execute)(struct odbc_statement *statement, struct sql_value *values,
                               struct arena *arena, struct error *error);
    /* Finds a failure that the driver has hidden, once all `count` results have been read. */
    enum sql_result (*check_results)(size_t count, bool ends_with_rows, struct error *error);
    /* Fills in the form, if the statement has one that does its work for many messages. */
    enum sql_result (*merge)(const char *text, struct merged_form *form, struct error *error);
    /* Appends the offset from UTC to the text of a column of type `zoned_type`. */
    enum sql_result (*add_zone)(struct buffer *time, struct error *error);
    const char *zoned_type;
};

extern const struct odbc_product odbc_mariadb, odbc_mysql, odbc_postgres;

const struct odbc_product *odbc_product_named(const char *name);

struct odbc_code {
    SQLINTEGER code;
    enum sql_result result;
};

/* Judges the last error by a product's own codes, which end in a 0, or else by its SQLSTATE. */
enum sql_result odbc_judge_code(const struct odbc_code *codes);

/* Whether the last error was for a key that is there already. */
bool odbc_is_duplicate(void);
