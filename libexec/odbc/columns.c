#include "columns.h"

#include "product.h"

#include <strings.h>

enum column_form {
    COLUMN_TEXT,
    COLUMN_BYTES,
    COLUMN_BOOLEAN,
    COLUMN_NUMBER,
    COLUMN_FLOAT,
    COLUMN_DOUBLE,
    COLUMN_ZONED, /* an instant, which the driver gives as the session's local time */
};

struct odbc_column {
    char name[1024];
    enum column_form form;
};

static bool is_zoned(SQLHSTMT statement, SQLUSMALLINT number)
{
    char type[32] = "";

    SQLColAttribute(statement, number, SQL_DESC_TYPE_NAME, type, sizeof type, NULL, NULL);
    return odbc.product->zoned_type && strcasecmp(type, odbc.product->zoned_type) == 0;
}

static enum column_form form_of(SQLHSTMT statement, SQLUSMALLINT number, SQLSMALLINT type)
{
    switch (type) {
    case SQL_BIT:
        return COLUMN_BOOLEAN;
    case SQL_TINYINT:
    case SQL_SMALLINT:
    case SQL_INTEGER:
    case SQL_BIGINT:
    case SQL_NUMERIC:
    case SQL_DECIMAL:
        return COLUMN_NUMBER;
    case SQL_REAL:
        return odbc.product->reads_text ? COLUMN_NUMBER : COLUMN_FLOAT;
    case SQL_FLOAT:
    case SQL_DOUBLE:
        return odbc.product->reads_text ? COLUMN_NUMBER : COLUMN_DOUBLE;
    case SQL_TYPE_TIMESTAMP:
        return is_zoned(statement, number) ? COLUMN_ZONED : COLUMN_TEXT;
    default:
        return odbc_is_binary(type) ? COLUMN_BYTES : COLUMN_TEXT;
    }
}

/* Reads a boolean or a float in binary, since drivers round a float that they print as text. */
static enum sql_result add_fixed(SQLHSTMT statement, SQLUSMALLINT number, enum column_form form,
                                 struct buffer *to, struct error *error)
{
    union {
        unsigned char truth;
        float single;
        double real;
    } value = {.real = 0};
    int type = form == COLUMN_BOOLEAN ? SQL_C_BIT
               : form == COLUMN_FLOAT ? SQL_C_FLOAT
                                      : SQL_C_DOUBLE;
    SQLLEN size = 0;
    enum sql_result result =
        odbc_judge(SQLGetData(statement, number, (SQLSMALLINT)type, &value, sizeof value, &size),
                   statement, error);

    if (size == SQL_NULL_DATA)
        buffer_add_text(to, "null");
    else if (form == COLUMN_BOOLEAN)
        buffer_add_text(to, value.truth ? "true" : "false");
    else
        sql_add_real(to, form == COLUMN_FLOAT ? value.single : value.real, form == COLUMN_FLOAT);
    return result;
}

static enum sql_result add_column(SQLHSTMT statement, SQLUSMALLINT number,
                                  const struct odbc_column *column, struct buffer *to,
                                  struct error *error)
{
    static struct buffer value;
    enum column_form form = column->form;
    bool is_null = false;

    if (form == COLUMN_BOOLEAN || form == COLUMN_FLOAT || form == COLUMN_DOUBLE)
        return add_fixed(statement, number, form, to, error);
    value.size = 0;
    enum sql_result result =
        odbc_read(statement, number, form == COLUMN_BYTES ? SQL_C_BINARY : SQL_C_CHAR, &value,
                  &is_null, error);
    if (result == SQL_DONE && form == COLUMN_ZONED && !is_null)
        result = odbc.product->add_zone(&value, error);
    if (result != SQL_DONE)
        return result;
    if (is_null)
        buffer_add_text(to, "null");
    else if (form == COLUMN_BYTES)
        sql_add_bytes(to, buffer_span(&value));
    else if (form == COLUMN_NUMBER)
        sql_add_number(to, buffer_span(&value));
    else if (!sql_add_text(to, buffer_span(&value), column->name, error))
        return SQL_REFUSED;
    return SQL_DONE;
}

enum sql_result odbc_take_rows(SQLHSTMT statement, SQLUSMALLINT count, struct result_rows *rows,
                               struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct odbc_column *columns = arena_new(&arena, count * sizeof *columns);
    enum sql_result result = SQL_DONE;

    for (SQLUSMALLINT i = 0; result == SQL_DONE && i < count; i++) {
        SQLSMALLINT type = 0, unused;
        result = odbc_judge(SQLDescribeCol(statement, i + 1, (SQLCHAR *)columns[i].name,
                                           sizeof columns[i].name, &unused, &type, &(SQLULEN){0},
                                           &unused, &unused),
                            statement, error);
        columns[i].form = form_of(statement, i + 1, type);
    }
    for (SQLRETURN status; result == SQL_DONE && (status = SQLFetch(statement)) != SQL_NO_DATA;) {
        result = odbc_judge(status, statement, error);
        for (SQLUSMALLINT i = 0; result == SQL_DONE && i < count; i++)
            result = add_column(statement, i + 1, &columns[i], rows_column(rows, columns[i].name),
                                error);
        if (result == SQL_DONE)
            result = rows_end_row(rows, error);
    }
    return result;
}
