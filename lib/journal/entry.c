/*
 * The messages in a chunk. Entries are written under the write lock, so they are kept small: each
 * says only how it differs from the one before, which for most records of a file takes one byte.
 *
 *     the change in size * 2, plus 1 if the next two follow
 *     the format and flags; the step from the line before
 *     the cause, key, own props, asker and question, as far as the flags say
 */
#include <endian.h>
#include <inttypes.h>

#include "base/checksum.h"
#include "base/memory.h"
#include "base/pack.h"
#include "journal/chunk.h"
#include "journal/internal.h"

#define LARGEST_SIZE (SIZE_MAX / CHUNK_MOST_MESSAGES / 2)

/* Moves the sign to the lowest bit, so that a small number stays small. */
static uint64_t fold(uint64_t number)
{
    return number << 1 ^ -(number >> 63);
}

static uint64_t unfold(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}

enum { FORMAT_HIGH_SHIFT = 3 };

static unsigned flags_of(const struct message *message)
{
    return (message->format & ENTRY_FORMAT_LOW) |
           (message->format << FORMAT_HIGH_SHIFT & ENTRY_FORMAT_HIGH) |
           (message->was_line ? ENTRY_WAS_LINE : 0) | (message->cause ? ENTRY_HAS_CAUSE : 0) |
           (message->key.size ? ENTRY_HAS_KEY : 0) |
           (message->own_props.size ? ENTRY_HAS_PROPS : 0) |
           (message->asker.size ? ENTRY_HAS_ASKER : 0) |
           (message->question ? ENTRY_HAS_QUESTION : 0);
}

static unsigned format_in(unsigned flags)
{
    return (flags & ENTRY_FORMAT_LOW) | (flags & ENTRY_FORMAT_HIGH) >> FORMAT_HIGH_SHIFT;
}

void chunk_pack_entry(struct buffer *entries, struct chunk_entry *last,
                      const struct message *message, int64_t size)
{
    struct chunk_entry entry = {(uint64_t)size, (uint64_t)message->line,
                                (uint64_t)message->line - last->line, flags_of(message)};
    bool differs = entry.flags != last->flags || entry.step != last->step;

    pack_number(entries, (int64_t)(fold(entry.size - last->size) << 1 | differs));
    if (differs) {
        pack_number(entries, entry.flags);
        pack_number(entries, (int64_t)fold(entry.step));
    }
    if (message->cause)
        pack_number(entries, message->cause);
    if (message->key.size)
        pack_span(entries, message->key);
    if (message->own_props.size)
        pack_span(entries, message->own_props);
    if (message->asker.size)
        pack_span(entries, message->asker);
    if (message->question)
        pack_number(entries, message->question);
    *last = entry;
}

static void unpack_entry(struct unpacker *from, struct chunk_entry *entry, struct message *message)
{
    uint64_t change = (uint64_t)unpack_number(from);

    if (change & 1) {
        entry->flags = (unsigned)unpack_upto(from, ENTRY_FLAGS);
        if (format_in(entry->flags) >= BODY_FORMATS) {
            *from = (struct unpacker){.damaged = true};
            entry->flags = 0;
        }
        entry->step = unfold((uint64_t)unpack_number(from));
    }
    entry->size += unfold(change >> 1);
    entry->line += entry->step;
    if (entry->size > LARGEST_SIZE) {
        *from = (struct unpacker){.damaged = true};
        entry->size = 0;
    }
    message->format = (enum format)format_in(entry->flags);
    message->body.size = (int64_t)entry->size;
    message->line = (int64_t)entry->line;
    message->was_line = entry->flags & ENTRY_WAS_LINE;
    message->cause = entry->flags & ENTRY_HAS_CAUSE ? unpack_number(from) : 0;
    message->key = entry->flags & ENTRY_HAS_KEY ? unpack_span(from) : (struct span){0};
    message->own_props = entry->flags & ENTRY_HAS_PROPS ? unpack_span(from) : (struct span){0};
    message->asker = entry->flags & ENTRY_HAS_ASKER ? unpack_span(from) : (struct span){0};
    message->question = entry->flags & ENTRY_HAS_QUESTION ? unpack_number(from) : 0;
}

void chunk_pack_checksum(struct buffer *checksums, uint32_t checksum)
{
    checksum = htole32(checksum);
    memcpy(buffer_reserve(checksums, sizeof checksum), &checksum, sizeof checksum);
    checksums->size += sizeof checksum;
}

/*
 * Gives a body its stored checksum. A body that is in memory is checked now. If it does not match,
 * its bytes are dropped, so that it is read again, and fails, when it is asked for.
 */
static void give_checksum(const struct chunk *chunk, int64_t index, struct body *body)
{
    uint32_t checksum;

    memcpy(&checksum, chunk->checksums.data + (size_t)index * sizeof checksum, sizeof checksum);
    body->checksum = le32toh(checksum);
    body->unchecked =
        body->size > 0 &&
        (!body->bytes ||
         checksum_of((struct span){body->bytes, (size_t)body->size}) != body->checksum);
    if (body->unchecked)
        body->bytes = NULL;
}

/* The `read` function of a purged body, which always fails. body->blob holds the message's id. */
static bool read_purged(const struct body *body, int64_t from, char *to, size_t size,
                        struct error *error)
{
    (void)from;
    memset(to, 0, size);
    return error_set(error, STATUS_MISSING,
                     "message %" PRId64 ": its body has been purged; mbox-ctl retain says how long "
                     "bodies are kept",
                     body->blob);
}

bool message_is_purged(const struct message *message)
{
    return message->body.read == read_purged;
}

/*
 * Reads from the bodies that are stored in a chunk's own row. body->blob is the chunk's first id.
 */
static bool read_row(const struct body *body, int64_t from, char *to, size_t size,
                     struct error *error)
{
    struct journal *journal = body->store;
    /* A server is asked for only the part that is needed. In SQLite that would only add a copy. */
    bool cuts = db_is_shared(journal->db);
    struct db_rows *row =
        cuts ? db_query(journal->db,
                        "SELECT substr(bodies, ?2::int + 1, ?3::int) FROM chunk WHERE first = ?1",
                        INTEGER(body->blob), INTEGER(body->offset + from), INTEGER((int64_t)size))
             : db_query(journal->db, "SELECT bodies FROM chunk WHERE first = ?1",
                        INTEGER(body->blob));
    struct span bodies = row ? db_span(row) : (struct span){0};
    size_t start = cuts ? 0 : (size_t)(body->offset + from);

    /* The bodies may have been purged since the chunk was read. */
    if (bodies.size == 0 && size > 0 && journal_check(journal, error)) {
        db_done(row);
        return read_purged(body, from, to, size, error);
    }
    bool whole = start + size <= bodies.size;
    if (whole && size > 0)
        memcpy(to, bodies.data + start, size);
    db_done(row);
    return journal_check(journal, error) &&
           (whole || error_set(error, STATUS_ATTENTION, "its body is lost: its row is cut short"));
}

/* The bodies of a run of messages, as one. */
static struct body bodies_of(struct journal *journal, const struct chunk *chunk, int64_t offset,
                             int64_t size, bool load, struct arena *arena)
{
    struct body all = {size, NULL, read_row, journal, chunk->first, .offset = offset};
    struct error error;

    if (chunk_is_purged(chunk))
        return (struct body){.size = size, .read = read_purged};
    if (size == 0)
        return body_of(SPAN(""));
    if (chunk->blob)
        all = blob_body(journal, chunk->blob, chunk->place + offset, size);
    if (chunk->bodies.size >= (size_t)(offset + size))
        all.bytes = chunk->bodies.data + offset;
    if (all.bytes || !load || size > CHUNK_MOST_LOADED)
        return all;
    char *bytes = arena_take(arena, (size_t)size);
    if (all.read(&all, 0, bytes, (size_t)size, &error))
        all.bytes = bytes;
    else if (error.status != STATUS_ATTENTION)
        journal_fail(journal, &error);
    return all;
}

void chunk_seek(const struct chunk *chunk, struct chunk_cursor *cursor, int64_t index)
{
    struct message message;

    if (index < cursor->index)
        *cursor = (struct chunk_cursor){0};
    struct unpacker from = {span_after(chunk->entries, cursor->offset), cursor->damaged};
    for (; cursor->index < index; cursor->index++) {
        unpack_entry(&from, &cursor->last, &message);
        cursor->body += message.body.size;
    }
    cursor->offset = chunk->entries.size - from.rest.size;
    cursor->damaged = from.damaged;
}

struct body chunk_bodies(struct journal *journal, const struct chunk *chunk)
{
    struct chunk_cursor end = {0};

    chunk_seek(chunk, &end, chunk->n);
    if (end.damaged)
        journal_damaged(journal, "a block of messages");
    return bodies_of(journal, chunk, 0, end.body, false, NULL);
}

struct message *chunk_messages_at(struct journal *journal, const struct chunk *chunk,
                                  struct chunk_cursor start, int64_t n, bool load,
                                  struct arena *arena)
{
    struct message *messages = arena_take(arena, (size_t)n * sizeof *messages);
    struct unpacker from = {span_after(chunk->entries, start.offset), start.damaged};
    struct chunk_head head;
    int64_t size = 0;

    from.damaged |= !chunk_unpack_head(chunk, &head);
    struct message message = {.time = chunk->at,
                              .type = chunk->type,
                              .columns = head.columns,
                              .shared_props = head.props,
                              .input = chunk->input,
                              .records = chunk->records,
                              .hops = head.hops,
                              .nonce = head.nonce};
    for (int64_t i = 0; i < n; i++) {
        unpack_entry(&from, &start.last, &message);
        message.id = chunk->first + start.index + i;
        message.record = head.record ? head.record + start.index + i : 0;
        messages[i] = message;
        size += message.body.size;
    }
    bool has_checksums = chunk->checksums.size == (size_t)chunk->n * sizeof(uint32_t);
    if (from.damaged || (chunk->checksums.size > 0 && !has_checksums))
        journal_damaged(journal, "a block of messages");

    struct body rest = bodies_of(journal, chunk, start.body, size, load, arena);
    for (int64_t i = 0; i < n; i++) {
        rest.size = messages[i].body.size;
        rest.blob = chunk_is_purged(chunk) ? messages[i].id : rest.blob;
        messages[i].body = rest;
        if (has_checksums)
            give_checksum(chunk, start.index + i, &messages[i].body);
        rest.offset += rest.size;
        if (rest.bytes)
            rest.bytes += rest.size;
    }
    return messages;
}

struct message *chunk_messages(struct journal *journal, const struct chunk *chunk, int64_t index,
                               int64_t n, bool load, struct arena *arena)
{
    struct chunk_cursor start = {0};

    chunk_seek(chunk, &start, index);
    return chunk_messages_at(journal, chunk, start, n, load, arena);
}
