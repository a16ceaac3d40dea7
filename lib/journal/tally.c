#include "journal/tally.h"

#include "base/clock.h"
#include "journal/internal.h"

enum { FIRST_IN_LINE = 8 };

struct tally tally_work(struct journal *journal, int64_t queue)
{
    struct tally tally = {0};

    for (struct db_rows *row = db_query(
             journal->db,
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

int64_t tally_ripe(struct journal *journal, int64_t queue)
{
    return db_only(db_query(journal->db,
                            "SELECT sum(n) FROM work WHERE queue = ?1 AND status = ?2 AND "
                            "due <= ?3 AND (flags & ?4) = 0",
                            INTEGER(queue), INTEGER(WORK_WAITING), INTEGER(clock_now()),
                            INTEGER(WORK_INSTANCE)));
}

int64_t tally_oldest(struct journal *journal, int64_t queue, enum work_status status)
{
    int64_t oldest = 0;

    for (struct db_rows *row = db_query(
             journal->db,
             "SELECT since FROM work WHERE queue = ?1 AND status = ?2 ORDER BY due, ref LIMIT ?3",
             INTEGER(queue), INTEGER(status), INTEGER(FIRST_IN_LINE));
         row; row = db_next(row)) {
        int64_t since = db_integer(row);
        oldest = oldest && oldest < since ? oldest : since;
    }
    return oldest;
}

/* It skips from queue to queue, so those that have no rows cost nothing. */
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
