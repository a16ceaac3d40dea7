/*
 * The purge that a person asks for. Its archive needs no sagabox to be read, as its members are
 * JSON Lines: messages/N.jsonl has envelopes, and trail/N.jsonl what happened to them.
 */
#include "admin/admin.h"

#include "base/file.h"
#include "base/pack.h"
#include "base/progress.h"
#include "base/spill.h"
#include "journal/dump.h"
#include "process/packer.h"
#include "repair/export.h"
#include "value/envelope.h"
#include "value/json.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

enum { BLOCK = 1 << 16, MEMBER_SIZE = 16 << 20 };

/*
 * Lines are collected in a file before they become a member, since a member's size must be known in
 * advance.
 */
struct archive_lines {
    const char *folder;
    int fd;
    struct buffer unwritten;
    int64_t members;
};

struct purge_archive {
    struct journal *journal;
    struct bundle bundle;
    struct archive_lines messages, trail;
};

static bool write_lines(struct purge_archive *archive, struct archive_lines *pending, size_t least,
                        struct error *error)
{
    struct span lines = buffer_span(&pending->unwritten);

    if (lines.size < least)
        return true;
    pending->unwritten.size = 0;
    return file_write(pending->fd, lines) || error_system(error, "%s", archive->bundle.path);
}

static bool make_member(struct purge_archive *archive, struct archive_lines *pending, int64_t least,
                        struct error *error)
{
    SCOPED_BUFFER name = {0};

    if (!write_lines(archive, pending, 1, error))
        return false;
    struct body lines = body_of_file(pending->fd, 0, lseek(pending->fd, 0, SEEK_CUR));
    if (lines.size < least)
        return true;
    buffer_printf(&name, "%s/%06" PRId64 ".jsonl", pending->folder, ++pending->members);
    bool ok = member_add(&archive->bundle.packer, buffer_span(&name), &lines, clock_now(), error);
    return ok && ((ftruncate(pending->fd, 0) == 0 && lseek(pending->fd, 0, SEEK_SET) == 0) ||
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
    return message_is_purged(message) || message_leave_out(&envelope.message) ||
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
    SCOPED_BUFFER label = {0};
    SCOPED_ARENA arena = {0};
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
    return ok;
}

static bool purge_archive_add(struct purge_archive *archive, const struct chunk *chunk,
                              struct error *error)
{
    struct journal *journal = archive->journal;
    SCOPED_ARENA arena = {0};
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
    return ok && make_member(archive, &archive->messages, MEMBER_SIZE, error) &&
           make_member(archive, &archive->trail, MEMBER_SIZE, error);
}

static bool purge_archive_open(struct purge_archive *archive, struct journal *journal,
                               const char *path, struct error *error)
{
    *archive = (struct purge_archive){journal, .messages = {"messages", .fd = -1},
                                      .trail = {"trail", .fd = -1}};
    if (!bundle_open(&archive->bundle, path, error))
        return false;
    return ((archive->messages.fd = file_temporary(archive->bundle.folder)) >= 0 &&
            (archive->trail.fd = file_temporary(archive->bundle.folder)) >= 0) ||
           error_system(error, "%s", path);
}

static bool purge_archive_finish(struct purge_archive *archive, struct error *error)
{
    return make_member(archive, &archive->messages, 1, error) &&
           make_member(archive, &archive->trail, 1, error) &&
           bundle_finish(&archive->bundle, error);
}

static void purge_archive_close(struct purge_archive *archive)
{
    file_close(&archive->messages.fd);
    file_close(&archive->trail.fd);
    buffer_release(&archive->messages.unwritten);
    buffer_release(&archive->trail.unwritten);
    bundle_close(&archive->bundle);
}

struct purging {
    struct purge purge;
    /* With an archive: each chunk that was judged, and how much of it the archive holds. */
    struct spill verdicts;
    int64_t next_verdict;
    struct buffer scratch;
    struct progress progress;
};

static bool check_clock(struct journal *journal, const struct purge_order *order,
                        struct error *error)
{
    if (clock_shift() != 0)
        return error_set(error, STATUS_USAGE,
                         "SAGABOX_CLOCK: nothing is purged under a shifted clock; unset it, and "
                         "give --older-than");
    return order->trusts_clock || purge_believes_clock(journal) ||
           error_set(error, STATUS_LATER,
                     "box %s: nothing is purged, since the clock has jumped or the box was long "
                     "unused; if the date is right, give --force",
                     journal_box(journal));
}

static void show_progress(struct purging *purging)
{
    struct progress *progress = &purging->progress;

    if (progress_add(progress, purging->purge.cursor - progress->done))
        progress_show(progress, "purge");
}

static bool note_verdict(struct purging *purging, int64_t first, enum purge_extent extent,
                         struct error *error)
{
    purging->scratch.size = 0;
    pack_number(&purging->scratch, first);
    pack_number(&purging->scratch, extent);
    return spill_add_record(&purging->verdicts, buffer_span(&purging->scratch), error);
}

/* Finds what could go, and adds it to the archive if there is one. */
static bool survey(struct purging *purging, struct purge_archive *archive, struct error *error)
{
    struct purge *purge = &purging->purge;
    SCOPED_ARENA arena = {0};
    struct chunk chunk;
    bool ok = true;

    for (; ok && !purge->ended; arena_reset(&arena)) {
        journal_begin_reading(purge->journal);
        if (purge_next(purge, &chunk, &arena)) {
            enum purge_extent extent = purge_foresee(purge, &chunk);
            ok = !archive ||
                 (note_verdict(purging, chunk.first, extent, error) &&
                  (extent == PURGE_NOTHING || purge_archive_add(archive, &chunk, error)));
        }
        journal_end_reading(purge->journal);
        show_progress(purging);
    }
    return ok && journal_check(purge->journal, error);
}

static bool archive_first(struct purging *purging, const char *path, struct error *error)
{
    struct purge *purge = &purging->purge;
    struct purge_archive archive;
    bool ok = purge_archive_open(&archive, purge->journal, path, error);

    purging->verdicts.directory = archive.bundle.folder;
    ok = ok && blobs_hold(purge->journal, error) && survey(purging, &archive, error) &&
         blobs_unhold(purge->journal, error) &&
         (purge->totals.bodies + purge->totals.messages == 0 ||
          purge_archive_finish(&archive, error));
    purge_archive_close(&archive);
    purge->totals = (struct purge_totals){0};
    purge->ended = spill_size(&purging->verdicts) == 0;
    return ok;
}

/*
 * Purges the next archived chunk. The chunk is judged again, since work may have come to need it
 * while the archive was written.
 */
static void purge_archived(struct purging *purging, struct arena *arena)
{
    struct purge *purge = &purging->purge;
    struct unpacker from = {0};
    struct error error;
    struct chunk chunk;

    if (!spill_read_record(&purging->verdicts, &purging->next_verdict, &purging->scratch,
                           &from.rest, &error))
        journal_fail(purge->journal, &error);
    purge->cursor = unpack_number(&from);
    if (chunk_find(purge->journal, purge->cursor, &chunk, arena) && chunk.first == purge->cursor)
        purge_chunk(purge, &chunk, (enum purge_extent)unpack_number(&from));
    purge->ended = purging->next_verdict == spill_size(&purging->verdicts);
}

static bool take_step(struct purging *purging, bool archived, struct error *error)
{
    struct purge *purge = &purging->purge;
    struct arena arena = {0};
    struct chunk chunk;

    journal_begin(purge->journal);
    for (int64_t end = clock_steady() + PURGE_STEP; !purge->ended && clock_steady() < end;
         arena_reset(&arena)) {
        if (archived)
            purge_archived(purging, &arena);
        else if (purge_next(purge, &chunk, &arena))
            purge_chunk(purge, &chunk, PURGE_ALL);
    }
    arena_release(&arena);
    return journal_commit(purge->journal, error);
}

static void record(struct journal *journal, enum event_kind kind, struct retention retention,
                   const char *note)
{
    SCOPED_ARENA arena = {0};

    history_add(journal, kind, NULL,
                arena_printf(&arena, "bodies %s, trail %s",
                             retention_period(retention.bodies, &arena),
                             retention_period(retention.trail, &arena)),
                note);
}

/*
 * A purge is recorded in the history only if it has a note, or removes more than the automatic
 * purge would.
 */
static bool begin(struct journal *journal, const struct purge_order *order, struct error *error)
{
    journal_begin(journal);
    struct retention usual = retention_get(journal);
    if (order->note || order->retention.bodies < usual.bodies ||
        order->retention.trail < usual.trail)
        record(journal, EVENT_PURGED, order->retention, order->note);
    if (order->trusts_clock)
        auto_purge_renew(journal, true);
    return journal_commit(journal, error);
}

/* Lets those who wait for the write lock have it. */
static void make_way(void)
{
    poll(NULL, 0, 1);
}

static bool purge_all(struct purging *purging, const struct purge_order *order, struct error *error)
{
    struct journal *journal = purging->purge.journal;

    if ((order->archive && !archive_first(purging, order->archive, error)) ||
        !begin(journal, order, error))
        return false;
    while (!purging->purge.ended) {
        if (!take_step(purging, order->archive, error))
            return false;
        blobs_remove_unused(journal);
        show_progress(purging);
        make_way();
    }
    purge_sources(&purging->purge);
    while (purge_free_space(journal))
        make_way();
    journal_empty_log(journal);
    return journal_check(journal, error);
}

bool purge_retain(struct journal *journal, struct retention retention, const char *note,
                  struct error *error)
{
    journal_begin(journal);
    struct retention before = retention_get(journal);
    retention_set(journal, retention);
    if (retention.bodies != before.bodies || retention.trail != before.trail)
        record(journal, EVENT_RETAINED, retention, note);
    auto_purge_renew(journal, false);
    return journal_commit(journal, error);
}

bool purge_run(struct journal *journal, const struct purge_order *order,
               struct purge_totals *totals, struct error *error)
{
    struct purging purging = {retention_purge(journal, order->retention),
                              .progress = progress_begin(PROGRESS_MESSAGES)};

    purging.purge.thorough = true;
    purging.progress.total = chunk_next_id(journal);
    bool ok = (!order->archive || bundle_check_name(order->archive, error)) &&
              check_clock(journal, order, error) &&
              (order->dry || dump_box_is_empty(journal) ? survey(&purging, NULL, error)
                                                        : purge_all(&purging, order, error));
    *totals = purging.purge.totals;
    progress_clear(&purging.progress);
    spill_release(&purging.verdicts);
    buffer_release(&purging.scratch);
    return ok;
}
