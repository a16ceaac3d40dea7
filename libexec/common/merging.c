/* Finds neighbouring tasks that a driver may run as one statement. */
#include "session.h"
#include "value/json.h"

enum { LARGEST_MERGED = 4096 }; /* bytes of a statement and its values */

/*
 * Whether a task is new, wants no rows and has just one small statement. If so, this gives that
 * statement's text and values.
 */
static bool is_plain(const struct sql_task *task, struct span *text, struct span *values)
{
    struct span statement;
    size_t cursor = 0, inner = 0;

    return task->ran && !task->stays && !task->most && task->statements.size <= LARGEST_MERGED &&
           json_next(task->statements, &cursor, NULL, &statement) &&
           json_next(statement, &inner, NULL, text) && json_next(statement, &inner, NULL, values) &&
           !json_next(task->statements, &cursor, NULL, &statement);
}

enum sql_result merging_run(struct sql_session *session, const struct sql_task *tasks, size_t count,
                            size_t *alike, size_t *done)
{
    struct span values[MOST_TOGETHER], first = {0}, text;
    SCOPED_ARENA arena = {0};

    *alike = *done = 0;
    if (!session->driver->run_merged || session->merging != MERGING_ALLOWED)
        return SQL_DONE;
    for (; *alike < count && is_plain(&tasks[*alike], &text, &values[*alike]); ++*alike) {
        first = *alike == 0 ? text : first;
        if (!span_equal(text, first) || tasks[*alike].timeout != tasks->timeout)
            break;
    }
    if (*alike < 2)
        return SQL_DONE;
    const char *statement = arena_text(&arena, json_unquote(first, &arena));
    enum sql_result result = SQL_DONE;
    for (size_t ran = 1; result == SQL_DONE && ran > 0 && *done < *alike; *done += ran) {
        ran = 0;
        result = session->driver->run_merged(statement, values + *done, *alike - *done,
                                             tasks->timeout, &ran, &session->error);
    }
    if (result == SQL_REFUSED || result == SQL_TIMED_OUT)
        session->merging = MERGING_FAILED;
    return result;
}
