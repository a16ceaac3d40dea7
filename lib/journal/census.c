#include "journal/census.h"

#include "journal/internal.h"

#define SELECT_BRIEFLY                                                                             \
    "SELECT ref, n, flags, due, since, owner, version, state FROM work INDEXED BY work_due "       \
    "WHERE queue = ?1 AND status = ?2 AND "

size_t census_next_work(struct journal *journal, struct census_cursor *cursor, struct work *works,
                        struct arena *arena)
{
    struct db_rows *row = NULL;
    size_t count = 0;

    /* SQLite would not seek on a row value that ends in the rowid, so there are two queries. */
    if (cursor->ref)
        row = work_query(journal, SELECT_BRIEFLY "due = ?3 AND ref > ?4 ORDER BY ref LIMIT ?5",
                         INTEGER(cursor->queue), INTEGER(cursor->status), INTEGER(cursor->due),
                         INTEGER(cursor->ref), INTEGER(CENSUS_BATCH));
    if (!row)
        row = work_query(journal, SELECT_BRIEFLY "due > ?3 ORDER BY due, ref LIMIT ?4",
                         INTEGER(cursor->queue), INTEGER(cursor->status),
                         INTEGER(cursor->ref ? cursor->due : INT64_MIN), INTEGER(CENSUS_BATCH));
    for (; row; row = db_next(row)) {
        struct work *work = &works[count++];
        *work = (struct work){.ref = cursor->ref = db_integer(row), .status = cursor->status};
        work->n = db_integer(row);
        work->flags = (unsigned)db_integer(row);
        work->due = cursor->due = db_integer(row);
        work->since = db_integer(row);
        work->owner = db_integer(row);
        work->version = db_integer(row);
        if (work->flags & WORK_INSTANCE)
            work->state = db_copy(row, arena);
    }
    return count;
}

size_t census_arrivals(struct journal *journal, int64_t before, struct arrival *arrivals,
                       struct arena *arena)
{
    size_t count = 0;

    for (struct db_rows *row = db_query(journal->db,
                                        "SELECT first, n, at, type, dropped FROM chunk "
                                        "WHERE first < ?1 ORDER BY first DESC LIMIT ?2",
                                        INTEGER(before), INTEGER(CENSUS_BATCH));
         row; row = db_next(row)) {
        struct arrival *arrival = &arrivals[count++];
        arrival->first = db_integer(row);
        arrival->count = db_integer(row);
        arrival->at = db_integer(row);
        arrival->type = db_copy(row, arena);
        struct span dropped = db_span(row);
        for (size_t i = 0; i < dropped.size; i++)
            arrival->count -= __builtin_popcount((unsigned char)dropped.data[i]);
    }
    return count;
}
