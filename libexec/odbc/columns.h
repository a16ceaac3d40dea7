/* Turns a statement's rows into JSON, as common/sql_value.h describes. */
#pragma once

#include "connection.h"

static inline bool odbc_is_binary(SQLLEN type)
{
    return type == SQL_BINARY || type == SQL_VARBINARY || type == SQL_LONGVARBINARY;
}

/* Fetches all the rows of the result at hand, which has `count` columns. */
enum sql_result odbc_take_rows(SQLHSTMT statement, SQLUSMALLINT count, struct result_rows *rows,
                               struct error *error);
