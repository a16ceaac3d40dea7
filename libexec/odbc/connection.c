#include "connection.h"

#include "../common/watchdog.h"
#include "product.h"

#include <ctype.h>

enum { LOGIN_SECONDS = 10, FIRST_READ = 1024, MOST_RECORDS = 100 };

struct odbc_connection odbc;

/* Leaves out the names of drivers and libraries, in brackets, and puts the rest on one line. */
static void set_cause(struct error *error, const char *message)
{
    while (*message == '[' && strchr(message, ']'))
        message = strchr(message, ']') + 1;
    message += strncmp(message, "ERROR: ", strlen("ERROR: ")) == 0 ? strlen("ERROR: ") : 0;
    const char *end = strstr(message, ";\nError while ");
    error_fill(error, STATUS_IO, "%.*s", (int)(end ? (size_t)(end - message) : strlen(message)),
               message);
    char *to = error->text;
    for (const char *at = to; *at; at++)
        if (!isspace((unsigned char)*at))
            *to++ = *at;
        else if (to > error->text && at[1] && !isspace((unsigned char)at[1]))
            *to++ = ' ';
    *to = '\0';
}

/*
 * Reads the first diagnostic record that is an error, or else the first warning. It returns false
 * if there are no records.
 */
static bool read_error(SQLSMALLINT kind, SQLHANDLE handle, struct error *error)
{
    SQLCHAR state[sizeof odbc.state], message[sizeof error->text];
    SQLINTEGER code;
    SQLSMALLINT record = 1, size;

    for (; record <= MOST_RECORDS && SQL_SUCCEEDED(SQLGetDiagRec(kind, handle, record, state, &code,
                                                                 message, sizeof message, &size));
         record++) {
        bool warns = memcmp(state, "01", 2) == 0;
        if (record == 1 || !warns) {
            memcpy(odbc.state, state, sizeof state);
            odbc.code = code;
            set_cause(error, (const char *)message);
        }
        if (!warns)
            return true;
    }
    return record > 1;
}

static bool is_dead(void)
{
    SQLUINTEGER dead = SQL_CD_FALSE;

    SQLGetConnectAttr(odbc.handle, SQL_ATTR_CONNECTION_DEAD, &dead, 0, NULL);
    return dead == SQL_CD_TRUE;
}

enum sql_result odbc_judge(SQLRETURN status, SQLHSTMT statement, struct error *error)
{
    bool may_fail = status == SQL_SUCCESS_WITH_INFO && odbc.product->warns_of_errors;

    if ((SQL_SUCCEEDED(status) && !may_fail) || status == SQL_NO_DATA)
        return SQL_DONE;
    strcpy(odbc.state, "HY000");
    odbc.code = 0;
    if (!read_error(statement ? SQL_HANDLE_STMT : SQL_HANDLE_DBC,
                    statement ? statement : odbc.handle, error))
        error_fill(error, STATUS_IO, "the ODBC driver has failed, and does not say why");
    if (may_fail && odbc.code == 0)
        return SQL_DONE;
    struct span state = span_of(odbc.state);
    odbc.lost |= (span_starts(state, SPAN("08")) && !span_is(state, "08P01")) ||
                 span_is(state, "HYT01") || span_is(state, "40003") || is_dead();
    return odbc.lost ? SQL_AGAIN : odbc.product->judge(error);
}

static bool open_connection(const char *address, struct error *error)
{
    static SQLHENV environment;
    SQLCHAR name[100] = "";

    if (!environment && SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_ENV, NULL, &environment)))
        SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_DBC, environment, &odbc.handle)))
        return error_set(error, STATUS_IO, "unixODBC cannot start");
    SQLSetConnectAttr(odbc.handle, SQL_ATTR_LOGIN_TIMEOUT, odbc_number_attribute(LOGIN_SECONDS), 0);
    watchdog_expect(LOGIN_SECONDS * SECOND);
    if (!SQL_SUCCEEDED(SQLDriverConnect(odbc.handle, NULL, (SQLCHAR *)address, SQL_NTS, NULL, 0,
                                        NULL, SQL_DRIVER_NOPROMPT))) {
        error_fill(error, STATUS_IO, "the ODBC driver cannot connect, and does not say why");
        read_error(SQL_HANDLE_DBC, odbc.handle, error);
        return false;
    }
    watchdog_keep_alive();
    SQLGetInfo(odbc.handle, SQL_DBMS_NAME, name, sizeof name, NULL);
    odbc.product = odbc_product_named((const char *)name);
    return true;
}

static bool take_over_commits(struct error *error)
{
    SQLUSMALLINT capable = SQL_TC_NONE;

    SQLGetInfo(odbc.handle, SQL_TXN_CAPABLE, &capable, sizeof capable, NULL);
    odbc.definitions_commit = capable != SQL_TC_ALL;
    if (capable == SQL_TC_NONE)
        return error_set(error, STATUS_IO, "this database has no transactions");
    return odbc_judge(SQLSetConnectAttr(odbc.handle, SQL_ATTR_AUTOCOMMIT,
                                        (SQLPOINTER)SQL_AUTOCOMMIT_OFF, SQL_IS_UINTEGER),
                      NULL, error) == SQL_DONE;
}

/*
 * An attribute can mean different things to different drivers. So the first connection only finds
 * out the product, and a second is made with that product's attributes.
 */
bool odbc_connect(const char *address, struct error *error)
{
    const struct odbc_product *expected = odbc.product;
    SCOPED_ARENA arena = {0};
    bool ok = true;

    for (int i = 0; ok && i < 2; i++, expected = odbc.product) {
        const char *attributes = expected ? expected->attributes : "";
        odbc_disconnect();
        ok = open_connection(arena_printf(&arena, "%s%s", address, attributes), error);
        if (ok && strcmp(attributes, odbc.product->attributes) == 0)
            break;
    }
    if (ok && take_over_commits(error))
        return true;
    odbc_disconnect();
    return false;
}

void odbc_disconnect(void)
{
    if (odbc.handle) {
        SQLEndTran(SQL_HANDLE_DBC, odbc.handle, SQL_ROLLBACK);
        SQLDisconnect(odbc.handle);
        SQLFreeHandle(SQL_HANDLE_DBC, odbc.handle);
    }
    odbc = (struct odbc_connection){.product = odbc.product};
}

enum sql_result odbc_finish(SQLHSTMT statement, enum sql_result result, struct error *error)
{
    for (SQLRETURN status;
         result == SQL_DONE && (status = SQLMoreResults(statement)) != SQL_NO_DATA;)
        result = odbc_judge(status, statement, error);
    SQLFreeStmt(statement, SQL_CLOSE);
    return result;
}

enum sql_result odbc_read(SQLHSTMT statement, SQLUSMALLINT column, SQLSMALLINT type,
                          struct buffer *to, bool *is_null, struct error *error)
{
    SQLLEN terminator = type == SQL_C_CHAR;

    for (SQLLEN room = FIRST_READ, left = 0;; room = MAX(2 * room, left)) {
        char *at = buffer_reserve(to, (size_t)(room + terminator));
        SQLRETURN status = SQLGetData(statement, column, type, at, room + terminator, &left);
        if (!SQL_SUCCEEDED(status))
            return odbc_judge(status, statement, error);
        if ((*is_null = left == SQL_NULL_DATA))
            return SQL_DONE;
        bool is_last = left != SQL_NO_TOTAL && left <= room;
        to->size += (size_t)(is_last ? left : room);
        if (is_last)
            return SQL_DONE;
    }
}

enum sql_result odbc_ask(const char *query, const char *const *texts, struct buffer *answer,
                         struct error *error)
{
    SQLHSTMT statement;
    enum sql_result result =
        odbc_judge(SQLAllocHandle(SQL_HANDLE_STMT, odbc.handle, &statement), NULL, error);

    if (result != SQL_DONE)
        return result;
    for (SQLUSMALLINT i = 0; texts && texts[i]; i++)
        SQLBindParameter(statement, i + 1, SQL_PARAM_INPUT, SQL_C_CHAR, SQL_VARCHAR,
                         strlen(texts[i]) + 1, 0, (SQLPOINTER)texts[i], 0, NULL);
    result = odbc_judge(SQLExecDirect(statement, (SQLCHAR *)query, SQL_NTS), statement, error);
    if (result == SQL_DONE && answer) {
        SQLRETURN status = SQLFetch(statement);
        result = SQL_SUCCEEDED(status)
                     ? odbc_read(statement, 1, SQL_C_CHAR, answer, &(bool){false}, error)
                     : odbc_judge(status, statement, error);
    }
    result = odbc_finish(statement, result, error);
    SQLFreeHandle(SQL_HANDLE_STMT, statement);
    return result;
}

enum sql_result odbc_execute(struct error *error, const char *format, ...)
{
    SCOPED_BUFFER text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return odbc_ask(buffer_text(&text), NULL, NULL, error);
}

enum sql_result odbc_end(SQLSMALLINT how, struct error *error)
{
    return odbc_judge(SQLEndTran(SQL_HANDLE_DBC, odbc.handle, how), NULL, error);
}
