/*
 * Which work expires. Routing gives work the expiry of its messages, each time that they are
 * routed. But a message that an instance has received, or that has been suspended, comes back only
 * because a person asks for it, and so must not expire any more. The audit trail tells which those
 * are.
 */
#include "journal/internal.h"
#include "journal/log.h"

/* Marks the messages that an entry exempts, among the `n` from `ref`. */
static void mark_entry(struct log_entry entry, int64_t ref, int64_t n, bool *exempt)
{
    struct event event;

    while (entry.events.size > 0 && event_unpack(&entry.events, &event))
        if (event.kind == EVENT_SUSPENDED || event.kind == EVENT_DELIVERED)
            for (int64_t i = MAX(entry.ref, ref); i < MIN(entry.ref + entry.n, ref + n); i++)
                exempt[i - ref] = true;
}

static void mark_trail(struct journal *journal, int64_t ref, int64_t n, bool *exempt)
{
    SCOPED_ARENA arena = {0};

    for (struct log_entry entry = {0}; log_next(journal, ref, &entry, &arena); arena_reset(&arena))
        mark_entry(entry, ref, n, exempt);
    for (struct log_entry entry = {0};
         n > 1 && log_next_between(journal, ref + 1, ref + n, &entry, &arena); arena_reset(&arena))
        mark_entry(entry, ref, n, exempt);
}

/* A conflict was suspended among the refused inputs, before any queue had it. */
static void mark_exempt(struct journal *journal, const struct work *work, bool *exempt)
{
    mark_trail(journal, work->ref, work->n, exempt);
    mark_trail(journal, ref_make(QUEUE_REFUSED, ref_message(work->ref)), work->n, exempt);
}

void expiry_review(struct journal *journal, struct work *work)
{
    bool exempt = false;

    if (work->flags & WORK_EXPIRES)
        mark_exempt(journal, work, &exempt);
    if (exempt)
        work->flags &= ~(unsigned)WORK_EXPIRES;
}

/* Messages that this commit stores have no trail yet, so a put need not search for one. */
static bool is_new(struct journal *journal, const struct work *work)
{
    SCOPED_ARENA arena = {0};
    struct chunk chunk;

    return chunk_find(journal, ref_message(work->ref), &chunk, &arena) && chunk.at == journal->time;
}

void expiry_review_stored(struct journal *journal, const struct work *work)
{
    if (!(work->flags & WORK_EXPIRES) || is_new(journal, work))
        return;
    bool exempt[CHUNK_MOST_MESSAGES] = {0};
    SCOPED_ARENA arena = {0};
    struct work part;

    mark_exempt(journal, work, exempt);
    for (int64_t start = 0, end; start < work->n; start = end + 1, arena_reset(&arena)) {
        for (end = start; end < work->n && exempt[end];)
            end++;
        if (end == start || !work_find(journal, work->ref + start, &part, &arena))
            continue;
        work_narrow(journal, &part, work->ref + start, end - start);
        part.flags &= ~(unsigned)WORK_EXPIRES;
        work_update(journal, &part);
    }
}
