/* Filling a parcel, and printing its news. Its bodies are in memory while small, then in a blob. */
#include <errno.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "base/file.h"
#include "base/limit.h"
#include "base/random.h"
#include "journal/queue.h"
#include "publish/block.h"
#include "value/envelope.h"

struct parcel *parcel_new(struct journal *journal)
{
    struct parcel *parcel = memory_new(sizeof *parcel);

    parcel->journal = parcel->router.journal = journal;
    parcel->nonce = (uint64_t)random_id();
    parcel->blocks.directory = parcel->plans.directory = parcel->results.directory =
        journal_scratch(journal);
    return parcel;
}

void parcel_use_reserve(struct parcel *parcel)
{
    parcel->may_use_reserve = true;
}

void parcel_skip_repeats(struct parcel *parcel)
{
    if (!script_context_read(parcel->journal, &parcel->script_context) ||
        parcel->script_context.atomic)
        parcel->script_context.ref = 0;
}

void parcel_forget_written(struct parcel *parcel)
{
    parcel->filed = MIN(parcel->filed, parcel->size);
    parcel->tail.size = (size_t)(parcel->size - parcel->filed);
}

static void truncate_to(struct parcel *parcel, struct fill fill)
{
    parcel->count = fill.count;
    parcel->size = fill.size;
    parcel_forget_written(parcel);
    parcel->open.n = 0;
    spill_truncate(&parcel->blocks, fill.blocks);
}

void parcel_reset(struct parcel *parcel)
{
    if (parcel->blob)
        blob_discard(parcel->journal, parcel->blob);
    if (parcel->unfinished.blocks)
        blob_discard(parcel->journal, parcel->unfinished.blocks);
    parcel->unfinished = (struct unfinished){0};
    parcel->blob = parcel->input = parcel->keyed = parcel->plan_offset = 0;
    parcel->part_count = 0;
    parcel->room_checked = parcel->has_causes = parcel->has_terms = false;
    parcel->terms = 0;
    parcel->input_start = (struct fill){0};
    truncate_to(parcel, parcel->input_start);
    spill_truncate(&parcel->plans, 0);
    spill_truncate(&parcel->results, 0);
    alerts_release(&parcel->alerts);
}

void parcel_free(struct parcel *parcel)
{
    if (!parcel)
        return;
    parcel_reset(parcel);
    arena_release(&parcel->open.arena);
    buffer_release(&parcel->open.entries);
    buffer_release(&parcel->open.digests);
    buffer_release(&parcel->open.checksums);
    free(parcel->streamed);
    spill_release(&parcel->blocks);
    spill_release(&parcel->plans);
    spill_release(&parcel->results);
    buffer_release(&parcel->tail);
    buffer_release(&parcel->scratch);
    router_release(&parcel->router);
    free(parcel->records);
    free(parcel);
}

int64_t parcel_count(const struct parcel *parcel)
{
    return parcel->count;
}

int64_t parcel_size(const struct parcel *parcel)
{
    return parcel->size;
}

bool parcel_check_hops(int64_t hops, struct error *error)
{
    return limit_check(LIMIT_HOPS, hops % HOPS_FROM_NOTICE, error);
}

static bool admit(struct parcel *parcel, const struct new_message *added, struct error *error)
{
    if (!parcel->room_checked && !parcel->may_use_reserve &&
        !journal_check_room(parcel->journal, 0, error))
        return false;
    parcel->room_checked = true;
    return parcel_check_hops(new_message_hops(added), error);
}

static bool is_wanted(struct parcel *parcel, const struct new_message *added)
{
    SCOPED_ARENA arena = {0};

    return routes_for_type(parcel->journal, added->message.type, &arena).count > 0;
}

bool parcel_add(struct parcel *parcel, const struct new_message *added, struct error *error)
{
    if (added->optional && !is_wanted(parcel, added))
        return true;
    return admit(parcel, added, error) &&
           limit_check(LIMIT_BODY, added->message.body.size, error) &&
           parcel_copy_body(parcel, &added->message.body, error) &&
           parcel_add_entry(parcel, added, error);
}

bool parcel_add_written(struct parcel *parcel, const struct new_message *added, struct error *error)
{
    return admit(parcel, added, error) && parcel_add_entry(parcel, added, error);
}

/* A failure here comes out at the commit. */
static void end_block(struct parcel *parcel)
{
    struct error error;

    if (!parcel_seal_block(parcel, &error))
        journal_fail(parcel->journal, &error);
}

void parcel_count_records(struct parcel *parcel, int64_t records)
{
    end_block(parcel);
    *APPEND(parcel->records, parcel->part_count) = records;
}

void parcel_end_input(struct parcel *parcel)
{
    parcel_count_records(parcel, 0);
    parcel->input = 0;
}

void parcel_begin_input(struct parcel *parcel, int64_t input)
{
    parcel_end_input(parcel);
    parcel->input = input ? input : -1 - parcel->count;
    parcel->input_start = (struct fill){parcel->count, parcel->size, spill_size(&parcel->blocks)};
}

void parcel_roll_back_input(struct parcel *parcel)
{
    truncate_to(parcel, parcel->input_start);
}

/*
 * Bodies stay in memory up to MOST_IN_MEMORY bytes. Once there is a blob, they are written in the
 * smaller steps of MOST_UNFILED, so that a server stores each step while the next is made.
 */
enum { MOST_IN_MEMORY = 1 << 20, MOST_UNFILED = 256 << 10 };

int64_t parcel_written_size(const struct parcel *parcel)
{
    return parcel->filed + (int64_t)parcel->tail.size - parcel->size;
}

uint32_t parcel_written_checksum(struct parcel *parcel)
{
    struct span tail = buffer_span(&parcel->tail);

    if (parcel->size >= parcel->filed)
        return checksum_of(span_after(tail, (size_t)(parcel->size - parcel->filed)));
    checksum_add(parcel->streamed, tail);
    return checksum_end(parcel->streamed);
}

/*
 * If part of a body goes to the blob before its message is added, its checksum is computed on the
 * way, so that it need not be read back.
 */
static void sum_filed(struct parcel *parcel, struct span bytes)
{
    int64_t added = MAX(parcel->size - parcel->filed, 0);

    if (added >= (int64_t)bytes.size)
        return;
    if (parcel->size >= parcel->filed)
        checksum_begin(&parcel->streamed);
    checksum_add(parcel->streamed, span_after(bytes, (size_t)added));
}

static bool file_bytes(struct parcel *parcel, struct span bytes, struct error *error)
{
    if (!parcel->may_use_reserve &&
        !journal_check_room(parcel->journal, (int64_t)bytes.size, error))
        return false;
    if (!parcel->blob)
        parcel->blob = blob_create(parcel->journal, error);
    if (!parcel->blob || !blob_write(parcel->journal, parcel->blob, parcel->filed, bytes, error))
        return false;
    sum_filed(parcel, bytes);
    parcel->filed += (int64_t)bytes.size;
    return true;
}

bool parcel_file_tail(struct parcel *parcel, struct error *error)
{
    if (!file_bytes(parcel, buffer_span(&parcel->tail), error))
        return false;
    parcel->tail.size = 0;
    return true;
}

static bool write_bytes(struct parcel *parcel, struct span bytes, struct error *error)
{
    size_t most = parcel->blob ? MOST_UNFILED : MOST_IN_MEMORY;

    if (parcel->tail.size + bytes.size > most && !parcel_file_tail(parcel, error))
        return false;
    if (bytes.size > most)
        return file_bytes(parcel, bytes, error);
    buffer_add(&parcel->tail, bytes);
    return true;
}

bool parcel_write(struct parcel *parcel, struct span bytes, struct error *error)
{
    return limit_check(LIMIT_BODY, parcel_written_size(parcel) + (int64_t)bytes.size, error) &&
           write_bytes(parcel, bytes, error);
}

bool parcel_written(struct parcel *parcel, struct body *body, struct error *error)
{
    int64_t size = parcel_written_size(parcel);

    if (size == 0)
        *body = body_of(SPAN(""));
    else if (parcel->size >= parcel->filed)
        *body = body_of(span_after(buffer_span(&parcel->tail), parcel->tail.size - (size_t)size));
    else if (parcel_file_tail(parcel, error))
        *body = blob_body(parcel->journal, parcel->blob, parcel->size, size);
    else
        return false;
    return true;
}

bool parcel_copy_body(struct parcel *parcel, const struct body *body, struct error *error)
{
    struct span part;

    for (int64_t from = 0; from < body->size; from += (int64_t)part.size)
        if (!body_part(body, from, &parcel->scratch, &part, error) ||
            !write_bytes(parcel, part, error))
            return false;
    return true;
}

enum { NEWS_AT_ONCE = 32 << 10 };

struct news_writer {
    const char *box;
    int fd;
    struct buffer news;
};

static bool write_news(struct news_writer *writer)
{
    struct span news = buffer_span(&writer->news);

    writer->news.size = 0;
    return file_write(writer->fd, news);
}

static bool add_news(void *context, const struct stored *stored)
{
    struct news_writer *writer = context;

    news_add(&writer->news, writer->box, stored->id, stored->type, stored->duplicate);
    return writer->news.size < NEWS_AT_ONCE || write_news(writer);
}

bool parcel_announce(struct parcel *parcel, int fd, int64_t *suspended, struct error *error)
{
    struct news_writer writer = {.box = journal_box(parcel->journal), .fd = fd};

    alerts_tell(&parcel->alerts);
    *suspended += parcel->alerts.count;
    bool ok = fd < 0 || (parcel_visit(parcel, add_news, &writer) && write_news(&writer)) ||
              errno == EPIPE || error_system(error, "stdout");
    buffer_release(&writer.news);
    return ok && journal_check(parcel->journal, error);
}
