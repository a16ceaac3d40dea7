#include "publish/router.h"

#include "expr/expression.h"
#include "publish/settings.h"

#include <stdlib.h>

/* Routes the part of a chunk from `first` and before `end`, but for the messages in `skip`. */
static void reroute(struct router *router, const struct chunk *chunk, int64_t first, int64_t end,
                    bool *skip, enum placement_kind kind, struct alerts *alerts)
{
    SCOPED_BUFFER plan = {0};

    if (chunk_is_purged(chunk))
        return;
    for (int64_t i = 0; i < chunk->n; i++)
        skip[i] |=
            chunk->first + i < first || chunk->first + i >= end || chunk_is_dropped(chunk, i);
    router_plan(router, chunk, &plan);
    plan_store(router->journal, chunk, buffer_span(&plan), &(struct placement){skip, kind, alerts});
}

static void reroute_new(struct router *router, const struct chunk *chunk, int64_t first,
                        int64_t end, bool *skip, struct alerts *alerts)
{
    work_mark_known(router->journal, ref_make(router->only, chunk->first), chunk->n, skip);
    reroute(router, chunk, first, end, skip, PLACE_LATE, alerts);
}

void reroute_unrouted(struct journal *journal, const int64_t *queues, size_t count,
                      struct alerts *alerts)
{
    struct router *routers = memory_new((count + 1) * sizeof *routers);
    SCOPED_ARENA arena = {0};
    struct chunk chunk;
    struct work work;
    int64_t after = 0;

    for (size_t i = 0; i < count; i++)
        routers[i] = (struct router){.journal = journal, .only = queues[i]};
    while (work_next(journal, QUEUE_UNROUTED, after, &work, &arena) &&
           chunk_find(journal, ref_message(work.ref), &chunk, &arena)) {
        bool skip[CHUNK_MOST_MESSAGES];
        int64_t start = ref_make(QUEUE_UNROUTED, chunk.first);
        memset(skip, true, sizeof skip);
        do
            memset(&skip[work.ref - start], false, (size_t)work.n);
        while (work_next(journal, QUEUE_UNROUTED, work.ref, &work, &arena) &&
               work.ref < start + chunk.n);
        for (size_t i = 0; i < count; i++) {
            bool own[CHUNK_MOST_MESSAGES];
            memcpy(own, skip, sizeof own);
            reroute_new(&routers[i], &chunk, chunk.first, chunk.first + chunk.n, own, alerts);
        }
        after = start + chunk.n - 1;
        arena_reset(&arena);
    }
    for (size_t i = 0; i < count; i++)
        router_release(&routers[i]);
    free(routers);
}

void reroute_missed(struct journal *journal, int64_t queue, int64_t first, int64_t end,
                    struct alerts *alerts)
{
    struct router router = {.journal = journal, .only = queue};
    SCOPED_ARENA arena = {0};
    struct chunk chunk;

    for (; first < end && chunk_find(journal, first, &chunk, &arena) && chunk.first < end;
         first = chunk.first + chunk.n) {
        bool skip[CHUNK_MOST_MESSAGES] = {0};
        work_mark_known(journal, ref_make(QUEUE_REFUSED, chunk.first), chunk.n, skip);
        reroute_new(&router, &chunk, first, end, skip, alerts);
        arena_reset(&arena);
    }
    router_release(&router);
}

void reroute_chosen(struct journal *journal, int64_t queue, const struct chunk *chunk,
                    const bool *chosen, bool as_replies, struct alerts *alerts)
{
    struct router router = {.journal = journal, .only = queue};
    bool skip[CHUNK_MOST_MESSAGES];

    for (int64_t i = 0; i < chunk->n; i++)
        skip[i] = !chosen[i];
    reroute(&router, chunk, chunk->first, chunk->first + chunk->n, skip,
            as_replies ? PLACE_REPLIES : PLACE_LATE, alerts);
    router_release(&router);
}

void reroute_order(struct journal *journal, int64_t queue, const char *key, struct alerts *alerts)
{
    SCOPED_ARENA compiled = {0}, arena = {0};
    struct error error;
    const struct expression *expression =
        key ? expression_compile(span_of(key), &compiled, &error) : NULL;
    struct work work = {0};
    struct span value;

    work_end_lines(journal, queue);
    for (; expression && work_next(journal, queue, work.ref, &work, &arena); arena_reset(&arena)) {
        if (work.status == WORK_RUNNING || (work.flags & WORK_UNMATCHED))
            continue;
        work_narrow(journal, &work, work.ref, 1);
        const struct message *message = messages_read(journal, ref_message(work.ref), 1, &arena);
        if (!message)
            break;
        if (expression_key(expression, message, &arena, &value, &error)) {
            work_join_line(journal, &work, router_line_key(value, &arena));
        } else if (error.status != STATUS_ATTENTION) {
            journal_fail(journal, &error);
        } else if (work.status == WORK_READY && !work.waiter) {
            work.flags |= WORK_UNMATCHED;
            work_explain(&work, CAUSE_OTHER,
                         span_of(arena_printf(&arena, "key '%s': %s", key, error.text)));
            suspend_work(journal, &work, alerts);
        }
    }
}

void reroute_release(struct journal *journal, int64_t ref, int64_t waiter)
{
    struct work work = {.ref = ref, .n = 1, .waiter = waiter};
    const struct message *message;
    SCOPED_ARENA arena = {0};
    struct settings settings;
    struct queue port = {0};
    struct error error;

    queue_get(journal, ref_queue(ref), &port, &arena);
    queue_settings(&port, &settings, &arena);
    const char *key = selection_key(&settings.selection);
    const struct expression *expression =
        key ? expression_compile(span_of(key), &arena, &error) : NULL;
    if (expression && (message = messages_read(journal, ref_message(ref), 1, &arena))) {
        if (expression_key(expression, message, &arena, &work.key, &error))
            work.key = router_line_key(work.key, &arena);
        else
            work = (struct work){
                .ref = ref,
                .n = 1,
                .waiter = waiter,
                .reason = span_of(arena_printf(&arena, "key '%s': %s", key, error.text))};
    }
    if (queue_is_dropped(&port))
        work.reason = SPAN("the port has been dropped");
    work_enqueue(journal, &work);
    if (work.reason.size > 0)
        settle_failed(journal, &work, NULL);
}
