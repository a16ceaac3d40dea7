#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "deliver/declare.h"
#include "expr/expression.h"
#include "journal/chunk.h"
#include "journal/term.h"

struct view {
    struct journal *journal;
    struct words types;
    const struct expression *filter;
    enum framing framing;
    int64_t left;
    struct buffer output;
    struct arena arena;
};

static bool is_shown(struct view *view, const struct message *message)
{
    const char *type = arena_text(&view->arena, message->type);
    bool shown = view->types.count == 0;
    struct error error;

    for (size_t i = 0; i < view->types.count; i++)
        shown |= type_matches(view->types.items[i], type);
    return shown &&
           (!view->filter ||
            (expression_matches(view->filter, message, &view->arena, &shown, &error) && shown));
}

static bool show(struct view *view, const struct message *message, int64_t attempts,
                 struct error *error)
{
    if (message->body.unchecked &&
        message_leave_out(&(struct message){.id = message->id, .body = message->body}))
        return true;
    if (view->left == 0 || !is_shown(view, message))
        return true;
    view->left--;
    return item_add(&(struct item){.message = message, .attempt = attempts + 1}, view->framing,
                    journal_box(view->journal), (struct span){0}, &view->output, STDOUT_FILENO,
                    error);
}

static bool show_backlog(struct view *view, int64_t queue, struct error *error)
{
    struct work work = {0};
    bool ok = true;

    for (; ok && view->left != 0 && work_next(view->journal, queue, work.ref, &work, &view->arena);
         arena_reset(&view->arena)) {
        if (work.status == WORK_SUSPENDED || work.status == WORK_RUNNING ||
            (work.status == WORK_LEASED &&
             (work.due > clock_now() || owner_lives(view->journal, work.owner))) ||
            (work.status == WORK_WAITING && work.due > clock_now()) ||
            work_expiry(view->journal, &work) <= clock_now())
            continue;
        const struct message *messages = work_messages(view->journal, &work, &view->arena);
        for (int64_t i = 0; ok && messages && i < work.n; i++)
            ok = show(view, &messages[i], work.attempts, error);
    }
    return ok;
}

static bool show_retained(struct view *view, struct error *error)
{
    struct chunk chunk = {.first = 1};
    struct chunk_head head;
    bool ok = true;

    for (; ok && view->left != 0 &&
           term_next_chunk(view->journal, view->filter, chunk.first + chunk.n - 1, &chunk,
                           &view->arena);
         arena_reset(&view->arena)) {
        chunk_unpack_head(&chunk, &head);
        if (head.held || head.port.size > 0 || chunk_is_purged(&chunk))
            continue;
        const struct message *messages =
            chunk_messages(view->journal, &chunk, 0, chunk.n, true, &view->arena);
        for (int64_t i = 0; ok && i < chunk.n; i++)
            ok = chunk_is_dropped(&chunk, i) || show(view, &messages[i], 0, error);
    }
    return ok;
}

bool peek(struct journal *journal, struct declaration *declaration, enum framing framing,
          int64_t most, struct error *error)
{
    const struct selection *given = &declaration->settings.selection;
    struct view view = {journal, given->types, .framing = framing, .left = most};
    struct queue *queue = &declaration->queue;
    SCOPED_ARENA arena = {0};
    struct settings stored;
    bool ok = declare_find(journal, declaration->name, declaration->kind, queue, &arena, error);

    if (ok) {
        bool beyond_backlog = queue->id == 0 || declaration->from_start;
        queue_settings(queue, &stored, &arena);
        const char *where = given->where || !beyond_backlog ? given->where : stored.selection.where;
        if (beyond_backlog && view.types.count == 0)
            view.types = stored.selection.types;
        if (beyond_backlog && view.types.count == 0)
            words_add(&view.types, declaration->name, &arena);
        ok = !where || (view.filter = expression_compile(span_of(where), &arena, error));
    }
    ok = ok && (declaration->from_start
                    ? show_retained(&view, error)
                    : show_backlog(&view, queue->id ? queue->id : QUEUE_UNROUTED, error));
    ok = ok &&
         (file_write(STDOUT_FILENO, buffer_span(&view.output)) || error_system(error, "stdout"));
    ok = (ok || errno == EPIPE) && journal_check(journal, error);
    buffer_release(&view.output);
    arena_release(&view.arena);
    return ok;
}
