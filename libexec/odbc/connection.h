/*
 * The helper's one ODBC connection, and what its errors mean. All text is UTF-8, through the narrow
 * functions: the helper runs in a UTF-8 locale, and tells the drivers that do not go by that.
 */
#pragma once

#include "../common/transact.h"

#include <sql.h>
#include <sqlext.h>

struct odbc_connection {
    SQLHDBC handle; /* NULL while there is none */
    const struct odbc_product *product;
    bool definitions_commit; /* a statement such as CREATE would end the transaction */
    size_t most_bytes;       /* that a statement's values may have, or 0 */
    bool writing;            /* the current transaction may write */
    bool is_merging;         /* the statement at hand is for many messages */
    bool lost;               /* the connection is of no more use */

    /* These are of the last error. */
    char state[SQL_SQLSTATE_SIZE + 1];
    SQLINTEGER code;
};

extern struct odbc_connection odbc;

/* Connects, with no automatic commits, and finds out which product answers. */
bool odbc_connect(const char *address, struct error *error);
void odbc_disconnect(void);

/* What a call's status means. `statement` is NULL for a call on the connection. */
enum sql_result odbc_judge(SQLRETURN status, SQLHSTMT statement, struct error *error);

/* Passes over a statement's remaining results, any of which may be an error, and closes them. */
enum sql_result odbc_finish(SQLHSTMT statement, enum sql_result result, struct error *error);

/* Appends a column of the row at hand, as SQL_C_CHAR or SQL_C_BINARY. */
enum sql_result odbc_read(SQLHSTMT statement, SQLUSMALLINT column, SQLSMALLINT type,
                          struct buffer *to, bool *is_null, struct error *error);

/* Runs a statement of our own. */
PRINTF(2, 3) enum sql_result odbc_execute(struct error *error, const char *format, ...);

/*
 * Runs a query of our own, and appends its first value to `answer` unless that is NULL. `texts` are
 * bound to its parameters; the list ends in a NULL, or is NULL.
 */
enum sql_result odbc_ask(const char *query, const char *const *texts, struct buffer *answer,
                         struct error *error);

/* `how` is SQL_COMMIT or SQL_ROLLBACK. */
enum sql_result odbc_end(SQLSMALLINT how, struct error *error);

/* ODBC passes an attribute that is a number in a pointer. */
static inline SQLPOINTER odbc_number_attribute(SQLULEN number)
{
    return (SQLPOINTER)number; /* NOLINT(performance-no-int-to-ptr) */
}
