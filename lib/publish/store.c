/* Publishing a parcel that has been filled. */
#include "publish/block.h"

#include "base/clock.h"
#include "base/pack.h"
#include "journal/answer.h"
#include "journal/index.h"
#include "journal/term.h"

#include <inttypes.h>

static void place_block(const struct parcel *parcel, int64_t at, struct parcel_block *block)
{
    block->chunk.first += parcel->first;
    block->chunk.input = block->input < 0 ? parcel->first - 1 - block->input : block->input;
    block->chunk.at = at;
}

/* Reads a block, as the chunk that it will be. */
static bool read_block(struct parcel *parcel, int64_t *offset, int64_t at,
                       struct parcel_block *block)
{
    struct error error;

    if (*offset >= spill_size(&parcel->blocks))
        return false;
    if (!parcel_read_block(parcel, offset, block, &error)) {
        journal_fail(parcel->journal, &error);
        return false;
    }
    place_block(parcel, at, block);
    return true;
}

static void keep(struct parcel *parcel, struct spill *spill, struct buffer *record)
{
    struct error error;

    if (!spill_add_record(spill, buffer_span(record), &error))
        journal_fail(parcel->journal, &error);
    record->size = 0;
}

static struct span recall(struct parcel *parcel, const struct spill *spill, int64_t *offset,
                          struct buffer *scratch)
{
    struct span record = {0};
    struct error error;

    if (journal_check(parcel->journal, &error) &&
        spill_read_record(spill, offset, scratch, &record, &error))
        return record;
    journal_fail(parcel->journal, &error);
    return (struct span){0};
}

static void plan(struct parcel *parcel, int64_t at)
{
    SCOPED_BUFFER record = {0};
    struct parcel_block block;

    spill_truncate(&parcel->plans, 0);
    for (int64_t offset = 0; read_block(parcel, &offset, at, &block);) {
        router_plan(&parcel->router, &block.chunk, &record);
        keep(parcel, &parcel->plans, &record);
    }
}

bool parcel_sync_bodies(struct parcel *parcel, struct error *error)
{
    return parcel_file_tail(parcel, error) &&
           blob_sync(parcel->journal, parcel->blob, parcel->size, error);
}

bool parcel_prepare(struct parcel *parcel, struct error *error)
{
    if (!parcel_seal_block(parcel, error))
        return false;
    if (parcel->count == 0)
        return true;
    if (parcel->blob && !parcel_sync_bodies(parcel, error))
        return false;
    parcel->first = 1;
    router_refresh(&parcel->router);
    plan(parcel, clock_now());
    return journal_check(parcel->journal, error);
}

/*
 * A block's result lists its duplicates and conflicts. Each is packed as its index in the block,
 * its put_key_use, and the id of the earlier message.
 */
static void add_exception(struct buffer *result, int64_t index, enum put_key_use use, int64_t id)
{
    pack_number(result, index);
    pack_number(result, use);
    pack_number(result, id);
}

static void check_repeat(struct parcel *parcel, const struct chunk *chunk, struct span digest,
                         int64_t index, struct buffer *result)
{
    SCOPED_BUFFER identity = {0};
    struct chunk_head head;

    chunk_unpack_head(chunk, &head);
    pack_span(&identity, chunk->type);
    pack_span(&identity, head.port);
    buffer_add(&identity, digest);
    int64_t first = script_context_count_put(parcel->journal, &parcel->script_context,
                                             buffer_span(&identity), chunk->first + index);
    if (first)
        add_exception(result, index, PUT_KEY_DUPLICATE, first);
}

static void check_digests(struct parcel *parcel, const struct parcel_block *block,
                          struct buffer *result)
{
    const struct chunk *chunk = &block->chunk;
    SCOPED_ARENA arena = {0};
    const struct message *messages =
        chunk_messages(parcel->journal, chunk, 0, chunk->n, false, &arena);
    struct put_key_finding findings[CHUNK_MOST_MESSAGES];

    put_keys_use(parcel->journal, messages, (size_t)chunk->n, block->digests.data, findings);
    for (int64_t i = 0; i < chunk->n; i++) {
        struct span digest = {block->digests.data + i * DIGEST_SIZE, DIGEST_SIZE};
        if (messages[i].key.size == 0)
            check_repeat(parcel, chunk, digest, i, result);
        else if (findings[i].use != PUT_KEY_NEW)
            add_exception(result, i, findings[i].use, findings[i].earlier);
    }
}

static void store_chunk(struct parcel *parcel, struct parcel_block *block, struct buffer *result)
{
    char dropped[CHUNK_MOST_MESSAGES / 8] = {0};
    struct chunk *chunk = &block->chunk;
    int64_t left = chunk->n;

    if (block->digests.size > 0 && block->refusal.size == 0)
        check_digests(parcel, block, result);
    for (struct unpacker from = {.rest = buffer_span(result)}; from.rest.size > 0;) {
        size_t index = (size_t)unpack_number(&from);
        if (unpack_number(&from) == PUT_KEY_DUPLICATE) {
            dropped[index / 8] = (char)(dropped[index / 8] | 1 << index % 8);
            chunk->dropped = (struct span){dropped, (size_t)(chunk->n + 7) / 8};
            left--;
        }
        unpack_number(&from);
    }
    chunk->checksums = block->checksums;
    if (left > 0) {
        chunk_insert(parcel->journal, chunk);
        parcel->indexed += term_index(parcel->journal, chunk, parcel->has_terms || left < chunk->n);
    }
    if (left > 0 && parcel->has_causes)
        cause_index(parcel->journal, chunk);
    answer_index(parcel->journal, chunk);
    if (left > 0 && parcel->blob && !parcel->blob_kept) {
        (parcel->unfinished.id ? blob_adopt : blob_keep)(parcel->journal, parcel->blob,
                                                         chunk->first);
        parcel->blob_kept = true;
    }
    chunk->dropped = (struct span){0};
}

static void refuse(struct parcel *parcel, int64_t id, struct work work)
{
    work.ref = ref_make(QUEUE_REFUSED, id);
    work.n = 1;
    work_insert(parcel->journal, &work);
    suspend_work(parcel->journal, &work, &parcel->alerts);
}

static void store_work(struct parcel *parcel, const struct parcel_block *block, struct span plan,
                       struct span result)
{
    const struct message *messages = NULL;
    bool skip[CHUNK_MOST_MESSAGES];
    SCOPED_ARENA arena = {0};

    if (result.size > 0)
        memset(skip, false, sizeof skip);
    for (struct unpacker from = {.rest = result}; from.rest.size > 0;) {
        int64_t index = unpack_number(&from), kind = unpack_number(&from);
        int64_t first = unpack_number(&from);
        skip[index] = true;
        if (kind != PUT_KEY_CONFLICT)
            continue;
        if (!messages)
            messages =
                chunk_messages(parcel->journal, &block->chunk, 0, block->chunk.n, false, &arena);
        const char *reason = arena_printf(
            &arena, "key '%.*s': conflict: message %" PRId64 " has this key and another body",
            SPAN_ARGS(messages[index].key), first);
        refuse(parcel, block->chunk.first + index,
               (struct work){.flags = WORK_CONFLICT, .reason = span_of(reason)});
    }
    if (block->refusal.size > 0)
        refuse(parcel, block->chunk.first,
               (struct work){.reason = block->refusal, .state = block->refusal_options});
    plan_store(parcel->journal, &block->chunk, plan,
               &(struct placement){result.size ? skip : NULL, PLACE_NEW, &parcel->alerts});
}

void parcel_foresee(void *journal)
{
    chunk_next_id(journal);
    routes_generation(journal);
}

void parcel_store(struct parcel *parcel)
{
    SCOPED_BUFFER plans = {0}, results = {0};
    int64_t at = journal_time(parcel->journal), plan_offset = 0, result_offset = 0;
    struct parcel_block block;

    if (parcel->count == 0)
        return;
    parcel->first = chunk_next_id(parcel->journal);
    parcel->blob_kept = false;
    alerts_release(&parcel->alerts);
    spill_truncate(&parcel->results, 0);
    if (!router_refresh(&parcel->router) || parcel->router.needs_ids)
        plan(parcel, at);
    /* All chunks first: storing work may publish notices, whose ids must come after these. */
    for (int64_t offset = 0; read_block(parcel, &offset, at, &block);) {
        store_chunk(parcel, &block, &results);
        keep(parcel, &parcel->results, &results);
    }
    for (int64_t offset = 0; read_block(parcel, &offset, at, &block);)
        store_work(parcel, &block, recall(parcel, &parcel->plans, &plan_offset, &plans),
                   recall(parcel, &parcel->results, &result_offset, &results));
}

int64_t parcel_store_block(struct parcel *parcel, struct parcel_block *block)
{
    SCOPED_BUFFER planned = {0}, result = {0};
    struct span plan;

    place_block(parcel, parcel->unfinished.at, block);
    if (parcel->is_planned) {
        plan = recall(parcel, &parcel->plans, &parcel->plan_offset, &planned);
    } else {
        router_plan(&parcel->router, &block->chunk, &planned);
        plan = buffer_span(&planned);
    }
    store_chunk(parcel, block, &result);
    store_work(parcel, block, plan, buffer_span(&result));
    keep(parcel, &parcel->results, &result);
    return (int64_t)plan.size;
}

int64_t parcel_id(const struct parcel *parcel, int64_t index)
{
    return parcel->first + index;
}

static bool visit_block(const struct parcel *parcel, const struct parcel_block *block,
                        struct span result,
                        bool (*visit)(void *context, const struct stored *stored), void *context)
{
    struct unpacker from = {.rest = result};
    int64_t exception = from.rest.size ? unpack_number(&from) : -1;

    if (block->refusal.size > 0 || span_is(block->chunk.type, TYPE_LEFT_OUT))
        return true;
    for (int64_t i = 0; i < block->chunk.n; i++) {
        struct stored stored = {block->chunk.first + i, block->chunk.type, false,
                                block->chunk.first - parcel->first + i};
        if (i == exception) {
            stored.duplicate = unpack_number(&from) == PUT_KEY_DUPLICATE;
            stored.id = unpack_number(&from);
            exception = from.rest.size ? unpack_number(&from) : -1;
            if (!stored.duplicate)
                continue;
        }
        if (!visit(context, &stored))
            return false;
    }
    return true;
}

bool parcel_visit(struct parcel *parcel, bool (*visit)(void *context, const struct stored *stored),
                  void *context)
{
    SCOPED_BUFFER results = {0};
    int64_t result_offset = 0;
    bool ok = true;
    struct parcel_block block;

    for (int64_t offset = 0; ok && read_block(parcel, &offset, 0, &block);)
        ok = visit_block(parcel, &block, recall(parcel, &parcel->results, &result_offset, &results),
                         visit, context);
    return ok;
}

static bool is_awaited(void *journal, const struct stored *stored)
{
    SCOPED_ARENA arena = {0};
    struct work work;

    if (stored->duplicate || type_is_notice(stored->type))
        return true;
    for (int64_t queue = -1; tally_next_with_work(journal, &queue, stored->id, stored->id + 1);)
        if (work_find(journal, ref_make(queue, stored->id), &work, &arena) &&
            work.status == WORK_MAILED)
            return true;
    return false;
}

bool parcel_is_awaited(struct parcel *parcel)
{
    return parcel_visit(parcel, is_awaited, parcel->journal);
}
