#include "admin/purge.h"

#include "admin/purge_archive.h"
#include "base/pack.h"
#include "base/progress.h"
#include "base/spill.h"
#include "journal/dump.h"
#include "journal/history.h"
#include "journal/loose.h"
#include "journal/sweep.h"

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
    return order->trusts_clock || sweep_believes_clock(journal) ||
           error_set(error, STATUS_LATER,
                     "box %s: the clock has jumped, or the box was long unused; if the date is "
                     "right, give --force",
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
    struct arena arena = {0};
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
    arena_release(&arena);
    return ok && journal_check(purge->journal, error);
}

static bool archive_first(struct purging *purging, const char *path, struct error *error)
{
    struct purge *purge = &purging->purge;
    struct purge_archive archive;
    bool ok = purge_archive_open(&archive, purge->journal, path, error);

    purging->verdicts.directory = archive.bundle.folder;
    ok = ok && loose_hold(purge->journal, error) && survey(purging, &archive, error) &&
         loose_unhold(purge->journal, error) &&
         (purge->totals.bodies + purge->totals.messages == 0 ||
          purge_archive_finish(&archive, error));
    purge_archive_close(&archive);
    purge->totals = (struct purge_totals){0};
    purge->ended = spill_size(&purging->verdicts) == 0;
    return ok;
}

/* It is judged again, since work may have come to need it while the archive was written. */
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
    for (int64_t end = clock_steady() + SWEEP_STEP; !purge->ended && clock_steady() < end;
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
    struct arena arena = {0};

    history_add(journal, kind, NULL,
                arena_printf(&arena, "bodies %s, trail %s",
                             retention_period(retention.bodies, &arena),
                             retention_period(retention.trail, &arena)),
                note);
    arena_release(&arena);
}

/* One that removes no more than ordinary runs would is not worth a record. */
static bool begin(struct journal *journal, const struct purge_order *order, struct error *error)
{
    journal_begin(journal);
    struct retention usual = retention_get(journal);
    if (order->retention.bodies < usual.bodies || order->retention.trail < usual.trail)
        record(journal, EVENT_PURGED, order->retention, order->note);
    if (order->trusts_clock)
        sweep_renew(journal, true);
    return journal_commit(journal, error);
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
        loose_remove_some(journal);
        show_progress(purging);
        sweep_make_way();
    }
    purge_sources(&purging->purge);
    while (sweep_give_back(journal))
        sweep_make_way();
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
    sweep_renew(journal, false);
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
