#include "repair/refs.h"

#include "base/limit.h"
#include "format/stream.h"
#include "journal/chunk.h"
#include "journal/log.h"
#include "journal/work.h"
#include "value/json.h"
#include "value/scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct ref_reader {
    struct journal *journal;
    struct refs *refs;
    struct chunk_cache chunk_cache;
    struct arena arena;
};

static bool is_known(struct ref_reader *reader, int64_t ref)
{
    if (ref_queue(ref) == 0)
        return chunk_cache_get(&reader->chunk_cache, ref);
    return work_find(reader->journal, ref, &(struct work){0}, &reader->arena) ||
           log_next(reader->journal, ref, &(struct log_entry){0}, &reader->arena);
}

static bool add_label(struct ref_reader *reader, const char *label, struct error *error)
{
    int64_t ref;

    if (!label_parse(reader->journal, label, &ref, error))
        return false;
    if (!is_known(reader, ref))
        return journal_check(reader->journal, error) &&
               error_set(error, STATUS_MISSING, "%s: no such %s in the box %s", label,
                         ref_queue(ref) == 0  ? "message"
                         : strchr(label, '@') ? "delivery"
                                              : "instance",
                         journal_box(reader->journal));
    *APPEND(reader->refs->items, reader->refs->count) = ref;
    return true;
}

static const char *text_of(struct span json, struct arena *arena)
{
    return arena_text(arena, span_starts(json, SPAN("\"")) ? json_unquote(json, arena) : json);
}

static bool add_json(struct ref_reader *reader, struct span line, struct error *error)
{
    struct arena *arena = &reader->arena;
    struct span value, port;

    if (!json_validate(line, error))
        return false;
    if (json_find(line, SPAN("box"), &value) &&
        strcmp(text_of(value, arena), journal_box(reader->journal)) != 0)
        return error_set(error, STATUS_MALFORMED,
                         "it is about another box, %s; name that box with -b",
                         text_of(value, arena));
    /* A backlog or a silent feed is a finding with no ref. */
    if (json_find(line, SPAN("ref"), &value))
        return span_is(value, "null") || add_label(reader, text_of(value, arena), error);
    if (!json_find(line, SPAN("id"), &value))
        return error_set(error, STATUS_MALFORMED, "it has neither \"ref\" nor \"id\"");
    const char *label = text_of(value, arena);
    if (json_find(line, SPAN("port"), &port))
        label = arena_printf(arena, "%s@%s", label, text_of(port, arena));
    return add_label(reader, label, error);
}

static bool add_line(struct ref_reader *reader, struct span line, struct error *error)
{
    line = scan_trim(line);
    arena_reset(&reader->arena);
    if (span_starts(line, SPAN("{")))
        return add_json(reader, line, error);
    return line.size == 0 ||
           add_label(reader,
                     json_validate(line, &(struct error){0}) ? text_of(line, &reader->arena)
                                                             : arena_text(&reader->arena, line),
                     error);
}

static bool add_input(struct ref_reader *reader, struct error *error)
{
    struct file_stream input = stream_of_file(STDIN_FILENO);
    struct lines lines = {.stream = &input.stream};
    SCOPED_BUFFER line = {0};
    bool ok = true;

    while (ok && (ok = lines_next(&lines, error)) && !lines.ended) {
        buffer_add(&line, lines.part);
        ok = limit_check(LIMIT_PARSED, (int64_t)line.size, error);
        if (ok && !lines.unfinished) {
            ok = add_line(reader, buffer_span(&line), error);
            line.size = 0;
        }
    }
    stream_release(&input.stream);
    return ok || error_context(error, "stdin:%" PRId64, lines.number);
}

bool refs_read(struct journal *journal, const struct operands *operands, struct refs *refs,
               struct error *error)
{
    struct ref_reader reader = {journal, refs, .chunk_cache = {.journal = journal}};
    const struct words *words = &operands->words, *rest = &operands->command;
    bool ok = true;

    for (size_t i = 0; ok && i < words->count + rest->count; i++) {
        const char *word = i < words->count ? words->items[i] : rest->items[i - words->count];
        ok = strcmp(word, "-") == 0 ? add_input(&reader, error) : add_label(&reader, word, error);
    }
    chunk_cache_release(&reader.chunk_cache);
    arena_release(&reader.arena);
    return ok;
}

/* By message, so that a whole message comes just before its deliveries. */
static int compare(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;

    if (ref_message(a) != ref_message(b))
        return ref_message(a) < ref_message(b) ? -1 : 1;
    return (a > b) - (a < b);
}

void refs_sort(struct refs *refs)
{
    size_t kept = 0;

    if (refs->count > 1)
        qsort(refs->items, refs->count, sizeof *refs->items, compare);
    for (size_t i = 0; i < refs->count; i++) {
        int64_t ref = refs->items[i], last = kept ? refs->items[kept - 1] : 0;
        if (last != ref && last != ref_message(ref))
            refs->items[kept++] = ref;
    }
    refs->count = kept;
}

bool refs_include(const struct refs *sorted, int64_t ref)
{
    return bsearch(&ref, sorted->items, sorted->count, sizeof ref, compare);
}

void refs_release(struct refs *refs)
{
    free(refs->items);
    *refs = (struct refs){0};
}

bool choice_matches(struct journal *journal, const struct expression *filter,
                    const struct message *message, struct arena *arena)
{
    struct error error;
    bool matches;

    if (expression_matches(filter, message, arena, &matches, &error))
        return matches;
    if (error.status != STATUS_ATTENTION && !message_is_purged(message))
        journal_fail(journal, &error);
    return false;
}
