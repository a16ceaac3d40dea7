#include "journal/queue.h"
#include "publish/router.h"
#include "publish/settings.h"
#include "repair/mend.h"

static bool is_tap(const struct queue *queue, struct arena *arena)
{
    struct settings settings;

    queue_settings(queue, &settings, arena);
    return settings.selection.tap;
}

/* Routing them to all would give a tap a second copy. */
static void route_unrouted(struct rerouting *rerouting, const struct chunk *chunk,
                           struct arena *arena)
{
    struct journal *journal = rerouting->chunk_cache.journal;

    for (struct queue queue = {0}; queue_next(journal, &queue, arena);) {
        bool chosen[CHUNK_MOST_MESSAGES] = {0};
        if (queue.kind == QUEUE_BUILT_IN || is_tap(&queue, arena))
            continue;
        work_mark_known(journal, ref_make(queue.id, chunk->first), chunk->n, chosen);
        for (int64_t i = 0; i < chunk->n; i++)
            chosen[i] = rerouting->chosen[i] && !chosen[i];
        reroute_chosen(journal, queue.id, chunk, chosen, rerouting->alerts);
    }
}

/* A filter that no longer faults may not match, and a message with no other route must be kept. */
static void keep_unwanted(struct rerouting *rerouting, const struct chunk *chunk,
                          struct arena *arena)
{
    struct journal *journal = rerouting->chunk_cache.journal;
    bool taken[CHUNK_MOST_MESSAGES] = {0};
    struct work work;

    for (struct queue queue = {0}; queue_next(journal, &queue, arena);)
        if (queue.id != rerouting->queue && queue.id != QUEUE_REFUSED && !is_tap(&queue, arena))
            work_mark_known(journal, ref_make(queue.id, chunk->first), chunk->n, taken);
    for (int64_t i = 0; i < chunk->n && !type_is_notice(chunk->type); i++) {
        if (!rerouting->chosen[i] || taken[i] ||
            work_find(journal, ref_make(rerouting->queue, chunk->first + i), &work, arena))
            continue;
        work = (struct work){.ref = ref_make(QUEUE_UNROUTED, chunk->first + i), .n = 1};
        work_set(journal, &work, WORK_PARKED, 0);
        work_insert(journal, &work);
    }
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
    else
        reroute_chosen(rerouting->chunk_cache.journal,
                       rerouting->queue == QUEUE_REFUSED ? 0 : rerouting->queue, &chunk,
                       rerouting->chosen, rerouting->alerts);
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
