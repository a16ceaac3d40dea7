#include <stdlib.h>

#include "base/clock.h"
#include "expr/expression.h"
#include "publish/router.h"
#include "publish/settings.h"
#include "publish/slice.h"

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

bool reroute_adoption_slice(struct journal *journal, struct unfinished *change, struct slice *slice)
{
    const int64_t *queues = change->queues;
    size_t count = change->queue_count;
    struct alerts *alerts = slice->alerts;
    struct router *routers = memory_new((count + 1) * sizeof *routers);
    SCOPED_ARENA arena = {0};
    struct chunk chunk;
    struct work work;
    bool spent = false;

    for (size_t i = 0; i < count; i++)
        routers[i] = (struct router){.journal = journal, .only = queues[i]};
    while (!spent && work_next(journal, QUEUE_UNROUTED, change->next, &work, &arena) &&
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
        change->next = start + chunk.n - 1;
        slice->rows -= chunk.n;
        spent = slice_is_spent(slice);
        arena_reset(&arena);
    }
    for (size_t i = 0; i < count; i++)
        router_release(&routers[i]);
    free(routers);
    return !spent;
}

void reroute_unrouted(struct journal *journal, const int64_t *queues, size_t count,
                      struct alerts *alerts)
{
    if (count > 0)
        slices_begin(journal,
                     &(struct unfinished){
                         .kind = UNFINISHED_ADOPTION, .queues = queues, .queue_count = count},
                     alerts);
}

bool reroute_missed_slice(struct journal *journal, struct unfinished *change, struct slice *slice)
{
    struct router router = {.journal = journal, .only = *change->queues};
    SCOPED_ARENA arena = {0};
    struct chunk chunk;
    bool spent = false;

    for (; !spent && change->next < change->end &&
           chunk_find(journal, change->next, &chunk, &arena) && chunk.first < change->end;
         change->next = chunk.first + chunk.n) {
        bool skip[CHUNK_MOST_MESSAGES] = {0};
        work_mark_known(journal, ref_make(QUEUE_REFUSED, chunk.first), chunk.n, skip);
        reroute_new(&router, &chunk, change->next, change->end, skip, slice->alerts);
        arena_reset(&arena);
        slice->rows -= chunk.n;
        spent = slice_is_spent(slice);
    }
    router_release(&router);
    return !spent;
}

void reroute_missed(struct journal *journal, int64_t queue, int64_t first, int64_t end,
                    struct alerts *alerts)
{
    reroute_missed_slice(journal, &(struct unfinished){.next = first, .end = end, .queues = &queue},
                         &(struct slice){INT64_MAX, NEVER, alerts});
}

void reroute_from_start(struct journal *journal, int64_t queue, struct alerts *alerts)
{
    slices_begin(journal,
                 &(struct unfinished){.kind = UNFINISHED_FROM_START,
                                      .next = 1,
                                      .end = chunk_next_id(journal),
                                      .queues = &queue,
                                      .queue_count = 1},
                 alerts);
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

/* Cuts work that is in no line down to its first message, and puts that in the line of its key. */
static void join_line(struct journal *journal, struct work *work, const struct expression *key,
                      struct alerts *alerts, struct arena *arena)
{
    const struct message *message = messages_read(journal, ref_message(work->ref), 1, arena);
    struct span value = {0};
    struct error error;

    work_narrow(journal, work, work->ref, 1);
    if (!message) {
        journal_damaged(journal, "the message of some work");
    } else if (expression_key(key, message, arena, &value, &error)) {
        work_join_line(journal, work, router_line_key(value, arena));
    } else if (error.status != STATUS_ATTENTION) {
        journal_fail(journal, &error);
    } else if (work->status == WORK_READY && !work->waiter) {
        work->flags |= WORK_UNMATCHED;
        work_explain(work, CAUSE_OTHER,
                     span_of(arena_printf(arena, "key '%.*s': %s",
                                          SPAN_ARGS(expression_source(key)), error.text)));
        suspend_work(journal, work, alerts);
    } else {
        work_update(journal, work);
    }
}

/* This takes the oldest work first, so each line's head is in place before those behind it. */
bool reroute_order_slice(struct journal *journal, struct unfinished *change, struct slice *slice)
{
    SCOPED_ARENA compiled = {0}, arena = {0};
    struct settings settings;
    struct queue queue = {0};
    struct error error;
    struct work work;
    bool spent = false;

    queue_get(journal, *change->queues, &queue, &compiled);
    queue_settings(&queue, &settings, &compiled);
    const char *source = selection_key(&settings.selection);
    const struct expression *key =
        source ? expression_compile(span_of(source), &compiled, &error) : NULL;

    for (; !spent && work_next(journal, *change->queues, change->next, &work, &arena);
         arena_reset(&arena)) {
        bool had_key = work.key.size > 0;
        change->next = work.ref;
        slice->rows--;
        spent = slice_is_spent(slice);
        if (work.status == WORK_RUNNING)
            continue;
        work_leave_line(journal, &work);
        if (work.status == WORK_BLOCKED)
            work.status = work.due > 0 ? WORK_WAITING : WORK_READY;
        if (key && !(work.flags & WORK_UNMATCHED))
            join_line(journal, &work, key, slice->alerts, &arena);
        else if (had_key)
            work_update(journal, &work);
    }
    return !spent;
}

void reroute_order(struct journal *journal, int64_t queue, struct alerts *alerts)
{
    slices_begin(journal,
                 &(struct unfinished){.kind = UNFINISHED_ORDER, .queues = &queue, .queue_count = 1},
                 alerts);
}

void reroute_release(struct journal *journal, int64_t ref, int64_t waiter, bool is_asked)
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
    work.flags = is_asked ? WORK_ASKED : 0;
    work_enqueue(journal, &work);
    if (work.reason.size > 0)
        settle_failed(journal, &work, NULL);
}
