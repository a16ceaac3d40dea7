#include "journal/tally.h"

#include "base/clock.h"
#include "journal/internal.h"

struct tally tally_work(struct journal *journal, int64_t queue, enum work_status status,
                        int64_t most)
{
    struct tally tally = {0};
    struct db_rows *row = db_query(
        journal->db,
        "SELECT count(*), sum(CASE WHEN (flags & ?4) <> 0 THEN n END), sum(n), "
        "sum(CASE WHEN (flags & ?4) = 0 AND due <= ?5 THEN n END), min(since) FROM "
        "(SELECT n, flags, due, since FROM work WHERE queue = ?1 AND status = ?2 LIMIT ?3) AS few",
        INTEGER(queue), INTEGER(status), INTEGER(most), INTEGER(WORK_INSTANCE),
        INTEGER(clock_now()));

    if (row) {
        tally.rows = db_integer(row);
        tally.instances = db_integer(row);
        tally.messages = db_integer(row) - tally.instances;
        tally.due = db_integer(row);
        tally.oldest = db_only(row);
    }
    return tally;
}

int64_t tally_last_of_type(struct journal *journal, struct span type)
{
    return db_only(db_query(journal->db,
                            "SELECT at FROM chunk WHERE type = ?1 ORDER BY first DESC LIMIT 1",
                            TEXT(type)));
}

bool tally_next_entry(struct journal *journal, int64_t first, int64_t end, struct log_entry *entry,
                      struct arena *arena)
{
    struct db_rows *row =
        db_query(journal->db,
                 "SELECT ref, n, seq, events FROM log WHERE (ref, seq) > (?1, ?2) AND ref < ?3 "
                 "ORDER BY ref, seq LIMIT 1",
                 INTEGER(entry->ref ? entry->ref : first), INTEGER(entry->seq), INTEGER(end));

    if (!row)
        return false;
    entry->ref = db_integer(row);
    entry->n = db_integer(row);
    entry->seq = db_integer(row);
    entry->events = db_copy(row, arena);
    db_done(row);
    return true;
}
