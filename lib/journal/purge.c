#include "journal/purge.h"

#include "base/pack.h"
#include "journal/answer.h"
#include "journal/home.h"
#include "journal/index.h"
#include "journal/internal.h"
#include "journal/job.h"
#include "journal/log.h"
#include "journal/put_key.h"
#include "journal/queue.h"
#include "journal/scrub.h"
#include "journal/term.h"
#include "journal/undo.h"
#include "journal/unfinished.h"

enum { PAGE = 128 };

void purge_instance(struct journal *journal, struct work *work)
{
    SCOPED_BUFFER prefix = {0};
    SCOPED_ARENA arena = {0};
    const struct message *script = ref_queue(work->ref) == QUEUE_SCRIPTS
                                       ? messages_read(journal, ref_message(work->ref), 1, &arena)
                                       : NULL;

    /*
     * A script's name is also its message's put key. Both must be freed for the next of that name.
     */
    if (script) {
        name_delete(journal, &(struct name){NAME_SCRIPT, script->key, .ref = work->ref});
        put_key_forget(journal, script);
        failed_steps_forget(journal, work->ref);
        home_forget(journal, &(struct host_files){.ref = work->ref});
    }
    pack_number(&prefix, work->ref);
    name_delete_under(journal, script ? NAME_SCRIPT_STEP : NAME_SENT, buffer_span(&prefix));
    undo_forget(journal, work->ref, false);
    mailbox_empty(journal, work->ref);
    work_delete(journal, work);
}

/*
 * A chunk no longer needs its blob. The box keeps a blob on behalf of the first chunk that needs
 * it, so that role passes to the next such chunk; or, if there is none, the blob is unused. The
 * chunks of one blob are neighbours.
 */
static void leave_blob(struct journal *journal, const struct chunk *chunk)
{
    scrub_ask(journal, chunk->blob);
    if (blob_keeper(journal, chunk->blob) != chunk->first)
        return;
    struct db_rows *row =
        db_query(journal->db,
                 "SELECT blob, first FROM chunk WHERE first > ?1 AND "
                 "(blob <> ?2 OR place <> ?3) ORDER BY first LIMIT 1",
                 INTEGER(chunk->first), INTEGER(chunk->blob), INTEGER(CHUNK_PURGED));
    bool shared = row && db_integer(row) == chunk->blob;
    int64_t heir = db_only(row);

    blob_give_up(journal, chunk->blob, chunk->first);
    if (shared)
        blob_keep(journal, chunk->blob, heir);
    else
        blob_mark_unused(journal, chunk->blob, 0);
}

static void delete_row(struct journal *journal, const struct chunk *chunk)
{
    if (chunk->blob && !chunk_is_purged(chunk))
        leave_blob(journal, chunk);
    db_delete(journal->db, "chunk", "first = ?1", INTEGER(chunk->first));
}

/* The row is deleted and inserted again. After an UPDATE, SQLite would keep nearly empty pages. */
void purge_bodies(struct journal *journal, const struct chunk *chunk)
{
    struct chunk purged = *chunk;

    purged.place = CHUNK_PURGED;
    purged.checksums = (struct span){0};
    delete_row(journal, chunk);
    chunk_insert(journal, &purged);
}

/* Deletes a chunk that has no work, with its bodies, trail, keys and pins. */
static void delete_chunk(struct journal *journal, const struct chunk *chunk)
{
    int64_t first = chunk->first, end = first + chunk->n;
    SCOPED_ARENA arena = {0};
    const struct message *messages = chunk_messages(journal, chunk, 0, chunk->n, false, &arena);

    /* This may be the newest chunk. Raising the floor keeps its ids from being given again. */
    if (end > count_floor(journal))
        count_raise_floor(journal, chunk_next_id(journal));
    for (int64_t i = 0; i < chunk->n; i++)
        if (messages[i].key.size > 0)
            put_key_forget(journal, &messages[i]);
    for (struct name pin = {0}; pin_next(journal, first, end, &pin, &arena);)
        name_delete(journal, &pin);
    for (int64_t queue = -1; tally_next_with_trail(journal, &queue, first, end);)
        db_delete(journal->db, "log", "ref >= ?1 AND ref < ?2", INTEGER(ref_make(queue, first)),
                  INTEGER(ref_make(queue, end)));
    cause_forget(journal, chunk);
    answer_forget(journal, chunk);
    term_forget(journal, chunk);
    delete_row(journal, chunk);
}

/* What is being decided about one chunk. */
struct purge_check {
    struct purge *purge;
    const struct chunk *chunk;
    bool acts; /* instances whose time has come are deleted as they are met */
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
    /*
     * The chunks after one that is too young are younger still, so the purge can end there. That
     * does not hold if the young chunk is dated in the future.
     */
    purge->ended =
        !found && (seen < PAGE || (!purge->thorough && at > purge->bodies && at <= clock_now()));
    return found && chunk_find(purge->journal, purge->cursor, chunk, arena) &&
           chunk->first == purge->cursor;
}

static void limit(struct purge_check *check, enum purge_extent extent)
{
    check->extent = MIN(check->extent, extent);
}

/*
 * Whether this is a job's last completed run. That run is kept, since it tells when the job last
 * completed, and so whether this period's run is still to be done.
 */
static bool is_last_success(struct journal *journal, int64_t ref)
{
    SCOPED_ARENA arena = {0};
    struct job_success success;
    const struct message *script = ref_queue(ref) == QUEUE_SCRIPTS
                                       ? messages_read(journal, ref_message(ref), 1, &arena)
                                       : NULL;

    return script && job_success_find(journal, script->key, &success, &arena) && success.ref == ref;
}

bool purge_spares(struct journal *journal, const struct work *work)
{
    return !work_has_ended(work->status) ||
           undo_next_in_doubt(journal, work->ref - 1) == work->ref ||
           is_last_success(journal, work->ref);
}

/* How much of a message may be purged, given this work that refers to it. */
static enum purge_extent allowance(struct purge_check *check, struct work *work)
{
    struct journal *journal = check->purge->journal;

    if (purge_spares(journal, work))
        return PURGE_NOTHING;
    if (work->since <= check->purge->trail) {
        if (check->acts)
            purge_instance(journal, work);
        /*
         * An instance that is not deleted now is met again through each message that it refers to,
         * so it is counted only with the chunk of its own message.
         */
        check->purge->totals.instances +=
            check->acts ||
            (uint64_t)(ref_message(work->ref) - check->chunk->first) < (uint64_t)check->chunk->n;
        return PURGE_ALL;
    }
    if (undo_exists(journal, work->ref))
        return PURGE_NOTHING;
    return PURGE_BODIES;
}

static enum purge_extent allowance_of_ref(struct purge_check *check, int64_t ref)
{
    SCOPED_ARENA arena = {0};
    struct work work;
    enum purge_extent extent =
        work_find(check->purge->journal, ref, &work, &arena) ? allowance(check, &work) : PURGE_ALL;

    return extent;
}

static void allow(struct purge_check *check, enum purge_extent allowed)
{
    check->needed |= allowed == PURGE_NOTHING;
    limit(check, allowed);
}

/*
 * If the chunk is old enough for its instances to be deleted, this goes through all of its work
 * even after it finds some that is needed. So no instance has to wait for a neighbour.
 */
static void check_work(struct purge_check *check, int64_t first, int64_t end)
{
    struct journal *journal = check->purge->journal;
    bool exhaustive = check->extent == PURGE_ALL;
    SCOPED_ARENA arena = {0};

    for (int64_t queue = -1; tally_next_with_work(journal, &queue, first, end);)
        for (struct work work = {.ref = ref_make(queue, first) - 1};
             (exhaustive || !check->needed) && work_next(journal, queue, work.ref, &work, &arena) &&
             ref_message(work.ref) < end;
             arena_reset(&arena))
            allow(check, allowance(check, &work));
}

static void check_causes(struct purge_check *check)
{
    const struct chunk *chunk = check->chunk;
    struct chunk_head head;

    chunk_unpack_head(chunk, &head);
    /* Unsettled work that published a routed message needs only its trail, and not its body. */
    enum purge_extent least = head.held ? PURGE_NOTHING : PURGE_BODIES;
    if (check->extent <= least)
        return;
    const struct message *messages =
        chunk_messages(check->purge->journal, chunk, 0, chunk->n, false, &check->arena);
    struct work script;
    /* A scope's output that no undo reads is needed only until its job ends. */
    if (head.held && span_is(chunk->type, TYPE_OUTPUT) &&
        work_find(check->purge->journal, messages->cause, &script, &check->arena) &&
        work_has_ended(script.status))
        return;
    for (int64_t i = 0; i < chunk->n && check->extent > least; i++)
        if (messages[i].cause && (i == 0 || messages[i].cause != messages[i - 1].cause) &&
            allowance_of_ref(check, messages[i].cause) == PURGE_NOTHING)
            allow(check, least);
}

/*
 * Age counts from the last event in the trail, so that a message which was stuck for long is not
 * purged as soon as it is repaired.
 */
static void check_trail(struct purge_check *check, int64_t first, int64_t end)
{
    struct journal *journal = check->purge->journal;
    struct event event;

    for (int64_t queue = -1; check->extent && tally_next_with_trail(journal, &queue, first, end);)
        for (struct db_rows *row = db_query(
                 journal->db, "SELECT events, layout FROM log WHERE ref >= ?1 AND ref < ?2",
                 INTEGER(ref_make(queue, first)), INTEGER(ref_make(queue, end)));
             row; row = db_next(row))
            for (struct span events = stored_events(journal, row);
                 events.size > 0 && event_unpack(&events, &event);)
                limit(check, extent_by_age(check->purge, event.at));
}

static void add_to_totals(struct purge_check *check)
{
    struct purge_totals *totals = &check->purge->totals;
    const struct chunk *chunk = check->chunk;
    int64_t count = 0;

    for (int64_t i = 0; i < chunk->n; i++)
        count += !chunk_is_dropped(chunk, i);
    totals->messages += check->extent == PURGE_ALL ? count : 0;
    if (chunk_is_purged(chunk))
        return;
    totals->kept += check->needed ? count : 0;
    if (check->extent != PURGE_NOTHING) {
        totals->bodies += count;
        totals->bytes += chunk_bodies(check->purge->journal, chunk).size;
    }
}

static enum purge_extent judge(struct purge_check check, enum purge_extent most)
{
    int64_t first = check.chunk->first, end = first + check.chunk->n;

    check.extent = extent_by_age(check.purge, check.chunk->at);
    /* A put that is still being stored in slices needs the blob for its later chunks. */
    if (check.chunk->blob && unfinished_needs_blob(check.purge->journal, check.chunk->blob))
        allow(&check, PURGE_NOTHING);
    check_work(&check, first, end);
    for (struct name pin = {0};
         check.extent && pin_next(check.purge->journal, first, end, &pin, &check.arena);)
        allow(&check, allowance_of_ref(&check, pin.ref));
    check_causes(&check);
    check_trail(&check, first, end);
    limit(&check, most);
    if (check.extent == PURGE_BODIES && chunk_is_purged(check.chunk))
        check.extent = PURGE_NOTHING;
    add_to_totals(&check);
    arena_release(&check.arena);
    return check.extent;
}

enum purge_extent purge_foresee(struct purge *purge, const struct chunk *chunk)
{
    return judge((struct purge_check){purge, chunk, .acts = false}, PURGE_ALL);
}

void purge_chunk(struct purge *purge, const struct chunk *chunk, enum purge_extent most)
{
    enum purge_extent extent = judge((struct purge_check){purge, chunk, .acts = true}, most);

    if (extent == PURGE_BODIES)
        purge_bodies(purge->journal, chunk);
    else if (extent == PURGE_ALL)
        delete_chunk(purge->journal, chunk);
}

/*
 * A file or row that is forgotten while it is still in its source is taken a second time, and the
 * records of those that are still there are renewed only now and then. So a short retention never
 * forgets them sooner than the usual one does, and a claim never expires.
 */
void purge_sources(struct purge *purge)
{
    struct journal *journal = purge->journal;
    int64_t horizon = MIN(purge->trail, clock_now() - USUAL_RETENTION.trail);
    SCOPED_BUFFER after = {0};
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
                db_delete(journal->db, "name", "space = ?1 AND key = ?2 AND at <= ?3",
                          INTEGER(NAME_SOURCE), BYTES(keys[i]), INTEGER(horizon));
            journal_commit(journal, &error);
            after.size = 0;
            buffer_add(&after, keys[count - 1]);
        }
        arena_release(&arena);
    }
}
