#include "db/space.h"

#include "db/driver.h"

int64_t space_used(struct db *db)
{
    return db_only(db_query(db,
                            db_is_shared(db)
                                ? "SELECT sum(pg_table_size(oid)) FROM pg_class WHERE relkind = "
                                  "'r' AND relname <> 'part' AND "
                                  "relnamespace = CAST('sagabox' AS regnamespace)"
                                : "SELECT (page_count - freelist_count) * page_size FROM "
                                  "pragma_page_count, pragma_freelist_count, pragma_page_size",
                            NO_ARGUMENTS));
}

/* A server vacuums by itself. */
bool space_give_back(struct db *db)
{
    if (db_is_shared(db) || db_only(db_query(db, "PRAGMA freelist_count", NO_ARGUMENTS)) == 0)
        return false;
    int patience = (int)db_only(db_query(db, "PRAGMA busy_timeout", NO_ARGUMENTS));

    db_begin(db);
    for (struct db_rows *page = db_query(db, "PRAGMA incremental_vacuum(512)", NO_ARGUMENTS); page;)
        page = db_next(page);
    db->sqlite.changes = -1; /* no row has changed, but the commit needs the usual care */
    db_commit(db, &(struct error){0});

    /* Only a checkpoint cuts the file. It needs the lock, and awaits no reader. */
    db_begin(db);
    db_run(db, "COMMIT", NO_ARGUMENTS);
    sqlite3_busy_timeout(db->sqlite.connection, 0);
    if (!db->failed)
        sqlite3_wal_checkpoint_v2(db->sqlite.connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
                                  NULL);
    sqlite3_busy_timeout(db->sqlite.connection, patience);
    db_rollback(db);
    return !db->failed;
}
