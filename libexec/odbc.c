/* The helper for a user's database that an ODBC driver reaches. odbc/product.h has what varies. */
#include "common/watchdog.h"
#include "odbc/product.h"
#include "value/json.h"

#include <locale.h>
#include <stdlib.h>

static struct sql_driver driver;
static bool has_table; /* the key table has been found, and `driver` has the statements for it */
static bool is_open;   /* there may be a transaction to roll back */
static int64_t most_silence, timeout_in_force, changed;

static void disconnect(void)
{
    odbc_statements_forget();
    odbc_merges_forget();
    odbc_disconnect();
    has_table = is_open = false;
}

/* Commits or rolls back one step of make_table, since a failed step may spoil its transaction. */
static enum sql_result settle(enum sql_result result, struct error *error)
{
    if (result == SQL_DONE)
        return odbc_end(SQL_COMMIT, error);
    odbc_end(SQL_ROLLBACK, &(struct error){0});
    return result;
}

static enum sql_result make_table(struct error *error)
{
    const struct odbc_product *product = odbc.product;
    enum sql_result result = settle(product->find_table(&driver, error), error);

    if (result != SQL_REFUSED)
        return result;
    result = settle(odbc_execute(error, "%s", product->make_table), error);
    if (result == SQL_REFUSED)
        error_add_context(error, "cannot make the table sagabox_keys");
    /* Another process may have made it first. */
    struct error second;
    if (settle(product->find_table(&driver, &second), &second) == SQL_DONE)
        return SQL_DONE;
    if (result == SQL_DONE)
        *error = second;
    return result == SQL_AGAIN ? SQL_AGAIN : SQL_UNAVAILABLE;
}

static enum sql_result begin(const struct transaction_plan *plan, struct error *error)
{
    enum sql_result result = SQL_DONE;

    /* The table is looked for in a new session, which no user's statement has changed. */
    if (!odbc.handle || (plan->writing && !has_table)) {
        disconnect();
        if (!odbc_connect(plan->address, error))
            return SQL_UNAVAILABLE;
    }
    odbc.writing = plan->writing;
    timeout_in_force = 0;
    watchdog_expect(most_silence = plan->timeout);
    if (plan->writing && !has_table) {
        driver.claim = odbc.product->add_keys;
        if ((result = make_table(error)) != SQL_DONE)
            return result;
        has_table = true;
    }
    is_open = true;
    return odbc.product->begin(plan, error);
}

/*
 * Adds `count` keys, a power of two, in one statement. If one of them is in the table already, each
 * half is tried by itself.
 */
static enum sql_result add_keys(const struct span *keys, size_t count, struct span now,
                                struct result_rows *claimed, struct error *error)
{
    SCOPED_BUFFER text = {0};
    SCOPED_BUFFER values = {0};

    buffer_add_text(&text, odbc.product->add_keys);
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&text, i > 0 ? ", (?, ?)" : "(?, ?)");
        buffer_printf(&values, "%c%.*s,%.*s", i > 0 ? ',' : '[', SPAN_ARGS(keys[i]),
                      SPAN_ARGS(now));
    }
    buffer_add_byte(&values, ']');
    enum sql_result result =
        odbc_statement_run(buffer_text(&text), buffer_span(&values), 0, NULL, &changed, error);
    for (size_t i = 0; result == SQL_DONE && i < count; i++) {
        buffer_add(rows_column(claimed, "key"), keys[i]);
        result = rows_end_row(claimed, error);
    }
    if (result != SQL_REFUSED || !odbc_is_duplicate())
        return result;
    result = SQL_DONE;
    for (size_t i = 0; result == SQL_DONE && count > 1 && i < count; i += count / 2)
        result = add_keys(keys + i, count / 2, now, claimed, error);
    return result;
}

/* Standard SQL cannot insert only the new keys, so this inserts all and looks for duplicates. */
static enum sql_result claim(struct span values, struct result_rows *claimed, struct error *error)
{
    enum sql_result result = SQL_DONE;
    struct span array, now, key, *keys = NULL;
    size_t cursor = 0, count = 0;

    json_next(values, &cursor, NULL, &array);
    json_next(values, &cursor, NULL, &now);
    for (cursor = 0; json_next(array, &cursor, NULL, &key);)
        *APPEND(keys, count) = key;
    /* Few sizes make few statements to prepare. */
    for (size_t done = 0, size = odbc.product->most_keys; result == SQL_DONE && done < count;
         done += size) {
        while (size > count - done)
            size /= 2;
        result = add_keys(keys + done, size, now, claimed, error);
    }
    free(keys);
    return result;
}

/* Sets the time limits for the next statement. */
static enum sql_result limit_time(int64_t timeout, struct error *error)
{
    bool is_new = odbc.product->limit_time && timeout != timeout_in_force;

    watchdog_expect(most_silence);
    timeout_in_force = timeout;
    return is_new ? odbc.product->limit_time(timeout, error) : SQL_DONE;
}

static enum sql_result run(const char *text, struct span values, int64_t timeout,
                           struct result_rows *rows, struct error *error)
{
    const struct odbc_product *product = odbc.product;
    enum sql_result result = limit_time(timeout, error);

    if (result == SQL_DONE)
        result = text == product->add_keys
                     ? claim(values, rows, error)
                     : odbc_statement_run(text, values, product->limit_time ? 0 : timeout, rows,
                                          &changed, error);
    /* The table may have been dropped, or this server may have become a standby. */
    if (result != SQL_DONE && result != SQL_AGAIN && (text == driver.claim || text == driver.sweep))
        has_table = false;
    return result;
}

static enum sql_result run_merged(const char *text, const struct span *values, size_t count,
                                  int64_t timeout, size_t *done, struct error *error)
{
    enum sql_result result = limit_time(timeout, error);

    return result == SQL_DONE ? odbc_run_merged(text, values, count, done, error) : result;
}

/*
 * A SQLSTATE of the class HY comes from the driver, or is the server's code for any failure at all.
 * It does not show that the commit failed, so the outcome is in doubt.
 */
static enum sql_result commit(bool *in_doubt, struct error *error)
{
    watchdog_expect(most_silence);
    enum sql_result result = odbc.product->end(SQL_COMMIT, error);

    is_open = result != SQL_DONE;
    odbc.lost |= is_open && span_starts(span_of(odbc.state), SPAN("HY"));
    *in_doubt = is_open && odbc.lost;
    return *in_doubt ? SQL_AGAIN : result;
}

static void end(void)
{
    watchdog_expect(most_silence);
    if (is_open && odbc.product->end(SQL_ROLLBACK, &(struct error){0}) != SQL_DONE)
        odbc.lost = true;
    is_open = false;
    odbc_queries_forget();
    if (odbc.lost)
        disconnect();
    watchdog_expect(NEVER);
}

int main(void)
{
    /* Drivers convert text to the locale's encoding, and some set the locale again themselves. */
    setenv("LC_ALL", "C.UTF-8", 1);
    setenv("PGCLIENTENCODING", "UTF8", 1);
    setlocale(LC_CTYPE, "");
    driver = (struct sql_driver){.begin = begin,
                                 .run = run,
                                 .run_merged = run_merged,
                                 .commit = commit,
                                 .end = end,
                                 .changed = &changed};
    transact_serve(&driver);
    disconnect();
    return 0;
}
