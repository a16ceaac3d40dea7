#include "publish/slice.h"

#include <endian.h>
#include <time.h>

#include "base/checksum.h"
#include "base/clock.h"
#include "base/pack.h"
#include "journal/owner.h"
#include "publish/block.h"

enum {
    SLICE_ROWS = 8192,
    MOST_SLICE_ROWS = 4 * SLICE_ROWS,
    SLICE_TIME = 25,          /* ms, as is the next */
    PAUSE = 2,                /* between slices */
    MOST_ROWS_AT_ONCE = 2048, /* a put that adds more keys and work than this is made in slices */
    MOST_BYTES_AT_ONCE = 8 << 20, /* as is one whose blocks are larger */
    BYTES_PER_PLACING = 8,        /* of a plan, at the least */
    BYTES_PER_ROW = 128,          /* about what a key or some work takes on the disk */
};

struct slice slice_new(struct alerts *alerts)
{
    return (struct slice){SLICE_ROWS, clock_steady() + SLICE_TIME, alerts};
}

bool slice_is_spent(const struct slice *slice)
{
    return slice->rows <= 0 || clock_steady() >= slice->until;
}

void slice_make_way(void)
{
    nanosleep(&(struct timespec){.tv_nsec = PAUSE * 1000000L}, NULL);
}

/* In its blob, each block's record follows its size and its checksum. */
static bool write_blocks(struct parcel *parcel, struct error *error)
{
    struct unfinished *put = &parcel->unfinished;
    SCOPED_BUFFER record = {0}, framed = {0};
    struct parcel_block block;

    for (int64_t offset = 0; offset < spill_size(&parcel->blocks);
         put->end += (int64_t)framed.size) {
        if (!parcel_read_block(parcel, &offset, &block, error))
            return false;
        record.size = framed.size = 0;
        block_pack(&record, &block);
        chunk_pack_checksum(&framed, (uint32_t)record.size);
        chunk_pack_checksum(&framed, checksum_of(buffer_span(&record)));
        buffer_add(&framed, buffer_span(&record));
        if (!blob_write(parcel->journal, put->blocks, put->end, buffer_span(&framed), error))
            return false;
    }
    return blob_sync(parcel->journal, put->blocks, put->end, error);
}

static bool read_next_block(struct parcel *parcel, struct parcel_block *block, struct error *error)
{
    struct unfinished *put = &parcel->unfinished;
    struct body blocks = blob_body(parcel->journal, put->blocks, 0, put->end);
    uint32_t frame[2];

    if (!blocks.read(&blocks, put->next, (char *)frame, sizeof frame, error))
        return false;
    put->next += (int64_t)sizeof frame;
    size_t size = (size_t)MIN(le32toh(frame[0]), put->end - put->next);
    parcel->scratch.size = 0;
    char *record = buffer_reserve(&parcel->scratch, size);
    if (!blocks.read(&blocks, put->next, record, size, error))
        return false;
    put->next += (int64_t)size;
    if (checksum_of((struct span){record, size}) != le32toh(frame[1]) ||
        !block_unpack((struct span){record, size}, block))
        return error_set(error, STATUS_ATTENTION, "its list of messages is damaged");
    block->chunk.blob = put->bodies;
    return true;
}

/*
 * Gives up the rest of a put whose blocks cannot be read. Otherwise every later run would try to
 * finish the put, and fail.
 */
static void abandon(struct parcel *parcel, const struct error *error, struct alerts *alerts)
{
    if (error->status != STATUS_ATTENTION)
        journal_fail(parcel->journal, error);
    alerts_add(alerts, 1, "the rest of the put that began with message %lld is lost: %s",
               (long long)parcel->unfinished.first, error->text);
    parcel->unfinished.next = parcel->unfinished.end;
}

static bool put_slice(struct parcel *parcel, struct slice *slice)
{
    struct unfinished *put = &parcel->unfinished;
    struct parcel_block block;
    struct error error;

    parcel->is_planned &= router_refresh(&parcel->router);
    do {
        if (read_next_block(parcel, &block, &error)) {
            slice->rows -= (int64_t)(block.digests.size / DIGEST_SIZE);
            parcel->indexed = 0;
            slice->rows -= parcel_store_block(parcel, &block) / BYTES_PER_PLACING;
            slice->rows -= parcel->indexed;
        } else {
            abandon(parcel, &error, slice->alerts);
        }
    } while (put->next < put->end && !slice_is_spent(slice) &&
             journal_check(parcel->journal, &error));
    put->bodies_kept = parcel->blob_kept;
    if (put->next < put->end)
        return false;
    blob_mark_unused(parcel->journal, put->blocks, 0);
    if (!put->bodies_kept)
        blob_mark_unused(parcel->journal, put->bodies, 0);
    return true;
}

bool slices_prepare_parcel(struct parcel *parcel, struct error *error)
{
    bool had_blob = parcel->blob;

    if (!parcel_prepare(parcel, error))
        return false;
    int64_t rows = parcel->keyed + parcel->terms + spill_size(&parcel->plans) / BYTES_PER_PLACING;
    /* A small put needs no slices. Nor can a lone message be sliced, however long its keys are. */
    if (parcel->count == 1 ||
        (rows <= MOST_ROWS_AT_ONCE && spill_size(&parcel->blocks) <= MOST_BYTES_AT_ONCE))
        return true;
    /* The put cannot be refused after its first commit, so check now that all its rows will fit. */
    return journal_check_room(parcel->journal,
                              2 * spill_size(&parcel->blocks) + rows * BYTES_PER_ROW, error) &&
           (had_blob || parcel_sync_bodies(parcel, error)) &&
           (parcel->unfinished.blocks = blob_create(parcel->journal, error)) &&
           write_blocks(parcel, error);
}

bool slices_store_parcel(struct parcel *parcel)
{
    struct journal *journal = parcel->journal;
    struct unfinished *put = &parcel->unfinished;

    if (!put->blocks) {
        parcel_store(parcel);
        return true;
    }
    parcel->first = put->first = chunk_next_id(journal);
    put->at = journal_time(journal);
    put->bodies = parcel->blob;
    parcel->blob_kept = false;
    parcel->is_planned = router_refresh(&parcel->router) && !parcel->router.needs_ids;
    blob_keep(journal, put->blocks, 0);
    blob_keep(journal, put->bodies, 0);
    unfinished_reserve_ids(journal, put->first + parcel->count);
    unfinished_save(journal, put, false);
    /*
     * Saving the record raised the routes' generation, but changed no route, so the plans still
     * hold.
     */
    parcel->router.generation = put->id;
    return false;
}

/* In a transaction: reads a change's record again. False if another process has ended the change.
 */
static bool reread(struct journal *journal, int64_t id, struct unfinished *change,
                   struct arena *arena)
{
    change->id = id - 1;
    return unfinished_next(journal, change, arena) && change->id == id;
}

/*
 * Gives the number of rows for the next slice. Each slice costs a commit and a pause, so the next
 * gets more rows if this one had time to spare.
 */
static int64_t next_allowance(int64_t rows, const struct slice *committed)
{
    int64_t spare = committed->until - clock_steady();

    return spare >= SLICE_TIME / 2 ? MIN(2 * rows, MOST_SLICE_ROWS)
           : spare < -SLICE_TIME   ? SLICE_ROWS
                                   : rows;
}

bool slices_finish_parcel(struct parcel *parcel, struct error *error)
{
    struct journal *journal = parcel->journal;
    struct unfinished *put = &parcel->unfinished, stored;
    SCOPED_ARENA arena = {0};
    int64_t rows = SLICE_ROWS;

    for (bool done = !put->id; !done; arena_reset(&arena)) {
        slice_make_way();
        journal_begin(journal);
        struct slice slice = slice_new(&parcel->alerts);
        slice.rows = rows;
        if (reread(journal, put->id, &stored, &arena) && stored.next == put->next) {
            done = put_slice(parcel, &slice);
            unfinished_save(journal, put, done);
        } else {
            error_fill(error, STATUS_IO, "another process has taken over this put");
            journal_fail(journal, error);
        }
        if (!journal_commit(journal, error))
            return error_context(
                error,
                "the input is in the box, and the next run will store the rest of its messages");
        rows = next_allowance(rows, &slice);
    }
    if (put->id)
        blobs_remove_unused(journal);
    return true;
}

/* A slice of a put whose process has died. */
static bool orphan_slice(struct journal *journal, struct unfinished *put, struct slice *slice)
{
    struct parcel *parcel = parcel_new(journal);

    parcel->unfinished = *put;
    parcel->first = put->first;
    parcel->blob = put->bodies;
    parcel->blob_kept = put->bodies_kept;
    parcel->has_causes = parcel->has_terms = true;
    bool done = put_slice(parcel, slice);
    *put = parcel->unfinished;
    buffer_add(&slice->alerts->lines, buffer_span(&parcel->alerts.lines));
    slice->alerts->count += parcel->alerts.count;
    /* These blobs are the box's, and not this parcel's to discard. */
    parcel->blob = parcel->unfinished.blocks = 0;
    parcel_free(parcel);
    return done;
}

static bool take_slice(struct journal *journal, struct unfinished *change, struct alerts *alerts)
{
    static bool (*const by_kind[])(struct journal *, struct unfinished *, struct slice *) = {
        [UNFINISHED_PUT] = orphan_slice,
        [UNFINISHED_ADOPTION] = reroute_adoption_slice,
        [UNFINISHED_FROM_START] = reroute_missed_slice,
        [UNFINISHED_ORDER] = reroute_order_slice,
        [UNFINISHED_BACKLOG] = reroute_backlog_slice,
        [UNFINISHED_MEMBERS] = members_slice};
    struct slice slice = slice_new(alerts);
    bool done = by_kind[change->kind](journal, change, &slice);

    unfinished_save(journal, change, done);
    return done;
}

void slices_begin(struct journal *journal, struct unfinished *change, struct alerts *alerts)
{
    SCOPED_ARENA arena = {0};
    bool waits = false;

    /*
     * Changes to queues are carried out in order, so this one waits if another is unfinished.
     * Otherwise it could adopt messages that the earlier change is owed.
     */
    for (struct unfinished other = {0}; !waits && unfinished_next(journal, &other, &arena);)
        waits = other.kind != UNFINISHED_PUT;
    if (waits)
        unfinished_save(journal, change, false);
    else
        take_slice(journal, change, alerts);
}

/* Carries one change out to its end. False if it stopped because the disk is short of room. */
static bool finish_change(struct journal *journal, struct unfinished change, struct alerts *alerts)
{
    SCOPED_ARENA arena = {0};
    struct error error;

    for (bool done = false; !done; arena_reset(&arena)) {
        if (change.kind == UNFINISHED_PUT && !journal_check_room(journal, 0, &error))
            return false;
        slice_make_way();
        journal_begin(journal);
        done = !reread(journal, change.id, &change, &arena) || take_slice(journal, &change, alerts);
        done |= !journal_commit(journal, &error);
    }
    blobs_remove_unused(journal);
    return true;
}

bool slices_finish(struct journal *journal, int64_t queue, struct alerts *alerts)
{
    SCOPED_ARENA arena = {0};
    bool has_room = true;
    bool of_queues = queue == SLICES_EVERY_QUEUE ||
                     (queue != SLICES_NO_QUEUE && unfinished_holds_queue(journal, queue));

    for (struct unfinished change = {0}; unfinished_next(journal, &change, &arena);)
        if (change.kind == UNFINISHED_PUT ? !owner_lives(journal, change.blocks) : of_queues)
            has_room &= finish_change(journal, change, alerts);
    return has_room;
}

bool slices_finish_telling(struct journal *journal, int64_t queue)
{
    struct alerts alerts = {0};
    bool has_room = slices_finish(journal, queue, &alerts);

    alerts_tell(&alerts);
    alerts_release(&alerts);
    return has_room;
}
