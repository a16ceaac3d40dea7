#include "journal/chunk.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/pack.h"
#include "journal/internal.h"

#define SELECT_CHUNK                                                                               \
    "SELECT first, n, at, type, input, records, blob, place, dropped, head, entries, "             \
    "checksums, layout FROM chunk "

void chunk_pack_head(struct buffer *to, const struct chunk_head *head)
{
    pack_number(to, (int64_t)head->nonce);
    pack_span(to, head->props);
    pack_number(to, head->record);
    pack_number(to, head->hops);
    pack_number(to, head->columns);
    pack_number(to, head->delay);
    pack_span(to, head->port);
    pack_number(to, head->held);
    pack_span(to, head->user);
    if (!head->priority && !head->expires)
        return;
    pack_number(to, head->priority);
    pack_number(to, head->expires);
}

bool chunk_unpack_head(const struct chunk *chunk, struct chunk_head *head)
{
    struct unpacker from = {.rest = chunk->head};

    head->nonce = (uint64_t)unpack_number(&from);
    head->props = unpack_span(&from);
    head->record = unpack_number(&from);
    head->hops = unpack_number(&from);
    head->columns = unpack_number(&from);
    head->delay = unpack_number(&from);
    head->port = unpack_span(&from);
    head->held = unpack_number(&from);
    /* A head of format 1 ends here. */
    head->user = from.rest.size > 0 ? unpack_span(&from) : (struct span){0};
    head->priority = from.rest.size > 0 ? unpack_number(&from) : 0;
    head->expires = from.rest.size > 0 ? unpack_number(&from) : 0;
    return !from.damaged;
}

int64_t chunk_next_id(struct journal *journal)
{
    int64_t next = db_only(
        db_query_steady(journal->db, "chunk",
                        "SELECT first + n FROM chunk ORDER BY first DESC LIMIT 1", NO_ARGUMENTS));
    int64_t floor = count_floor(journal);

    return MAX(next, floor);
}

void chunk_insert(struct journal *journal, const struct chunk *chunk)
{
    journal->counts.next_id = MAX(journal->counts.next_id, chunk->first + chunk->n);
    db_insert(journal->db, "chunk", "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14",
              INTEGER(chunk->first), INTEGER(chunk->n), INTEGER(chunk->at), TEXT(chunk->type),
              INTEGER(chunk->input), INTEGER(chunk->records), INTEGER(chunk->blob),
              INTEGER(chunk->place), BYTES(chunk->dropped), BYTES(chunk->head),
              BYTES(chunk->entries), BYTES(chunk->bodies), INTEGER(LAYOUT_CHUNK),
              BYTES(chunk->checksums));
}

static bool read_chunk(struct journal *journal, struct db_rows *row, struct chunk *chunk,
                       struct arena *arena)
{
    if (!row)
        return false;
    chunk->first = db_integer(row);
    chunk->n = db_integer(row);
    chunk->at = db_integer(row);
    chunk->type = db_copy(row, arena);
    chunk->input = db_integer(row);
    chunk->records = db_integer(row);
    chunk->blob = db_integer(row);
    chunk->place = db_integer(row);
    chunk->dropped = db_copy(row, arena);
    chunk->head = db_copy(row, arena);
    chunk->entries = db_copy(row, arena);
    chunk->checksums = db_copy(row, arena);
    chunk->bodies = (struct span){0};
    bool known = stored_layout(journal, row, "a block of messages", LAYOUT_CHUNK);
    db_done(row);
    return known;
}

bool chunk_find(struct journal *journal, int64_t id, struct chunk *chunk, struct arena *arena)
{
    if (read_chunk(journal,
                   db_query(journal->db,
                            SELECT_CHUNK "WHERE first <= ?1 ORDER BY first DESC LIMIT 1",
                            INTEGER(id)),
                   chunk, arena) &&
        id < chunk->first + chunk->n)
        return true;
    return read_chunk(
        journal,
        db_query(journal->db, SELECT_CHUNK "WHERE first > ?1 ORDER BY first LIMIT 1", INTEGER(id)),
        chunk, arena);
}

/* Gives a message's delay, and sets *arrival to when the message is due. */
static int64_t find_arrival(struct journal *journal, int64_t id, int64_t *arrival)
{
    SCOPED_ARENA arena = {0};
    struct chunk_head head = {0};
    struct chunk chunk = {0};

    if (!chunk_find(journal, id, &chunk, &arena) || !chunk_unpack_head(&chunk, &head))
        journal_damaged(journal, "the message of some work");
    *arrival = chunk.at + head.delay;
    return head.delay;
}

bool message_came_after(struct journal *journal, int64_t id, int64_t other)
{
    int64_t arrival, other_arrival;
    bool is_delayed = find_arrival(journal, id, &arrival) > 0;

    is_delayed |= find_arrival(journal, other, &other_arrival) > 0;
    /* Ids are in order whatever the clocks said, so times decide only if a message is delayed. */
    return is_delayed && arrival != other_arrival ? arrival > other_arrival : id > other;
}

bool chunk_has_body(struct journal *journal, int64_t id)
{
    return db_only(
        db_query(journal->db,
                 "SELECT CASE WHEN first + n > ?1 AND place <> ?2 THEN 1 ELSE 0 END FROM chunk "
                 "WHERE first <= ?1 ORDER BY first DESC LIMIT 1",
                 INTEGER(id), INTEGER(CHUNK_PURGED)));
}

/*
 * Finding messages by id. Work that was filtered or keyed asks for one message at a time, mostly
 * from the same few chunks, so those chunks are cached. Once a transaction has begun or ended they
 * are marked as old, since another process may have purged or erased messages. It cannot have done
 * that to the messages of running work, so an old chunk still serves for those.
 */

enum {
    MOST_KEPT = 8,
    READS_BEFORE_ALL = 4, /* a chunk that is asked so often has all its bodies read at once */
};

struct kept_chunk {
    struct chunk chunk;
    struct chunk_cursor cursor;
    int64_t reads;
    bool is_old;
    struct arena arena;
};

struct kept_chunks {
    struct kept_chunk chunks[MOST_KEPT];
    size_t count; /* how many were ever cached; a new one replaces the oldest */
};

void lookup_forget(struct journal *journal)
{
    for (size_t i = 0; journal->kept && i < MOST_KEPT; i++)
        arena_release(&journal->kept->chunks[i].arena);
    free(journal->kept);
    journal->kept = NULL;
}

void lookup_age(struct journal *journal)
{
    for (size_t i = 0; journal->kept && i < MOST_KEPT; i++)
        journal->kept->chunks[i].is_old = true;
}

static bool holds(const struct chunk *chunk, int64_t id)
{
    return id >= chunk->first && id < chunk->first + chunk->n;
}

static struct kept_chunk *chunk_of(struct journal *journal, int64_t id, bool is_in_use)
{
    if (!journal->kept)
        journal->kept = memory_new(sizeof *journal->kept);
    struct kept_chunk *chunks = journal->kept->chunks, *kept = chunks;

    while (kept < chunks + MOST_KEPT && !holds(&kept->chunk, id))
        kept++;
    if (kept == chunks + MOST_KEPT)
        kept = &chunks[journal->kept->count++ % MOST_KEPT];
    else if (is_in_use || !kept->is_old)
        return kept;
    arena_reset(&kept->arena);
    *kept = (struct kept_chunk){.arena = kept->arena};
    return chunk_find(journal, id, &kept->chunk, &kept->arena) && holds(&kept->chunk, id) ? kept
                                                                                          : NULL;
}

const struct chunk *chunk_in_use(struct journal *journal, int64_t id)
{
    const struct kept_chunk *kept = chunk_of(journal, id, true);

    return kept ? &kept->chunk : NULL;
}

/*
 * Reads all of a chunk's bodies into the cache. If that fails, each is read, and fails, on its own.
 */
static void keep_bodies(struct journal *journal, struct kept_chunk *kept)
{
    struct body all = chunk_bodies(journal, &kept->chunk);

    if (all.size > CHUNK_MOST_LOADED ||
        !body_load(&all, &kept->arena, &kept->chunk.bodies, &(struct error){0}))
        kept->chunk.bodies = (struct span){0};
}

/* Copies what the messages point to into the arena, so that they outlast the cached chunk. */
static void detach(struct message *messages, int64_t n, bool with_bodies, struct arena *arena)
{
    struct span type = arena_copy(arena, messages->type);
    struct span props = arena_copy(arena, messages->shared_props);

    for (struct message *message = messages; message < messages + n; message++) {
        struct body *body = &message->body;
        message->type = type;
        message->shared_props = props;
        if (message->key.size > 0)
            message->key = arena_copy(arena, message->key);
        if (message->own_props.size > 0)
            message->own_props = arena_copy(arena, message->own_props);
        if (with_bodies && body->bytes)
            body->bytes = arena_copy(arena, (struct span){body->bytes, (size_t)body->size}).data;
    }
}

static struct message *messages_in(struct journal *journal, struct kept_chunk *kept, int64_t first,
                                   int64_t n, bool load, struct arena *arena)
{
    if (!kept || !holds(&kept->chunk, first + n - 1) ||
        chunk_is_dropped(&kept->chunk, first - kept->chunk.first))
        return NULL;
    if (load && ++kept->reads == READS_BEFORE_ALL)
        keep_bodies(journal, kept);
    struct chunk chunk = kept->chunk;
    if (!load)
        chunk.bodies = (struct span){0};
    chunk_seek(&chunk, &kept->cursor, first - chunk.first);
    struct message *messages = chunk_messages_at(journal, &chunk, kept->cursor, n, load, arena);
    detach(messages, n, chunk.bodies.size > 0, arena);
    return messages;
}

struct message *messages_find(struct journal *journal, int64_t first, int64_t n, bool load,
                              struct arena *arena)
{
    return messages_in(journal, chunk_of(journal, first, false), first, n, load, arena);
}

struct message *messages_of_work(struct journal *journal, const struct work *work, bool load,
                                 struct arena *arena)
{
    int64_t first = ref_message(work->ref);
    /* The message of running work cannot have been purged, unless the work has a substitute. */
    bool is_in_use = work->status == WORK_RUNNING && !work->substitute;

    return messages_in(journal, chunk_of(journal, first, is_in_use), first, work->n, load, arena);
}

struct message *messages_read(struct journal *journal, int64_t first, int64_t n,
                              struct arena *arena)
{
    return messages_find(journal, first, n, true, arena);
}

bool message_leave_out(struct message *message)
{
    struct error error;

    if (body_check(&message->body, &error) || error.status != STATUS_ATTENTION)
        return false;
    error_notice("message %" PRId64 " is left out: %s", message->id, error.text);
    return true;
}

bool message_is_lost(struct journal *journal, int64_t id, struct error *error)
{
    struct kept_chunk *kept = db_is_shared(journal->db) ? NULL : chunk_of(journal, id, true);
    SCOPED_ARENA arena = {0};
    char byte;

    if (!kept || !kept->chunk.blob || chunk_is_purged(&kept->chunk) || kept->chunk.bodies.size > 0)
        return false;
    const struct message *message = messages_in(journal, kept, id, 1, false, &arena);
    return message && !message->body.bytes &&
           !message->body.read(&message->body, message->body.size - 1, &byte, 1, error) &&
           error->status == STATUS_ATTENTION;
}

/* Fetches the chunk that holds a message, or the first after it. */
static bool fetch(struct chunk_cache *chunk_cache, int64_t id)
{
    struct chunk *chunk = &chunk_cache->chunk;

    if (chunk_cache->messages && id >= chunk->first && id < chunk->first + chunk->n)
        return true;
    chunk_cache->messages = NULL;
    arena_reset(&chunk_cache->arena);
    if (chunk_find(chunk_cache->journal, id, chunk, &chunk_cache->arena))
        chunk_cache->messages = chunk_messages(chunk_cache->journal, chunk, 0, chunk->n,
                                               chunk_cache->loads, &chunk_cache->arena);
    return chunk_cache->messages;
}

const struct message *chunk_cache_get(struct chunk_cache *chunk_cache, int64_t id)
{
    if (!fetch(chunk_cache, id) || id < chunk_cache->chunk.first ||
        chunk_is_dropped(&chunk_cache->chunk, id - chunk_cache->chunk.first))
        return NULL;
    return &chunk_cache->messages[id - chunk_cache->chunk.first];
}

const struct message *chunk_cache_next(struct chunk_cache *chunk_cache, int64_t after)
{
    const struct message *message = NULL;

    while (!message && fetch(chunk_cache, after + 1)) {
        after = MAX(after + 1, chunk_cache->chunk.first);
        message = chunk_cache_get(chunk_cache, after);
    }
    return message;
}

void chunk_cache_release(struct chunk_cache *chunk_cache)
{
    chunk_cache->messages = NULL;
    arena_release(&chunk_cache->arena);
}
