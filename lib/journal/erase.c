#include "journal/erase.h"

#include "journal/internal.h"
#include "journal/log.h"
#include "journal/owner.h"
#include "journal/put_key.h"
#include "journal/scrub.h"
#include "journal/term.h"

#include <stdlib.h>

/*
 * The bodies keep their sizes, so that whoever has already read the chunk still finds the others.
 */
static struct span blank_entries(const struct message *messages, int64_t n, const bool *chosen,
                                 struct arena *arena)
{
    struct chunk_entry last = {0};
    struct buffer entries = {0};

    for (int64_t i = 0; i < n; i++) {
        struct message message = messages[i];
        if (chosen[i])
            message.key = message.own_props = message.asker = (struct span){0};
        chunk_pack_entry(&entries, &last, &message, message.body.size);
    }
    return arena_keep(&entries, arena);
}

static struct span blank_bodies(struct journal *journal, const struct chunk *chunk,
                                const struct message *messages, const bool *chosen,
                                struct arena *arena)
{
    struct db_rows *row =
        db_query(journal->db, "SELECT bodies FROM chunk WHERE first = ?1", INTEGER(chunk->first));
    struct buffer bodies = {0};
    size_t at = 0;

    if (row)
        buffer_add(&bodies, db_span(row));
    db_done(row);
    for (int64_t i = 0; i < chunk->n && at < bodies.size; at += (size_t)messages[i++].body.size)
        if (chosen[i])
            memset(bodies.data + at, 0, MIN((size_t)messages[i].body.size, bodies.size - at));
    return arena_keep(&bodies, arena);
}

/* The checksums are blanked too, since a short body could be guessed from its checksum. */
static struct span blank_checksums(const struct chunk *chunk, const bool *chosen,
                                   struct arena *arena)
{
    char *checksums = arena_take(arena, chunk->checksums.size + 1);

    for (size_t at = 0; at < chunk->checksums.size; at++)
        checksums[at] = (char)(chosen[at / sizeof(uint32_t)] ? 0 : chunk->checksums.data[at]);
    return (struct span){checksums, chunk->checksums.size};
}

static struct span blank_head(const struct chunk *chunk, struct arena *arena)
{
    struct buffer packed = {0};
    struct chunk_head head;

    chunk_unpack_head(chunk, &head);
    head.props = head.user = (struct span){0};
    chunk_pack_head(&packed, &head);
    return arena_keep(&packed, arena);
}

void erase_messages(struct journal *journal, const struct chunk *chunk, const bool *chosen)
{
    unsigned char dropped[CHUNK_MOST_MESSAGES / 8] = {0};
    SCOPED_ARENA arena = {0};
    const struct message *messages = chunk_messages(journal, chunk, 0, chunk->n, false, &arena);
    struct chunk blank = *chunk;
    int64_t left = 0;

    if (db_has_failed(journal->db))
        return;
    for (int64_t i = 0; i < chunk->n; i++) {
        if (chosen[i] && messages[i].key.size > 0)
            put_key_forget(journal, &messages[i]);
        if (chosen[i] || chunk_is_dropped(chunk, i))
            dropped[i / 8] |= (unsigned char)(1 << i % 8);
        else
            left++;
    }
    blank.dropped = (struct span){(const char *)dropped, (size_t)(chunk->n + 7) / 8};
    blank.entries = blank_entries(messages, chunk->n, chosen, &arena);
    blank.bodies = blank_bodies(journal, chunk, messages, chosen, &arena);
    blank.checksums = blank_checksums(chunk, chosen, &arena);
    /*
     * The head's properties and user are shared, so they are blanked only when no message is left.
     */
    if (left == 0)
        blank.head = blank_head(chunk, &arena);
    term_forget(journal, chunk);
    db_delete(journal->db, "chunk", "first = ?1", INTEGER(chunk->first));
    chunk_insert(journal, &blank);
    term_index(journal, &blank, true);
    lookup_forget(journal);
}

static void rewrite_entry(struct journal *journal, const struct log_entry *entry, size_t size,
                          const struct buffer *events)
{
    if (events->size < size)
        db_update(journal->db, "log", "events = ?3", "ref = ?1 AND seq = ?2", INTEGER(entry->ref),
                  INTEGER(entry->seq), BYTES(buffer_span(events)));
}

/*
 * An entry that covers several messages may quote any of them, so its text is blanked for the
 * neighbours too. Its routine events keep their text, since they quote no message.
 */
void erase_trail(struct journal *journal, int64_t ref)
{
    SCOPED_BUFFER events = {0};
    SCOPED_ARENA arena = {0};
    struct event event;

    for (struct log_entry entry = {0}; log_next(journal, ref, &entry, &arena);
         arena_reset(&arena)) {
        size_t size = entry.events.size;
        for (events.size = 0; entry.events.size > 0 && event_unpack(&entry.events, &event);) {
            if (entry.n == 1 || !event_is_routine(event.kind))
                event.scope = event.detail = (struct span){0};
            event_pack(&events, &event);
        }
        rewrite_entry(journal, &entry, size, &events);
    }
}

static bool is_failed_attempt(enum event_kind kind)
{
    return kind == EVENT_FAILED || kind == EVENT_UNAVAILABLE || kind == EVENT_UNKNOWN ||
           kind == EVENT_INTERRUPTED;
}

static bool may_quote_attempt(enum event_kind kind)
{
    return is_failed_attempt(kind) || kind == EVENT_BACKUP || kind == EVENT_NACKED ||
           kind == EVENT_SUSPENDED || kind == EVENT_FAULT || kind == EVENT_CAUGHT ||
           kind == EVENT_ROLLED_BACK || kind == EVENT_IN_DOUBT;
}

struct moments {
    int64_t *items;
    size_t count;
};

static int by_time(const void *first, const void *second)
{
    const int64_t *a = first, *b = second;

    return (*a > *b) - (*a < *b);
}

static void add_failures(struct journal *journal, int64_t ref, struct moments *moments)
{
    SCOPED_ARENA arena = {0};
    struct event event;

    for (struct log_entry entry = {0}; log_next(journal, ref, &entry, &arena); arena_reset(&arena))
        while (entry.events.size > 0 && event_unpack(&entry.events, &event))
            if (is_failed_attempt(event.kind))
                *APPEND(moments->items, moments->count) = event.at;
}

static void erase_errors_at(struct journal *journal, int64_t queue, struct moments *moments)
{
    SCOPED_BUFFER events = {0};
    SCOPED_ARENA arena = {0};
    struct event event;

    qsort(moments->items, moments->count, sizeof *moments->items, by_time);
    for (struct log_entry entry = {0};
         log_next_between(journal, ref_make(queue, 0), ref_make(queue + 1, 0), &entry, &arena);
         arena_reset(&arena)) {
        size_t size = entry.events.size;
        for (events.size = 0; entry.events.size > 0 && event_unpack(&entry.events, &event);) {
            if (may_quote_attempt(event.kind) &&
                bsearch(&event.at, moments->items, moments->count, sizeof event.at, by_time))
                event.detail = (struct span){0};
            event_pack(&events, &event);
        }
        rewrite_entry(journal, &entry, size, &events);
    }
}

void erase_shared_errors(struct journal *journal, const int64_t *refs, size_t count)
{
    for (size_t i = 0; i < count;) {
        int64_t queue = ref_queue(refs[i]);
        struct moments moments = {0};
        for (; i < count && ref_queue(refs[i]) == queue; i++)
            add_failures(journal, refs[i], &moments);
        if (moments.count > 0)
            erase_errors_at(journal, queue, &moments);
        free(moments.items);
    }
}

bool erase_remains(struct journal *journal)
{
    owners_clear_dead(journal, NULL);
    while (blobs_remove_unused(journal) || scrub_next(journal))
        continue;
    return !scrub_is_pending(journal) && !blobs_await_removal(journal) && db_wipe(journal->db);
}

bool erase_leaves_server_files(const struct journal *journal)
{
    return db_is_shared(journal->db);
}
