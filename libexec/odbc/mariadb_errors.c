#include "mariadb_errors.h"

#include "product.h"

#include <stdlib.h>

enum { COLUMN_CODE = 2, COLUMN_MESSAGE };

static enum sql_result read_first_error(SQLHSTMT handle, struct buffer *code,
                                        struct buffer *message, struct error *error)
{
    enum sql_result result =
        odbc_judge(SQLExecDirect(handle, (SQLCHAR *)"SHOW ERRORS", SQL_NTS), handle, error);
    bool is_null;

    if (result != SQL_DONE)
        return result;
    SQLRETURN status = SQLFetch(handle);
    if (!SQL_SUCCEEDED(status))
        return odbc_judge(status, handle, error);
    result = odbc_read(handle, COLUMN_CODE, SQL_C_CHAR, code, &is_null, error);
    return result == SQL_DONE
               ? odbc_read(handle, COLUMN_MESSAGE, SQL_C_CHAR, message, &is_null, error)
               : result;
}

enum sql_result mariadb_check_results(size_t count, bool ends_with_rows, struct error *error)
{
    SCOPED_BUFFER code = {0}, message = {0};
    SQLHSTMT handle;

    if (count < 2 || !ends_with_rows)
        return SQL_DONE;
    enum sql_result result =
        odbc_judge(SQLAllocHandle(SQL_HANDLE_STMT, odbc.handle, &handle), NULL, error);
    if (result != SQL_DONE)
        return result;
    result = read_first_error(handle, &code, &message, error);
    SQLFreeHandle(SQL_HANDLE_STMT, handle);
    if (result != SQL_DONE || code.size == 0)
        return result;
    /* SHOW ERRORS gives no SQLSTATE, so the error is judged by its code alone. */
    strcpy(odbc.state, "HY000");
    odbc.code = (SQLINTEGER)strtol(buffer_text(&code), NULL, 10);
    error_fill(error, STATUS_IO, "%s", buffer_text(&message));
    return odbc.product->judge(error);
}
