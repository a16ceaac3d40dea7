/* The entries for a database that is driven by standard ODBC alone, and for SQL Server. */
#include "product.h"

#include <inttypes.h>

#define ADD_KEYS "INSERT INTO sagabox_keys (\"key\", \"at\") VALUES "

enum sql_result odbc_judge_code(const struct odbc_code *codes)
{
    struct span state = span_of(odbc.state);

    for (; codes->code != 0; codes++)
        if (codes->code == odbc.code)
            return codes->result;
    if (span_is(state, "HYT00"))
        return SQL_TIMED_OUT;
    if (span_is(state, "HY001") || span_starts(state, SPAN("57")) || span_starts(state, SPAN("58")))
        return SQL_UNAVAILABLE;
    return span_starts(state, SPAN("40")) && !span_is(state, "40002") ? SQL_AGAIN : SQL_REFUSED;
}

bool odbc_is_duplicate(void)
{
    return odbc.product->duplicate ? odbc.code == odbc.product->duplicate
                                   : span_starts(span_of(odbc.state), SPAN("23"));
}

static enum sql_result judge_standard(struct error *error)
{
    (void)error;
    return odbc_judge_code(&(struct odbc_code){0});
}

static enum sql_result find_standard_table(struct sql_driver *driver, struct error *error)
{
    driver->recall = "SELECT \"response\" FROM sagabox_keys WHERE \"key\" = ?";
    driver->remember = "UPDATE sagabox_keys SET \"response\" = ? WHERE \"key\" = ?";
    driver->sweep = "DELETE FROM sagabox_keys WHERE \"at\" < ?";
    return odbc_execute(error, "SELECT \"key\" FROM sagabox_keys WHERE 0 = 1");
}

/* A database that lacks a level gets the next stricter one. */
static enum sql_result begin_standard(const struct transaction_plan *plan, struct error *error)
{
    static const SQLUINTEGER levels[] = {[SQL_ISOLATION_READ_COMMITTED] = SQL_TXN_READ_COMMITTED,
                                         [SQL_ISOLATION_REPEATABLE_READ] = SQL_TXN_REPEATABLE_READ,
                                         [SQL_ISOLATION_SERIALIZABLE] = SQL_TXN_SERIALIZABLE};
    SQLUINTEGER level = levels[plan->isolation], offered = 0;

    if (level == 0)
        SQLGetInfo(odbc.handle, SQL_DEFAULT_TXN_ISOLATION, &level, sizeof level, NULL);
    SQLGetInfo(odbc.handle, SQL_TXN_ISOLATION_OPTION, &offered, sizeof offered, NULL);
    level = MAX(level, SQL_TXN_READ_COMMITTED);
    /* The levels are bits, the strictest highest. */
    while (level < SQL_TXN_SERIALIZABLE && !(offered & level))
        level *= 2;
    return odbc_judge(SQLSetConnectAttr(odbc.handle, SQL_ATTR_TXN_ISOLATION,
                                        odbc_number_attribute(level), SQL_IS_UINTEGER),
                      NULL, error);
}

static const struct odbc_product standard = {
    .name = "",
    .attributes = "",
    .text_type = SQL_VARCHAR,
    .long_text_type = SQL_LONGVARCHAR,
    .add_keys = ADD_KEYS,
    .most_keys = 1,
    .make_table = "CREATE TABLE sagabox_keys (\"key\" VARCHAR(64) NOT NULL PRIMARY KEY, "
                  "\"at\" NUMERIC(18) NOT NULL, \"response\" CLOB)",
    .find_table = find_standard_table,
    .judge = judge_standard,
    .begin = begin_standard,
    .end = odbc_end,
};

static enum sql_result judge_sql_server(struct error *error)
{
    static const struct odbc_code codes[] = {
        {1205, SQL_AGAIN},        /* a deadlock */
        {3960, SQL_AGAIN},        /* a conflict between snapshots */
        {1222, SQL_UNAVAILABLE},  /* the wait for a lock has ended */
        {701, SQL_UNAVAILABLE},   /* no memory */
        {1105, SQL_UNAVAILABLE},  /* the files are full */
        {9002, SQL_UNAVAILABLE},  /* the log is full */
        {3906, SQL_UNAVAILABLE},  /* the database is read-only */
        {40197, SQL_UNAVAILABLE}, /* these three are Azure's, while it moves or is busy */
        {40501, SQL_UNAVAILABLE}, {40613, SQL_UNAVAILABLE}, {0},
    };

    (void)error;
    return odbc_judge_code(codes);
}

static enum sql_result find_sql_server_table(struct sql_driver *driver, struct error *error)
{
    enum sql_result result = odbc_execute(error, "SET QUOTED_IDENTIFIER ON");

    if (result == SQL_DONE)
        result = find_standard_table(driver, error);
    driver->sweep = "DELETE TOP (4000) FROM sagabox_keys WHERE \"at\" < ?";
    return result;
}

/*
 * With XACT_ABORT, a key that is there already would end the transaction. Without ANSI_WARNINGS a
 * long string is cut as it is stored, and past TEXTSIZE as it is read.
 */
static enum sql_result begin_sql_server(const struct transaction_plan *plan, struct error *error)
{
    enum sql_result result = begin_standard(plan, error);

    return result != SQL_DONE
               ? result
               : odbc_execute(error,
                              "SET LOCK_TIMEOUT %" PRId64 "; SET XACT_ABORT OFF; SET NOCOUNT OFF; "
                              "SET ANSI_WARNINGS ON; SET TEXTSIZE 2147483647; SET DATEFORMAT ymd",
                              plan->patience);
}

static const struct odbc_product sql_server = {
    .name = "Microsoft SQL Server",
    .attributes = ";ClientCharset=UTF-8", /* FreeTDS's; Microsoft's driver goes by the locale */
    .types_nulls = true,
    .text_type = SQL_WVARCHAR,
    .long_text_type = SQL_WLONGVARCHAR,
    .add_keys = ADD_KEYS,
    .most_keys = 512, /* a statement may have 1,000 rows and 2,100 parameters */
    .duplicate = 2627,
    /* Text is bound as NVARCHAR, and so would not be looked up in an index of VARCHAR. */
    .make_table = "CREATE TABLE sagabox_keys (\"key\" NVARCHAR(64) COLLATE Latin1_General_BIN2 "
                  "NOT NULL PRIMARY KEY, \"at\" BIGINT NOT NULL, \"response\" NVARCHAR(MAX) NULL); "
                  "CREATE INDEX sagabox_keys_at ON sagabox_keys (\"at\")",
    .find_table = find_sql_server_table,
    .judge = judge_sql_server,
    .begin = begin_sql_server,
    .end = odbc_end,
};

const struct odbc_product *odbc_product_named(const char *name)
{
    static const struct odbc_product *const products[] = {&odbc_mariadb, &odbc_mysql,
                                                          &odbc_postgres, &sql_server};

    for (size_t i = 0; i < COUNT_OF(products); i++)
        if (span_starts(span_of(name), span_of(products[i]->name)))
            return products[i];
    return &standard;
}
