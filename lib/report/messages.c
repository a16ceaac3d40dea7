/* The listings of messages, their bodies, and instances. */
#include "base/memory.h"
#include "journal/chunk.h"
#include "journal/term.h"
#include "repair/finding.h"
#include "report/listing.h"
#include "value/json.h"
#include "value/utf8.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_PREVIEWED = 100 };

/* A queue, and the message at which its next work starts. */
struct holder {
    int64_t queue, next;
};

/*
 * The queues that have work in a range of messages, so that not every queue need be asked about
 * every message. The range spans chunks, since a message that was put alone is a chunk of its own.
 */
struct holders {
    int64_t end, chunk_end;
    struct holder *items;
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

/* The first message from `id` on at which the queue has work starting, or else INT64_MAX. */
static int64_t next_held(struct journal *journal, int64_t queue, int64_t id, struct arena *arena)
{
    struct work work;

    return work_next(journal, queue, ref_make(queue, id) - 1, &work, arena)
               ? work.ref - ref_make(queue, 0)
               : INT64_MAX;
}

/* Moves the holders on to a chunk. Work may span messages, but only those of one chunk. */
static void find_holders(struct journal *journal, const struct chunk *chunk,
                         struct holders *holders, struct arena *arena)
{
    int64_t id = chunk->first;

    holders->chunk_end = id + chunk->n;
    if (holders->chunk_end > holders->end) {
        struct queue queue = {0};
        int64_t unstored = chunk_next_id(journal);

        holders->end = MIN(id + CHUNK_MOST_MESSAGES, unstored);
        holders->count = 0;
        while (queue_next(journal, &queue, arena)) {
            int64_t next = next_held(journal, queue.id, id, arena);
            if (next < holders->end)
                *APPEND(holders->items, holders->count) = (struct holder){queue.id, next};
        }
    }
    for (size_t i = 0; i < holders->count; i++)
        if (holders->items[i].next < id)
            holders->items[i].next = next_held(journal, holders->items[i].queue, id, arena);
}

/* The message's unsettled deliveries and its instances, as a JSON array or as words. */
static struct output_table_cell whereabouts(const struct listing *listing,
                                            const struct holders *holders, int64_t id,
                                            struct arena *arena)
{
    struct journal *journal = listing->journal;
    bool json = listing->screen->json, stuck = false;
    struct buffer text = {0};
    struct work work;

    for (size_t i = 0; i < holders->count; i++) {
        int64_t ref = ref_make(holders->items[i].queue, id);
        if (holders->items[i].next >= holders->chunk_end || !work_find(journal, ref, &work, arena))
            continue;
        work.ref = ref;
        stuck |= work_is_stuck(work.status);
        const char *label = label_of(journal, &work, arena), *word = status_word(journal, &work);
        if (json) {
            buffer_add_text(&text, text.size ? ",{" : "[{");
            json_member_text(&text, "ref", span_of(label));
            json_member_text(&text, "state", span_of(word));
            buffer_add_byte(&text, '}');
        } else {
            buffer_printf(&text, "%s%s %s", text.size ? ", " : "", label, word);
        }
    }
    if (text.size == 0)
        return json ? cell_json(SPAN("[]")) : cell_word("settled", TONE_FAINT);
    buffer_add_text(&text, json ? "]" : "");
    return (struct output_table_cell){CELL_JSON, stuck ? TONE_BAD : TONE_PLAIN,
                                      arena_keep(&text, arena), 0};
}

static struct output_table_cell preview(struct journal *journal, const struct message *message,
                                        struct arena *arena)
{
    struct body start = message->body;
    struct span bytes = {0};
    struct error error;

    if (message_is_purged(message))
        return cell_word("(purged)", TONE_FAINT);
    if (message->format == FORMAT_BINARY)
        return cell_word("(binary)", TONE_FAINT);
    /*
     * Only the start is shown, so a large body is not read to its end just to check its checksum.
     */
    start.unchecked &= start.size <= CHUNK_MOST_LOADED;
    bool sound = body_check(&start, &error);
    start.size = MIN(start.size, MOST_PREVIEWED + 4);
    if (!sound || !body_load(&start, arena, &bytes, &error)) {
        if (error.status != STATUS_ATTENTION)
            journal_fail(journal, &error);
        return cell_word("(damaged)", TONE_BAD);
    }
    if (bytes.size > MOST_PREVIEWED)
        return cell_text(
            span_of(arena_printf(arena, "%.*s...", SPAN_ARGS(utf8_prefix(bytes, MOST_PREVIEWED)))));
    bytes.size -= bytes.size > 0 && bytes.data[bytes.size - 1] == '\n';
    return cell_text(bytes);
}

void listing_messages(const struct listing *listing)
{
    static const struct output_table_column columns[] = {{"id", "ID", FIT_KEEP},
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
    struct output_table table = {.screen = listing->screen, .columns = columns};
    struct chunk_cache chunk_cache = {listing->journal,
                                      .loads = listing->where || !listing->screen->json};
    struct holders holders = {0};
    SCOPED_ARENA arena = {0};

    for (const struct message *message = term_next_message(&chunk_cache, listing->where, 0);
         message && !listing->screen->failure;
         message = term_next_message(&chunk_cache, listing->where, message->id)) {
        struct buffer props = {0};
        arena_reset(&arena);
        if (!listing_takes(listing, message, &arena))
            continue;
        find_holders(listing->journal, &chunk_cache.chunk, &holders, &arena);
        message_add_props(message, &props);
        table_add(&table,
                  (struct output_table_cell[]){
                      cell_number(message->id), cell_text(message->type), cell_age(message->time),
                      cell_word(format_name(message->format), TONE_PLAIN),
                      cell_number(message->body.size), cell_optional(message->key),
                      cell_json(arena_keep(&props, &arena)),
                      whereabouts(listing, &holders, message->id, &arena),
                      cell_flag(message_is_purged(message)),
                      listing->screen->json ? (struct output_table_cell){0}
                                            : preview(listing->journal, message, &arena)});
    }
    table_end(&table);
    chunk_cache_release(&chunk_cache);
    free(holders.items);
}

/* Makes text printable, but leaves its newlines and tabs as they are. */
static void add_for_terminal(struct screen *screen, struct span bytes)
{
    size_t start = 0;

    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i] != '\n' && bytes.data[i] != '\t')
            continue;
        screen_add(screen, TONE_PLAIN, (struct span){bytes.data + start, i - start});
        buffer_add_byte(&screen->pending, bytes.data[i]);
        start = i + 1;
    }
    screen_add(screen, TONE_PLAIN, span_after(bytes, start));
}

static bool write_body(struct screen *screen, const struct body *body, struct error *error)
{
    SCOPED_BUFFER scratch = {0};
    struct span part = {0};
    bool ok = true;

    for (int64_t from = 0; ok && from < body->size && screen_flush(screen);
         from += (int64_t)part.size) {
        ok = body_part(body, from, &scratch, &part, error);
        if (ok && screen->width && from + (int64_t)part.size < body->size && part.size > 4)
            part = utf8_prefix(part, part.size - 1);
        if (ok && screen->width)
            add_for_terminal(screen, part);
        else if (ok)
            buffer_add(&screen->pending, part);
    }
    if (ok && screen->width && part.size > 0 && part.data[part.size - 1] != '\n')
        screen_end_line(screen);
    return ok;
}

void listing_body(const struct listing *listing, int64_t ref)
{
    SCOPED_ARENA arena = {0};
    struct error error;
    struct work work;
    bool replaced = work_find(listing->journal, ref, &work, &arena) && work.substitute;
    int64_t id = replaced ? work.substitute : ref_message(ref);
    const struct message *message = messages_read(listing->journal, id, 1, &arena);

    if (!message)
        error_fill(&error, STATUS_MISSING, "%" PRId64 ": its body has been deleted from the box",
                   id);
    if (!message || !write_body(listing->screen, &message->body, &error))
        journal_fail(listing->journal, &error);
}

struct instance_listing {
    const struct listing *listing;
    struct output_table table;
    struct chunk_cache chunk_cache;
    struct arena arena;
};

static void add_instance(struct instance_listing *instances, const struct queue *queue,
                         const struct work *work)
{
    const struct listing *listing = instances->listing;
    bool waits = work->status == WORK_WAITING || work->status == WORK_RETRYING;
    bool script = !instance_type_of(work->ref)->message_driven;
    bool narrowed = listing->where || listing->types.count;
    int64_t id = ref_message(work->ref);
    const struct output_table_cell none = {0};

    if (!(work->flags & WORK_INSTANCE))
        return;
    enum instance_state state = state_of_instance(listing->journal, work);
    if ((listing->state != STATES && state != listing->state) ||
        (narrowed &&
         !listing_takes(listing, chunk_cache_get(&instances->chunk_cache, id), &instances->arena)))
        return;
    table_add(&instances->table,
              (struct output_table_cell[]){
                  cell_text(span_of(label_of(listing->journal, work, &instances->arena))),
                  script ? none : cell_text(span_of(queue->name)),
                  script ? none : cell_number(work->version),
                  cell_word(state_name(state), state_tone(state)),
                  waits ? none : cell_optional(work->reason), script ? none : cell_number(id),
                  cell_age(work->since), waits ? cell_optional(work->reason) : none,
                  waits ? cell_age(work->due) : none, cell_count(work->undone, TONE_WARNING),
                  cell_text(work->reason)});
}

/*
 * Whether work with this status can be an instance in this state. Most instances wait or have
 * ended, and this lets the index on status find or skip those without reading them.
 */
static bool may_have(enum instance_state state, enum work_status status)
{
    static const enum work_status at_rest[STATES] = {[STATE_COMPLETED] = WORK_COMPLETED,
                                                     [STATE_COMPENSATED] = WORK_COMPENSATED,
                                                     [STATE_TERMINATED] = WORK_TERMINATED};

    if (status == WORK_WAITING)
        return state == STATE_WAITING;
    return state >= STATE_COMPLETED ? status == at_rest[state] : !work_has_ended(status);
}

/* Where an instance comes in a listing. */
struct instance_place {
    int64_t status, due, ref;
};

static int by_place(const void *first, const void *second)
{
    const struct instance_place *a = first, *b = second;

    if (a->status != b->status)
        return a->status < b->status ? -1 : 1;
    return a->due != b->due ? (a->due < b->due ? -1 : 1) : (a->ref > b->ref) - (a->ref < b->ref);
}

/* Looks only at the chunks that the index names. A listing by state is in the order of `due`. */
static void add_indexed_instances(struct instance_listing *instances, const struct queue *queue)
{
    const struct listing *listing = instances->listing;
    struct arena *arena = &instances->arena;
    struct instance_place *places = NULL;
    size_t count = 0;
    struct work work;

    for (struct chunk chunk = {.first = 1}; term_next_chunk(
             listing->journal, listing->where, chunk.first + chunk.n - 1, &chunk, arena);
         arena_reset(arena))
        for (work.ref = ref_make(queue->id, chunk.first) - 1;
             work_next(listing->journal, queue->id, work.ref, &work, arena) &&
             ref_message(work.ref) < chunk.first + chunk.n;)
            *APPEND(places, count) = (struct instance_place){work.status, work.due, work.ref};
    if (count > 1 && listing->state != STATES)
        qsort(places, count, sizeof *places, by_place);
    for (size_t i = 0; i < count && !listing->screen->failure; i++, arena_reset(arena))
        if (work_find(listing->journal, places[i].ref, &work, arena))
            add_instance(instances, queue, &work);
    free(places);
}

static void add_instances_of(struct instance_listing *instances, const struct queue *queue)
{
    const struct listing *listing = instances->listing;
    struct arena *arena = &instances->arena;
    struct work work = {0};

    if (term_narrows(listing->where)) {
        add_indexed_instances(instances, queue);
        return;
    }
    for (; listing->state == STATES && !listing->screen->failure &&
           work_next(listing->journal, queue->id, work.ref, &work, arena);
         arena_reset(arena))
        add_instance(instances, queue, &work);
    for (enum work_status status = 0; listing->state != STATES && status < WORK_STATUSES; status++)
        for (work.ref = 0; may_have(listing->state, status) && !listing->screen->failure &&
                           work_next_with(listing->journal, queue->id, status, &work, arena);
             arena_reset(arena))
            add_instance(instances, queue, &work);
}

void listing_instances(const struct listing *listing)
{
    static const struct output_table_column columns[] = {{"id", "INSTANCE", FIT_KEEP},
                                                         {"flow", NULL, FIT_KEEP},
                                                         {"version", "VERSION", FIT_KEEP},
                                                         {"state", "STATE", FIT_KEEP},
                                                         {"reason", NULL, FIT_KEEP},
                                                         {"message", NULL, FIT_KEEP},
                                                         {"since", "SINCE", FIT_KEEP},
                                                         {"waiting_for", NULL, FIT_KEEP},
                                                         {"deadline", "DEADLINE", FIT_KEEP},
                                                         {"undone", "UNDONE", FIT_KEEP},
                                                         {NULL, "WHY", FIT_CUT},
                                                         {0}};
    struct instance_listing instances = {
        listing, .table = {.screen = listing->screen, .columns = columns},
        .chunk_cache = {listing->journal, .loads = listing->where}};
    SCOPED_ARENA arena = {0};
    struct queue queue = {0};

    for (; queue_next(listing->journal, &queue, &arena); arena_reset(&arena))
        if (listing->queue
                ? queue.id == listing->queue
                : queue.id == QUEUE_SCRIPTS || queue.kind == QUEUE_FLOW || queue_is_dropped(&queue))
            add_instances_of(&instances, &queue);
    table_end(&instances.table);
    chunk_cache_release(&instances.chunk_cache);
    arena_release(&instances.arena);
}
