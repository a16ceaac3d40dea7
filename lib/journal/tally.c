/* The counts of work that listings show, and other questions about many rows at once. */
#include "base/clock.h"
#include "journal/internal.h"

#include <stdlib.h>

enum { STRIDE = 32, MEMOS = 32749 }; /* a prime, so that refs at any one spacing do not collide */

struct count_memo {
    int64_t ref;
    int64_t transaction;
    /*
     * The owner, if the work is running. Only the owner changes running work, so its own memo
     * outlasts the transaction.
     */
    int64_t runner;
    struct counted row;
};

struct count_change {
    int64_t queue;
    struct counted sum;
};

int64_t count_floor(struct journal *journal)
{
    struct counts *counts = &journal->counts;

    if (!counts->writing || counts->floor_read != counts->transaction)
        counts->floor =
            db_only(db_query_steady(journal->db, "box", "SELECT floor FROM box", NO_ARGUMENTS));
    counts->floor_read = counts->transaction;
    return counts->floor;
}

static bool is_tallied(struct journal *journal, int64_t ref)
{
    return ref_message(ref) < journal->counts.floor || ref_message(ref) < count_floor(journal);
}

static void add(struct counts *counts, int64_t queue, struct counted row, int sign)
{
    for (size_t i = counts->change_count; i-- > 0;) {
        struct count_change *change = &counts->changes[i];
        if (change->queue == queue && change->sum.status == row.status &&
            change->sum.instance == row.instance) {
            change->sum.n += sign * row.n;
            return;
        }
    }
    row.n *= sign;
    *APPEND(counts->changes, counts->change_count) = (struct count_change){queue, row};
}

static struct count_memo *memo_for(struct counts *counts, int64_t ref)
{
    if (!counts->memos)
        counts->memos = memory_new(MEMOS * sizeof *counts->memos);
    return &counts->memos[(uint64_t)(ref + ref_queue(ref) * (MEMOS / 3)) % MEMOS];
}

static void drop_memos(struct counts *counts)
{
    free(counts->memos);
    counts->memos = NULL;
}

struct counted count_of(const struct work *work)
{
    return (struct counted){work->n, work->status, work->flags & WORK_INSTANCE, work->due > 0};
}

void count_remember(struct journal *journal, const struct work *work)
{
    struct counts *counts = &journal->counts;
    int64_t runner = work->status == WORK_RUNNING ? work->owner : 0;

    if (counts->writing && ref_message(work->ref) < counts->floor)
        *memo_for(counts, work->ref) =
            (struct count_memo){work->ref, counts->transaction, runner, count_of(work)};
}

static struct work read_work(struct journal *journal, struct db_rows *row)
{
    struct work work = {.n = db_integer(row)};

    work.status =
        (enum work_status)stored_enum(journal, row, "the status of some work", WORK_STATUSES);
    work.flags = (unsigned)db_integer(row);
    work.due = db_integer(row);
    return work;
}

static struct counted read_row(struct journal *journal, struct db_rows *row)
{
    struct work work = read_work(journal, row);

    return count_of(&work);
}

static void remember_row(void *journal, size_t index, struct db_rows *row)
{
    struct work work = read_work(journal, row);

    (void)index;
    work.ref = db_integer(row);
    count_remember(journal, &work);
}

void count_foresee(struct journal *journal, const int64_t *refs, size_t count)
{
    const struct db_search search = {
        "SELECT n, status, flags, due, ref FROM work WHERE ref = ?1 LIMIT 1", .found = remember_row,
        .context = journal};
    struct db_key *keys = NULL;
    size_t tallied = 0;

    for (size_t i = 0; i < count; i++)
        if (is_tallied(journal, refs[i]))
            *APPEND(keys, tallied) = (struct db_key){.number = refs[i]};
    db_search(journal->db, &search, keys, tallied, DB_ARGUMENTS(NO_ARGUMENTS));
    free(keys);
}

static struct db_rows *query_rows(struct journal *journal, int64_t first, int64_t end)
{
    return db_query(journal->db,
                    "SELECT n, status, flags, due FROM work WHERE ref >= ?1 AND ref < ?2",
                    INTEGER(first), INTEGER(end));
}

struct counted count_out(struct journal *journal, int64_t ref)
{
    struct counts *counts = &journal->counts;
    struct counted row = {0};

    if (!is_tallied(journal, ref))
        return row;
    struct count_memo *memo = memo_for(counts, ref);
    if (memo->ref == ref && (memo->transaction == counts->transaction ||
                             (memo->runner && memo->runner == journal->owner))) {
        row = memo->row;
    } else {
        struct db_rows *found = query_rows(journal, ref, ref + 1);
        row = found ? read_row(journal, found) : row;
        db_done(found);
    }
    if (memo->ref == ref)
        memo->ref = 0;
    add(counts, ref_queue(ref), row, -1);
    return row;
}

void count_in(struct journal *journal, int64_t ref, struct counted row)
{
    if (row.n > 0 && is_tallied(journal, ref))
        add(&journal->counts, ref_queue(ref), row, 1);
}

static void add_rows(struct journal *journal, int64_t queue, int64_t first, int64_t end, int sign)
{
    for (struct db_rows *row = query_rows(journal, ref_make(queue, first), ref_make(queue, end));
         row; row = db_next(row))
        add(&journal->counts, queue, read_row(journal, row), sign);
}

void count_raise_floor(struct journal *journal, int64_t next_id)
{
    int64_t floor = count_floor(journal);

    if (next_id <= floor)
        return;
    for (int64_t queue = -1; tally_next_with_work(journal, &queue, floor, next_id);)
        add_rows(journal, queue, floor, next_id, 1);
    db_update(journal->db, "box", "floor = ?1", "true", INTEGER(next_id));
    journal->counts.floor = next_id;
}

void count_begin(struct journal *journal)
{
    journal->counts.transaction++;
    journal->counts.writing = true;
}

void count_store(struct journal *journal)
{
    struct counts *counts = &journal->counts;

    if (counts->next_id && counts->next_id >= count_floor(journal) + STRIDE)
        count_raise_floor(journal, counts->next_id);
    for (size_t i = 0; i < counts->change_count; i++) {
        const struct count_change *change = &counts->changes[i];
        if (change->sum.n != 0)
            db_upsert(journal->db, "tally", "?1, ?2, ?3, ?4", 3,
                      "(queue, status, instance) DO UPDATE SET n = tally.n + excluded.n",
                      INTEGER(change->queue), INTEGER(change->sum.status),
                      INTEGER(change->sum.instance), INTEGER(change->sum.n));
    }
}

void count_end(struct journal *journal, bool committed)
{
    struct counts *counts = &journal->counts;

    if (!committed) {
        drop_memos(counts);
        counts->floor = 0;
    }
    free(counts->changes);
    counts->changes = NULL;
    counts->change_count = 0;
    counts->next_id = 0;
    counts->writing = false;
}

enum { FIRST_IN_LINE = 8 };

struct tally tally_work(struct journal *journal, int64_t queue)
{
    struct tally tally = {0};

    for (struct db_rows *row = work_query(
             journal,
             "SELECT status, instance, n FROM tally WHERE queue = ?1 UNION ALL "
             "SELECT status, flags & ?2, n FROM work WHERE ref >= ?3 + (SELECT floor FROM box) AND "
             "ref < ?4",
             INTEGER(queue), INTEGER(WORK_INSTANCE), INTEGER(ref_make(queue, 0)),
             INTEGER(ref_make(queue + 1, 0)));
         row; row = db_next(row)) {
        int status = stored_enum(journal, row, "the status of some work", WORK_STATUSES);
        int64_t *sums = db_integer(row) ? tally.instances : tally.messages;
        sums[status] += db_integer(row);
    }
    return tally;
}

int64_t tally_live(struct journal *journal, int64_t queue)
{
    struct tally tally = tally_work(journal, queue);
    const struct counts *counts = &journal->counts;
    int64_t live = 0;

    /* What this transaction has changed is not yet in the table. */
    for (size_t i = 0; i < counts->change_count; i++) {
        const struct counted *sum = &counts->changes[i].sum;
        if (counts->changes[i].queue == queue)
            (sum->instance ? tally.instances : tally.messages)[sum->status] += sum->n;
    }
    for (enum work_status status = 0; status < WORK_STATUSES; status++)
        live += work_has_ended(status) ? 0 : tally.instances[status];
    return live + tally.messages[WORK_RUNNING];
}

int64_t tally_ripe(struct journal *journal, int64_t queue)
{
    return db_only(work_query(journal,
                              "SELECT sum(n) FROM work WHERE queue = ?1 AND status = ?2 AND "
                              "due <= ?3 AND (flags & ?4) = 0",
                              INTEGER(queue), INTEGER(WORK_WAITING), INTEGER(clock_now()),
                              INTEGER(WORK_INSTANCE)));
}

int64_t tally_oldest(struct journal *journal, int64_t queue, enum work_status status)
{
    int64_t oldest = 0, after = INT64_MIN;
    bool found;

    /* Each rank of ready work is a line of its own. */
    do {
        struct db_rows *row =
            work_query(journal,
                       "SELECT due, since FROM work WHERE queue = ?1 AND status = ?2 "
                       "AND due > ?4 ORDER BY due, ref LIMIT ?3",
                       INTEGER(queue), INTEGER(status), INTEGER(FIRST_IN_LINE), INTEGER(after));
        for (found = row != NULL; row; row = db_next(row)) {
            after = db_integer(row);
            int64_t since = db_integer(row);
            oldest = oldest && oldest < since ? oldest : since;
        }
    } while (found && status == WORK_READY);
    return oldest;
}

/* This jumps to the next queue that has any rows, so queues with none cost nothing. */
static bool next_with(struct journal *journal, const char *sql, int64_t *queue, int64_t first,
                      int64_t end)
{
    for (++*queue;;) {
        int64_t ref = db_only(db_query(journal->db, sql, INTEGER(ref_make(*queue, first))));
        if (ref == 0)
            return false;
        *queue = ref_queue(ref) + (ref_message(ref) >= end);
        if (ref_message(ref) >= first && ref_message(ref) < end)
            return true;
    }
}

bool tally_next_with_work(struct journal *journal, int64_t *queue, int64_t first, int64_t end)
{
    return next_with(journal, "SELECT ref FROM work WHERE ref >= ?1 ORDER BY ref LIMIT 1", queue,
                     first, end);
}

bool tally_next_with_trail(struct journal *journal, int64_t *queue, int64_t first, int64_t end)
{
    return next_with(journal, "SELECT ref FROM log WHERE ref >= ?1 ORDER BY ref LIMIT 1", queue,
                     first, end);
}

int64_t tally_last_of_type(struct journal *journal, struct span type)
{
    return db_only(db_query(journal->db,
                            "SELECT at FROM chunk WHERE type = ?1 ORDER BY first DESC LIMIT 1",
                            TEXT(type)));
}
