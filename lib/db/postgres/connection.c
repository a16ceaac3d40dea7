#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "db/postgres/postgres.h"

enum { OLDEST_SERVER = 140000, POOLER_PROBES = 3 };

void postgres_fail(struct db *db, enum status status, const char *format, ...)
{
    SCOPED_BUFFER text = {0};
    struct error error;
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    error_fill(&error, status, "box %s: %s", db->name, buffer_text(&text));
    libpq_unfold(error.text);
    db_fail(db, &error);
}

static bool is_among(const char *text, const char *parts, bool at_start)
{
    for (struct span rest = span_of(parts); rest.size > 0;) {
        struct span part = span_cut(&rest, '|');
        const char *found = memmem(text, strlen(text), part.data, part.size);
        if (found && (!at_start || found == text))
            return true;
    }
    return false;
}

void postgres_fail_result(struct db *db, const struct pg_result *result)
{
    struct pg_conn *connection = db->postgres->connection;
    const char *state = pq.resultErrorField(result, PQ_STATE);
    const char *message = state ? pq.resultErrorField(result, PQ_MESSAGE) : NULL;

    if (!connection)
        return;
    /* A broken connection, a shutdown, a stalled holder's eviction, or a demoted primary. */
    if (!state || is_among(state, "08|57P|25P03|25006", true)) {
        postgres_fail(db, STATUS_LATER, "the connection was lost: %s",
                      message ? message : pq.errorMessage(connection));
        postgres_disconnect(db);
    } else if (is_among(state, "42501", true)) {
        postgres_fail(db, STATUS_IO,
                      "%s; connect as the role that owns the schema sagabox, or grant this one the "
                      "rights that sagabox-postgres(7) lists",
                      message);
    } else {
        db->postgres->lock_is_busy = !db->failed && is_among(state, "55P03", true);
        postgres_fail(db, is_among(state, "40|53|55P03|57", true) ? STATUS_LATER : STATUS_IO, "%s",
                      message);
    }
}

void postgres_disconnect(struct db *db)
{
    struct postgres *postgres = db->postgres;

    if (postgres->connection)
        pq.finish(postgres->connection);
    postgres->connection = NULL;
    for (size_t i = 0; i < DB_MOST_STATEMENTS; i++)
        for (size_t form = 0; db->cache[i].prepared && form < FORM_COUNT; form++)
            db->cache[i].prepared->known[form] = false;
}

/* The server counts these in seconds. */
static int64_t seconds_in(const struct db *db, int64_t parts)
{
    return MAX(db->timeout / parts / SECOND, 1);
}

/*
 * Whether a failure to connect will last. libpq gives no code for it, so this looks at the words. A
 * failure that is not known to last is taken as temporary.
 */
static bool is_lasting(const char *message)
{
    SCOPED_BUFFER words = {0};

    /* Leave out the names, which are in quotes and could contain any of those words. */
    for (struct span rest = span_of(message); rest.size > 0; span_cut(&rest, '"'))
        buffer_add(&words, span_cut(&rest, '"'));
    return is_among(buffer_text(&words),
                    "password|authentication|does not exist|permission denied|pg_hba.conf|"
                    "not permitted|certificate|invalid ",
                    false);
}

/*
 * This process must give up on a dead connection before the server does, so that its commands have
 * stopped when another host gets their work. Its own wait starts over if it sends something, so the
 * wait is a third of the server's, and not a half.
 */
static struct pg_conn *dial(const struct db *db)
{
    int64_t timeout = db->timeout;

    return libpq_connect(
        db->url, (struct libpq_timeouts){timeout / 3, timeout / 6, timeout / 30, timeout / 3},
        true);
}

static struct pg_conn *connect_once(struct db *db)
{
    struct pg_conn *connection = dial(db);

    if (pq.status(connection) == PQ_CONNECTION_OK)
        return connection;
    const char *message = pq.errorMessage(connection);
    postgres_fail(db, is_lasting(message) ? STATUS_IO : STATUS_LATER, "%s", message);
    pq.finish(connection);
    return NULL;
}

/* A server that is only busy still answers a new connection, if only to refuse it. */
static bool answers_others(const struct db *db)
{
    struct pg_conn *connection = dial(db);
    bool answers = !strstr(pq.errorMessage(connection), "timeout expired");

    pq.finish(connection);
    return answers;
}

/* One wait for the server. The times are by clock_steady. */
struct silence {
    struct stall stall;
    int64_t heard;  /* when the socket last moved */
    int64_t probed; /* when the server last answered, on this connection or another */
};

/*
 * Keepalives do not notice a frozen server, since its kernel answers them. An owner gives up before
 * the server can have given its work to another host. Other tools may have long statements, such as
 * an upgrade's, so they first ask whether the server is alive.
 */
static bool keep_waiting(struct db *db, struct silence *silence)
{
    struct postgres *postgres = db->postgres;
    struct stall *stall = postgres->for_lock ? postgres->for_lock : &silence->stall;

    if (!stall_continue(stall)) {
        postgres_fail(db, STATUS_LATER, "gave up waiting for the server, on a signal to stop");
        return false;
    }
    if (stall_is_news(stall))
        error_notice("box %s: waiting for the server%s", db->name,
                     postgres->for_lock ? " to give the write lock" : " to answer");
    if (clock_steady() - silence->probed < 2 * db->timeout / 3)
        return true;
    if (!postgres->owns && clock_steady() - silence->heard < DB_BUSY_TIMEOUTS * db->timeout &&
        answers_others(db)) {
        silence->probed = clock_steady();
        return true;
    }
    postgres_fail(db, STATUS_LATER,
                  "the connection was lost: the server has not answered for %" PRId64 "s",
                  (clock_steady() - silence->heard) / SECOND);
    return false;
}

/* Waits for the next result, or with `only_sends` until nothing is left to send. False on a loss.
 */
static bool converse(struct db *db, struct pg_conn *connection, bool only_sends)
{
    struct silence silence = {.heard = clock_steady(), .probed = clock_steady()};

    while (only_sends || pq.isBusy(connection)) {
        int unsent = pq.flush(connection);
        struct pollfd socket = {pq.socket(connection), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        if (only_sends && unsent == 0)
            break;
        /* Flushing reads too, and may have read all that there is to wait for. */
        if (unsent < 0 || socket.fd < 0 || (!only_sends && !pq.isBusy(connection)) ||
            poll(&socket, 1, STALL_TICK) > 0) {
            silence.heard = silence.probed = clock_steady();
        } else if (!keep_waiting(db, &silence)) {
            postgres_disconnect(db);
            return false;
        }
        if (unsent < 0 || !pq.consumeInput(connection)) {
            postgres_fail_result(db, NULL);
            return false;
        }
    }
    return true;
}

struct pg_result *postgres_await(struct db *db, struct pg_conn *connection)
{
    return connection && converse(db, connection, false) ? pq.getResult(connection) : NULL;
}

void postgres_flush(struct db *db)
{
    if (db->postgres->connection)
        converse(db, db->postgres->connection, true);
}

/*
 * Runs SQL before the connection is in pipeline mode. Gives the number that the last statement
 * selects.
 */
static int execute(struct db *db, struct pg_conn *connection, const char *sql)
{
    int number = 0;

    if (!db->failed && !pq.sendQuery(connection, sql))
        postgres_fail_result(db, NULL);
    for (struct pg_result *result; !db->failed && (result = postgres_await(db, connection));
         pq.clear(result)) {
        number = pq.ntuples(result) > 0 ? (int)strtol(pq.getvalue(result, 0, 0), NULL, 10) : 0;
        if (pq.resultStatus(result) == PQ_FATAL_ERROR)
            postgres_fail_result(db, result);
    }
    return number;
}

/*
 * Refuses a pooler in transaction mode. A pooler shows itself by reporting a process id that is not
 * the server's. One in session mode never gives this connection's server process to a second
 * connection, nor another process to this one, so that is what is tested.
 */
static void refuse_pooler(struct db *db)
{
    static const char ask[] = "SELECT pg_backend_pid()";
    struct postgres *postgres = db->postgres;

    postgres->pid = execute(db, postgres->connection, ask);
    if (db->failed || postgres->pid == pq.backendPID(postgres->connection))
        return;
    struct pg_conn *second = connect_once(db);
    for (int i = 0; i < POOLER_PROBES && !db->failed; i++)
        if (execute(db, second, "ROLLBACK; BEGIN; SELECT pg_backend_pid()") == postgres->pid ||
            execute(db, postgres->connection, ask) != postgres->pid)
            postgres_fail(db, STATUS_IO,
                          "is behind a pooler in transaction mode, which breaks locks and LISTEN; "
                          "connect to the server itself, or set pool_mode = session");
    execute(db, second, "ROLLBACK");
    pq.finish(second);
}

/*
 * Plans that scan whole tables are turned off. Every statement is written for an index, and a table
 * that is empty when a plan is made may be large a second later.
 */
static void configure(struct db *db)
{
    struct postgres *postgres = db->postgres;
    SCOPED_BUFFER sql = {0};

    buffer_printf(&sql,
                  "SET tcp_keepalives_idle = %" PRId64 "; SET tcp_keepalives_interval = %" PRId64
                  "; SET tcp_user_timeout = %" PRId64 "; SET lock_timeout = %" PRId64
                  "; SET statement_timeout = 0; SET idle_session_timeout = 0; "
                  "SET idle_in_transaction_session_timeout = 0; "
                  "SET default_transaction_isolation = 'read committed'; "
                  "SET search_path = sagabox, pg_temp; SET plan_cache_mode = force_generic_plan; "
                  "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; "
                  "SET enable_hashjoin = off; SET enable_mergejoin = off; "
                  "SELECT set_config('synchronous_commit', 'on', false) "
                  "WHERE current_setting('synchronous_commit') = 'off'",
                  seconds_in(db, 6), seconds_in(db, 30), db->timeout, db->timeout / 3);
    execute(db, postgres->connection, buffer_text(&sql));
}

void postgres_connect(struct db *db)
{
    struct postgres *postgres = db->postgres;
    void *options = pq.conninfoParse(db->url, NULL);

    /* libpq's own message is not used, since it would quote the URL. */
    if (!options) {
        postgres_fail(db, STATUS_USAGE, "is not a URL that libpq can read; escape %% as %%25");
        return;
    }
    pq.conninfoFree(options);
    postgres->connection = connect_once(db);
    if (!db->failed && pq.serverVersion(postgres->connection) < OLDEST_SERVER)
        postgres_fail(db, STATUS_IO, "needs PostgreSQL 14 or later");
    refuse_pooler(db);
    configure(db);
    if (!db->failed && (pq.setnonblocking(postgres->connection, true) != 0 ||
                        !pq.enterPipelineMode(postgres->connection)))
        postgres_fail_result(db, NULL);
    if (db->failed)
        postgres_disconnect(db);
    postgres->planned = clock_steady();
}
