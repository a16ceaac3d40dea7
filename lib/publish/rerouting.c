#include "publish/rerouting.h"

#include "expr/expression.h"
#include "journal/log.h"
#include "journal/mail.h"
#include "journal/owner.h"
#include "journal/queue.h"
#include "publish/router.h"
#include "publish/settings.h"
#include "publish/slice.h"

#include <inttypes.h>

bool queue_is_tap(const struct queue *queue)
{
    SCOPED_ARENA arena = {0};
    struct settings settings;

    queue_settings(queue, &settings, &arena);
    return settings.selection.tap;
}

/*
 * Routes to each queue in turn, leaving out taps. Routing to all queues at once would give a tap a
 * second copy.
 */
static void route_unrouted(struct rerouting *rerouting, const struct chunk *chunk,
                           struct arena *arena)
{
    struct journal *journal = rerouting->chunk_cache.journal;

    for (struct queue queue = {0}; queue_next(journal, &queue, arena);) {
        bool chosen[CHUNK_MOST_MESSAGES] = {0};
        if (queue.kind == QUEUE_BUILT_IN || queue.id == rerouting->queue || queue_is_tap(&queue))
            continue;
        work_mark_known(journal, ref_make(queue.id, chunk->first), chunk->n, chosen);
        for (int64_t i = 0; i < chunk->n; i++)
            chosen[i] = rerouting->chosen[i] && !chosen[i];
        reroute_chosen(journal, queue.id, chunk, chosen, false, rerouting->alerts);
    }
}

/* Gives the length of the first run of chosen messages from *start on, and moves that to it. */
static int64_t next_run(const bool *chosen, int64_t count, int64_t *start)
{
    int64_t n = 0;

    while (*start < count && !chosen[*start])
        ++*start;
    while (*start + n < count && chosen[*start + n])
        n++;
    return n;
}

/* Marks which of a chunk's messages have work in a queue. */
static void mark_present(struct journal *journal, int64_t queue, const struct chunk *chunk,
                         bool *present)
{
    int64_t first = ref_make(queue, chunk->first);
    SCOPED_ARENA arena = {0};

    for (struct work work = {.ref = first - 1};
         work_next(journal, queue, work.ref, &work, &arena) && work.ref < first + chunk->n;
         arena_reset(&arena))
        memset(&present[work.ref - first], true, (size_t)work.n);
}

static void leave_out(struct rerouting *rerouting, const bool *marked)
{
    for (size_t i = 0; i < CHUNK_MOST_MESSAGES; i++)
        rerouting->chosen[i] = rerouting->chosen[i] && !marked[i];
}

/*
 * Keeps chosen only the messages that their queue has not taken again, and logs them as given back.
 * False if there are none.
 */
static bool choose_unwanted(struct rerouting *rerouting, const struct chunk *chunk)
{
    struct journal *journal = rerouting->chunk_cache.journal;
    int64_t first = ref_make(rerouting->queue, chunk->first), before = rerouting->returned;
    bool present[CHUNK_MOST_MESSAGES] = {0};

    mark_present(journal, rerouting->queue, chunk, present);
    leave_out(rerouting, present);
    for (int64_t i = 0, n; (n = next_run(rerouting->chosen, chunk->n, &i)) > 0; i += n) {
        log_event(journal, first + i, n, EVENT_RETURNED, (struct span){0});
        rerouting->returned += n;
    }
    return rerouting->returned > before;
}

/*
 * A message that its queue gave back, and that no other queue has had, must not be lost. It is
 * parked as unrouted, and offered to the other queues.
 */
static void keep_unwanted(struct rerouting *rerouting, const struct chunk *chunk,
                          struct arena *arena)
{
    struct journal *journal = rerouting->chunk_cache.journal;
    bool taken[CHUNK_MOST_MESSAGES] = {0};

    if (!choose_unwanted(rerouting, chunk) || type_is_notice(chunk->type))
        return;
    for (struct queue queue = {0}; queue_next(journal, &queue, arena);)
        if (queue.id >= QUEUE_FIRST_DECLARED && !queue_is_tap(&queue))
            work_mark_known(journal, ref_make(queue.id, chunk->first), chunk->n, taken);
    mark_present(journal, QUEUE_UNROUTED, chunk, taken);
    leave_out(rerouting, taken);
    for (int64_t i = 0, n; (n = next_run(rerouting->chosen, chunk->n, &i)) > 0; i += n) {
        struct work work = {.ref = ref_make(QUEUE_UNROUTED, chunk->first + i), .n = n};
        work_set(journal, &work, WORK_PARKED, 0);
        work_insert(journal, &work);
    }
    route_unrouted(rerouting, chunk, arena);
}

void rerouting_flush(struct rerouting *rerouting)
{
    struct chunk chunk = rerouting->chunk_cache.chunk;
    SCOPED_BUFFER packed = {0};
    SCOPED_ARENA arena = {0};
    struct chunk_head head;

    if (!rerouting->queue)
        return;
    /* A corrected message is stored as held, so that it goes only where it is sent from here. */
    chunk_unpack_head(&chunk, &head);
    head.held = false;
    chunk_pack_head(&packed, &head);
    chunk.head = buffer_span(&packed);
    if (rerouting->queue == QUEUE_UNROUTED)
        route_unrouted(rerouting, &chunk, &arena);
    else if (!rerouting->leaving)
        reroute_chosen(rerouting->chunk_cache.journal,
                       rerouting->queue == QUEUE_REFUSED ? 0 : rerouting->queue, &chunk,
                       rerouting->chosen, rerouting->as_replies, rerouting->alerts);
    if (rerouting->queue >= QUEUE_FIRST_DECLARED)
        keep_unwanted(rerouting, &chunk, &arena);
    rerouting->queue = 0;
    memset(rerouting->chosen, false, sizeof rerouting->chosen);
}

void rerouting_add(struct rerouting *rerouting, int64_t queue, int64_t id, int64_t n)
{
    const struct chunk *chunk = &rerouting->chunk_cache.chunk;

    if (queue != rerouting->queue || id < chunk->first || id >= chunk->first + chunk->n)
        rerouting_flush(rerouting);
    if (!chunk_cache_get(&rerouting->chunk_cache, id) || id + n > chunk->first + chunk->n) {
        journal_damaged(rerouting->chunk_cache.journal, "the message of some work");
        return;
    }
    rerouting->queue = queue;
    memset(&rerouting->chosen[id - chunk->first], true, (size_t)n);
}

void rerouting_take(struct rerouting *rerouting, struct work *work)
{
    struct journal *journal = rerouting->chunk_cache.journal;

    reply_unpark(journal, work);
    work_delete(journal, work);
    rerouting_add(rerouting, ref_queue(work->ref), ref_message(work->ref), work->n);
}

void rerouting_one(struct journal *journal, int64_t ref)
{
    struct alerts alerts = {0};
    struct rerouting rerouting = {{.journal = journal}, .alerts = &alerts};
    SCOPED_ARENA arena = {0};
    struct work work;

    if (work_find(journal, ref, &work, &arena))
        rerouting_take(&rerouting, &work);
    rerouting_flush(&rerouting);
    chunk_cache_release(&rerouting.chunk_cache);
    alerts_release(&alerts);
}

struct span rerouting_convoy_key(struct journal *journal, const struct work *work,
                                 struct arena *arena)
{
    struct queue flow = {0};
    struct error error;
    struct span value;

    queue_get(journal, ref_queue(work->ref), &flow, arena);
    const struct message *message = work_messages_unread(journal, work, arena);
    const char *source = message ? router_line_source(journal, &flow, message->type, arena) : NULL;
    const struct expression *key =
        source ? expression_compile(span_of(source), arena, &error) : NULL;

    return key && expression_key(key, message, arena, &value, &error)
               ? router_line_key(value, arena)
               : (struct span){0};
}

void rerouting_restarted(struct journal *journal, const struct work *restarted)
{
    SCOPED_ARENA arena = {0};
    struct work work = *restarted;
    struct span key = rerouting_convoy_key(journal, &work, &arena);

    if (span_equal(key, work.key))
        return;
    if (work.status == WORK_RUNNING)
        work_take_over(journal, &work);
    work_leave_line(journal, &work);
    work_set(journal, &work, WORK_READY, 0);
    work_join_line(journal, &work, key);
}

/* Whether work is an instance that will begin on whichever version is the newest when it runs. */
static bool is_restarted(struct journal *journal, const struct work *work)
{
    if (!(work->flags & WORK_INSTANCE) || (work->flags & WORK_COMPENSATE) || work->version)
        return false;
    if (work->status == WORK_RUNNING)
        return !owner_lives(journal, work->owner);
    return work->status == WORK_READY || work->status == WORK_BLOCKED;
}

/* Whether a flow's work is backlog: messages that are not stuck, and have begun no instance. */
static bool is_backlog(struct journal *journal, const struct work *work)
{
    /* Work with a corrected body stays where it is, since routing it again would lose that body. */
    if ((work->flags & WORK_INSTANCE) || work->substitute)
        return false;
    /* A live runner has already begun this work on the old version, so only a dead one's counts. */
    if (work->status == WORK_RUNNING)
        return !owner_lives(journal, work->owner);
    return work->status == WORK_READY || work->status == WORK_WAITING ||
           work->status == WORK_BLOCKED || work->status == WORK_PARKED ||
           work->status == WORK_MAILED;
}

static void take_backlog(struct rerouting *rerouting, struct work *work)
{
    struct journal *journal = rerouting->chunk_cache.journal;

    if (work->status == WORK_MAILED) {
        work->flags |= WORK_UNMATCHED;
        work_update(journal, work);
        return;
    }
    if (work->status == WORK_RUNNING)
        work_take_over(journal, work);
    rerouting_take(rerouting, work);
}

/*
 * This also goes through the messages that were put after the change began. Such a message may be
 * ahead of older ones in its convoy's line, and routing it again puts it behind them.
 */
bool reroute_backlog_slice(struct journal *journal, struct unfinished *change, struct slice *slice)
{
    struct rerouting rerouting = {{.journal = journal}, .alerts = slice->alerts};
    SCOPED_ARENA arena = {0};
    struct queue flow;
    struct work work;
    bool spent = false;

    for (; !spent && work_next(journal, *change->queues, change->next, &work, &arena);
         arena_reset(&arena)) {
        change->next = work.ref + work.n - 1;
        slice->rows -= work.n;
        if (is_backlog(journal, &work))
            take_backlog(&rerouting, &work);
        else if (is_restarted(journal, &work))
            rerouting_restarted(journal, &work);
        spent = slice_is_spent(slice);
    }
    rerouting_flush(&rerouting);
    chunk_cache_release(&rerouting.chunk_cache);
    change->returned += rerouting.returned;
    if (!spent && change->returned > 0 && queue_get(journal, *change->queues, &flow, &arena))
        alerts_add(slice->alerts, 0,
                   "%s: gave back %" PRId64
                   " of its backlog, which the new version does not receive",
                   flow.name, change->returned);
    return !spent;
}

void rerouting_backlog(struct journal *journal, int64_t flow, struct alerts *alerts)
{
    slices_begin(
        journal,
        &(struct unfinished){.kind = UNFINISHED_BACKLOG, .queues = &flow, .queue_count = 1},
        alerts);
}
