#include "transact.h"

#include "serve.h"
#include "session.h"
#include "value/json.h"

#include <inttypes.h>

/*
 * Keys are kept for as long as the box keeps its own. No work is expected to stay in doubt, or to
 * be restored from a backup, after that long.
 */
#define KEYS_KEPT (400 * DAY)
#define LOCK_WAIT (5 * SECOND)

enum {
    MOST_BYTES = 4 << 20,
    SEND_SIZE = 1 << 16,
    SWEEP_EVERY = 1000, /* old keys are removed after this many new ones */
};

static struct result_rows *rows_start(struct result_rows *rows, int64_t most, bool streams)
{
    *rows = (struct result_rows){.json = rows->json, .most = most, .streams = streams};
    rows->json.size = 0;
    return rows;
}

struct buffer *rows_column(struct result_rows *rows, const char *name)
{
    rows->start = rows->begun ? rows->start : rows->json.size;
    buffer_add_byte(&rows->json, rows->begun ? ',' : '{');
    json_add_string(&rows->json, span_of(name));
    buffer_add_byte(&rows->json, ':');
    rows->begun = true;
    return &rows->json;
}

enum sql_result rows_check_size(size_t size, int64_t most, struct error *error)
{
    if ((int64_t)size <= most)
        return SQL_DONE;
    error_fill(error, STATUS_ATTENTION,
               "its rows are past the limit `parsed`; --limit parsed=SIZE raises it");
    return SQL_REFUSED;
}

/*
 * Refuses two columns with one name, such as the two ids of a join. A reader of the JSON would see
 * only one of them, and perhaps the wrong one.
 */
static bool check_names(struct result_rows *rows, struct error *error)
{
    struct span row = span_after(buffer_span(&rows->json), rows->start), name, value, other, its;

    rows->names_differ = true;
    for (size_t cursor = 0; json_next(row, &cursor, &name, &value);)
        for (size_t later = cursor; json_next(row, &later, &other, &its);) {
            if (!span_equal(name, other))
                continue;
            rows->names_differ = false;
            if (!span_equal(value, its))
                return error_set(error, STATUS_IO,
                                 "two columns are named %.*s; give one another name with AS",
                                 SPAN_ARGS(name));
        }
    return true;
}

enum sql_result rows_end_row(struct result_rows *rows, struct error *error)
{
    bool is_checked = rows->begun && !rows->names_differ;

    buffer_add_text(&rows->json, rows->begun ? "}" : "{}");
    rows->begun = false;
    if (is_checked && !check_names(rows, error))
        return SQL_REFUSED;
    if (rows->heard) {
        rows->heard(rows->context, buffer_span(&rows->json));
        rows->json.size = 0;
        return SQL_DONE;
    }
    buffer_add_byte(&rows->json, rows->streams ? '\n' : ',');
    if (rows->streams && rows->json.size >= SEND_SIZE) {
        serve_send(PACKET_DATA, buffer_span(&rows->json), SPAN(""));
        rows->json.size = 0;
    }
    return rows->streams ? SQL_DONE : rows_check_size(rows->json.size, rows->most, error);
}

/* The rows that are in memory, with commas between them. */
static struct span rows_list(const struct result_rows *rows)
{
    return (struct span){rows->json.data, rows->json.size - (rows->json.size > 0)};
}

/* Runs a statement on the key table, whose failure is never a message's fault. */
static enum sql_result run_own(struct sql_session *session, const char *text,
                               struct result_rows *rows)
{
    enum sql_result result =
        session->driver->run(text, buffer_span(&session->values), 0,
                             rows ? rows_start(rows, INT64_MAX, false) : NULL, &session->error);

    session->values.size = 0;
    if (result != SQL_REFUSED && result != SQL_TIMED_OUT)
        return result;
    error_add_context(&session->error, "the table sagabox_keys");
    return SQL_UNAVAILABLE;
}

enum sql_result session_claim(struct sql_session *session, const struct sql_task *tasks,
                              size_t count)
{
    int64_t now = clock_now();
    enum sql_result result = SQL_DONE;

    if (session->unswept >= SWEEP_EVERY) {
        session->unswept = 0;
        buffer_printf(&session->values, "[%" PRId64 "]", (now - KEYS_KEPT) / SECOND);
        result = run_own(session, session->driver->sweep, NULL);
    }
    if (result != SQL_DONE)
        return result;
    session->unswept += count;
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&session->values, i ? "," : "[[");
        buffer_add(&session->values, tasks[i].key);
    }
    buffer_printf(&session->values, "],%" PRId64 "]", now / SECOND);
    return run_own(session, session->driver->claim, &session->claimed);
}

/*
 * The claimed keys nearly always come back in order, so the search starts after the last one found.
 */
static bool was_claimed(struct span claimed, size_t *cursor, struct span key)
{
    struct span rest = span_after(claimed, *cursor);
    const char *found = rest.size ? memmem(rest.data, rest.size, key.data, key.size) : NULL;

    if (found)
        *cursor = (size_t)(found - claimed.data);
    return found || (*cursor > 0 && memmem(claimed.data, claimed.size, key.data, key.size));
}

enum sql_result session_recall(struct sql_session *session, struct sql_task *task)
{
    struct span response;

    buffer_printf(&session->values, "[%.*s]", SPAN_ARGS(task->key));
    enum sql_result result = run_own(session, session->driver->recall, &session->rows);
    task->response = SPAN("[]");
    if (result == SQL_DONE && session->rows.json.size > 0 &&
        json_find(rows_list(&session->rows), SPAN("response"), &response) &&
        response.data[0] == '"')
        task->response = arena_copy(&session->arena, json_unquote(response, &session->arena));
    return result;
}

enum sql_result session_remember(struct sql_session *session, const struct sql_task *task,
                                 struct span response)
{
    if (response.size <= strlen("[]"))
        return SQL_DONE;
    buffer_add_byte(&session->values, '[');
    json_add_string(&session->values, response);
    buffer_printf(&session->values, ",%.*s]", SPAN_ARGS(task->key));
    return run_own(session, session->driver->remember, NULL);
}

static enum sql_result run_statements(struct sql_session *session, struct sql_task *task)
{
    enum sql_result result = SQL_DONE;
    struct span statement, text, values;

    for (size_t cursor = 0;
         result == SQL_DONE && json_next(task->statements, &cursor, NULL, &statement);) {
        struct arena arena = {0};
        size_t inner = 0;
        json_next(statement, &inner, NULL, &text);
        json_next(statement, &inner, NULL, &values);
        result = session->driver->run(
            arena_text(&arena, json_unquote(text, &arena)), values, task->timeout,
            task->most ? rows_start(&session->rows, task->most, task->streams) : NULL,
            &session->error);
        task->changed_none |= *session->driver->changed == 0;
        arena_release(&arena);
    }
    return result;
}

enum sql_result session_run(struct sql_session *session, struct sql_task *task)
{
    enum sql_result result = run_statements(session, task);
    struct span rows = rows_list(&session->rows);

    task->response = task->most ? SPAN("[]") : (struct span){0};
    if (result == SQL_DONE && task->most && rows.size > 0)
        task->response = span_of(arena_printf(&session->arena, "[%.*s]", SPAN_ARGS(rows)));
    return result;
}

static enum sql_result run_query(struct sql_session *session, struct sql_task *task)
{
    serve_send(PACKET_ITEM, SPAN(""), SPAN(""));
    enum sql_result result = run_statements(session, task);
    if (result == SQL_DONE)
        serve_send(PACKET_DATA, buffer_span(&session->rows.json), SPAN(""));
    return result;
}

static enum sql_result run_singly(struct sql_session *session, struct sql_task *task)
{
    if (!task->ran)
        return task->most ? session_recall(session, task) : SQL_DONE;
    if (task->stays)
        return leftover_refuse(session);
    enum sql_result result = session_run(session, task);
    return result == SQL_DONE ? session_remember(session, task, task->response) : result;
}

/* *reached is the task at which it failed, or `count` if that was the commit. */
static enum sql_result run_keyed(struct sql_session *session, struct sql_task *tasks, size_t count,
                                 size_t *reached)
{
    enum sql_result result = session_claim(session, tasks, count);
    size_t cursor = 0;
    bool in_doubt = false;

    for (size_t i = 0; result == SQL_DONE && i < count; i++)
        tasks[i].ran = was_claimed(buffer_span(&session->claimed.json), &cursor, tasks[i].key);
    for (size_t i = 0, alike, done; result == SQL_DONE && i < count;) {
        result = merging_run(session, tasks + i, count - i, &alike, &done);
        size_t end = i + MAX(alike, 1);
        for (i += done; result == SQL_DONE && i < end; i++)
            result = run_singly(session, &tasks[ *reached = i]);
    }
    if (result == SQL_DONE)
        result = leftover_check(session, tasks, count, reached);
    if (result != SQL_DONE)
        return result;
    *reached = count;
    result = session->driver->commit(&in_doubt, &session->error);
    for (size_t i = 0; i < count; i++)
        tasks[i].doubtful |= in_doubt;
    return result;
}

enum sql_result session_begin(struct sql_session *session, const struct sql_task *tasks,
                              size_t count)
{
    struct transaction_plan plan = {session->address, !tasks->streams, LOCK_WAIT, 0,
                                    tasks->isolation};

    for (size_t i = 0; i < count; i++) {
        int64_t timeout = tasks[i].timeout ? tasks[i].timeout : NEVER;
        plan.timeout = MAX(plan.timeout, timeout);
        /*
         * The wait for a lock must end before the task's time-out, since a time-out would count as
         * the task's failure.
         */
        plan.patience = MIN(plan.patience, timeout / 2 + 1);
    }
    if (tasks->part == TRANSACTION_FIRST)
        plan.timeout = tasks->lifetime ? tasks->lifetime : NEVER;
    enum sql_result result = session->driver->begin(&plan, &session->error);
    return result == SQL_DONE || result == SQL_AGAIN ? result : SQL_UNAVAILABLE;
}

static enum sql_result run_together(struct sql_session *session, struct sql_task *tasks,
                                    size_t count, size_t *reached)
{
    enum sql_result result = SQL_AGAIN;

    for (int i = 0; result == SQL_AGAIN && i < MOST_REPEATS; i++) {
        *reached = 0;
        result = session_begin(session, tasks, count);
        if (result == SQL_DONE)
            result = tasks->streams ? run_query(session, tasks)
                                    : run_keyed(session, tasks, count, reached);
        session->driver->end();
    }
    return result == SQL_AGAIN ? SQL_UNAVAILABLE : result;
}

static void reply(struct sql_session *session, const struct sql_task *task, struct outcome outcome)
{
    outcome.doubtful = task->doubtful;
    outcome.reason = span_of(session->error.text);
    outcome.output = body_of(task->response);
    serve_reply((struct span){task->key.data + 1, task->key.size - 2}, &outcome);
}

void session_reply(struct sql_session *session, const struct sql_task *task, enum outcome_kind kind)
{
    reply(session, task, (struct outcome){.kind = kind});
}

void session_answer(struct sql_session *session, const struct sql_task *task,
                    enum sql_result result)
{
    static const enum outcome_kind kinds[] = {[SQL_DONE] = OUTCOME_OK,
                                              [SQL_REFUSED] = OUTCOME_BAD,
                                              [SQL_TIMED_OUT] = OUTCOME_FAILED,
                                              [SQL_UNAVAILABLE] = OUTCOME_LATER,
                                              [SQL_AGAIN] = OUTCOME_UNTRIED};

    reply(session, task,
          (struct outcome){.kind = kinds[result], .timed_out = result == SQL_TIMED_OUT});
}

/*
 * Tasks share a transaction until one fails. That failure may have been caused by an earlier task
 * in the transaction, so it counts only if the task was the first. Otherwise the tasks before it
 * are run again without it. Savepoints would not help: a deferred constraint fails only at the
 * commit, and in SQLite one statement can roll back everything.
 */
static void run_alike(struct sql_session *session, struct sql_task *all, size_t total)
{
    size_t size = total, reached;

    for (size_t done = 0; done < total;) {
        struct sql_task *tasks = &all[done];
        size_t count = tasks->streams ? 1 : MIN(size, total - done);
        enum sql_result result = run_together(session, tasks, count, &reached);
        /*
         * A merged statement has failed. Running the tasks one by one shows which, if any, is at
         * fault.
         */
        if (session->merging == MERGING_FAILED) {
            session->merging = MERGING_OFF;
            continue;
        }
        if (result == SQL_DONE) {
            size = 2 * count;
        } else if (result == SQL_UNAVAILABLE) {
            count = total - done;
        } else if (reached == 0 || count == 1) {
            size = count = 1;
        } else {
            size = reached < count ? reached : count / 2;
            continue;
        }
        for (size_t i = 0; i < count; i++)
            session_answer(session, &tasks[i], result);
        serve_flush();
        done += count;
    }
}

static void run_all(struct sql_session *session)
{
    for (size_t done = 0, count; done < session->count; done += count) {
        struct sql_task *tasks = &session->tasks[done];
        count = 1;
        if (tasks->part == TRANSACTION_ROLLBACK) {
            dialogue_end(session);
        } else if (tasks->part != TRANSACTION_WHOLE) {
            dialogue_serve(session, tasks);
            serve_flush();
        } else {
            while (done + count < session->count && tasks[count].part == TRANSACTION_WHOLE &&
                   tasks[count].isolation == tasks->isolation)
                count++;
            run_alike(session, tasks, count);
        }
    }
}

/* Reads the calls that have arrived, which are all for one database. database_call packs them. */
static bool gather(struct sql_session *session)
{
    struct served_call call;
    size_t bytes = 0;

    arena_reset(&session->arena);
    session->count = 0;
    session->merging = MERGING_ALLOWED;
    while (session->count < MOST_TOGETHER && bytes < MOST_BYTES &&
           (session->count == 0 || serve_has_more()) && serve_next(&call, &session->arena)) {
        struct sql_task *task = &session->tasks[session->count++];
        *task = (struct sql_task){
            .key = span_of(arena_printf(&session->arena, "\"%.*s\"", SPAN_ARGS(call.key)))};
        session->address = serve_text(&call, &session->arena);
        task->timeout = unpack_number(&call.arguments);
        task->most = unpack_number(&call.arguments);
        task->streams = unpack_number(&call.arguments);
        task->isolation = (enum sql_isolation)unpack_number(&call.arguments);
        task->part = (enum transaction_part)unpack_number(&call.arguments);
        task->attempt = unpack_number(&call.arguments);
        task->lifetime = unpack_number(&call.arguments);
        task->removal.query = unpack_span(&call.arguments);
        task->removal.fields = unpack_span(&call.arguments);
        task->removal.row = unpack_span(&call.arguments);
        task->statements = call.arguments.rest;
        bytes += task->statements.size + task->removal.row.size;
    }
    return session->count > 0;
}

void transact_serve(const struct sql_driver *driver)
{
    static struct sql_session session = {.unswept = SWEEP_EVERY};

    session.driver = driver;
    while (gather(&session))
        run_all(&session);
    dialogue_end(&session);
}
