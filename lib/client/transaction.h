/* What a tool and a database's helper both know about transactions. */
#pragma once

#include "base/buffer.h"

/* A row that a transaction must take out of a query's result, or else be refused. */
struct row_removal {
    struct span query;  /* empty if there is no such row */
    struct span fields; /* a JSON array of the fields that identify it; if none, all do */
    struct span row;
};

enum sql_isolation {
    SQL_ISOLATION_DEFAULT, /* the database's own */
    SQL_ISOLATION_READ_COMMITTED,
    SQL_ISOLATION_REPEATABLE_READ,
    SQL_ISOLATION_SERIALIZABLE,
};

/* Gives a level's name in SQL. The default has none. */
static inline const char *sql_isolation_name(enum sql_isolation isolation)
{
    static const char *const names[] = {"", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};

    return names[isolation];
}

/*
 * How much of a transaction one call is. A transaction that takes several calls has a helper to
 * itself, and they all have the same key. Any outcome but OUTCOME_OK ends it, and two are special:
 *
 *   OUTCOME_UNTRIED  It met a conflict or lost its connection, and it has not committed. It may be
 *                    begun again at once.
 *   OUTCOME_UNKNOWN  Its key had been committed before, with other statements than these.
 *
 * If its key had been committed before, an empty item comes before the first reply. Nothing runs
 * then, and each read is given the rows that it had that time.
 */
enum transaction_part {
    TRANSACTION_WHOLE,
    TRANSACTION_FIRST,
    TRANSACTION_NEXT,
    TRANSACTION_LAST, /* commits it; or, if it is no longer open, finds out whether it did commit */
    TRANSACTION_ROLLBACK, /* gets no reply */
};
