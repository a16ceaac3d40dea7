/* Deliveries of a whole batch as one archive: a draft that they share, which file.c finishes. */
#include "sink/draft.h"

#include "base/file.h"
#include "process/packer.h"
#include "value/utf8.h"

#include <stdlib.h>

/* Each member takes some hundreds of bytes of memory until the archive is delivered. */
enum { MOST_MEMBERS = 25000, COST_OF_MEMBER = 4096 };

struct archive_target {
    struct filename archive; /* first, so that file.c can use this struct as its own */
    struct filename member;
    const char *member_text;
};

static const struct option_row options[] = {

    {"member", 0, OPTION_TEXT, offsetof(struct archive_target, member_text), "TEMPLATE",
     "archive: name its members so", SETTING_MEMBER},
    {0},
};

struct archive_writer {
    struct draft_writer writer;
    const char **names; /* of the items */
    struct packer packer;
    bool started;
    size_t index;
    struct body body; /* of the member at hand, if it is `begun` */
    int file;
    bool begun;
    int64_t offset;
    struct buffer scratch;
};

static bool open_archive(struct sink *sink, struct arena *arena, struct error *error)
{
    struct archive_target *target = sink->compiled;

    target->member.rest = template_compile(span_of(target->member_text), arena, error);
    return (target->member.rest || error_context(error, "--member")) &&
           filename_compile(sink->target, &target->archive, arena, error) &&
           (sink->target[strlen(sink->target) - 1] == '/' || packer_format(sink->target, error));
}

static const char *declare(const struct sink *sink, struct arena *arena, struct error *error)
{
    return file_sink.declare(sink, arena, error);
}

/* The first item that can be a member names the archive. */
static void name_member(struct archive_writer *packing, size_t index)
{
    struct batch *batch = packing->writer.batch;
    const struct archive_target *target = batch->sink->compiled;
    struct item *item = &batch->items[index];
    struct file_draft member, archive = packing->writer.draft;
    struct error error;

    if (!draft_name(batch, item, &target->member, NULL, &member, &error) ||
        (!archive.path && !draft_name(batch, item, &target->archive, "zip", &archive, &error))) {
        item->outcome = batch_refusal(batch, &error);
    } else if (!packer_check_member(span_of(member.path), &error)) {
        item->outcome = batch_outcome(batch, OUTCOME_BAD, "%s", error.text);
    } else if (!utf8_valid(span_of(member.path))) {
        item->outcome = batch_outcome(batch, OUTCOME_BAD, "a member's name must be UTF-8");
    } else {
        packing->names[index] = member.path;
        packing->writer.draft = archive;
    }
}

static int compare_names(const void *first, const void *second)
{
    const char **a = *(const char **const *)first, **b = *(const char **const *)second;
    int order = strcmp(*a, *b);

    return order ? order : (a > b) - (a < b);
}

/*
 * Fails each item whose member name an earlier item has. If two members had one name, whoever
 * unpacked the archive would keep only the last.
 */
static void put_off_namesakes(struct archive_writer *packing)
{
    struct batch *batch = packing->writer.batch;
    const char ***sorted = memory_new(batch->count * sizeof *sorted);
    size_t count = 0;

    for (size_t i = 0; i < batch->count; i++)
        if (!batch->items[i].outcome)
            sorted[count++] = &packing->names[i];
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 1; i < count; i++)
        if (strcmp(*sorted[i - 1], *sorted[i]) == 0)
            batch->items[sorted[i] - packing->names].outcome = batch_outcome(
                batch, OUTCOME_FAILED,
                "%s: the archive has a member of that name; put {@id} in --member", *sorted[i]);
    free(sorted);
}

/* Writes the next part of the member at hand. */
static bool pack_part(struct archive_writer *packing, int64_t *written, struct error *error)
{
    struct batch *batch = packing->writer.batch;
    const struct item *item = &batch->items[packing->index];
    struct span part = {0};

    if (!packing->begun && !(batch_body(batch, item, &packing->body, &packing->file, error) &&
                             packer_begin(&packing->packer, span_of(packing->names[packing->index]),
                                          packing->body.size, item->message->time, error)))
        return false;
    if (!body_part(&packing->body, packing->offset, &packing->scratch, &part, error) ||
        !packer_write(&packing->packer, part, error))
        return false;
    *written += (int64_t)part.size + COST_OF_MEMBER;
    packing->offset += (int64_t)part.size;
    packing->begun = packing->offset < packing->body.size;
    if (!packing->begun) {
        file_close(&packing->file);
        packing->offset = 0;
        packing->index++;
    }
    return true;
}

static bool pack_more(struct draft_writer *writer, int fd, bool *done, struct error *error)
{
    struct archive_writer *packing = (struct archive_writer *)writer;
    const struct batch *batch = writer->batch;
    bool ok = packing->started || packer_start(&packing->packer, writer->draft.path, fd, error);

    packing->started = true;
    for (int64_t written = 0; ok && written < DRAFT_STEP && packing->index < batch->count;) {
        if (batch->items[packing->index].outcome)
            packing->index++;
        else
            ok = pack_part(packing, &written, error);
    }
    *done = packing->index == batch->count;
    return ok && (!*done || packer_finish(&packing->packer, error));
}

static void end(struct draft_writer *writer, const struct outcome *outcome)
{
    struct archive_writer *packing = (struct archive_writer *)writer;

    if (packing->started)
        packer_close(&packing->packer);
    file_close(&packing->file);
    buffer_release(&packing->scratch);
    batch_end(writer->batch, outcome);
}

static void start(struct batch *batch)
{
    if (batch->items->draft.size > 0) {
        file_sink.start(batch);
        return;
    }
    struct archive_writer *packing = arena_take(&batch->arena, sizeof *packing);
    *packing =
        (struct archive_writer){{batch, .more = pack_more, .ended = end},
                                arena_new(&batch->arena, batch->count * sizeof *packing->names),
                                .file = -1};
    for (size_t i = 0; i < batch->count; i++)
        if (!batch->items[i].outcome)
            name_member(packing, i);
    put_off_namesakes(packing);
    packing->writer.draft.shared = true;
    if (packing->writer.draft.path)
        draft_write(&packing->writer);
    else
        batch->ended = true;
}

const struct sink_type archive_sink = {.scheme = "archive:",
                                       .options = {options, filename_options},
                                       .size = sizeof(struct archive_target),
                                       .batch = MOST_MEMBERS,
                                       .exactly_once = true,
                                       .streams_bodies = true,
                                       .is_path = true,
                                       .open = open_archive,
                                       .declare = declare,
                                       .start = start};
