/* PostgreSQL, through psqlODBC. */
#include "../common/pg_dialect.h"
#include "../common/pg_place.h"
#include "postgres_casts.h"
#include "product.h"

#include <stdlib.h>

static enum sql_result find_table(struct sql_driver *driver, struct error *error)
{
    SCOPED_BUFFER table = {0};
    enum sql_result result = odbc_ask(PG_FIND_TABLE, NULL, &table, error);

    if (result == SQL_DONE)
        pg_write_statements(driver, buffer_text(&table), false);
    return result;
}

static enum sql_result judge(struct error *error)
{
    (void)error;
    return pg_judge_state(span_of(odbc.state), odbc.writing);
}

static enum sql_result begin(const struct transaction_plan *plan, struct error *error)
{
    SCOPED_BUFFER settings = {0};

    pg_add_settings(&settings, plan);
    /* The data source's own settings may have chosen another encoding. */
    buffer_add_text(&settings, ";SET client_encoding = UTF8");
    return odbc_ask(buffer_text(&settings), NULL, NULL, error);
}

static enum sql_result limit_time(int64_t timeout, struct error *error)
{
    SCOPED_ARENA arena = {0};

    return odbc_ask(pg_limit_time(timeout, &arena), NULL, NULL, error);
}

/* The driver describes money as a float of ten digits, but only until a value has been bound. */
static enum sql_result review(struct odbc_statement *statement, struct error *error)
{
    enum sql_result result = postgres_cast_columns(statement, error);

    statement->takes_money = memory_new(statement->parameters + 1);
    statement->places = memory_new((statement->parameters + 1) * sizeof *statement->places);
    for (SQLUSMALLINT i = 0; result == SQL_DONE && i < statement->parameters; i++) {
        SQLSMALLINT type = 0, unused;
        SQLULEN size = 0;
        result =
            odbc_judge(SQLDescribeParam(statement->handle, i + 1, &type, &size, &unused, &unused),
                       statement->handle, error);
        statement->takes_money[i] = type == SQL_FLOAT && size == 10;
    }
    return result;
}

/* In some locales a point groups thousands, so the server writes the number as money. */
static enum sql_result write_money(struct span *number, struct arena *arena, struct error *error)
{
    struct buffer text = {0};
    enum sql_result result = odbc_ask("SELECT ?::numeric::money::text",
                                      (const char *[]){number->data, NULL}, &text, error);

    *number = arena_keep(&text, arena);
    return result;
}

/*
 * Finds the type of a parameter. The driver describes an array as text, so the server is asked. It
 * knows the statement by a name that the driver has made from its own handle.
 */
static enum sql_result find_place(struct odbc_statement *statement, size_t index,
                                  struct arena *arena, struct error *error)
{
    SCOPED_BUFFER answer = {0};
    SQLHSTMT own = statement->handle;

    SQLGetInfo(odbc.handle, SQL_DRIVER_HSTMT, &own, sizeof own, NULL);
    const char *type = arena_printf(
        arena,
        "SELECT parameter_types[%zu] FROM pg_catalog.pg_prepared_statements WHERE name = '_PLAN%p'",
        index + 1, own);
    enum sql_result result = odbc_ask(
        arena_printf(arena, "SELECT concat(typdelim, typcategory, is_array, oid) FROM (%s) place",
                     pg_place_query(type, arena)),
        NULL, &answer, error);
    const char *text = buffer_text(&answer);
    if (result == SQL_DONE && answer.size > 3)
        statement->places[index] = (struct pg_place){(unsigned)strtoul(text + 3, NULL, 10),
                                                     text[2] == 't', text[1] == 'S', text[0]};
    return result;
}

static enum sql_result fit_array(struct odbc_statement *statement, size_t index,
                                 struct sql_value *value, struct arena *arena, struct error *error)
{
    enum sql_result result =
        statement->places[index].type ? SQL_DONE : find_place(statement, index, arena, error);

    return result == SQL_DONE ? pg_fit(value, statement->places[index], write_money, arena, error)
                              : result;
}

static enum sql_result execute(struct odbc_statement *statement, struct sql_value *values,
                               struct arena *arena, struct error *error)
{
    enum sql_result result = SQL_DONE;

    for (SQLUSMALLINT i = 0; result == SQL_DONE && i < statement->parameters; i++) {
        if (values[i].kind == SQL_VALUE_ARRAY)
            result = fit_array(statement, i, &values[i], arena, error);
        else if (values[i].kind == SQL_VALUE_NUMBER && statement->takes_money[i])
            result = write_money(&values[i].text, arena, error);
        if (result == SQL_DONE && values[i].kind != SQL_VALUE_BYTES &&
            !pg_check_text(values[i].text, error))
            result = SQL_REFUSED;
    }
    return result == SQL_DONE ? odbc_statement_execute(statement, values, arena, error) : result;
}

const struct odbc_product odbc_postgres = {
    .name = "PostgreSQL",
    /* With this Protocol, the driver sets no savepoint before each statement. */
    .attributes = ";Protocol=7.4-1;UseServerSidePrepare=1;Parse=0;BoolsAsChar=0;TrueIsMinus1=0;"
                  "LFConversion=0;ByteaAsLongVarBinary=1;CvtNullDate=0",
    .reads_text = true,
    .text_type = SQL_VARCHAR,
    .long_text_type = SQL_LONGVARCHAR,
    .make_table = PG_MAKE_TABLE,
    .find_table = find_table,
    .judge = judge,
    .begin = begin,
    .end = odbc_end,
    .limit_time = limit_time,
    .review = review,
    .execute = execute,
    .add_zone = postgres_add_zone,
    .zoned_type = "timestamptz",
};
