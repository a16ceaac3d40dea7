/* Messages, and where each is now. */
#include "report/listing.h"

#include "base/memory.h"
#include "journal/chunk_cache.h"
#include "journal/label.h"
#include "repair/choice.h"
#include "report/table.h"
#include "report/text.h"
#include "value/json.h"
#include "value/utf8.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_PREVIEWED = 100 };

/* The queues that have work in one chunk, which spares asking every queue about every message. */
struct holders {
    int64_t chunk;
    int64_t *queues;
    size_t count;
};

bool listing_takes(const struct listing *listing, const struct message *message,
                   struct arena *arena)
{
    bool typed = listing->types.count == 0;

    if (!message)
        return typed && !listing->where;
    for (size_t i = 0; i < listing->types.count; i++)
        typed |= type_matches(listing->types.items[i], arena_text(arena, message->type));
    return typed &&
           (!listing->where || choice_matches(listing->journal, listing->where, message, arena));
}

static void find_holders(struct journal *journal, const struct chunk *chunk,
                         struct holders *holders, struct arena *arena)
{
    struct queue queue = {0};
    struct work work;

    if (holders->chunk == chunk->first)
        return;
    holders->chunk = chunk->first;
    holders->count = 0;
    while (queue_next(journal, &queue, arena)) {
        int64_t first = ref_make(queue.id, chunk->first);
        if (work_next(journal, queue.id, first - 1, &work, arena) && work.ref < first + chunk->n)
            *APPEND(holders->queues, holders->count) = queue.id;
    }
}

/* The message's unsettled deliveries and its instances, as a JSON array or as words. */
static struct cell whereabouts(const struct listing *listing, const struct holders *holders,
                               int64_t id, struct arena *arena)
{
    struct journal *journal = listing->journal;
    bool json = listing->screen->json, stuck = false;
    struct buffer text = {0};
    struct work work;

    for (size_t i = 0; i < holders->count; i++) {
        if (!work_find(journal, ref_make(holders->queues[i], id), &work, arena))
            continue;
        work.ref = ref_make(holders->queues[i], id);
        stuck |= work.status >= WORK_STALLED && !work_has_ended(work.status);
        const char *label = label_of(journal, &work, arena), *word = standing_word(journal, &work);
        if (json) {
            buffer_add_text(&text, text.size ? ",{\"ref\":" : "[{\"ref\":");
            json_add_string(&text, span_of(label));
            buffer_printf(&text, ",\"state\":\"%s\"}", word);
        } else {
            buffer_printf(&text, "%s%s %s", text.size ? ", " : "", label, word);
        }
    }
    if (text.size == 0)
        return json ? cell_json(SPAN("[]")) : cell_word("settled", TONE_FAINT);
    buffer_add_text(&text, json ? "]" : "");
    return (struct cell){CELL_JSON, stuck ? TONE_BAD : TONE_PLAIN, text_keep(&text, arena), 0};
}

static struct cell preview(struct journal *journal, const struct message *message,
                           struct arena *arena)
{
    struct body start = message->body;
    struct span bytes = {0};
    struct error error;

    if (message_is_purged(message))
        return cell_word("(purged)", TONE_FAINT);
    if (message->format == FORMAT_BINARY)
        return cell_word("(binary)", TONE_FAINT);
    start.size = MIN(start.size, MOST_PREVIEWED + 4);
    if (!body_load(&start, arena, &bytes, &error))
        journal_fail(journal, &error);
    if (bytes.size > MOST_PREVIEWED)
        return cell_text(
            span_of(arena_printf(arena, "%.*s...", SPAN_ARGS(utf8_prefix(bytes, MOST_PREVIEWED)))));
    bytes.size -= bytes.size > 0 && bytes.data[bytes.size - 1] == '\n';
    return cell_text(bytes);
}

void listing_messages(const struct listing *listing)
{
    static const struct column columns[] = {{"id", "ID", FIT_KEEP},
                                            {"type", "TYPE", FIT_CUT},
                                            {"time", "STORED", FIT_KEEP},
                                            {"format", NULL, FIT_KEEP},
                                            {"size", NULL, FIT_KEEP},
                                            {"key", NULL, FIT_KEEP},
                                            {"props", NULL, FIT_KEEP},
                                            {"where", "WHERE", FIT_CUT},
                                            {"purged", NULL, FIT_KEEP},
                                            {NULL, "BODY", FIT_CUT},
                                            {0}};
    struct table table = {.screen = listing->screen, .columns = columns};
    struct chunk_cache chunk_cache = {listing->journal,
                                      .loads = listing->where || !listing->screen->json};
    struct holders holders = {0};
    struct arena arena = {0};

    for (const struct message *message = chunk_cache_next(&chunk_cache, 0);
         message && !listing->screen->failure;
         message = chunk_cache_next(&chunk_cache, message->id)) {
        struct buffer props = {0};
        arena_reset(&arena);
        if (!listing_takes(listing, message, &arena))
            continue;
        find_holders(listing->journal, &chunk_cache.chunk, &holders, &arena);
        message_add_props(message, &props);
        table_add(&table,
                  (struct cell[]){
                      cell_number(message->id), cell_text(message->type), cell_age(message->time),
                      cell_word(format_name(message->format), TONE_PLAIN),
                      cell_number(message->body.size), cell_optional(message->key),
                      cell_json(text_keep(&props, &arena)),
                      whereabouts(listing, &holders, message->id, &arena),
                      cell_flag(message_is_purged(message)),
                      listing->screen->json ? (struct cell){0}
                                            : preview(listing->journal, message, &arena)});
    }
    table_end(&table);
    chunk_cache_release(&chunk_cache);
    free(holders.queues);
    arena_release(&arena);
}
