/* Gathering a parcel's messages into runs, which are sealed as records. */
#include "publish/run.h"

#include "base/pack.h"
#include "journal/put_key.h"

#include <sha2.h>

enum {
    MOST_IN_ROW = 64 << 10, /* small, since reading one message reads its whole row */
    MOST_IN_RUN = 256 << 10,
};

void run_pack(struct buffer *to, const struct run *run)
{
    pack_number(to, run->chunk.first);
    pack_number(to, run->chunk.n);
    pack_span(to, run->chunk.type);
    pack_number(to, run->chunk.records);
    pack_number(to, run->chunk.place);
    pack_span(to, run->chunk.head);
    pack_span(to, run->chunk.entries);
    pack_number(to, run->size);
    pack_number(to, run->input);
    pack_number(to, run->part);
    pack_span(to, run->digests);
    pack_span(to, run->refusal);
    pack_span(to, run->refusal_options);
    pack_number(to, LAYOUT_STAGED);
}

bool run_unpack(struct span record, struct run *run)
{
    struct unpacker from = {.rest = record};

    *run = (struct run){0};
    run->chunk.first = unpack_number(&from);
    run->chunk.n = (int64_t)unpack_upto(&from, CHUNK_MOST_MESSAGES);
    run->chunk.type = unpack_span(&from);
    run->chunk.records = unpack_number(&from);
    run->chunk.place = unpack_number(&from);
    run->chunk.head = unpack_span(&from);
    run->chunk.entries = unpack_span(&from);
    run->size = unpack_number(&from);
    run->input = unpack_number(&from);
    run->part = unpack_number(&from);
    run->digests = unpack_span(&from);
    run->refusal = unpack_span(&from);
    run->refusal_options = unpack_span(&from);
    run->layout = from.rest.size > 0 ? (int)unpack_upto(&from, LAYOUT_STAGED) : 1;
    return !from.damaged;
}

bool parcel_read_run(struct parcel *parcel, int64_t *offset, struct run *run, struct error *error)
{
    struct chunk *chunk = &run->chunk;
    struct span record;

    if (!spill_read_record(&parcel->runs, offset, &parcel->scratch, &record, error))
        return false;
    run_unpack(record, run);
    if ((size_t)run->part < parcel->part_count && parcel->records[run->part])
        chunk->records = parcel->records[run->part];
    chunk->blob = parcel->blob;
    if (!parcel->blob) {
        chunk->bodies = (struct span){parcel->tail.data + chunk->place, (size_t)run->size};
        chunk->place = 0;
    }
    return true;
}

bool parcel_seal_run(struct parcel *parcel, struct error *error)
{
    struct open_run *open = &parcel->open;
    struct buffer head = {0};

    if (open->n == 0)
        return true;
    chunk_pack_head(&head, &open->head);
    struct run run = {.chunk = {.first = parcel->count - open->n,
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
                      .refusal = open->refusal,
                      .refusal_options = open->refusal_options};
    parcel->scratch.size = 0;
    run_pack(&parcel->scratch, &run);
    buffer_release(&head);
    open->n = 0;
    return spill_add_record(&parcel->runs, buffer_span(&parcel->scratch), error);
}

int64_t draft_hops(const struct draft *draft)
{
    return draft->delay > 0 ? draft->message.hops & HOPS_FROM_NOTICE : draft->message.hops;
}

static bool needs_digest(const struct parcel *parcel, const struct draft *draft)
{
    return !draft->held && (draft->message.key.size > 0 || parcel->script_context.ref);
}

static bool continues_run(const struct parcel *parcel, const struct draft *draft, int64_t size)
{
    const struct open_run *open = &parcel->open;
    const struct message *message = &draft->message;
    int64_t room = (parcel->blob ? MOST_IN_RUN : MOST_IN_ROW) - (parcel->size - open->place);

    return open->n > 0 && open->n < CHUNK_MOST_MESSAGES && size <= room &&
           open->entries.size < MOST_IN_ROW && !open->refusal.size && !draft->refusal.size &&
           message->record == (open->head.record ? open->head.record + open->n : 0) &&
           message->records == open->records && message->columns == open->head.columns &&
           draft_hops(draft) == open->head.hops && draft->delay == open->head.delay &&
           draft->held == open->head.held && needs_digest(parcel, draft) == open->keyed &&
           span_equal(message->type, open->type) && span_equal(draft->port, open->head.port) &&
           span_equal(message->shared_props, open->head.props);
}

static void open_run(struct parcel *parcel, const struct draft *draft)
{
    struct open_run *open = &parcel->open;
    const struct message *message = &draft->message;

    arena_reset(&open->arena);
    open->entries.size = open->digests.size = 0;
    open->last = (struct chunk_entry){0};
    open->place = parcel->size;
    open->keyed = needs_digest(parcel, draft);
    open->records = message->records;
    open->type = arena_copy(&open->arena, message->type);
    open->refusal = arena_copy(&open->arena, draft->refusal);
    open->refusal_options = arena_copy(&open->arena, draft->refusal_options);
    open->head = (struct chunk_head){.nonce = parcel->nonce,
                                     .props = arena_copy(&open->arena, message->shared_props),
                                     .record = message->record,
                                     .hops = draft_hops(draft),
                                     .columns = message->columns,
                                     .delay = draft->delay,
                                     .port = arena_copy(&open->arena, draft->port),
                                     .held = draft->held || draft->refusal.size > 0};
}

static bool add_digest(struct parcel *parcel, const struct message *message, struct error *error)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    struct body body;
    struct span part;
    SHA2_CTX hash;

    if (!parcel_written(parcel, &body, error))
        return false;
    SHA256Init(&hash);
    parcel->scratch.size = 0;
    put_key_add(&parcel->scratch, message);
    SHA256Update(&hash, (const uint8_t *)parcel->scratch.data, parcel->scratch.size);
    for (int64_t from = 0; from < body.size; from += (int64_t)part.size) {
        if (!body_part(&body, from, &parcel->scratch, &part, error))
            return false;
        SHA256Update(&hash, (const uint8_t *)part.data, part.size);
    }
    SHA256Final(digest, &hash);
    buffer_add(&parcel->open.digests, (struct span){(const char *)digest, DIGEST_SIZE});
    return true;
}

bool parcel_add_entry(struct parcel *parcel, const struct draft *draft, struct error *error)
{
    int64_t size = parcel_written_size(parcel);

    if (!continues_run(parcel, draft, size)) {
        if (!parcel_seal_run(parcel, error))
            return false;
        open_run(parcel, draft);
    }
    if (parcel->open.keyed && !add_digest(parcel, &draft->message, error))
        return false;
    chunk_pack_entry(&parcel->open.entries, &parcel->open.last, &draft->message, size);
    parcel->has_causes |= draft->message.cause != 0;
    parcel->open.n++;
    parcel->count++;
    parcel->size += size;
    return true;
}
