/*
 * A dialogue is a transaction that stays open from one call to the next, so that the tool can
 * decide what to write from what it has read.
 *
 * Its key is claimed before anything else runs. So a process that asks whether it has committed
 * must wait for it to end, and a "no" is final. The response that is stored under the key is the
 * dialogue's history: [ATTEMPT,[DIGEST,ROWS],...], with a pair for each call. A tool may begin a
 * committed dialogue again, as when its box was restored from a backup. It is then answered from
 * that history, and no statement runs.
 */
#include "base/random.h"
#include "serve.h"
#include "session.h"
#include "value/json.h"

#include <inttypes.h>

static struct {
    enum { DIALOGUE_NONE, DIALOGUE_OPEN, DIALOGUE_REPLAYING } state;
    struct buffer key;
    struct buffer history; /* without its last bracket, while it is being written */
    size_t cursor;         /* how far it has been replayed */
} dialogue;

void dialogue_end(struct sql_session *session)
{
    if (dialogue.state == DIALOGUE_OPEN)
        session->driver->end();
    dialogue.state = DIALOGUE_NONE;
}

/*
 * A digest of a call's statements. Their values are left out, since one such as now() differs in
 * every repeat.
 */
static int64_t digest_of(const struct sql_task *task)
{
    struct span statement, text;
    uint64_t digest = task->part == TRANSACTION_LAST;

    for (size_t cursor = 0; json_next(task->statements, &cursor, NULL, &statement);) {
        json_next(statement, &(size_t){0}, NULL, &text);
        digest = random_digest(digest, text);
    }
    return (int64_t)(digest >> 1);
}

static bool next_is_number(struct span array, size_t *cursor, int64_t wanted)
{
    struct span item;
    int64_t number;

    return json_next(array, cursor, NULL, &item) && span_to_count(item, &number) &&
           number == wanted;
}

static enum sql_result run_part(struct sql_session *session, struct sql_task *task)
{
    enum sql_result result = session_run(session, task);

    if (result != SQL_DONE)
        return result;
    buffer_printf(&dialogue.history, ",[%" PRId64 ",", digest_of(task));
    buffer_add(&dialogue.history, task->most ? task->response : SPAN("[]"));
    buffer_add_byte(&dialogue.history, ']');
    return task->most ? rows_check_size(dialogue.history.size, task->most, &session->error)
                      : SQL_DONE;
}

static bool replay_part(struct sql_task *task)
{
    struct span call;
    size_t inner = 0;

    return json_next(buffer_span(&dialogue.history), &dialogue.cursor, NULL, &call) &&
           next_is_number(call, &inner, digest_of(task)) &&
           json_next(call, &inner, NULL, &task->response);
}

/*
 * Leaves the dialogue open if its key is new. Otherwise leaves it replaying, and sets *own to
 * whether the attempt that committed was this one.
 */
static enum sql_result begin(struct sql_session *session, struct sql_task *task, bool *own)
{
    dialogue_end(session);
    dialogue.state = DIALOGUE_OPEN;
    dialogue.key.size = dialogue.history.size = dialogue.cursor = 0;
    buffer_add(&dialogue.key, task->key);

    enum sql_result result = session_begin(session, task, 1);
    if (result == SQL_DONE)
        result = session_claim(session, task, 1);
    if (result != SQL_DONE)
        return result;
    if (session->claimed.json.size > 0) {
        buffer_printf(&dialogue.history, "[%" PRId64, task->attempt);
        return SQL_DONE;
    }
    /* This commit makes the earlier one durable, in case its process died before the sync. */
    if ((result = session_recall(session, task)) != SQL_DONE ||
        (result = session->driver->commit(&(bool){false}, &session->error)) != SQL_DONE)
        return result == SQL_AGAIN ? SQL_AGAIN : SQL_UNAVAILABLE;
    dialogue_end(session);
    dialogue.state = DIALOGUE_REPLAYING;
    buffer_add(&dialogue.history, task->response);
    *own = next_is_number(task->response, &dialogue.cursor, task->attempt);
    return SQL_DONE;
}

/*
 * The tool has seen no rows yet, so after a conflict or a lost connection the first call can simply
 * be repeated here.
 */
static enum sql_result run_first(struct sql_session *session, struct sql_task *task)
{
    enum sql_result result = SQL_AGAIN;

    for (int i = 0; result == SQL_AGAIN && i < MOST_REPEATS; i++) {
        result = begin(session, task, &(bool){false});
        if (result == SQL_DONE && dialogue.state == DIALOGUE_OPEN)
            result = run_part(session, task);
    }
    return result;
}

/*
 * Makes sure that an earlier attempt never commits. In SQLite, a commit that was cut short can
 * still turn up in the log until another is written there, so this writes one.
 */
static enum sql_result rule_out(struct sql_session *session, const struct sql_task *task)
{
    session->driver->end();
    enum sql_result result = session_begin(session, task, 1);
    return result == SQL_DONE ? session->driver->commit(&(bool){false}, &session->error) : result;
}

/* Gives SQL_DONE if the task's attempt has committed, and SQL_AGAIN if it never will. */
static enum sql_result find_out(struct sql_session *session, struct sql_task *task)
{
    enum sql_result result = SQL_AGAIN;
    bool own = false;

    task->isolation = SQL_ISOLATION_DEFAULT;
    for (int i = 0; result == SQL_AGAIN && i < MOST_REPEATS; i++)
        result = begin(session, task, &own);
    if (result == SQL_DONE && dialogue.state == DIALOGUE_OPEN)
        result = rule_out(session, task);
    task->response = SPAN("[]");
    task->doubtful = result != SQL_DONE;
    if (task->doubtful)
        return SQL_UNAVAILABLE;
    error_fill(&session->error, STATUS_LATER, "its transaction did not commit");
    return own ? SQL_DONE : SQL_AGAIN;
}

static enum sql_result run_last(struct sql_session *session, struct sql_task *task)
{
    enum sql_result result = run_part(session, task);

    buffer_add_byte(&dialogue.history, ']');
    if (result == SQL_DONE)
        result = session_remember(session, task, buffer_span(&dialogue.history));
    if (result == SQL_DONE)
        result = session->driver->commit(&task->doubtful, &session->error);
    if (!task->doubtful)
        return result;
    return result == SQL_AGAIN ? find_out(session, task) : SQL_UNAVAILABLE;
}

static enum sql_result run(struct sql_session *session, struct sql_task *task)
{
    bool last = task->part == TRANSACTION_LAST;

    if (task->part == TRANSACTION_FIRST)
        return run_first(session, task);
    if (!span_equal(buffer_span(&dialogue.key), task->key))
        dialogue_end(session);
    if (dialogue.state == DIALOGUE_OPEN)
        return last ? run_last(session, task) : run_part(session, task);
    if (dialogue.state == DIALOGUE_REPLAYING)
        return SQL_DONE;
    error_fill(&session->error, STATUS_LATER, "its connection was lost");
    return last ? find_out(session, task) : SQL_AGAIN;
}

void dialogue_serve(struct sql_session *session, struct sql_task *task)
{
    bool was_replaying =
        dialogue.state == DIALOGUE_REPLAYING && span_equal(buffer_span(&dialogue.key), task->key);
    enum sql_result result = run(session, task);
    bool replays =
        dialogue.state == DIALOGUE_REPLAYING && (was_replaying || task->part == TRANSACTION_FIRST);
    bool differs = replays && !replay_part(task);

    if (replays && task->part == TRANSACTION_FIRST)
        serve_send(PACKET_ITEM, SPAN(""), SPAN(""));
    if (result != SQL_DONE || differs || task->part == TRANSACTION_LAST)
        dialogue_end(session);
    if (differs) {
        error_fill(&session->error, STATUS_ATTENTION,
                   "its transaction has committed before, with other statements");
        session_reply(session, task, OUTCOME_UNKNOWN);
    } else {
        session_answer(session, task, result);
    }
}
