/*
 * The helper for a user's PostgreSQL database. It keeps nothing in the session from one
 * transaction to the next, so that a pooler may stand in between.
 */
#include "base/memory.h"
#include "common/transact.h"
#include "db/postgres/libpq.h"
#include "value/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* These numbers are fixed, but only the server's own headers name them. */
enum {
    TYPE_BOOL = 16,
    TYPE_BYTEA = 17,
    TYPE_INT8 = 20,
    TYPE_INT2 = 21,
    TYPE_INT4 = 23,
    TYPE_JSON = 114,
    TYPE_FLOAT4 = 700,
    TYPE_FLOAT8 = 701,
    TYPE_NUMERIC = 1700,
    TYPE_JSONB = 3802,
};

static PGconn *connection;
static struct sql_driver driver;
static bool has_table; /* and so the driver has its statements */
static bool writing;
static bool answered;          /* the last error was the server's own, and its session goes on */
static struct buffer prepared; /* the text of the unnamed statement, while there is one */
static int64_t timeout_in_force;

/* It is the server that keeps time-outs, so one that has frozen must be hung up on. */
enum { GRACE_SECONDS = 5 };
static unsigned most_silence; /* in seconds, or 0 */
static volatile sig_atomic_t line;

static void hang_up(int number)
{
    (void)number;
    shutdown(line, SHUT_RDWR);
}

static void expect_answer(void)
{
    line = PQsocket(connection);
    alarm(most_silence);
}

static void set_cause(struct error *error, const char *cause)
{
    error_fill(error, STATUS_IO, "%s", cause);
    libpq_unfold(error->text);
}

static enum sql_result judge_state(struct span state)
{
    static const struct {
        const char *prefix;
        enum sql_result result;
    } classes[] = {
        {"08P01", SQL_REFUSED},     {"08", SQL_UNAVAILABLE},
        {"40", SQL_AGAIN},          {"53", SQL_UNAVAILABLE},
        {"55P03", SQL_UNAVAILABLE}, {"57014", SQL_TIMED_OUT},
        {"57", SQL_UNAVAILABLE},    {"58", SQL_UNAVAILABLE},
        {"XX000", SQL_REFUSED}, /* what extensions give for bad data, unless they choose a code */
        {"XX", SQL_UNAVAILABLE},
    };

    if (!answered)
        return SQL_AGAIN;
    /* Where we have not asked for a read-only transaction, the server is a standby for now. */
    if (writing && span_is(state, "25006"))
        return SQL_UNAVAILABLE;
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (span_starts(state, span_of(classes[i].prefix)))
            return classes[i].result;
    return SQL_REFUSED;
}

/* Frees the answer. */
static enum sql_result judge(PGresult *answer, struct error *error)
{
    ExecStatusType status = PQresultStatus(answer);
    enum sql_result result = SQL_DONE;

    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && status != PGRES_SINGLE_TUPLE) {
        const char *cause = PQresultErrorField(answer, PG_DIAG_MESSAGE_PRIMARY);
        const char *severity = PQresultErrorField(answer, PG_DIAG_SEVERITY_NONLOCALIZED);
        set_cause(error, cause ? cause : PQerrorMessage(connection));
        /* Anything worse than an error ends the session, whatever its code. */
        answered = span_is(span_of(severity), "ERROR") && PQstatus(connection) == CONNECTION_OK;
        result = judge_state(span_of(PQresultErrorField(answer, PG_DIAG_SQLSTATE)));
    }
    PQclear(answer);
    return result;
}

PRINTF(2, 3) static enum sql_result execute(struct error *error, const char *format, ...)
{
    SCOPED_BUFFER text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    prepared.size = 0;
    expect_answer();
    enum sql_result result = judge(PQexec(connection, buffer_text(&text)), error);
    return result;
}

static bool connect_to(const char *url, struct error *error)
{
    static const struct libpq_timeouts timeouts = {10 * SECOND, 30 * SECOND, 10 * SECOND, MINUTE};

    if (!libpq_load(error))
        return false;
    PQfinish(connection);
    connection = libpq_connect(url, timeouts, writing);
    has_table = false;
    if (PQstatus(connection) != CONNECTION_OK)
        set_cause(error, PQerrorMessage(connection));
    return PQstatus(connection) == CONNECTION_OK;
}

static void write_statements(const char *table)
{
    static struct arena arena;

    arena_reset(&arena);
    driver.claim = arena_printf(&arena,
                                "INSERT INTO %s (key, at) SELECT json_array_elements_text($1), $2 "
                                "ON CONFLICT DO NOTHING RETURNING key",
                                table);
    driver.recall = arena_printf(&arena, "SELECT response FROM %s WHERE key = $1", table);
    /* An UPDATE may scan the table, and so put unrelated serializable transactions in conflict. */
    driver.remember = arena_printf(&arena,
                                   "INSERT INTO %s (key, at, response) VALUES ($2, 0, $1) "
                                   "ON CONFLICT (key) DO UPDATE SET response = excluded.response",
                                   table);
    driver.sweep = arena_printf(&arena,
                                "DELETE FROM %s WHERE key = ANY (ARRAY(SELECT key FROM %s "
                                "WHERE at < $1 ORDER BY at LIMIT 5000 FOR UPDATE SKIP LOCKED))",
                                table, table);
}

/* It is named with its schema from now on, since a user's statement may set the search path. */
static enum sql_result find_table(struct error *error)
{
    expect_answer();
    PGresult *answer = PQexec(connection, "SELECT relnamespace::regnamespace || '.sagabox_keys' "
                                          "FROM pg_class WHERE oid = 'sagabox_keys'::regclass");

    has_table = PQntuples(answer) > 0;
    if (has_table)
        write_statements(PQgetvalue(answer, 0, 0));
    return judge(answer, error);
}

/* Even IF NOT EXISTS needs the right to create, and fails if two do it at once. */
static enum sql_result make_table(struct error *error)
{
    enum sql_result result = find_table(error);

    if (result != SQL_REFUSED)
        return result;
    result =
        execute(error, "SELECT pg_advisory_xact_lock(hashtext('sagabox_keys'));%s", TRANSACT_TABLE);
    if (result == SQL_REFUSED)
        error_add_context(error, "cannot make the table sagabox_keys");
    return result == SQL_DONE ? find_table(error) : result;
}

static enum sql_result begin(const struct transaction_plan *plan, struct error *error)
{
    enum sql_result result = SQL_DONE;

    writing = plan->writing;
    most_silence =
        plan->timeout < INT32_MAX ? (unsigned)(plan->timeout / SECOND) + GRACE_SECONDS : 0;
    timeout_in_force = 0;
    /* The table is looked for in a new session, which no user's statement has changed. */
    if ((PQstatus(connection) != CONNECTION_OK || (writing && !has_table)) &&
        !connect_to(plan->address, error))
        return SQL_UNAVAILABLE;
    if (writing && !has_table && (result = make_table(error)) != SQL_DONE)
        return result;
    /* The second setting frees our locks if this host dies; the third makes a commit durable. */
    return execute(error,
                   "BEGIN%s%s%s; SET LOCAL lock_timeout = %" PRId64
                   "; SET LOCAL idle_in_transaction_session_timeout = '2min';"
                   "SELECT set_config('synchronous_commit', 'on', true) "
                   "WHERE current_setting('synchronous_commit') = 'off'",
                   plan->isolation ? " ISOLATION LEVEL " : "", sql_isolation_name(plan->isolation),
                   writing ? "" : " READ ONLY", plan->patience);
}

static void add_bytes(struct buffer *to, const char *escaped)
{
    size_t size = 0;
    unsigned char *bytes = PQunescapeBytea((const unsigned char *)escaped, &size);

    rows_add_bytes(to, (struct span){(const char *)bytes, size});
    PQfreemem(bytes);
}

static void add_column(struct buffer *to, const PGresult *row, int index)
{
    const char *text = PQgetvalue(row, 0, index);
    Oid type = PQftype(row, index);
    bool numeric = type == TYPE_INT2 || type == TYPE_INT4 || type == TYPE_INT8 ||
                   type == TYPE_FLOAT4 || type == TYPE_FLOAT8 || type == TYPE_NUMERIC;

    if (PQgetisnull(row, 0, index))
        buffer_add_text(to, "null");
    else if (type == TYPE_BOOL)
        buffer_add_text(to, *text == 't' ? "true" : "false");
    else if (type == TYPE_BYTEA)
        add_bytes(to, text);
    else if (type == TYPE_JSON || type == TYPE_JSONB ||
             (numeric && isdigit((unsigned char)text[*text == '-']))) /* not NaN or Infinity */
        json_add_compact(to, span_of(text));
    else
        json_add_string(to, span_of(text));
}

static enum sql_result add_row(struct result_rows *rows, const PGresult *row, struct error *error)
{
    for (int i = 0; i < PQnfields(row); i++)
        add_column(rows_column(rows, PQfname(row, i)), row, i);
    return rows_end_row(rows, error);
}

/* A row at a time, so that no result is ever in memory as a whole. */
static enum sql_result take_rows(struct result_rows *rows, struct error *error)
{
    enum sql_result result = SQL_DONE;

    PQsetSingleRowMode(connection);
    for (PGresult *answer; (answer = PQgetResult(connection));) {
        if (result == SQL_DONE && rows && PQresultStatus(answer) == PGRES_SINGLE_TUPLE)
            result = add_row(rows, answer, error);
        if (result == SQL_DONE)
            result = judge(answer, error);
        else
            PQclear(answer);
    }
    return result;
}

static enum sql_result prepare(const char *text, int64_t timeout, struct error *error)
{
    enum sql_result result = SQL_DONE;

    if (timeout != timeout_in_force)
        result = timeout ? execute(error, "SET LOCAL statement_timeout = %" PRId64,
                                   MIN(timeout, INT32_MAX))
                         : execute(error, "SET LOCAL statement_timeout = DEFAULT");
    timeout_in_force = timeout;
    if (result != SQL_DONE || span_is(buffer_span(&prepared), text))
        return result;
    prepared.size = 0;
    buffer_add_text(&prepared, text);
    return judge(PQprepare(connection, "", text, 0, NULL), error);
}

/* Every value goes as text, for the server to read as the type that its place calls for. */
static enum sql_result run(const char *text, struct span values, int64_t timeout,
                           struct result_rows *rows, struct error *error)
{
    expect_answer();
    enum sql_result result = prepare(text, timeout, error);
    const char **texts = NULL;
    SCOPED_ARENA arena = {0};
    struct span json;
    size_t count = 0;

    for (size_t cursor = 0; result == SQL_DONE && json_next(values, &cursor, NULL, &json);) {
        struct span value = json.data[0] == '"' ? json_unquote(json, &arena) : json;
        *APPEND(texts, count) = json.data[0] == 'n' ? NULL : arena_text(&arena, value);
        if (!span_has(value, '\0'))
            continue;
        error_fill(error, STATUS_IO, "a value has a NUL, which PostgreSQL cannot take as text");
        result = SQL_REFUSED;
    }
    if (result == SQL_DONE)
        result = PQsendQueryPrepared(connection, "", (int)count, texts, NULL, NULL, 0)
                     ? take_rows(rows, error)
                     : judge(NULL, error);
    /* The table may have been dropped, or this server may have become a standby. */
    if (result != SQL_DONE && (text == driver.claim || text == driver.sweep))
        has_table = false;
    free(texts);
    return result;
}

static enum sql_result commit(bool *in_doubt, struct error *error)
{
    enum sql_result result = execute(error, "COMMIT");

    *in_doubt = result != SQL_DONE && !answered;
    return result;
}

static void end(void)
{
    PGTransactionStatusType status = PQtransactionStatus(connection);

    if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
        execute(&(struct error){0}, "ROLLBACK");
    alarm(0);
}

int main(void)
{
    driver = (struct sql_driver){.begin = begin, .run = run, .commit = commit, .end = end};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = hang_up}, NULL);
    transact_serve(&driver);
    PQfinish(connection);
    return 0;
}
