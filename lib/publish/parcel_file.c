/* Parcels as files. Each run is the size of its record, the record, and its bodies. */
#include "publish/run.h"

#include "base/file.h"
#include "base/memory.h"
#include "journal/dump.h"

#include <stdlib.h>

enum { EXPORT_PREFIX = 16 }; /* the hexadecimal digits of a record's size */

bool parcel_export(struct parcel *parcel, int fd, struct error *error)
{
    struct buffer record = {0};
    struct run run;
    bool ok = parcel_seal_run(parcel, error) && (!parcel->blob || parcel_file_tail(parcel, error));

    for (int64_t offset = 0; ok && offset < spill_size(&parcel->runs);) {
        if (!(ok = parcel_read_run(parcel, &offset, &run, error)))
            break;
        struct body bodies =
            parcel->blob ? blob_body(parcel->journal, parcel->blob, run.chunk.place, run.size)
                         : body_of(run.chunk.bodies);
        record.size = 0;
        buffer_add_hex(&record, 0);
        run_pack(&record, &run);
        size_t size = record.size;
        record.size = 0;
        buffer_add_hex(&record, size - EXPORT_PREFIX);
        record.size = size;
        ok = (file_write(fd, buffer_span(&record)) ||
              error_system(error, "%s", journal_scratch(parcel->journal))) &&
             body_write(&bodies, fd, journal_scratch(parcel->journal), error);
    }
    buffer_release(&record);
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

static bool read_record(const struct body *exported, int64_t *offset, struct run *run,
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
    return (run_unpack(bytes, run) && run->size >= 0 && run->size <= exported->size - *offset) ||
           error_set(error, STATUS_IO, "staged messages are damaged");
}

static bool import_run(struct parcel *parcel, const struct run *run, const struct body *bodies,
                       struct draft draft, struct arena *arena, struct error *error)
{
    const struct message *messages =
        chunk_messages(parcel->journal, &run->chunk, 0, run->chunk.n, false, arena);
    int64_t from = 0, cause = draft.message.cause, hops = draft.message.hops;
    struct chunk_head head;

    chunk_unpack_head(&run->chunk, &head);
    draft.port = head.port;
    draft.delay = head.delay;
    draft.refusal = run->refusal;
    draft.refusal_options = run->layout == LAYOUT_STAGED
                                ? run->refusal_options
                                : migrate_reading(parcel->journal, run->refusal_options, arena);
    for (int64_t i = 0; i < run->chunk.n; i++) {
        draft.message = messages[i];
        draft.message.cause = cause;
        draft.message.hops = hops;
        draft.message.body = slice(bodies, from, MIN(messages[i].body.size, bodies->size - from));
        from += draft.message.body.size;
        if (!parcel_copy_body(parcel, &draft.message.body, error) ||
            !parcel_add_entry(parcel, &draft, error))
            return false;
    }
    return true;
}

bool parcel_import(struct parcel *parcel, const struct body *exported, int64_t cause, int64_t hops,
                   struct error *error)
{
    struct draft origin = {.message = {.cause = cause, .hops = hops}};
    struct arena arena = {0};
    struct run run = {0};
    int64_t input = 0;
    bool ok = true;

    for (int64_t offset = 0; ok && offset < exported->size; offset += run.size) {
        arena_reset(&arena);
        if (!(ok = read_record(exported, &offset, &run, &arena, error)))
            break;
        if (run.input != input && run.input)
            parcel_begin_input(parcel, 0);
        else if (run.input != input)
            parcel_end_input(parcel);
        input = run.input;
        struct body bodies = slice(exported, offset, run.size);
        ok = import_run(parcel, &run, &bodies, origin, &arena, error);
    }
    if (input)
        parcel_end_input(parcel);
    arena_release(&arena);
    return ok;
}
