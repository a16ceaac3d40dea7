#include "journal/log.h"

#include "base/clock.h"
#include "base/pack.h"
#include "journal/chunk.h"
#include "journal/index.h"
#include "journal/internal.h"

#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

static const char *const names[EVENT_KINDS] = {
    [EVENT_DELIVERED] = "delivered",
    [EVENT_FAILED] = "failed",
    [EVENT_UNAVAILABLE] = "unavailable",
    [EVENT_UNKNOWN] = "unknown",
    [EVENT_ORPHANED] = "orphaned",
    [EVENT_BACKUP] = "backup",
    [EVENT_NACKED] = "nacked",
    [EVENT_EXPIRED] = "expired",
    [EVENT_WITHDRAWN] = "withdrawn",
    [EVENT_LEASED] = "leased",
    [EVENT_RELEASED] = "released",
    [EVENT_ADOPTED] = "adopted",
    [EVENT_SUSPENDED] = "suspended",
    [EVENT_STARTED] = "started",
    [EVENT_STEP] = "step",
    [EVENT_SENT] = "sent",
    [EVENT_PUBLISHED] = "published",
    [EVENT_WAITING] = "waiting",
    [EVENT_RECEIVED] = "received",
    [EVENT_COMMITTED] = "committed",
    [EVENT_ROLLED_BACK] = "rollback",
    [EVENT_FAULT] = "fault",
    [EVENT_CAUGHT] = "caught",
    [EVENT_IN_DOUBT] = "in-doubt",
    [EVENT_UNDONE] = "undone",
    [EVENT_HOLD] = "hold",
    [EVENT_LOG] = "log",
    [EVENT_INTERRUPTED] = "interrupted",
    [EVENT_COMPLETED] = "completed",
    [EVENT_COMPENSATED] = "compensated",
    [EVENT_TERMINATED] = "terminated",
    [EVENT_RESUMED] = "resumed",
    [EVENT_SKIPPED] = "skipped",
    [EVENT_RESTARTED] = "restarted",
    [EVENT_REPLACED] = "replaced",
    [EVENT_DISCARDED] = "discarded",
    [EVENT_COMPENSATE] = "compensate",
    [EVENT_RESENT] = "resent",
    [EVENT_EXPORTED] = "exported",
    [EVENT_PAUSED] = "paused",
    [EVENT_UNPAUSED] = "unpaused",
    [EVENT_DROPPED] = "dropped",
    [EVENT_RETAINED] = "retained",
    [EVENT_PURGED] = "purged",
    [EVENT_RESTORED] = "restored",
    [EVENT_ERASED] = "erased",
    [EVENT_RETURNED] = "returned",
    [EVENT_JOINED] = "joined",
    [EVENT_GATHERED] = "gathered",
    [EVENT_REPLIED] = "replied",
    [EVENT_MIGRATED] = "migrated",
};

const char *event_name(enum event_kind kind)
{
    return names[kind];
}

void event_pack(struct buffer *events, const struct event *event)
{
    pack_number(events, event->kind);
    pack_number(events, event->at);
    pack_number(events, event->point);
    pack_number(events, ref_make(event->queue, event->message));
    pack_span(events, event->scope);
    pack_span(events, event->detail);
}

bool event_unpack(struct span *events, struct event *event)
{
    struct unpacker from = {.rest = *events};

    event->kind = (enum event_kind)unpack_upto(&from, EVENT_KINDS - 1);
    event->at = unpack_number(&from);
    event->point = unpack_number(&from);
    int64_t other = unpack_number(&from);
    event->message = ref_message(other);
    event->queue = ref_queue(other);
    event->scope = unpack_span(&from);
    event->detail = unpack_span(&from);
    *events = from.rest;
    return !from.damaged;
}

void log_add(struct journal *journal, int64_t ref, int64_t n, struct span events)
{
    /*
     * The real time, read under the write lock, orders the entries, so no counter need be stored.
     */
    journal->log_seq = MAX(journal->log_seq + 1, clock_exact());
    if (ref >= journal->trail_end.first && ref < journal->trail_end.end)
        journal->trail_end.last = MAX(journal->trail_end.last, ref);
    db_insert(journal->db, "log", "?1, ?2, ?3, ?4, ?5", INTEGER(ref), INTEGER(journal->log_seq),
              INTEGER(n), BYTES(events), INTEGER(LAYOUT_EVENTS));
}

/* The answer is remembered for a whole chunk, so it takes one query in each transaction. */
int64_t log_earliest_start(struct journal *journal, int64_t ref)
{
    struct trail_end *known = &journal->trail_end;

    if (known->transaction != journal->counts.transaction || ref < known->first ||
        ref >= known->end) {
        const struct chunk *chunk = chunk_in_use(journal, ref_message(ref));
        if (!chunk)
            return ref;
        int64_t first = ref_make(ref_queue(ref), chunk->first), end = first + chunk->n;
        int64_t last = db_only(
            db_query(journal->db, "SELECT ref FROM log WHERE ref < ?1 ORDER BY ref DESC LIMIT 1",
                     INTEGER(end)));
        *known = (struct trail_end){journal->counts.transaction, first, end, MAX(last, first)};
    }
    return MIN(known->last, ref);
}

void log_event(struct journal *journal, int64_t ref, int64_t n, enum event_kind kind,
               struct span detail)
{
    SCOPED_BUFFER events = {0};

    event_pack(&events, &(struct event){.kind = kind, .at = journal->time, .detail = detail});
    log_add(journal, ref, n, buffer_span(&events));
}

void log_link(struct journal *journal, int64_t ref, int64_t n, enum event_kind kind, int64_t other,
              struct span detail)
{
    SCOPED_BUFFER events = {0};

    event_pack(&events, &(struct event){kind, journal->time, .message = ref_message(other),
                                        .queue = ref_queue(other), .detail = detail});
    log_add(journal, ref, n, buffer_span(&events));
}

void log_members(struct journal *journal, int64_t whole, int64_t ref, int64_t n)
{
    SCOPED_BUFFER extent = {0};

    if (n > 1)
        buffer_printf(&extent, "%" PRId64 " in a row", n);
    log_link(journal, ref, n, EVENT_JOINED, whole, (struct span){0});
    log_link(journal, whole, 1, EVENT_GATHERED, ref, buffer_span(&extent));
    pin_add(journal, ref_message(ref), whole);
}

struct span stored_events(struct journal *journal, struct db_rows *row)
{
    struct span events = db_span(row), rest = events;
    bool whole = stored_layout(journal, row, "some events", LAYOUT_EVENTS);

    while (whole && rest.size > 0)
        whole = event_unpack(&rest, &(struct event){0});
    if (whole)
        return events;
    journal_damaged(journal, "an event in the trail");
    return (struct span){0};
}

static bool read_entry(struct journal *journal, struct db_rows *row, struct log_entry *entry,
                       struct arena *arena)
{
    if (!row)
        return false;
    entry->ref = db_integer(row);
    entry->n = db_integer(row);
    entry->seq = db_integer(row);
    entry->events = arena_copy(arena, stored_events(journal, row));
    db_done(row);
    return !db_has_failed(journal->db);
}

bool log_next(struct journal *journal, int64_t ref, struct log_entry *entry, struct arena *arena)
{
    struct db_rows *row = NULL;

    /*
     * Entries that cover several refs have an index of their own, so finding them does not mean
     * going through the neighbours' trails.
     */
    if (entry->ref != ref)
        row = db_query(
            journal->db,
            "SELECT ref, n, seq, events, layout FROM log INDEXED BY log_run WHERE n > 1 AND "
            "(ref, seq) > (?2, ?3) AND ref < ?1 AND ref + n > ?1 ORDER BY ref, seq LIMIT 1",
            INTEGER(ref), INTEGER(entry->ref ? entry->ref : ref - CHUNK_MOST_MESSAGES),
            INTEGER(entry->seq));
    if (!row)
        row = db_query(journal->db,
                       "SELECT ref, n, seq, events, layout FROM log WHERE ref = ?1 AND seq > ?2 "
                       "ORDER BY seq LIMIT 1",
                       INTEGER(ref), INTEGER(entry->ref == ref ? entry->seq : 0));
    return read_entry(journal, row, entry, arena);
}

int64_t log_last_time(struct journal *journal, int64_t ref, enum event_kind kind)
{
    SCOPED_ARENA arena = {0};
    struct event event;
    int64_t at = 0;

    for (struct log_entry entry = {0}; log_next(journal, ref, &entry, &arena); arena_reset(&arena))
        while (entry.events.size > 0 && event_unpack(&entry.events, &event))
            at = event.kind == kind ? event.at : at;
    return at;
}

bool log_next_between(struct journal *journal, int64_t first, int64_t end, struct log_entry *entry,
                      struct arena *arena)
{
    struct db_rows *row = db_query(
        journal->db,
        "SELECT ref, n, seq, events, layout FROM log WHERE (ref, seq) > (?1, ?2) AND ref < ?3 "
        "ORDER BY ref, seq LIMIT 1",
        INTEGER(entry->ref ? entry->ref : first), INTEGER(entry->seq), INTEGER(end));

    return read_entry(journal, row, entry, arena);
}

void signature_add(struct buffer *to, const char *note)
{
    const struct passwd *user = getpwuid(geteuid());

    if (user)
        buffer_printf(to, "by %s", user->pw_name);
    else
        buffer_printf(to, "by user %u", (unsigned)geteuid());
    if (note)
        buffer_printf(to, ": %s", note);
}

void history_add(struct journal *journal, enum event_kind kind, const char *queue, const char *what,
                 const char *note)
{
    SCOPED_BUFFER detail = {0}, packed = {0};

    if (what)
        buffer_printf(&detail, "%s, ", what);
    signature_add(&detail, note);
    event_pack(&packed, &(struct event){kind, journal_time(journal), .scope = span_of(queue),
                                        .detail = buffer_span(&detail)});
    log_add(journal, 0, 1, buffer_span(&packed));
}

bool history_next(struct journal *journal, struct log_entry *entry, struct event *event,
                  struct arena *arena)
{
    return log_next(journal, 0, entry, arena) && event_unpack(&entry->events, event);
}
