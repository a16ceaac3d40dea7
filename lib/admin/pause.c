#include "admin/operate.h"

#include "journal/history.h"

bool operate_find(struct journal *journal, const char *name, struct queue *queue,
                  struct arena *arena, struct error *error)
{
    if (queue_find(journal, name, queue, arena) && queue->kind != QUEUE_BUILT_IN)
        return true;
    return journal_check(journal, error) &&
           error_set(error, STATUS_MISSING,
                     "%s: no subscription, port or flow has this name; see mbox-ls", name);
}

static void set(const struct change_request *request, struct queue *queue, bool paused)
{
    if (queue->kind == QUEUE_BUILT_IN || queue->paused == paused)
        return;
    queue->paused = paused;
    queue_save(request->journal, queue);
    history_add(request->journal, paused ? EVENT_PAUSED : EVENT_UNPAUSED, queue->name, NULL,
                request->note);
}

bool operate_pause(const struct change_request *request, const struct words *names, bool paused,
                   struct error *error)
{
    struct journal *journal = request->journal;
    struct arena arena = {0};
    struct queue queue = {0};
    bool ok = true;

    journal_begin(journal);
    while (names->count == 0 && queue_next(journal, &queue, &arena))
        set(request, &queue, paused);
    for (size_t i = 0; ok && i < names->count; i++)
        if ((ok = operate_find(journal, names->items[i], &queue, &arena, error)))
            set(request, &queue, paused);
    arena_release(&arena);
    if (ok && !request->dry)
        return journal_commit(journal, error);
    journal_rollback(journal);
    return ok;
}
