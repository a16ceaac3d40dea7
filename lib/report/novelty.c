#include "report/novelty.h"

#include "base/pack.h"
#include "journal/name.h"
#include "report/text.h"

enum { MOST_IN_ONE_COMMIT = 4096 };

/* Findings about work share a key, and so can be gone through in the order of their refs. */
#define WORK_KEY SPAN("w")

/* The entry's data tells one occasion from the next. */
static struct name entry_for(const struct finding *finding, struct arena *arena)
{
    struct name entry = {NAME_REPORTED, WORK_KEY, finding->work.ref,
                         .seq = finding->step * FINDING_KINDS + finding->kind + 1};
    struct buffer data = {0};

    if (finding->work.ref == 0)
        entry.key = span_of(arena_printf(arena, "q%s", finding->queue->name));
    /* Each run tries a stalled command again, and that is no news. */
    if (finding->kind == FINDING_STALLED)
        buffer_add(&data, finding->reason);
    else if (finding->kind != FINDING_DOUBT)
        pack_number(&data, finding->since);
    entry.data = text_keep(&data, arena);
    return entry;
}

bool novelty_note(struct novelty *novelty, const struct finding *finding, struct arena *arena)
{
    struct name entry = entry_for(finding, arena), known = entry;
    struct buffer record = {0};
    struct error error;

    known.seq--;
    /* A backlog is the same one for as long as it has anything that was there when reported. */
    if (name_next(novelty->journal, &known, arena) && known.ref == entry.ref &&
        known.seq == entry.seq &&
        (span_equal(known.data, entry.data) ||
         (finding->kind == FINDING_BACKLOG && finding->since <= known.at)))
        return false;
    pack_span(&record, entry.key);
    pack_number(&record, entry.ref);
    pack_number(&record, entry.seq);
    buffer_add(&record, entry.data);
    novelty->fresh.directory = journal_scratch(novelty->journal);
    if (!spill_add_record(&novelty->fresh, text_keep(&record, arena), &error))
        journal_fail(novelty->journal, &error);
    return true;
}

static bool store_some(struct novelty *novelty, int64_t *offset, struct error *error)
{
    struct buffer scratch = {0};
    struct unpacker from = {0};

    journal_begin(novelty->journal);
    for (int left = MOST_IN_ONE_COMMIT; left > 0 && *offset < spill_size(&novelty->fresh); left--) {
        if (!spill_read_record(&novelty->fresh, offset, &scratch, &from.rest, error)) {
            journal_fail(novelty->journal, error);
            break;
        }
        struct name entry = {NAME_REPORTED, .key = unpack_span(&from)};
        entry.ref = unpack_number(&from);
        entry.seq = unpack_number(&from);
        entry.data = from.rest;
        name_put(novelty->journal, &entry);
    }
    buffer_release(&scratch);
    return journal_commit(novelty->journal, error);
}

/* The write lock is taken only once there is something to forget. */
static bool forget_settled(struct journal *journal, struct error *error)
{
    struct name entry = {NAME_REPORTED, .key = WORK_KEY};
    struct arena arena = {0};
    struct work work;
    int locked_for = 0;
    bool ok = true;

    for (; ok && name_next(journal, &entry, &arena); arena_reset(&arena)) {
        bool settled = !work_find(journal, entry.ref, &work, &arena) ||
                       (work_has_ended(work.status) &&
                        undo_next_in_doubt(journal, entry.ref - 1) != entry.ref);
        if (settled && locked_for == 0)
            journal_begin(journal);
        if (settled)
            name_delete(journal, &entry);
        if ((settled || locked_for > 0) && ++locked_for == MOST_IN_ONE_COMMIT) {
            ok = journal_commit(journal, error);
            locked_for = 0;
        }
    }
    arena_release(&arena);
    return locked_for > 0 ? journal_commit(journal, error) : journal_check(journal, error);
}

bool novelty_remember(struct novelty *novelty, struct error *error)
{
    for (int64_t offset = 0; offset < spill_size(&novelty->fresh);)
        if (!store_some(novelty, &offset, error))
            return false;
    return forget_settled(novelty->journal, error);
}

void novelty_release(struct novelty *novelty)
{
    spill_release(&novelty->fresh);
}
