#include "journal/purge.h"

#include "base/clock.h"
#include "base/memory.h"
#include "journal/erase.h"
#include "journal/internal.h"
#include "journal/pin.h"
#include "journal/queue.h"
#include "journal/retention.h"
#include "journal/tally.h"
#include "journal/undo.h"

enum { PAGE = 128 };

/* What is being decided about one chunk. */
struct trial {
    struct purge *purge;
    const struct chunk *chunk;
    bool acts; /* instances whose time has come are erased as they are met */
    enum purge_extent extent;
    bool needed;
    struct arena arena;
};

static enum purge_extent extent_by_age(const struct purge *purge, int64_t time)
{
    return time <= purge->trail ? PURGE_ALL : time <= purge->bodies ? PURGE_BODIES : PURGE_NOTHING;
}

bool purge_next(struct purge *purge, struct chunk *chunk, struct arena *arena)
{
    int64_t seen = 0, at = 0;
    bool found = false;
    struct db_rows *row =
        db_query(purge->journal->db,
                 "SELECT first, at, place FROM chunk WHERE first > ?1 ORDER BY first LIMIT ?2",
                 INTEGER(purge->cursor), INTEGER(PAGE));

    for (; row; row = db_next(row), seen++) {
        purge->cursor = db_integer(row);
        at = db_integer(row);
        bool purged = db_integer(row) == CHUNK_PURGED;
        if ((found = extent_by_age(purge, at) > (purged ? PURGE_BODIES : PURGE_NOTHING)))
            break;
    }
    db_done(row);
    /* What follows a young chunk is younger, unless that one's time has yet to come. */
    purge->ended =
        !found && (seen < PAGE || (!purge->thorough && at > purge->bodies && at <= clock_now()));
    return found && chunk_find(purge->journal, purge->cursor, chunk, arena) &&
           chunk->first == purge->cursor;
}

static void limit(struct trial *trial, enum purge_extent extent)
{
    trial->extent = MIN(trial->extent, extent);
}

/* How much some work lets go of a message that it refers to. */
static enum purge_extent allowance(struct trial *trial, struct work *work)
{
    struct journal *journal = trial->purge->journal;

    if (!work_has_ended(work->status) || undo_next_in_doubt(journal, work->ref - 1) == work->ref)
        return PURGE_NOTHING;
    if (work->since <= trial->purge->trail) {
        if (trial->acts)
            erase_instance(journal, work);
        /* If it is not erased, it is met again through each message that it refers to. */
        trial->purge->totals.instances +=
            trial->acts ||
            (uint64_t)(ref_message(work->ref) - trial->chunk->first) < (uint64_t)trial->chunk->n;
        return PURGE_ALL;
    }
    /* A script that has completed prints its output again whenever it is run. */
    if (ref_queue(work->ref) == QUEUE_SCRIPTS || undo_exists(journal, work->ref))
        return PURGE_NOTHING;
    return PURGE_BODIES;
}

static enum purge_extent allowance_of_ref(struct trial *trial, int64_t ref)
{
    struct arena arena = {0};
    struct work work;
    enum purge_extent extent =
        work_find(trial->purge->journal, ref, &work, &arena) ? allowance(trial, &work) : PURGE_ALL;

    arena_release(&arena);
    return extent;
}

static void heed(struct trial *trial, enum purge_extent allowed)
{
    trial->needed |= allowed == PURGE_NOTHING;
    limit(trial, allowed);
}

/* Where instances may be old enough, it goes on to the end, so that none waits for a neighbour. */
static void heed_work(struct trial *trial, int64_t first, int64_t end)
{
    struct journal *journal = trial->purge->journal;
    bool exhaustive = trial->extent == PURGE_ALL;
    struct arena arena = {0};

    for (int64_t queue = -1; tally_next_with_work(journal, &queue, first, end);)
        for (struct work work = {.ref = ref_make(queue, first) - 1};
             (exhaustive || !trial->needed) && work_next(journal, queue, work.ref, &work, &arena) &&
             ref_message(work.ref) < end;
             arena_reset(&arena))
            heed(trial, allowance(trial, &work));
    arena_release(&arena);
}

static void heed_causes(struct trial *trial)
{
    const struct chunk *chunk = trial->chunk;
    struct chunk_head head;

    chunk_unpack_head(chunk, &head);
    /* A message that was routed is asked about only through its trail. */
    enum purge_extent least = head.held ? PURGE_NOTHING : PURGE_BODIES;
    if (trial->extent <= least)
        return;
    const struct message *messages =
        chunk_messages(trial->purge->journal, chunk, 0, chunk->n, false, &trial->arena);
    for (int64_t i = 0; i < chunk->n && trial->extent > least; i++)
        if (messages[i].cause && (i == 0 || messages[i].cause != messages[i - 1].cause) &&
            allowance_of_ref(trial, messages[i].cause) == PURGE_NOTHING)
            heed(trial, least);
}

/* Age counts from the last thing that happened, so what was long stuck is not gone once mended. */
static void heed_trail(struct trial *trial, int64_t first, int64_t end)
{
    struct journal *journal = trial->purge->journal;
    struct event event;

    for (int64_t queue = -1; trial->extent && tally_next_with_trail(journal, &queue, first, end);)
        for (struct db_rows *row = db_query(
                 journal->db, "SELECT events, layout FROM log WHERE ref >= ?1 AND ref < ?2",
                 INTEGER(ref_make(queue, first)), INTEGER(ref_make(queue, end)));
             row; row = db_next(row))
            for (struct span events = stored_events(journal, row);
                 events.size > 0 && event_unpack(&events, &event);)
                limit(trial, extent_by_age(trial->purge, event.at));
}

static void add_to_totals(struct trial *trial)
{
    struct purge_totals *totals = &trial->purge->totals;
    const struct chunk *chunk = trial->chunk;
    int64_t count = 0;

    for (int64_t i = 0; i < chunk->n; i++)
        count += !chunk_is_dropped(chunk, i);
    totals->messages += trial->extent == PURGE_ALL ? count : 0;
    if (chunk_is_purged(chunk))
        return;
    totals->kept += trial->needed ? count : 0;
    if (trial->extent != PURGE_NOTHING) {
        totals->bodies += count;
        totals->bytes += chunk_bodies(trial->purge->journal, chunk).size;
    }
}

static enum purge_extent judge(struct trial trial, enum purge_extent most)
{
    int64_t first = trial.chunk->first, end = first + trial.chunk->n;

    trial.extent = extent_by_age(trial.purge, trial.chunk->at);
    heed_work(&trial, first, end);
    for (struct name pin = {0};
         trial.extent && pin_next(trial.purge->journal, first, end, &pin, &trial.arena);)
        heed(&trial, allowance_of_ref(&trial, pin.ref));
    heed_causes(&trial);
    heed_trail(&trial, first, end);
    limit(&trial, most);
    if (trial.extent == PURGE_BODIES && chunk_is_purged(trial.chunk))
        trial.extent = PURGE_NOTHING;
    add_to_totals(&trial);
    arena_release(&trial.arena);
    return trial.extent;
}

enum purge_extent purge_foresee(struct purge *purge, const struct chunk *chunk)
{
    return judge((struct trial){purge, chunk, .acts = false}, PURGE_ALL);
}

void purge_chunk(struct purge *purge, const struct chunk *chunk, enum purge_extent most)
{
    enum purge_extent extent = judge((struct trial){purge, chunk, .acts = true}, most);

    if (extent == PURGE_BODIES)
        erase_bodies(purge->journal, chunk);
    else if (extent == PURGE_ALL)
        erase_chunk(purge->journal, chunk);
}

/*
 * To forget a source is to take it a second time, and those that are still there are renewed only
 * now and then. So no retention makes that sooner than usual, and a claim never expires.
 */
void purge_sources(struct purge *purge)
{
    struct journal *journal = purge->journal;
    int64_t horizon = MIN(purge->trail, clock_now() - USUAL_RETENTION.trail);
    struct buffer after = {0};
    struct error error;

    buffer_add_byte(&after, '\0');
    for (size_t count = PAGE; count == PAGE;) {
        struct arena arena = {0};
        struct span keys[PAGE];
        count = 0;
        for (struct db_rows *row =
                 db_query(journal->db,
                          "SELECT key FROM name WHERE space = ?1 AND key > ?2 AND at <= ?3 AND "
                          "(key < ?4 OR key >= ?5) ORDER BY key LIMIT ?6",
                          INTEGER(NAME_SOURCE), BYTES(buffer_span(&after)), INTEGER(horizon),
                          BYTES(SPAN("claim:")), BYTES(SPAN("claim;")), INTEGER(PAGE));
             row; row = db_next(row))
            keys[count++] = db_copy(row, &arena);
        if (count > 0) {
            journal_begin(journal);
            for (size_t i = 0; i < count; i++)
                db_send(journal->db, "DELETE FROM name WHERE space = ?1 AND key = ?2 AND at <= ?3",
                        INTEGER(NAME_SOURCE), BYTES(keys[i]), INTEGER(horizon));
            journal_commit(journal, &error);
            after.size = 0;
            buffer_add(&after, keys[count - 1]);
        }
        arena_release(&arena);
    }
    buffer_release(&after);
}
