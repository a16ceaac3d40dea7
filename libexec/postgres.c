/*
 * The helper for a user's PostgreSQL database. It keeps nothing in the session from one
 * transaction to the next, so that a pooler may stand in between.
 */
#include "common/pg_dialect.h"
#include "common/watchdog.h"
#include "db/postgres/libpq.h"
#include "postgres/values.h"
#include "value/json.h"

#include <stdlib.h>

static PGconn *connection;
static struct sql_driver driver;
static bool has_table; /* the key table has been found, and the driver's statements written */
static bool writing;
static bool answered;          /* the last error was the server's own, and its session goes on */
static struct buffer prepared; /* the text of the unnamed statement, while there is one */
static int64_t timeout_in_force;
static int64_t most_silence, changed;
static int money_scale;

/* The types that a statement's parameters need. They are remembered until the transaction ends. */
struct described_statement {
    const char *text;
    struct pg_place *places;
    struct described_statement *next;
};

static struct described_statement *described;
static struct arena descriptions;

/* The place of each type that this connection has met. */
static struct known_type {
    Oid type;
    struct pg_place place;
} * known;
static size_t known_count;

static void set_cause(struct error *error, const char *cause)
{
    error_fill(error, STATUS_IO, "%s", cause);
    libpq_unfold(error->text);
}

/* Says what the server's answer means, and frees it. */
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
        struct span state = span_of(PQresultErrorField(answer, PG_DIAG_SQLSTATE));
        result = answered ? pg_judge_state(state, writing) : SQL_AGAIN;
    }
    PQclear(answer);
    return result;
}

/* Runs some statements, and gives the answer to the last. Pass that to `judge`. */
static PGresult *ask(const char *text)
{
    prepared.size = 0;
    watchdog_expect(most_silence);
    return PQexec(connection, text);
}

static enum sql_result execute(const char *text, struct error *error)
{
    return judge(ask(text), error);
}

static bool connect_to(const char *url, struct error *error)
{
    static const struct libpq_timeouts timeouts = {10 * SECOND, 30 * SECOND, 10 * SECOND, MINUTE};

    if (!libpq_load(error))
        return false;
    PQfinish(connection);
    connection = libpq_connect(url, timeouts, writing);
    has_table = false;
    known_count = 0;
    if (PQstatus(connection) != CONNECTION_OK)
        set_cause(error, PQerrorMessage(connection));
    return PQstatus(connection) == CONNECTION_OK;
}

static enum sql_result find_table(struct error *error)
{
    PGresult *answer = ask(PG_FIND_TABLE);

    has_table = PQntuples(answer) > 0;
    if (has_table)
        pg_write_statements(&driver, PQgetvalue(answer, 0, 0), true);
    return judge(answer, error);
}

static enum sql_result make_table(struct error *error)
{
    enum sql_result result = find_table(error);

    if (result != SQL_REFUSED)
        return result;
    result = execute(PG_MAKE_TABLE, error);
    if (result == SQL_REFUSED)
        error_add_context(error, "cannot make the table sagabox_keys");
    return result == SQL_DONE ? find_table(error) : result;
}

static enum sql_result begin(const struct transaction_plan *plan, struct error *error)
{
    enum sql_result result = SQL_DONE;

    writing = plan->writing;
    most_silence = plan->timeout;
    described = NULL;
    arena_reset(&descriptions);
    timeout_in_force = 0;
    /* The table is looked for in a new session, which no user's statement has changed. */
    if ((PQstatus(connection) != CONNECTION_OK || (writing && !has_table)) &&
        !connect_to(plan->address, error))
        return SQL_UNAVAILABLE;
    if (writing && !has_table && (result = make_table(error)) != SQL_DONE)
        return result;
    SCOPED_BUFFER text = {0};
    buffer_add_text(&text, "BEGIN;");
    pg_add_settings(&text, plan);
    buffer_add_text(&text, ";" PG_MONEY_SCALE);
    PGresult *answer = ask(buffer_text(&text));
    money_scale = PQntuples(answer) > 0 ? (int)strtol(PQgetvalue(answer, 0, 0), NULL, 10) : 0;
    return judge(answer, error);
}

/* Reads a row at a time, so that no result is ever in memory as a whole. */
static enum sql_result take_rows(struct result_rows *rows, struct error *error)
{
    enum sql_result result = SQL_DONE;

    PQsetSingleRowMode(connection);
    for (PGresult *answer; (answer = PQgetResult(connection));) {
        if (result == SQL_DONE && rows && PQresultStatus(answer) == PGRES_SINGLE_TUPLE)
            result = pg_add_row(rows, answer, money_scale, error);
        changed = *PQcmdTuples(answer) ? strtoll(PQcmdTuples(answer), NULL, 10) : -1;
        if (result == SQL_DONE)
            result = judge(answer, error);
        else
            PQclear(answer);
    }
    return result;
}

static enum sql_result prepare(const char *text, struct error *error)
{
    if (span_is(buffer_span(&prepared), text))
        return SQL_DONE;
    prepared.size = 0;
    buffer_add_text(&prepared, text);
    return judge(PQprepare(connection, "", text, 0, NULL), error);
}

static enum sql_result look_up(Oid type, struct pg_place *place, struct error *error)
{
    for (size_t i = 0; i < known_count; i++)
        if (known[i].type == type)
            return *place = known[i].place, SQL_DONE;
    PGresult *answer = ask(pg_place_query(arena_printf(&descriptions, "%u", type), &descriptions));
    *place = pg_place_read(answer);
    if (place->type)
        *APPEND(known, known_count) = (struct known_type){type, *place};
    return judge(answer, error);
}

static enum sql_result describe(const char *text, size_t count, const struct pg_place **places,
                                struct error *error)
{
    for (const struct described_statement *each = described; each; each = each->next)
        if (strcmp(each->text, text) == 0)
            return *places = each->places, SQL_DONE;
    struct described_statement *made = arena_take(&descriptions, sizeof *made);
    *made =
        (struct described_statement){arena_text(&descriptions, span_of(text)),
                                     arena_new(&descriptions, count * sizeof **places), described};
    described = made;
    *places = made->places;
    enum sql_result result = prepare(text, error);
    if (result != SQL_DONE)
        return result;
    PGresult *answer = PQdescribePrepared(connection, "");
    for (int i = 0; result == SQL_DONE && i < MIN(PQnparams(answer), (int)count); i++)
        result = look_up(PQparamtype(answer, i), &made->places[i], error);
    if (result == SQL_DONE)
        return judge(answer, error);
    PQclear(answer);
    return result;
}

/* In some locales a point groups thousands. The text is a number, so it can stand in the query. */
static enum sql_result write_money(struct span *number, struct arena *arena, struct error *error)
{
    PGresult *answer = ask(arena_printf(arena, "SELECT '%s'::numeric::money", number->data));

    if (PQntuples(answer) > 0)
        *number = arena_copy(arena, span_of(PQgetvalue(answer, 0, 0)));
    return judge(answer, error);
}

/* Every value goes as text, for the server to read as the type that its place calls for. */
static enum sql_result send_statement(const char *text, struct span values, struct arena *arena,
                                      struct error *error)
{
    enum sql_result result = SQL_DONE;
    const struct pg_place *places = NULL;
    struct span json;
    size_t count = 0;

    for (size_t cursor = 0; json_next(values, &cursor, NULL, &json);)
        count++;
    const char **texts = arena_take(arena, count * sizeof *texts);
    for (size_t cursor = 0, i = 0; result == SQL_DONE && json_next(values, &cursor, NULL, &json);
         i++) {
        struct sql_value value = sql_value_read(json, arena);
        /*
         * The keys' parameter is known to be JSON, so its type is not asked for, which saves each
         * transaction a round trip.
         */
        if (pg_needs_place(&value) && text != driver.claim &&
            (result = describe(text, count, &places, error)) == SQL_DONE)
            result = pg_fit(&value, places[i], write_money, arena, error);
        if (result == SQL_DONE && !pg_check_text(value.text, error))
            result = SQL_REFUSED;
        texts[i] = value.kind == SQL_VALUE_NULL ? NULL : value.text.data;
    }
    if (result == SQL_DONE)
        result = prepare(text, error);
    return result != SQL_DONE ||
                   PQsendQueryPrepared(connection, "", (int)count, texts, NULL, NULL, 0)
               ? result
               : judge(NULL, error);
}

static enum sql_result run(const char *text, struct span values, int64_t timeout,
                           struct result_rows *rows, struct error *error)
{
    enum sql_result result = SQL_DONE;
    SCOPED_ARENA arena = {0};

    watchdog_expect(most_silence);
    if (timeout != timeout_in_force)
        result = execute(pg_limit_time(timeout, &arena), error);
    timeout_in_force = timeout;
    if (result == SQL_DONE)
        result = send_statement(text, values, &arena, error);
    if (result == SQL_DONE)
        result = take_rows(rows, error);
    /* The table may have been dropped, or this server may have become a standby. */
    if (result != SQL_DONE && (text == driver.claim || text == driver.sweep))
        has_table = false;
    return result;
}

static enum sql_result commit(bool *in_doubt, struct error *error)
{
    enum sql_result result = execute("COMMIT", error);

    *in_doubt = result != SQL_DONE && !answered;
    return result;
}

static void end(void)
{
    PGTransactionStatusType status = PQtransactionStatus(connection);

    if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
        execute("ROLLBACK", &(struct error){0});
    watchdog_expect(NEVER);
}

int main(void)
{
    driver = (struct sql_driver){
        .begin = begin, .run = run, .commit = commit, .end = end, .changed = &changed};
    transact_serve(&driver);
    PQfinish(connection);
    return 0;
}
