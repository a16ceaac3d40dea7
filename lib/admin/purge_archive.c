#include "admin/purge_archive.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "journal/label.h"
#include "journal/queue.h"
#include "journal/tally.h"
#include "repair/export.h"
#include "value/envelope.h"
#include "value/json.h"

enum { BLOCK = 1 << 16, MEMBER_SIZE = 16 << 20 };

static bool write_lines(struct purge_archive *archive, struct sheet *sheet, size_t least,
                        struct error *error)
{
    struct span lines = buffer_span(&sheet->unwritten);

    if (lines.size < least)
        return true;
    sheet->unwritten.size = 0;
    return file_write(sheet->fd, lines) || error_system(error, "%s", archive->bundle.path);
}

static bool make_member(struct purge_archive *archive, struct sheet *sheet, int64_t least,
                        struct error *error)
{
    struct buffer name = {0};

    if (!write_lines(archive, sheet, 1, error))
        return false;
    struct body lines = body_of_file(sheet->fd, 0, lseek(sheet->fd, 0, SEEK_CUR));
    if (lines.size < least)
        return true;
    buffer_printf(&name, "%s/%06" PRId64 ".jsonl", sheet->folder, ++sheet->members);
    bool ok = member_add(&archive->bundle.packer, buffer_span(&name), &lines, clock_now(), error);
    buffer_release(&name);
    return ok && ((ftruncate(sheet->fd, 0) == 0 && lseek(sheet->fd, 0, SEEK_SET) == 0) ||
                  error_system(error, "%s", archive->bundle.path));
}

static void add_field(struct buffer *to, const char *name, struct span text)
{
    json_member(to, name);
    if (text.size > 0)
        json_add_string(to, text);
    else
        buffer_add_text(to, "null");
}

static void begin_line(struct buffer *to, int64_t at, const char *event, struct span label)
{
    buffer_add_byte(to, '{');
    json_member_instant(to, "at", at);
    json_member_text(to, "event", span_of(event));
    add_field(to, "ref", label);
}

static bool add_message(struct purge_archive *archive, const struct message *message,
                        struct arena *arena, struct error *error)
{
    struct envelope envelope = {span_of(journal_box(archive->journal)), .message = *message};
    struct buffer *trail = &archive->trail.unwritten;

    begin_line(trail, message->time, "stored",
               span_of(arena_printf(arena, "%" PRId64, message->id)));
    add_field(trail, "type", message->type);
    add_field(trail, "key", message->key);
    buffer_add_text(trail, "}\n");
    return message_is_purged(message) ||
           (envelope_add(&envelope, &archive->messages.unwritten, archive->messages.fd, error) &&
            write_lines(archive, &archive->messages, BLOCK, error));
}

static void add_events(struct purge_archive *archive, struct span label, struct span events)
{
    struct buffer *to = &archive->trail.unwritten;
    struct event event;

    while (events.size > 0 && event_unpack(&events, &event)) {
        begin_line(to, event.at, event_name(event.kind), label);
        add_field(to, "scope", event.scope);
        if (event.point)
            json_member_number(to, "point", event.point);
        if (event.message)
            json_member_number(to, "message", event.message);
        add_field(to, "detail", event.detail);
        buffer_add_text(to, "}\n");
    }
}

static bool add_trail(struct purge_archive *archive, const struct queue *queue,
                      const struct chunk *chunk, struct error *error)
{
    int64_t first = ref_make(queue->id, chunk->first);
    struct log_entry entry = {0};
    struct buffer label = {0};
    struct arena arena = {0};
    bool ok = true;

    for (; ok && log_next_between(archive->journal, first, first + chunk->n, &entry, &arena);
         arena_reset(&arena)) {
        for (int64_t ref = entry.ref; ok && ref < entry.ref + entry.n; ref++) {
            label.size = 0;
            label_add(archive->journal, &label, ref, queue->kind == QUEUE_FLOW);
            add_events(archive, buffer_span(&label), entry.events);
            ok = write_lines(archive, &archive->trail, BLOCK, error);
        }
    }
    buffer_release(&label);
    arena_release(&arena);
    return ok;
}

bool purge_archive_add(struct purge_archive *archive, const struct chunk *chunk,
                       struct error *error)
{
    struct journal *journal = archive->journal;
    struct arena arena = {0};
    const struct message *messages = chunk_messages(journal, chunk, 0, chunk->n, true, &arena);
    bool ok = true;

    for (int64_t i = 0; ok && i < chunk->n; i++)
        ok = chunk_is_dropped(chunk, i) || add_message(archive, &messages[i], &arena, error);
    for (int64_t id = -1;
         ok && tally_next_with_trail(journal, &id, chunk->first, chunk->first + chunk->n);) {
        struct queue queue = {.id = id};
        queue_get(journal, id, &queue, &arena);
        ok = add_trail(archive, &queue, chunk, error);
    }
    arena_release(&arena);
    return ok && make_member(archive, &archive->messages, MEMBER_SIZE, error) &&
           make_member(archive, &archive->trail, MEMBER_SIZE, error);
}

bool purge_archive_open(struct purge_archive *archive, struct journal *journal, const char *path,
                        struct error *error)
{
    *archive = (struct purge_archive){journal, .messages = {"messages", .fd = -1},
                                      .trail = {"trail", .fd = -1}};
    if (!bundle_open(&archive->bundle, path, error))
        return false;
    return ((archive->messages.fd = file_temporary(archive->bundle.folder)) >= 0 &&
            (archive->trail.fd = file_temporary(archive->bundle.folder)) >= 0) ||
           error_system(error, "%s", path);
}

bool purge_archive_finish(struct purge_archive *archive, struct error *error)
{
    return make_member(archive, &archive->messages, 1, error) &&
           make_member(archive, &archive->trail, 1, error) &&
           bundle_finish(&archive->bundle, error);
}

void purge_archive_close(struct purge_archive *archive)
{
    file_close(&archive->messages.fd);
    file_close(&archive->trail.fd);
    buffer_release(&archive->messages.unwritten);
    buffer_release(&archive->trail.unwritten);
    bundle_close(&archive->bundle);
}
