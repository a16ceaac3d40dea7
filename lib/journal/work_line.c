/* The lines in which work with a key stands. */
#include "journal/work.h"

#include "journal/internal.h"

/* The oldest work with a key, or 0. */
static int64_t head_of_line(struct journal *journal, int64_t queue, struct span key, int64_t but)
{
    return db_only(db_query(journal->db,
                            "SELECT ref FROM work WHERE queue = ?1 AND key = ?2 AND ref <> ?3 "
                            "ORDER BY ref LIMIT 1",
                            INTEGER(queue), INDEXED(key), INTEGER(but)));
}

void work_enqueue(struct journal *journal, struct work *work)
{
    bool blocked = work->key.size > 0 && head_of_line(journal, ref_queue(work->ref), work->key, 0);

    work_set(journal, work,
             blocked     ? WORK_BLOCKED
             : work->due ? WORK_WAITING
                         : WORK_READY,
             work->due);
    work_insert(journal, work);
}

void work_leave_line(struct journal *journal, struct work *work)
{
    bool was_head = work->status != WORK_BLOCKED && work->status != WORK_MAILED;
    int64_t next = work->key.size > 0 && was_head
                       ? head_of_line(journal, ref_queue(work->ref), work->key, work->ref)
                       : 0;

    if (next) {
        struct counted row = count_out(journal, next);
        if (row.status == WORK_BLOCKED)
            row.status = row.timed ? WORK_WAITING : WORK_READY;
        count_in(journal, next, row);
        db_send(journal->db,
                "UPDATE work SET status = CASE WHEN due > 0 THEN ?3 ELSE ?4 END "
                "WHERE ref = ?1 AND status = ?2",
                INTEGER(next), INTEGER(WORK_BLOCKED), INTEGER(WORK_WAITING), INTEGER(WORK_READY));
    }
    work->key = (struct span){0};
}

void work_end_lines(struct journal *journal, int64_t queue)
{
    count_queue(journal, queue, -1);
    db_send(journal->db,
            "UPDATE work SET key = NULL, status = CASE WHEN status <> ?2 THEN status WHEN due > 0 "
            "THEN ?3 ELSE ?4 END WHERE queue = ?1 AND key IS NOT NULL AND status <> ?5",
            INTEGER(queue), INTEGER(WORK_BLOCKED), INTEGER(WORK_WAITING), INTEGER(WORK_READY),
            INTEGER(WORK_RUNNING));
    count_queue(journal, queue, 1);
}

void work_join_line(struct journal *journal, struct work *work, struct span key)
{
    work->key = key;
    if (work_is_pending(work->status) &&
        head_of_line(journal, ref_queue(work->ref), key, work->ref))
        work->status = WORK_BLOCKED;
    work_update(journal, work);
}
