/*
 * Makes sure that --after takes each row out of its query's result, since a row that stayed would
 * be taken for a new one at every poll. Only within the transaction can a row that stayed be told
 * from a new one.
 *
 * Running the query again for every batch would take quadratic time. So it is run until one batch
 * has passed the check, which shows that the statements work. After that it is run only if a
 * statement has changed no row.
 */
#include "base/random.h"
#include "session.h"
#include "value/json.h"

#include <stdlib.h>

struct taken_row {
    uint64_t digest;
    struct sql_task *task;
};

struct taken_rows {
    struct span fields;
    struct taken_row rows[MOST_TOGETHER];
    size_t count;
};

static uint64_t digest_of(struct span row, struct span fields)
{
    SCOPED_ARENA arena = {0};
    struct span name, value;
    uint64_t digest = 0;
    bool found = false;

    for (size_t cursor = 0; json_next(fields, &cursor, NULL, &name);)
        if (json_find(row, json_unquote(name, &arena), &value))
            digest = random_digest(digest, value), found = true;
    return found ? digest : random_digest(0, row);
}

static int compare_rows(const void *a, const void *b)
{
    const struct taken_row *first = a, *second = b;

    return (first->digest > second->digest) - (first->digest < second->digest);
}

static void notice_row(void *context, struct span row)
{
    struct taken_rows *taken = context;
    struct taken_row wanted = {digest_of(row, taken->fields), NULL};
    struct taken_row *found =
        bsearch(&wanted, taken->rows, taken->count, sizeof wanted, compare_rows);

    if (!found || found->task->stays)
        return;
    while (found > taken->rows && found[-1].digest == wanted.digest)
        found--;
    for (; found < taken->rows + taken->count && found->digest == wanted.digest; found++)
        found->task->stays = true;
}

enum sql_result leftover_refuse(struct sql_session *session)
{
    error_fill(&session->error, STATUS_IO,
               "it does not take the row out of the query's result, and so was rolled back");
    return SQL_REFUSED;
}

enum sql_result leftover_check(struct sql_session *session, struct sql_task *tasks, size_t count,
                               size_t *reached)
{
    static struct taken_rows taken;
    bool is_due = false;

    for (size_t i = 0; i < count; i++)
        is_due |= tasks[i].ran && tasks[i].removal.query.size > 0 &&
                  (tasks[i].changed_none || !session->removals_work);
    if (!is_due)
        return SQL_DONE;
    taken.fields = tasks->removal.fields;
    taken.count = 0;
    for (size_t i = 0; i < count; i++)
        if (tasks[i].ran)
            taken.rows[taken.count++] =
                (struct taken_row){digest_of(tasks[i].removal.row, taken.fields), &tasks[i]};
    qsort(taken.rows, taken.count, sizeof *taken.rows, compare_rows);
    struct result_rows rows = {.heard = notice_row, .context = &taken};
    enum sql_result result = session->driver->run(arena_text(&session->arena, tasks->removal.query),
                                                  SPAN("[]"), 0, &rows, &session->error);
    buffer_release(&rows.json);
    if (result != SQL_DONE)
        return result == SQL_AGAIN ? SQL_AGAIN : SQL_UNAVAILABLE;
    for (*reached = 0; *reached < count; ++*reached)
        if (tasks[*reached].stays)
            return leftover_refuse(session);
    for (size_t i = 0; i < count; i++)
        session->removals_work |= tasks[i].ran && !tasks[i].changed_none;
    return SQL_DONE;
}
