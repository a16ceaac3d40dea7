/*
 * Statements are sent without waiting, and their answers are collected later, in order. The socket
 * never blocks, and is read while it is written: else both ends could wait to write for ever.
 */
#include "db/postgres/postgres.h"

#include "base/memory.h"

#include <assert.h>
#include <endian.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum { MOST_DEBTS = 2048, MOST_UNANSWERED = 4 << 20 };

struct prepared *prepared_of(struct db_rows *rows)
{
    if (!rows->prepared)
        rows->prepared = memory_new(sizeof *rows->prepared);
    return rows->prepared;
}

/* Text goes as bytes too, since PostgreSQL's holds neither a NUL nor a file name in Latin-1. */
static bool prepare(struct debt debt, const char *name, const struct db_value *arguments)
{
    static const unsigned kinds[FORM_COUNT][2] = {{PQ_BYTEA, PQ_INT8},
                                                  {PQ_BYTEA_ARRAY, PQ_INT8_ARRAY}};
    struct postgres *postgres = debt.rows->db->postgres;
    unsigned types[MOST_PARAMETERS];
    struct buffer sql = {0};
    int count = 0;

    for (; arguments[count].kind != DB_END; count++)
        types[count] = kinds[debt.form][arguments[count].kind == DB_INTEGER];
    batch_translate(debt.rows, debt.form, count, &sql);
    bool sent = pq.sendPrepare(postgres->connection, name, buffer_text(&sql), count, types);
    buffer_release(&sql);
    debt.kind = DEBT_PREPARE;
    *APPEND(postgres->debts, postgres->debt_count) = debt;
    debt.rows->prepared->known[debt.form] = true;
    return sent;
}

void pipeline_add(struct debt debt, const struct db_value *arguments)
{
    struct db *db = debt.rows->db;
    struct postgres *postgres = db->postgres;
    const char *values[MOST_PARAMETERS];
    int sizes[MOST_PARAMETERS], formats[MOST_PARAMETERS], count = 0;
    uint64_t integers[MOST_PARAMETERS];
    char name[24];

    if (!postgres->connection)
        return;
    for (; arguments[count].kind != DB_END; count++) {
        struct span bytes = arguments[count].span;
        assert(count < MOST_PARAMETERS);
        integers[count] = htobe64((uint64_t)arguments[count].integer);
        if (debt.form == FORM_ONE && arguments[count].kind == DB_INTEGER)
            bytes = (struct span){(const char *)&integers[count], sizeof *integers};
        values[count] = bytes.size > 0 ? bytes.data : NULL;
        sizes[count] = (int)bytes.size;
        formats[count] = PQ_BINARY;
        postgres->unanswered += bytes.size;
    }
    snprintf(name, sizeof name, "s%d_%d", (int)(debt.rows - db->cache), (int)debt.form);
    if ((!prepared_of(debt.rows)->known[debt.form] && !prepare(debt, name, arguments)) ||
        !pq.sendQueryPrepared(postgres->connection, name, count, values, sizes, formats,
                              PQ_BINARY)) {
        postgres_blame(db, NULL);
        return;
    }
    *APPEND(postgres->debts, postgres->debt_count) = debt;
    if (postgres->debt_count >= MOST_DEBTS || postgres->unanswered >= MOST_UNANSWERED)
        pipeline_settle(db);
}

/* The caller clears it. NULL ends a statement's results, and also means that the line is dead. */
static struct pg_result *await_result(struct db *db)
{
    struct pg_conn *connection = db->postgres->connection;

    while (connection && pq.isBusy(connection)) {
        int unsent = pq.flush(connection);
        struct pollfd socket = {pq.socket(connection), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        /* Flushing reads too, and may have read all that there is to wait for. */
        if (unsent >= 0 && socket.fd >= 0 && pq.isBusy(connection))
            poll(&socket, 1, -1);
        if (unsent < 0 || !pq.consumeInput(connection)) {
            postgres_blame(db, NULL);
            return NULL;
        }
    }
    return connection ? pq.getResult(connection) : NULL;
}

/* After an error, the statements that follow it are answered as skipped. */
static void collect(struct db *db, struct debt debt)
{
    struct pg_result *result = await_result(db);
    int status = pq.resultStatus(result);

    if (status == PQ_FATAL_ERROR)
        postgres_blame(db, result);
    if (status != PQ_COMMAND_OK && status != PQ_TUPLES_OK) {
        if (debt.kind == DEBT_PREPARE)
            debt.rows->prepared->known[debt.form] = false;
    } else if (debt.kind == DEBT_FENCE && strtoll(pq.cmdTuples(result), NULL, 10) != debt.fence) {
        db_fail_fence(db);
    } else if (debt.kind == DEBT_ROWS) {
        debt.rows->prepared->result = result;
        result = NULL;
    }
    pq.clear(result);
    pq.clear(await_result(db));
}

static void pass_on_notifications(struct postgres *postgres)
{
    for (struct pg_notify *notify; (notify = pq.notifies(postgres->connection));) {
        if (notify->pid != postgres->pid && postgres->rung >= 0)
            eventfd_write(postgres->rung, 1);
        pq.freemem(notify);
    }
}

void pipeline_settle(struct db *db)
{
    struct postgres *postgres = db->postgres;

    if (postgres->connection && !pq.pipelineSync(postgres->connection))
        postgres_blame(db, NULL);
    for (size_t i = 0; postgres->connection && i < postgres->debt_count; i++)
        collect(db, postgres->debts[i]);
    free(postgres->debts);
    postgres->debts = NULL;
    postgres->debt_count = postgres->unanswered = 0;

    /* Outside a transaction the statements commit here, and that too can fail. */
    struct pg_result *end = await_result(db);
    if (pq.resultStatus(end) != PQ_PIPELINE_SYNC) {
        postgres_blame(db, end);
        postgres_disconnect(db);
    }
    pq.clear(end);
    if (postgres->connection)
        pass_on_notifications(postgres);
}
