#include "journal/count.h"

#include "base/memory.h"
#include "journal/internal.h"
#include "journal/tally.h"

#include <stdlib.h>

enum { STRIDE = 32, MEMOS = 32749 }; /* a prime, so that refs at any one spacing do not collide */

struct count_memo {
    int64_t ref;
    int64_t transaction;
    int64_t runner; /* only it changes running work, so its own memo outlasts the transaction */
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
        counts->floor = db_only(db_query(journal->db, "SELECT floor FROM box", NO_ARGUMENTS));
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

static struct counted read_row(struct journal *journal, struct db_rows *row)
{
    struct work work = {.n = db_integer(row)};

    work.status =
        (enum work_status)stored_enum(journal, row, "the status of some work", WORK_STATUSES);
    work.flags = (unsigned)db_integer(row);
    work.due = db_integer(row);
    return count_of(&work);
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

void count_queue(struct journal *journal, int64_t queue, int sign)
{
    drop_memos(&journal->counts);
    add_rows(journal, queue, 0, count_floor(journal), sign);
}

void count_raise_floor(struct journal *journal, int64_t next_id)
{
    int64_t floor = count_floor(journal);

    if (next_id <= floor)
        return;
    for (int64_t queue = -1; tally_next_with_work(journal, &queue, floor, next_id);)
        add_rows(journal, queue, floor, next_id, 1);
    db_send(journal->db, "UPDATE box SET floor = ?1", INTEGER(next_id));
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
            db_send(journal->db,
                    "INSERT INTO tally VALUES (?1, ?2, ?3, ?4) ON CONFLICT (queue, status, "
                    "instance) DO UPDATE SET n = tally.n + excluded.n",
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
