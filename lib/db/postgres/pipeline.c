/*
 * Statements are sent without waiting, and their answers are collected later, in order. The socket
 * never blocks, and is read while it is written: else both ends could wait to write for ever.
 */
#include "db/postgres/postgres.h"

#include <assert.h>
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum { MOST_REQUESTS = 2048, MOST_UNANSWERED = 4 << 20 };

struct pg_statement *prepared_of(struct db_rows *rows)
{
    if (!rows->prepared)
        rows->prepared = memory_new(sizeof *rows->prepared);
    return rows->prepared;
}

/* PostgreSQL spells parameters in its own way, and takes no hints. */
static void add_translated(struct buffer *to, const char *sql, char parameter)
{
    static const char hint[] = "INDEXED BY ";

    for (; *sql; sql++) {
        if (strncmp(sql, hint, strlen(hint)) == 0)
            sql += strlen(hint) + strcspn(sql + strlen(hint), " ");
        buffer_add_byte(to, (char)(*sql == '?' ? parameter : *sql));
    }
}

/*
 * Wraps a query so that it runs once for each element of its last parameter, which is now an array.
 */
static void add_query_for_each(struct buffer *to, const char *sql, int last)
{
    SCOPED_BUFFER query = {0}, parameter = {0};

    add_translated(&query, sql, '$');
    buffer_printf(&parameter, "$%d", last);
    for (char *at = buffer_text(&query); (at = strstr(at, buffer_text(&parameter)));)
        *at = 'p';
    buffer_printf(to,
                  "SELECT number, found.* FROM unnest($%d) WITH ORDINALITY AS keys (p%d, number), "
                  "LATERAL (%s) AS found",
                  last, last, buffer_text(&query));
}

static bool is_array(struct pg_request request, const struct db_value *arguments, int index)
{
    return request.form == FORM_MANY
               ? request.rows->prepared->varying >> index & 1
               : request.form == FORM_EACH && arguments[index + 1].kind == DB_END;
}

/* For many rows, the statement reads each parameter, or its elements, as p1, p2 and so on. */
static void add_statement(struct buffer *to, struct pg_request request,
                          const struct db_value *arguments, int parameters)
{
    const struct db_write *write = &request.rows->prepared->write;

    if (request.form == FORM_ONE) {
        add_translated(to, request.rows->sql, '$');
        return;
    }
    if (request.form == FORM_EACH) {
        add_query_for_each(to, request.rows->sql, parameters);
        return;
    }
    add_translated(to, write->before_rows, 'p');
    for (int i = 1; i <= parameters; i++)
        buffer_printf(to, "%s%s($%d) AS p%d", i > 1 ? ", " : " (SELECT ",
                      is_array(request, arguments, i - 1) ? "unnest" : "", i, i);
    buffer_add_text(to, ") AS many ");
    add_translated(to, write->after_rows, 'p');
}

/*
 * Text is sent as bytea too, since PostgreSQL's text can hold neither a NUL nor a Latin-1 file
 * name.
 */
static bool prepare(struct pg_request request, const char *name, const struct db_value *arguments)
{
    static const unsigned kinds[2][2] = {{PQ_BYTEA, PQ_INT8}, {PQ_BYTEA_ARRAY, PQ_INT8_ARRAY}};
    struct postgres *postgres = request.rows->db->postgres;
    unsigned types[DB_MOST_PARAMETERS];
    SCOPED_BUFFER sql = {0};
    int count = 0;

    for (; arguments[count].kind != DB_END; count++)
        types[count] =
            kinds[is_array(request, arguments, count)][arguments[count].kind == DB_INTEGER];
    add_statement(&sql, request, arguments, count);
    bool sent = pq.sendPrepare(postgres->connection, name, buffer_text(&sql), count, types);
    request.kind = REQUEST_PREPARE;
    *APPEND(postgres->requests, postgres->request_count) = request;
    request.rows->prepared->known[request.form] = true;
    return sent;
}

void pipeline_add(struct pg_request request, const struct db_value *arguments)
{
    struct db *db = request.rows->db;
    struct postgres *postgres = db->postgres;
    const char *values[DB_MOST_PARAMETERS];
    int sizes[DB_MOST_PARAMETERS], formats[DB_MOST_PARAMETERS], count = 0;
    uint64_t integers[DB_MOST_PARAMETERS];
    char name[40];

    if (postgres->is_posted)
        pipeline_sync(db);
    if (!postgres->connection)
        return;
    for (; arguments[count].kind != DB_END; count++) {
        struct span bytes = arguments[count].span;
        assert(count < DB_MOST_PARAMETERS);
        integers[count] = htobe64((uint64_t)arguments[count].integer);
        if (arguments[count].kind == DB_INTEGER && !is_array(request, arguments, count))
            bytes = (struct span){(const char *)&integers[count], sizeof *integers};
        values[count] = bytes.size > 0 ? bytes.data : NULL;
        sizes[count] = (int)bytes.size;
        formats[count] = PQ_BINARY;
        postgres->unanswered += bytes.size;
    }
    snprintf(name, sizeof name, "s%d_%d_%x", (int)(request.rows - db->cache), (int)request.form,
             request.form == FORM_MANY ? request.rows->prepared->varying : 0);
    if ((!prepared_of(request.rows)->known[request.form] && !prepare(request, name, arguments)) ||
        !pq.sendQueryPrepared(postgres->connection, name, count, values, sizes, formats,
                              PQ_BINARY)) {
        postgres_fail_result(db, NULL);
        return;
    }
    *APPEND(postgres->requests, postgres->request_count) = request;
    postgres->has_open_fence |= request.kind == REQUEST_FENCE;
    if (postgres->request_count >= MOST_REQUESTS || postgres->unanswered >= MOST_UNANSWERED)
        pipeline_sync(db);
}

static struct pg_result *await_result(struct db *db)
{
    return postgres_await(db, db->postgres->connection);
}

/* After an error, the statements that follow it are answered as skipped. */
static void collect(struct db *db, struct pg_request request)
{
    struct pg_result *result = await_result(db);
    int status = pq.resultStatus(result);

    if (status == PQ_FATAL_ERROR)
        postgres_fail_result(db, result);
    if (status != PQ_COMMAND_OK && status != PQ_TUPLES_OK) {
        if (request.kind == REQUEST_PREPARE)
            request.rows->prepared->known[request.form] = false;
    } else if (request.kind == REQUEST_FENCE &&
               strtoll(pq.cmdTuples(result), NULL, 10) != request.fence) {
        db_fail_fence(db);
    } else if (request.kind == REQUEST_ROWS) {
        request.rows->prepared->result = result;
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

static void end_requests(struct db *db)
{
    struct postgres *postgres = db->postgres;

    if (postgres->connection && !postgres->is_posted && !pq.pipelineSync(postgres->connection))
        postgres_fail_result(db, NULL);
}

void pipeline_post(struct db *db)
{
    end_requests(db);
    db->postgres->is_posted = true;
    postgres_flush(db);
}

bool pipeline_is_idle(struct db *db)
{
    struct postgres *postgres = db->postgres;

    if (postgres->is_posted)
        pipeline_sync(db);
    return !db->failed && postgres->request_count == 0 &&
           pq.transactionStatus(postgres->connection) == PQ_IDLE;
}

void pipeline_sync(struct db *db)
{
    struct postgres *postgres = db->postgres;

    end_requests(db);
    postgres->is_posted = postgres->has_open_fence = false;
    for (size_t i = 0; postgres->connection && i < postgres->request_count; i++)
        collect(db, postgres->requests[i]);
    free(postgres->requests);
    postgres->requests = NULL;
    postgres->request_count = postgres->unanswered = 0;

    /* Outside a transaction the statements commit here, and that too can fail. */
    struct pg_result *end = await_result(db);
    if (pq.resultStatus(end) != PQ_PIPELINE_SYNC) {
        postgres_fail_result(db, end);
        postgres_disconnect(db);
    }
    pq.clear(end);
    if (postgres->connection)
        pass_on_notifications(postgres);
}

/* A query's answer comes whole, and in binary. */
void pipeline_ask(struct db_rows *rows, enum pg_form form, const struct db_value *arguments)
{
    postgres_done(rows);
    batch_flush(rows->db);
    pipeline_add((struct pg_request){rows, form, REQUEST_ROWS, 0}, arguments);
    pipeline_sync(rows->db);
}

struct db_rows *pipeline_first_row(struct db_rows *rows)
{
    if (rows->db->failed || !rows->prepared->result)
        return NULL;
    rows->prepared->row = -1;
    return postgres_next(rows);
}

struct db_rows *postgres_query(struct db_rows *rows, const struct db_value *arguments)
{
    if (rows->steady_table && rows->db->locked)
        return steady_query(rows, arguments);
    /* db_run sends its writes as queries, and any of them may change a steady query's answer. */
    if (!span_starts(span_of(rows->sql), SPAN("SELECT")))
        steady_forget(rows->db, NULL);
    pipeline_ask(rows, FORM_ONE, arguments);
    return pipeline_first_row(rows);
}

struct db_rows *postgres_next(struct db_rows *rows)
{
    rows->column = 0;
    if (++rows->prepared->row < pq.ntuples(rows->prepared->result))
        return rows;
    postgres_done(rows);
    return NULL;
}

void postgres_done(struct db_rows *rows)
{
    struct pg_statement *prepared = prepared_of(rows);

    if (prepared->result != prepared->steady.answer)
        pq.clear(prepared->result);
    prepared->result = NULL;
}

struct span postgres_span(struct db_rows *rows)
{
    const struct pg_statement *prepared = rows->prepared;
    int column = rows->column++, size = pq.getlength(prepared->result, prepared->row, column);

    return (struct span){size ? pq.getvalue(prepared->result, prepared->row, column) : NULL,
                         (size_t)size};
}

/* Signed, with the most significant byte first. */
static int64_t read_number(const char *bytes, size_t size)
{
    uint64_t number = size > 0 && (bytes[0] & 0x80) ? UINT64_MAX : 0;

    for (size_t i = 0; i < size; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return (int64_t)number;
}

/*
 * Reads the binary NUMERIC that sum() gives: a count of digits, the first digit's power of 10,000,
 * a sign, a scale, and the digits.
 */
static int64_t read_numeric(const char *bytes)
{
    int64_t digits = read_number(bytes, 2), weight = read_number(bytes + 2, 2);
    uint64_t number = 0;

    for (int64_t i = 0; i <= weight; i++)
        number = number * 10000 + (i < digits ? (uint64_t)read_number(bytes + 8 + 2 * i, 2) : 0);
    return (int64_t)(read_number(bytes + 4, 2) ? 0 - number : number);
}

int64_t postgres_integer(struct db_rows *rows)
{
    bool numeric = pq.ftype(rows->prepared->result, rows->column) == PQ_NUMERIC;
    struct span bytes = postgres_span(rows);

    return numeric && bytes.size > 0 ? read_numeric(bytes.data)
                                     : read_number(bytes.data, bytes.size);
}
