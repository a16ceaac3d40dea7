#include "statement.h"

#include "columns.h"
#include "product.h"
#include "value/json.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* A longer value is bound as a long type. The limit is that of SQL Server's NVARCHAR. */
enum { CACHED = 32, LONGEST_PLAIN = 4000 };

static struct odbc_statement cache[CACHED];

static void forget(struct odbc_statement *statement)
{
    if (statement->handle)
        SQLFreeHandle(SQL_HANDLE_STMT, statement->handle);
    free(statement->text);
    free(statement->takes_money);
    free(statement->places);
    *statement = (struct odbc_statement){0};
}

void odbc_statements_forget(void)
{
    for (size_t i = 0; i < CACHED; i++)
        forget(&cache[i]);
}

void odbc_queries_forget(void)
{
    for (size_t i = 0; i < CACHED; i++)
        if (cache[i].gives_rows)
            forget(&cache[i]);
}

bool odbc_verb_is(const char *text, const char *const *verbs)
{
    for (; *verbs; verbs++)
        if (strncasecmp(text, *verbs, strlen(*verbs)) == 0 &&
            !isalnum((unsigned char)text[strlen(*verbs)]) && text[strlen(*verbs)] != '_')
            return true;
    return false;
}

static enum sql_result prepare(struct odbc_statement *statement, const char *text,
                               struct error *error)
{
    static const char *const definitions[] = {"ALTER",  "COMMENT", "CREATE",   "DROP", "GRANT",
                                              "RENAME", "REVOKE",  "TRUNCATE", NULL};
    SQLSMALLINT count = 0;

    if (odbc.definitions_commit && odbc_verb_is(text, definitions)) {
        error_fill(error, STATUS_IO, "%.*s cannot be used: this database would commit at once",
                   (int)strcspn(text, " \t\n"), text);
        return SQL_REFUSED;
    }
    enum sql_result result =
        odbc_judge(SQLAllocHandle(SQL_HANDLE_STMT, odbc.handle, &statement->handle), NULL, error);
    SQLHSTMT handle = statement->handle;
    statement->text = span_copy(span_of(text));
    if (result == SQL_DONE)
        result = odbc_judge(SQLPrepare(handle, (SQLCHAR *)text, SQL_NTS), handle, error);
    if (result == SQL_DONE)
        result = odbc_judge(SQLNumParams(handle, &count), handle, error);
    statement->parameters = (size_t)count;
    return result == SQL_DONE && odbc.product->review ? odbc.product->review(statement, error)
                                                      : result;
}

/*
 * Finds the type of each parameter that is NULL, since SQL Server will not convert even a NULL from
 * text to bytes. Its driver answers only while nothing is bound.
 */
static SQLSMALLINT *describe_nulls(const struct odbc_statement *statement,
                                   const struct sql_value *values, struct arena *arena)
{
    SQLSMALLINT *types = arena_new(arena, statement->parameters * sizeof *types), digits, nullable;
    SQLULEN size;

    SQLFreeStmt(statement->handle, SQL_RESET_PARAMS);
    for (SQLUSMALLINT i = 0; i < statement->parameters; i++)
        if (values[i].kind == SQL_VALUE_NULL)
            SQLDescribeParam(statement->handle, i + 1, &types[i], &size, &digits, &nullable);
    return types;
}

static SQLRETURN bind(SQLHSTMT handle, SQLUSMALLINT number, struct sql_value *value,
                      bool wants_bytes, SQLLEN *length)
{
    const struct odbc_product *product = odbc.product;
    bool bytes = wants_bytes || value->kind == SQL_VALUE_BYTES;
    bool is_long = value->text.size > LONGEST_PLAIN;
    int type = bytes ? (is_long ? SQL_LONGVARBINARY : SQL_VARBINARY)
                     : (is_long ? product->long_text_type : product->text_type);

    *length = value->kind == SQL_VALUE_NULL ? SQL_NULL_DATA : (SQLLEN)value->text.size;
    if ((value->kind == SQL_VALUE_INTEGER || value->kind == SQL_VALUE_BOOLEAN) &&
        !product->reads_text) {
        *length = sizeof value->integer;
        return SQLBindParameter(handle, number, SQL_PARAM_INPUT, SQL_C_SBIGINT, SQL_BIGINT, 0, 0,
                                &value->integer, 0, length);
    }
    /* A size that stays the same lets the server keep its plan. */
    return SQLBindParameter(handle, number, SQL_PARAM_INPUT, bytes ? SQL_C_BINARY : SQL_C_CHAR,
                            (SQLSMALLINT)type, MAX(value->text.size, LONGEST_PLAIN), 0,
                            (SQLPOINTER)value->text.data, (SQLLEN)value->text.size, length);
}

enum sql_result odbc_statement_execute(struct odbc_statement *statement, struct sql_value *values,
                                       struct arena *arena, struct error *error)
{
    SQLHSTMT handle = statement->handle;
    SQLLEN *lengths = arena_take(arena, statement->parameters * sizeof *lengths);
    SQLSMALLINT *types =
        odbc.product->types_nulls ? describe_nulls(statement, values, arena) : NULL;
    enum sql_result result = SQL_DONE;

    for (SQLUSMALLINT i = 0; result == SQL_DONE && i < statement->parameters; i++)
        result = odbc_judge(
            bind(handle, i + 1, &values[i], types && odbc_is_binary(types[i]), &lengths[i]), handle,
            error);
    return result == SQL_DONE ? odbc_judge(SQLExecute(handle), handle, error) : result;
}

static struct sql_value *read_values(struct span array, size_t *count, struct arena *arena)
{
    struct span json;

    *count = 0;
    for (size_t cursor = 0; json_next(array, &cursor, NULL, &json);)
        ++*count;
    struct sql_value *values = arena_take(arena, *count * sizeof *values);
    for (size_t cursor = 0, i = 0; json_next(array, &cursor, NULL, &json); i++)
        values[i] = sql_value_read(json, arena);
    return values;
}

static bool check_values(const struct odbc_statement *statement, const struct sql_value *values,
                         size_t count, struct error *error)
{
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += values[i].text.size;
    if (count != statement->parameters)
        return error_set(error, STATUS_IO,
                         "the database takes a :name for part of a string or a comment; in a "
                         "string write a quote as '', and begin a comment with --");
    /* The server would close the connection, which would pass for an outage. */
    return odbc.most_bytes == 0 || bytes <= odbc.most_bytes ||
           error_set(error, STATUS_IO,
                     "the statement's values have %zu bytes, and the server takes only %zu", bytes,
                     odbc.most_bytes);
}

static enum sql_result execute(struct odbc_statement *statement, struct sql_value *values,
                               size_t count, int64_t timeout, struct arena *arena,
                               struct error *error)
{
    if (!check_values(statement, values, count, error))
        return SQL_REFUSED;
    if (timeout != statement->timeout)
        SQLSetStmtAttr(statement->handle, SQL_ATTR_QUERY_TIMEOUT,
                       odbc_number_attribute((SQLULEN)((timeout + SECOND - 1) / SECOND)), 0);
    statement->timeout = timeout;
    return (odbc.product->execute ? odbc.product->execute
                                  : odbc_statement_execute)(statement, values, arena, error);
}

/* A procedure or a trigger may give counts before its rows. The first rows are the ones taken. */
static enum sql_result take_results(struct odbc_statement *statement, struct result_rows *rows,
                                    int64_t *changed, struct error *error)
{
    enum sql_result result = SQL_DONE;
    SQLHSTMT handle = statement->handle;
    SQLRETURN status = SQL_SUCCESS;
    SQLSMALLINT columns = 0;
    size_t results = 0;

    for (; status != SQL_NO_DATA; status = SQLMoreResults(handle), results++) {
        SQLLEN count = -1;
        if ((result = odbc_judge(status, handle, error)) != SQL_DONE)
            return result;
        columns = 0;
        SQLNumResultCols(handle, &columns);
        SQLRowCount(handle, &count);
        *changed = count;
        statement->gives_rows |= columns > 0;
        if (columns > 0 && rows)
            result = odbc_take_rows(handle, (SQLUSMALLINT)columns, rows, error);
        rows = columns > 0 ? NULL : rows;
        if (result != SQL_DONE)
            return result;
    }
    return odbc.product->check_results ? odbc.product->check_results(results, columns > 0, error)
                                       : SQL_DONE;
}

/* The slot that has this statement, or else an empty one. */
static struct odbc_statement *find_slot(const char *text)
{
    static size_t evicted;
    struct odbc_statement *empty = NULL;

    for (struct odbc_statement *slot = cache; slot < cache + CACHED; slot++) {
        if (slot->text && strcmp(slot->text, text) == 0)
            return slot;
        empty = empty || slot->text ? empty : slot;
    }
    if (!empty)
        forget(empty = &cache[evicted++ % CACHED]);
    return empty;
}

enum sql_result odbc_statement_run(const char *text, struct span array, int64_t timeout,
                                   struct result_rows *rows, int64_t *changed, struct error *error)
{
    enum sql_result result = SQL_DONE;
    SCOPED_ARENA arena = {0};
    size_t count;
    struct sql_value *values = read_values(array, &count, &arena);

    if (odbc.product->fit)
        text = odbc.product->fit(text, values, count, &arena);
    struct odbc_statement *statement = find_slot(text);
    /* The last error is cleared, so that a refusal by this module is not mistaken for it. */
    odbc.code = 0;
    odbc.state[0] = '\0';
    if (!statement->text)
        result = prepare(statement, text, error);
    if (result == SQL_DONE)
        result = execute(statement, values, count, timeout, &arena, error);
    if (result == SQL_DONE)
        result = take_results(statement, rows, changed, error);
    /* A statement that has failed is prepared again next time, since its table may have changed. */
    if (result != SQL_DONE)
        forget(statement);
    return result;
}
