/*
 * MariaDB, and MySQL. Many statements make them commit what came before, also from inside a
 * procedure. In an XA transaction they refuse those instead, so each of ours is one, which is
 * committed in one phase and so is never left prepared.
 */
#include "base/random.h"
#include "mariadb_errors.h"
#include "mariadb_merge.h"
#include "mariadb_numbers.h"
#include "mariadb_time.h"
#include "product.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { CODE_WOULD_COMMIT = 1399, PACKET_OVERHEAD = 1024 };

static char branch[32]; /* the XA transaction's id, while there is one */

static enum sql_result judge(struct error *error)
{
    static const struct odbc_code codes[] = {
        {1020, SQL_AGAIN},       /* a row has changed since it was read */
        {1213, SQL_AGAIN},       /* a deadlock */
        {1614, SQL_AGAIN},       /* a deadlock has rolled the XA transaction back */
        {1615, SQL_AGAIN},       /* the statement must be prepared again */
        {2057, SQL_AGAIN},       /* its columns have changed since it was prepared */
        {1969, SQL_TIMED_OUT},   /* MariaDB's time limit */
        {3024, SQL_TIMED_OUT},   /* MySQL's */
        {1205, SQL_UNAVAILABLE}, /* the wait for a lock has ended */
        {1021, SQL_UNAVAILABLE}, /* the disk is full */
        {1114, SQL_UNAVAILABLE}, /* the table is full */
        {1030, SQL_UNAVAILABLE}, /* the storage engine has failed */
        {1041, SQL_UNAVAILABLE}, /* no memory */
        {1226, SQL_UNAVAILABLE}, /* the user's quota is spent */
        {1461, SQL_UNAVAILABLE}, /* too many statements are prepared */
        {1290, SQL_UNAVAILABLE}, /* the server is read-only */
        {1836, SQL_UNAVAILABLE}, /* so is the storage engine */
        {1317, SQL_UNAVAILABLE}, /* an operator has ended the statement */
        {1927, SQL_UNAVAILABLE}, /* or the connection */
        {0},
    };

    if (odbc.code == CODE_WOULD_COMMIT)
        error_fill(
            error, STATUS_IO,
            "the statement would commit or roll back the transaction; only sagabox may do that");
    return odbc_judge_code(codes);
}

static enum sql_result find_table(struct sql_driver *driver, struct error *error)
{
    driver->recall = "SELECT response FROM sagabox_keys WHERE `key` = ? LOCK IN SHARE MODE";
    driver->remember = "UPDATE sagabox_keys SET response = ? WHERE `key` = ?";
    driver->sweep = "DELETE FROM sagabox_keys WHERE at < ? LIMIT 5000";
    return odbc_execute(error, "SELECT `key` FROM sagabox_keys LIMIT 0");
}

/*
 * Without these modes the server would cut or replace values that do not fit, and a zero id. The
 * statement has no empty string, since one of the modes that it ends makes those NULL.
 */
static enum sql_result set_up_session(struct error *error)
{
    SCOPED_BUFFER packet = {0};
    enum sql_result result = odbc_execute(
        error,
        "SET sql_mode = CONCAT(REPLACE(REPLACE(@@sql_mode, 'EMPTY_STRING_IS_NULL', ','), "
        "'PAD_CHAR_TO_FULL_LENGTH', ','), ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'), "
        "sql_select_limit = 18446744073709551615, completion_type = 0%s",
        /* With this setting the server frees our locks if this host dies. */
        odbc.product == &odbc_mariadb ? ", idle_transaction_timeout = 120" : "");

    if (result == SQL_DONE)
        result = odbc_ask("SELECT @@max_allowed_packet", NULL, &packet, error);
    if (result == SQL_DONE)
        odbc.most_bytes =
            MAX(strtoul(buffer_text(&packet), NULL, 10), 2 * PACKET_OVERHEAD) - PACKET_OVERHEAD;
    return result;
}

static enum sql_result begin(const struct transaction_plan *plan, struct error *error)
{
    int64_t seconds = MAX(plan->patience / SECOND, 1);
    enum sql_result result = odbc.most_bytes > 0 ? SQL_DONE : set_up_session(error);
    bool isolates = plan->isolation != SQL_ISOLATION_DEFAULT;

    if (result == SQL_DONE)
        result = odbc_execute(
            error, "SET innodb_lock_wait_timeout = %" PRId64 ", lock_wait_timeout = %" PRId64 "%s",
            seconds, seconds,
            odbc.product == &odbc_mariadb ? ", max_statement_time = DEFAULT" : "");
    if (result == SQL_DONE && (isolates || !plan->writing))
        result =
            odbc_execute(error, "SET TRANSACTION READ %s%s%s", plan->writing ? "WRITE" : "ONLY",
                         isolates ? ", ISOLATION LEVEL " : "", sql_isolation_name(plan->isolation));
    if (result != SQL_DONE)
        return result;
    snprintf(branch, sizeof branch, "'sagabox-%016" PRIx64 "'", random_id());
    return odbc_execute(error, "XA START %s", branch);
}

static enum sql_result end(SQLSMALLINT how, struct error *error)
{
    if (!*branch)
        return odbc_end(how, error);
    /* After a deadlock XA END fails, but XA ROLLBACK must still be sent. */
    enum sql_result result = odbc_execute(error, "XA END %s", branch);
    if (how == SQL_ROLLBACK)
        result = odbc_execute(error, "XA ROLLBACK %s", branch);
    else if (result == SQL_DONE)
        result = odbc_execute(error, "XA COMMIT %s ONE PHASE", branch);
    if (result == SQL_DONE || how == SQL_ROLLBACK || odbc.lost)
        *branch = '\0';
    return result;
}

static enum sql_result limit_time(int64_t timeout, struct error *error)
{
    return timeout ? odbc_execute(error, "SET max_statement_time = %" PRId64 " / 1000", timeout)
                   : odbc_execute(error, "SET max_statement_time = DEFAULT");
}

static bool is_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

/* Takes a name, which may be in quotes, or else one character. */
static struct span take_word(const char **at, bool *quoted)
{
    const char *start = *at, *end = start;

    if ((*quoted = (*start == '`' || *start == '"') && (end = strchr(start + 1, *start)))) {
        *at = end + 1;
        return (struct span){start + 1, (size_t)(end - start - 1)};
    }
    for (end = start; is_word(*end);)
        end++;
    *at = end + (end == start);
    return (struct span){start, (size_t)(end - start)};
}

static enum sql_result check_table(const char *schema, const char *table, struct error *error)
{
    SCOPED_BUFFER engine = {0};
    enum sql_result result =
        odbc_ask("SELECT engine FROM information_schema.tables JOIN information_schema.engines "
                 "USING (engine) WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) "
                 "AND table_name = ? AND transactions <> 'YES'",
                 (const char *[]){schema, table, NULL}, &engine, error);

    if (result != SQL_DONE || engine.size == 0)
        return result;
    error_fill(error, STATUS_IO,
               "the table %s is %s, which has no transactions, so a row could be written twice; "
               "ALTER TABLE %s ENGINE = InnoDB mends that",
               table, buffer_text(&engine), table);
    return SQL_REFUSED;
}

static const char *const changes[] = {"INSERT", "REPLACE", "UPDATE", "DELETE", NULL};

/* The tables that a statement changes are among the names before its first clause. */
static enum sql_result review(struct odbc_statement *statement, struct error *error)
{
    static const char *const clauses[] = {"SELECT", "SET", "VALUE", "VALUES", "WHERE", NULL};
    static const char *const fillers[] = {"FROM", "INTO", NULL};
    enum sql_result result = SQL_DONE;
    SCOPED_ARENA arena = {0};
    const char *at = statement->text, *schema = "";
    bool quoted;

    if (!odbc_verb_is(at, changes))
        return SQL_DONE;
    take_word(&at, &quoted);
    while (result == SQL_DONE && *at && *at != '(') {
        const char *word = arena_text(&arena, take_word(&at, &quoted));
        if (!quoted && odbc_verb_is(word, clauses))
            break;
        if (*word && *at != '.' && (quoted || !odbc_verb_is(word, fillers)))
            result = check_table(schema, word, error);
        if (*word)
            schema = *at == '.' ? word : "";
    }
    return result;
}

/* Only a single change is undone as a whole when it fails, and so can be tried again. */
static enum sql_result execute(struct odbc_statement *statement, struct sql_value *values,
                               struct arena *arena, struct error *error)
{
    enum sql_result result = odbc_statement_execute(statement, values, arena, error);

    return result == SQL_REFUSED && !odbc.is_merging && odbc_verb_is(statement->text, changes)
               ? mariadb_retry_in_local_time(statement, values, arena, error)
               : result;
}

/*
 * A driver that connected again by itself would lose the session's settings. The key's collation
 * is binary, so that the server's own cannot make two keys equal.
 */
#define LIKE_MYSQL                                                                                 \
    .attributes = ";CHARSET=utf8mb4;AUTO_RECONNECT=0", .warns_of_errors = true,                    \
    .text_type = SQL_VARCHAR, .long_text_type = SQL_VARCHAR,                                       \
    .add_keys = "INSERT INTO sagabox_keys (`key`, at) VALUES ", .most_keys = 1024,                 \
    .duplicate = 1062,                                                                             \
    .make_table = "CREATE TABLE IF NOT EXISTS sagabox_keys ("                                      \
                  "`key` VARCHAR(64) CHARACTER SET ascii COLLATE ascii_bin NOT NULL PRIMARY KEY, " \
                  "at BIGINT NOT NULL, response LONGTEXT CHARACTER SET utf8mb4, INDEX (at)) "      \
                  "ENGINE = InnoDB",                                                               \
    .find_table = find_table, .judge = judge, .begin = begin, .end = end, .review = review,        \
    .fit = mariadb_fit_numbers, .execute = execute, .check_results = mariadb_check_results,        \
    .add_zone = mariadb_add_zone, .zoned_type = "timestamp"

const struct odbc_product odbc_mariadb = {"MariaDB", LIKE_MYSQL, .limit_time = limit_time,
                                          .merge = mariadb_merge};
const struct odbc_product odbc_mysql = {"MySQL", LIKE_MYSQL};
