/* Changing work. */
#include "journal/work.h"

#include "base/clock.h"
#include "journal/index.h"
#include "journal/internal.h"

#include <assert.h>

#define WORK_VALUES(work)                                                                          \
    INTEGER((work)->ref), INTEGER(ref_queue((work)->ref)), INTEGER((work)->n),                     \
        INTEGER((work)->status), INTEGER(stored_due(work)), INTEGER((work)->since),                \
        INTEGER((work)->owner), INTEGER((work)->flags), INTEGER((work)->attempts),                 \
        INTEGER((work)->tries), INTEGER((work)->outage_tries), INTEGER((work)->outage_since),      \
        INTEGER((work)->max_in_flight), INTEGER((work)->epoch), INTEGER((work)->substitute),       \
        INTEGER((work)->waiter), INTEGER((work)->version), INTEGER((work)->undone),                \
        INDEXED((work)->key), TEXT((work)->reason), BYTES((work)->stderr_tail),                    \
        BYTES((work)->state), INTEGER(work_layout(work)), INTEGER(cause_of(work)),                 \
        INTEGER((work)->arrived), BYTES((work)->reply_keys), INTEGER((work)->priority)

static int64_t stored_due(const struct work *work)
{
    return work->status == WORK_READY ? work_rank(work) : work->due;
}

static enum cause cause_of(const struct work *work)
{
    return work->reason.size == 0      ? CAUSE_NONE
           : work->cause == CAUSE_NONE ? CAUSE_OTHER
                                       : work->cause;
}

void work_set(struct journal *journal, struct work *work, enum work_status status, int64_t due)
{
    work->status = status;
    work->due = due;
    work->since = journal->time;
    work->owner = status == WORK_RUNNING || status == WORK_LEASED ? journal->owner : 0;
}

static void note_changing(struct journal *journal, int64_t ref)
{
    count_out(journal, ref);
    mailbox_note_change(journal, ref);
}

static void note_stored(struct journal *journal, const struct work *work)
{
    count_in(journal, work->ref, count_of(work));
    count_remember(journal, work);
    if (work->substitute)
        pin_add(journal, work->substitute, work->ref);
}

void work_insert(struct journal *journal, const struct work *work)
{
    assert(work->n > 0 && (work->key.size == 0 || work->n == 1));
    note_stored(journal, work);
    db_insert(journal->db, "work",
              "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, "
              "?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25, ?26, ?27",
              WORK_VALUES(work));
}

/*
 * Binding a value costs about as much as storing it, so the columns that are always 0 or NULL for
 * untried work are written into the statement.
 */
void work_insert_untried(struct journal *journal, const struct work *works, size_t count)
{
    static const struct db_write insert =
        DB_INSERT("work", "?1, ?2, ?3, ?4, ?5, ?6, 0, ?7, 0, 0, 0, 0, 0, 0, 0, ?8, 0, 0, ?9, ?10, "
                          "NULL, NULL, ?11, ?12, ?13, ?14, ?15");
    struct db_inserter inserter = {journal->db, .insert = &insert};
    SCOPED_ARENA arena = {0};

    for (const struct work *work = works; work < works + count; work++) {
        assert(work->n > 0 && (work->key.size == 0 || work->n == 1) && work->attempts == 0);
        note_stored(journal, work);
        db_inserter_add(&inserter, DB_ARGUMENTS(INTEGER(work->ref), INTEGER(ref_queue(work->ref)),
                                                INTEGER(work->n), INTEGER(work->status),
                                                INTEGER(stored_due(work)), INTEGER(work->since),
                                                INTEGER(work->flags), INTEGER(work->waiter),
                                                BYTES(key_indexed(work->key, &arena)),
                                                TEXT(work->reason), INTEGER(work_layout(work)),
                                                INTEGER(cause_of(work)), INTEGER(work->arrived),
                                                BYTES(work->reply_keys), INTEGER(work->priority)));
    }
    db_inserter_finish(&inserter);
}

/* The WHERE clause is a fence: the commit fails if another process is running this work. */
void work_update(struct journal *journal, const struct work *work)
{
    note_changing(journal, work->ref);
    note_stored(journal, work);
    db_update_fenced(
        journal->db, "work",
        "n = ?3, status = ?4, due = ?5, since = ?6, owner = ?7, flags = ?8, attempts = "
        "?9, tries = ?10, outage_tries = ?11, outage_since = ?12, max_in_flight = ?13, "
        "epoch = ?14, substitute = ?15, waiter = ?16, version = ?17, undone = ?18, key "
        "= ?19, reason = ?20, stderr = ?21, state = ?22, layout = ?23, cause = ?24, "
        "arrived = ?25, reply_keys = ?26, priority = ?27",
        "ref = ?1 AND (status <> ?28 OR owner = ?29)", WORK_VALUES(work), INTEGER(WORK_RUNNING),
        INTEGER(journal->owner));
}

void work_update_claimed(struct journal *journal, const struct work *work)
{
    note_changing(journal, work->ref);
    note_stored(journal, work);
    db_update_fenced(journal->db, "work",
                     "status = ?2, due = ?3, since = ?4, owner = ?5, flags = ?6, attempts = ?7, "
                     "outage_since = ?8, max_in_flight = ?9, reason = ?10, stderr = ?11, "
                     "cause = ?12, reply_keys = ?13",
                     "ref = ?1 AND (status <> ?14 OR owner = ?15)", INTEGER(work->ref),
                     INTEGER(work->status), INTEGER(stored_due(work)), INTEGER(work->since),
                     INTEGER(work->owner), INTEGER(work->flags), INTEGER(work->attempts),
                     INTEGER(work->outage_since), INTEGER(work->max_in_flight), TEXT(work->reason),
                     BYTES(work->stderr_tail), INTEGER(cause_of(work)), BYTES(work->reply_keys),
                     INTEGER(WORK_RUNNING), INTEGER(journal->owner));
}

void work_update_running(struct journal *journal, const struct work *work)
{
    note_changing(journal, work->ref);
    note_stored(journal, work);
    db_update_fenced(
        journal->db, "work",
        "flags = ?2, tries = ?3, max_in_flight = ?4, undone = ?5, state = ?6, layout = "
        "?8, version = ?9",
        "ref = ?1 AND owner = ?7", INTEGER(work->ref), INTEGER(work->flags), INTEGER(work->tries),
        INTEGER(work->max_in_flight), INTEGER(work->undone), BYTES(work->state),
        INTEGER(journal->owner), INTEGER(work_layout(work)), INTEGER(work->version));
}

void work_take_over(struct journal *journal, struct work *work)
{
    db_update_fenced(journal->db, "work", "owner = ?3", "ref = ?1 AND owner = ?2",
                     INTEGER(work->ref), INTEGER(work->owner), INTEGER(journal->owner));
    work->owner = journal->owner;
}

#define WAKE "status = ?2, due = " WORK_RANK
#define IS_ASLEEP "ref = ?1 AND status IN (?3, ?4)"

void work_wake(struct journal *journal, int64_t instance)
{
    static const struct db_write wake = {"work", "UPDATE work SET " WAKE " WHERE " IS_ASLEEP,
                                         "UPDATE work SET " WAKE " FROM", "WHERE " IS_ASLEEP,
                                         .key_width = 1};

    lines_advance(journal);
    struct counted row = count_out(journal, instance);

    if (row.status == WORK_WAITING || row.status == WORK_RETRYING)
        row.status = WORK_READY;
    count_in(journal, instance, row);
    db_write(journal->db, &wake,
             DB_ARGUMENTS(INTEGER(instance), INTEGER(WORK_READY), INTEGER(WORK_WAITING),
                          INTEGER(WORK_RETRYING)));
}

void work_delete(struct journal *journal, struct work *work)
{
    work_leave_line(journal, work);
    note_changing(journal, work->ref);
    db_delete_fenced(journal->db, "work", "ref = ?1 AND (status <> ?2 OR owner = ?3)",
                     INTEGER(work->ref), INTEGER(WORK_RUNNING), INTEGER(journal->owner));
}

void work_narrow(struct journal *journal, struct work *work, int64_t ref, int64_t n)
{
    struct work rest = *work;

    assert(ref >= work->ref && n > 0 && ref + n <= work->ref + work->n);
    if (n == work->n)
        return;
    rest.ref = ref + n;
    rest.n = work->ref + work->n - rest.ref;
    if (rest.n > 0)
        work_insert(journal, &rest);
    struct counted row = count_out(journal, work->ref);
    row.n = ref > work->ref ? ref - work->ref : n;
    count_in(journal, work->ref, row);
    db_update(journal->db, "work", "n = ?2", "ref = ?1", INTEGER(work->ref), INTEGER(row.n));
    work->n = n;
    if (ref > work->ref) {
        work->ref = ref;
        work_insert(journal, work);
    }
}

void work_mend_retries(struct journal *journal, int64_t queue)
{
    db_update(journal->db, "work", "due = ?3, since = ?3",
              "queue = ?1 AND status = ?2 AND since > ?3", INTEGER(queue), INTEGER(WORK_RETRYING),
              INTEGER(journal->time));
    /* A lease must not lapse just because its host's clock is a little ahead of this one's. */
    db_update(journal->db, "work", "due = ?3, since = ?3",
              "queue = ?1 AND status = ?2 AND since > ?4", INTEGER(queue), INTEGER(WORK_LEASED),
              INTEGER(journal->time), INTEGER(journal->time + MINUTE));
}

void work_leave_leases(struct journal *journal, int64_t queue, int64_t due)
{
    SCOPED_ARENA arena = {0};

    db_update(journal->db, "work", "due = ?4", "queue = ?1 AND status = ?2 AND owner = ?3",
              INTEGER(queue), INTEGER(WORK_LEASED), INTEGER(journal->owner), INTEGER(due));
    for (struct work work = {0}; work_next_with(journal, queue, WORK_RETRYING, &work, &arena);
         arena_reset(&arena)) {
        struct work rested = work;
        rested.status = WORK_READY;
        rested.due = 0;
        if (work.owner == journal->owner)
            work_update(journal, &rested);
    }
}
