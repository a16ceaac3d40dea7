/* Joining a parcel's messages into blocks, which are sealed as records. */
#include "publish/block.h"

#include "base/file.h"
#include "base/pack.h"
#include "base/sha256.h"
#include "journal/dump.h"
#include "journal/term.h"

#include <stdlib.h>

enum {
    MOST_IN_ROW = 64 << 10, /* small, since reading one message reads its whole row */
    MOST_IN_BLOCK = 256 << 10,
};

void block_pack(struct buffer *to, const struct parcel_block *block)
{
    pack_number(to, block->chunk.first);
    pack_number(to, block->chunk.n);
    pack_span(to, block->chunk.type);
    pack_number(to, block->chunk.records);
    pack_number(to, block->chunk.place);
    pack_span(to, block->chunk.head);
    pack_span(to, block->chunk.entries);
    pack_number(to, block->size);
    pack_number(to, block->input);
    pack_number(to, block->part);
    pack_span(to, block->digests);
    pack_span(to, block->refusal);
    pack_span(to, block->refusal_options);
    pack_number(to, LAYOUT_STAGED);
    pack_span(to, block->checksums);
}

bool block_unpack(struct span record, struct parcel_block *block)
{
    struct unpacker from = {.rest = record};

    *block = (struct parcel_block){0};
    block->chunk.first = unpack_number(&from);
    block->chunk.n = (int64_t)unpack_upto(&from, CHUNK_MOST_MESSAGES);
    block->chunk.type = unpack_span(&from);
    block->chunk.records = unpack_number(&from);
    block->chunk.place = unpack_number(&from);
    block->chunk.head = unpack_span(&from);
    block->chunk.entries = unpack_span(&from);
    block->size = unpack_number(&from);
    block->input = unpack_number(&from);
    block->part = unpack_number(&from);
    block->digests = unpack_span(&from);
    block->refusal = unpack_span(&from);
    block->refusal_options = unpack_span(&from);
    block->layout = from.rest.size > 0 ? (int)unpack_upto(&from, LAYOUT_STAGED) : 1;
    if (block->layout == LAYOUT_STAGED)
        block->checksums = unpack_span(&from);
    return !from.damaged;
}

bool parcel_read_block(struct parcel *parcel, int64_t *offset, struct parcel_block *block,
                       struct error *error)
{
    struct chunk *chunk = &block->chunk;
    struct span record;

    if (!spill_read_record(&parcel->blocks, offset, &parcel->scratch, &record, error))
        return false;
    block_unpack(record, block);
    if ((size_t)block->part < parcel->part_count && parcel->records[block->part])
        chunk->records = parcel->records[block->part];
    chunk->blob = parcel->blob;
    if (!parcel->blob) {
        chunk->bodies = (struct span){parcel->tail.data + chunk->place, (size_t)block->size};
        chunk->place = 0;
    }
    return true;
}

bool parcel_seal_block(struct parcel *parcel, struct error *error)
{
    struct growing_block *open = &parcel->open;
    SCOPED_BUFFER head = {0};

    if (open->n == 0)
        return true;
    chunk_pack_head(&head, &open->head);
    struct parcel_block block = {.chunk = {.first = parcel->count - open->n,
                                           .n = open->n,
                                           .type = open->type,
                                           .records = open->records,
                                           .place = open->place,
                                           .head = buffer_span(&head),
                                           .entries = buffer_span(&open->entries)},
                                 .size = parcel->size - open->place,
                                 .input = parcel->input,
                                 .part = (int64_t)parcel->part_count,
                                 .digests = buffer_span(&open->digests),
                                 .checksums = buffer_span(&open->checksums),
                                 .refusal = open->refusal,
                                 .refusal_options = open->refusal_options};
    parcel->scratch.size = 0;
    block_pack(&parcel->scratch, &block);
    open->n = 0;
    return spill_add_record(&parcel->blocks, buffer_span(&parcel->scratch), error);
}

int64_t new_message_hops(const struct new_message *added)
{
    return added->delay > 0 ? added->message.hops & HOPS_FROM_NOTICE : added->message.hops;
}

static bool needs_digest(const struct parcel *parcel, const struct new_message *added)
{
    return !added->held && (added->message.key.size > 0 || parcel->script_context.ref);
}

static bool continues_block(const struct parcel *parcel, const struct new_message *added,
                            int64_t size)
{
    const struct growing_block *open = &parcel->open;
    const struct message *message = &added->message;
    int64_t room = (parcel->blob ? MOST_IN_BLOCK : MOST_IN_ROW) - (parcel->size - open->place);

    return open->n > 0 && open->n < CHUNK_MOST_MESSAGES && size <= room &&
           open->entries.size < MOST_IN_ROW && !open->refusal.size && !added->refusal.size &&
           message->record == (open->head.record ? open->head.record + open->n : 0) &&
           message->records == open->records && message->columns == open->head.columns &&
           new_message_hops(added) == open->head.hops && added->delay == open->head.delay &&
           added->priority == open->head.priority && added->expires == open->head.expires &&
           added->held == open->head.held && needs_digest(parcel, added) == open->keyed &&
           span_equal(message->type, open->type) && span_equal(added->port, open->head.port) &&
           span_equal(added->user, open->head.user) &&
           span_equal(message->shared_props, open->head.props);
}

static void open_block(struct parcel *parcel, const struct new_message *added)
{
    struct growing_block *open = &parcel->open;
    const struct message *message = &added->message;

    arena_reset(&open->arena);
    open->entries.size = open->digests.size = open->checksums.size = 0;
    open->last = (struct chunk_entry){0};
    open->place = parcel->size;
    open->keyed = needs_digest(parcel, added);
    open->records = message->records;
    parcel->terms += term_count(message->shared_props);
    open->type = arena_copy(&open->arena, message->type);
    open->refusal = arena_copy(&open->arena, added->refusal);
    open->refusal_options = arena_copy(&open->arena, added->refusal_options);
    open->head = (struct chunk_head){.nonce = parcel->nonce,
                                     .props = arena_copy(&open->arena, message->shared_props),
                                     .record = message->record,
                                     .hops = new_message_hops(added),
                                     .columns = message->columns,
                                     .delay = added->delay,
                                     .priority = added->priority,
                                     .expires = added->expires,
                                     .port = arena_copy(&open->arena, added->port),
                                     .user = arena_copy(&open->arena, added->user),
                                     .held = added->held || added->refusal.size > 0};
}

static bool add_digest(struct parcel *parcel, const struct message *message, struct error *error)
{
    char digest[SHA256_SIZE];
    struct body body;
    struct span part;
    struct sha256 hash;

    if (!parcel_written(parcel, &body, error))
        return false;
    sha256_begin(&hash);
    parcel->scratch.size = 0;
    put_key_add(&parcel->scratch, message);
    sha256_add(&hash, buffer_span(&parcel->scratch));
    for (int64_t from = 0; from < body.size; from += (int64_t)part.size) {
        if (!body_part(&body, from, &parcel->scratch, &part, error))
            return false;
        sha256_add(&hash, part);
    }
    sha256_end(&hash, digest);
    buffer_add(&parcel->open.digests, (struct span){digest, DIGEST_SIZE});
    return true;
}

bool parcel_add_entry(struct parcel *parcel, const struct new_message *added, struct error *error)
{
    int64_t size = parcel_written_size(parcel);

    if (!continues_block(parcel, added, size)) {
        if (!parcel_seal_block(parcel, error))
            return false;
        open_block(parcel, added);
    }
    chunk_pack_checksum(&parcel->open.checksums, parcel_written_checksum(parcel));
    if (parcel->open.keyed && !add_digest(parcel, &added->message, error))
        return false;
    chunk_pack_entry(&parcel->open.entries, &parcel->open.last, &added->message, size);
    parcel->has_causes |= added->message.cause != 0;
    parcel->keyed += parcel->open.keyed;
    int64_t terms = added->message.key.size > 0 && parcel->open.head.held;
    if (added->message.own_props.size > 0)
        terms += term_count(added->message.own_props);
    parcel->terms += terms;
    parcel->has_terms |= terms > 0;
    parcel->open.n++;
    parcel->count++;
    parcel->size += size;
    return true;
}

/* Parcels as files. Each block is the size of its record, the record, and its bodies. */

enum { EXPORT_PREFIX = 16 }; /* the hexadecimal digits of a record's size */

bool parcel_export(struct parcel *parcel, int fd, struct error *error)
{
    SCOPED_BUFFER record = {0};
    struct parcel_block block;
    bool ok =
        parcel_seal_block(parcel, error) && (!parcel->blob || parcel_file_tail(parcel, error));

    for (int64_t offset = 0; ok && offset < spill_size(&parcel->blocks);) {
        if (!(ok = parcel_read_block(parcel, &offset, &block, error)))
            break;
        struct body bodies =
            parcel->blob ? blob_body(parcel->journal, parcel->blob, block.chunk.place, block.size)
                         : body_of(block.chunk.bodies);
        record.size = 0;
        buffer_add_hex(&record, 0);
        block_pack(&record, &block);
        size_t size = record.size;
        record.size = 0;
        buffer_add_hex(&record, size - EXPORT_PREFIX);
        record.size = size;
        ok = (file_write(fd, buffer_span(&record)) ||
              error_system(error, "%s", journal_scratch(parcel->journal))) &&
             body_write(&bodies, fd, journal_scratch(parcel->journal), error);
    }
    return ok && journal_check(parcel->journal, error);
}

static struct body slice(const struct body *whole, int64_t from, int64_t size)
{
    struct body part = *whole;

    part.size = size;
    part.offset += from;
    if (part.bytes)
        part.bytes += from;
    return part;
}

static bool read_record(const struct body *exported, int64_t *offset, struct parcel_block *block,
                        struct arena *arena, struct error *error)
{
    struct body part = slice(exported, *offset, EXPORT_PREFIX);
    struct span bytes;

    if (exported->size - *offset < EXPORT_PREFIX)
        return error_set(error, STATUS_IO, "staged messages are cut short");
    if (!body_load(&part, arena, &bytes, error))
        return false;
    int64_t size = strtoll(arena_text(arena, bytes), NULL, 16);
    *offset += EXPORT_PREFIX;
    part = slice(exported, *offset, MAX(MIN(size, exported->size - *offset), 0));
    if (!body_load(&part, arena, &bytes, error))
        return false;
    *offset += part.size;
    return (block_unpack(bytes, block) && block->size >= 0 &&
            block->size <= exported->size - *offset) ||
           error_set(error, STATUS_IO, "staged messages are damaged");
}

static bool import_block(struct parcel *parcel, const struct parcel_block *block,
                         const struct body *bodies, struct new_message added, struct arena *arena,
                         struct error *error)
{
    const struct message *messages =
        chunk_messages(parcel->journal, &block->chunk, 0, block->chunk.n, false, arena);
    int64_t from = 0, cause = added.message.cause, hops = added.message.hops;
    struct chunk_head head;

    chunk_unpack_head(&block->chunk, &head);
    added.port = head.port;
    added.user = head.user;
    added.delay = head.delay;
    added.priority = head.priority;
    added.expires = head.expires;
    added.refusal = block->refusal;
    added.refusal_options = block->layout == LAYOUT_STAGED
                                ? block->refusal_options
                                : migrate_reading(parcel->journal, block->refusal_options, arena);
    for (int64_t i = 0; i < block->chunk.n; i++) {
        added.message = messages[i];
        added.message.cause = cause;
        added.message.hops = hops;
        added.message.body = slice(bodies, from, MIN(messages[i].body.size, bodies->size - from));
        from += added.message.body.size;
        if (!parcel_copy_body(parcel, &added.message.body, error) ||
            !parcel_add_entry(parcel, &added, error))
            return false;
    }
    return true;
}

bool parcel_import(struct parcel *parcel, const struct body *exported, int64_t cause, int64_t hops,
                   struct error *error)
{
    struct new_message origin = {.message = {.cause = cause, .hops = hops}};
    SCOPED_ARENA arena = {0};
    struct parcel_block block = {0};
    int64_t input = 0;
    bool ok = true;

    for (int64_t offset = 0; ok && offset < exported->size; offset += block.size) {
        arena_reset(&arena);
        if (!(ok = read_record(exported, &offset, &block, &arena, error)))
            break;
        if (block.input != input && block.input)
            parcel_begin_input(parcel, 0);
        else if (block.input != input)
            parcel_end_input(parcel);
        input = block.input;
        struct body bodies = slice(exported, offset, block.size);
        ok = import_block(parcel, &block, &bodies, origin, &arena, error);
    }
    if (input)
        parcel_end_input(parcel);
    return ok;
}
