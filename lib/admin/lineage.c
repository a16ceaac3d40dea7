#include "admin/lineage.h"

#include "journal/index.h"
#include "journal/log.h"
#include "journal/term.h"
#include "journal/work.h"

#include <search.h>
#include <stdlib.h>

static int by_ref(const void *first, const void *second)
{
    const int64_t *a = first, *b = second;

    return (*a > *b) - (*a < *b);
}

void lineage_add(struct lineage *lineage, int64_t ref)
{
    if (tfind(&ref, &lineage->seen, by_ref))
        return;
    int64_t *kept = arena_take(&lineage->arena, sizeof *kept);
    *kept = *APPEND(lineage->refs.items, lineage->refs.count) = ref;
    if (!tsearch(kept, &lineage->seen, by_ref))
        abort();
}

/*
 * Adds the duplicates of a message. A duplicate that arrived among other messages was stored with
 * them, so it is a copy too.
 */
static void add_duplicates(struct lineage *lineage, const struct message *original)
{
    SCOPED_ARENA arena = {0};

    for (struct chunk chunk = {.first = 1}; term_next_with_key(
             lineage->journal, original->key, chunk.first + chunk.n - 1, &chunk, &arena);
         arena_reset(&arena)) {
        if (chunk.dropped.size == 0 || !span_equal(chunk.type, original->type))
            continue;
        const struct message *messages =
            chunk_messages(lineage->journal, &chunk, 0, chunk.n, false, &arena);
        for (int64_t i = 0; i < chunk.n; i++)
            if (chunk_is_dropped(&chunk, i) && span_equal(messages[i].key, original->key))
                lineage_add(lineage, messages[i].id);
    }
}

static void add_holders(struct lineage *lineage, const struct chunk *chunk,
                        const struct message *message)
{
    struct journal *journal = lineage->journal;
    int64_t end = chunk->first + chunk->n;
    SCOPED_ARENA arena = {0};
    struct chunk_head head;

    for (int64_t queue = -1; tally_next_with_trail(journal, &queue, chunk->first, end);)
        lineage_add(lineage, ref_make(queue, message->id));
    for (int64_t queue = -1; tally_next_with_work(journal, &queue, chunk->first, end);)
        lineage_add(lineage, ref_make(queue, message->id));
    for (struct name pin = {0}; pin_next(journal, message->id, message->id + 1, &pin, &arena);)
        lineage_add(lineage, pin.ref);
    /*
     * Add the publisher of a held message, since it goes on using the message or holds the response
     * to it.
     */
    chunk_unpack_head(chunk, &head);
    if (head.held && message->cause)
        lineage_add(lineage, message->cause);
    if (message->key.size > 0)
        add_duplicates(lineage, message);
}

static void follow_trail(struct lineage *lineage, int64_t ref)
{
    SCOPED_ARENA arena = {0};
    struct event event;

    for (struct log_entry entry = {0}; log_next(lineage->journal, ref, &entry, &arena);
         arena_reset(&arena)) {
        while (entry.events.size > 0 && event_unpack(&entry.events, &event)) {
            if (event.message && event.kind == EVENT_REPLACED)
                lineage_add(lineage, event.message);
            else if (event.message &&
                     (event.kind == EVENT_JOINED || event.kind == EVENT_DELIVERED ||
                      event.kind == EVENT_RELEASED))
                lineage_add(lineage, event_other(&event, ref));
        }
    }
}

static void follow_effects(struct lineage *lineage, struct chunk_cache *effects, int64_t ref)
{
    for (int64_t first = 0; (first = cause_next_chunk(lineage->journal, ref, first));) {
        chunk_cache_get(effects, first);
        for (int64_t i = 0; effects->messages && i < effects->chunk.n; i++)
            if (effects->messages[i].cause == ref)
                lineage_add(lineage, effects->messages[i].id);
    }
}

void lineage_follow(struct lineage *lineage)
{
    struct chunk_cache messages = {.journal = lineage->journal},
                       effects = {.journal = lineage->journal};

    for (size_t i = 0; i < lineage->refs.count; i++) {
        int64_t ref = lineage->refs.items[i];
        const struct message *message = ref_queue(ref) ? NULL : chunk_cache_get(&messages, ref);
        if (message)
            add_holders(lineage, &messages.chunk, message);
        /*
         * Add a script's own message too. It holds only the script's name, but that may have been
         * made from the data.
         */
        if (ref_queue(ref) == QUEUE_SCRIPTS)
            lineage_add(lineage, ref_message(ref));
        follow_trail(lineage, ref);
        follow_effects(lineage, &effects, ref);
    }
    if (lineage->refs.count > 1)
        qsort(lineage->refs.items, lineage->refs.count, sizeof *lineage->refs.items, by_ref);
    chunk_cache_release(&messages);
    chunk_cache_release(&effects);
}

static void leave_to_arena(void *ref)
{
    (void)ref;
}

void lineage_release(struct lineage *lineage)
{
    tdestroy(lineage->seen, leave_to_arena);
    refs_release(&lineage->refs);
    arena_release(&lineage->arena);
}
