#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/events.h"
#include "db/postgres/postgres.h"

#define STAMP_SLOTS "65536"

enum { PLAN_AGAIN = 2000, CONNECT_AGAIN = 100 };

static void take_lock(struct db *db)
{
    struct postgres *postgres = db->postgres;
    struct db_rows *lock = db_statement(
        db, "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint FROM (SELECT "
            "set_config('idle_in_transaction_session_timeout', ?1::text, true), "
            "pg_advisory_xact_lock(" LOCK_CLASS ", 0) OFFSET 0) AS locked");

    /* A plan that was made for an empty table may be a poor one for what it has become. */
    if (clock_steady() >= postgres->planned + PLAN_AGAIN) {
        pipeline_send(db, "DISCARD PLANS", NO_ARGUMENTS);
        postgres->planned = clock_steady();
    }
    pipeline_send(db, "BEGIN", NO_ARGUMENTS);
    postgres_done(lock);
    pipeline_add((struct pg_request){lock, FORM_ONE, .kind = REQUEST_ROWS},
                 DB_ARGUMENTS(INTEGER(db->timeout / 3)));
    steady_ask(db);
    pipeline_sync(db);
    steady_collect(db);
    int64_t now = pipeline_first_row(lock) ? postgres_integer(lock) : 0;
    if (!db->failed)
        clock_follow(now);
}

/*
 * The server's own time-out ends a lock holder that stalls between round trips, but not one that
 * stalls within a round trip. This ends the latter.
 */
static void evict_stalled_holder(struct db *db)
{
    db_done(db_query(db,
                     "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity "
                     "USING (pid) WHERE locktype = 'advisory' AND granted AND objsubid = 2 AND "
                     "classid = " LOCK_CLASS " AND datname = current_database() AND "
                     "usename = session_user AND wait_event_type = 'Client' AND "
                     "state_change < now() - ?1 * interval '1 ms'",
                     INTEGER(db->timeout / 3)));
}

void postgres_begin(struct db *db)
{
    struct postgres *postgres = db->postgres;

    struct stall stall = {0};

    postgres->for_lock = &stall;
    while (!db->failed && !db->locked) {
        postgres->wrote = postgres->lock_is_busy = false;
        take_lock(db);
        db->locked = !db->failed;
        if (db->failed)
            postgres_rollback(db);
        if (postgres->lock_is_busy && postgres->connection) {
            db->failed = false;
            evict_stalled_holder(db);
        }
    }
    postgres->for_lock = NULL;
}

void postgres_rollback(struct db *db)
{
    batch_flush(db);
    /*
     * ROLLBACK gets a round trip of its own, since the server skips all that follows an error in
     * one.
     */
    if (db->postgres->request_count > 0)
        pipeline_sync(db);
    if (db->postgres->connection && pq.transactionStatus(db->postgres->connection) != PQ_IDLE) {
        pipeline_send(db, "ROLLBACK", NO_ARGUMENTS);
        pipeline_sync(db);
    }
    db->locked = false;
}

/* Marks the transaction as this process's, and gives its id; or 0 if it has changed nothing. */
static int64_t stamp(struct db *db)
{
    return db_only(db_query(
        db,
        "INSERT INTO commits SELECT id % " STAMP_SLOTS ", id, ?1 FROM "
        "(SELECT pg_current_xact_id_if_assigned()::text::bigint AS id) AS own WHERE id IS NOT NULL "
        "ON CONFLICT (slot) DO UPDATE SET id = excluded.id, mark = excluded.mark "
        "RETURNING id, pg_notify('sagabox', '')",
        INTEGER(db->postgres->mark)));
}

enum commit_outcome { FATE_UNKNOWN, FATE_COMMITTED, FATE_ABORTED };

/*
 * Finds out whether a transaction committed. Taking the write lock first ensures that it has ended.
 * The server's word that its id committed is not enough: after a crash or a fail-over, an id that
 * never reached the disk is given again. So this looks for the row that stamp() wrote.
 */
static enum commit_outcome ask_fate(struct db *db, int64_t id)
{
    postgres_begin(db);
    int64_t fate = db_only(db_query(
        db,
        "SELECT coalesce((SELECT CASE WHEN id = ?1 AND mark = ?2 THEN ?3 WHEN id <= ?1 THEN ?4 "
        "WHEN pg_xact_status(?1::text::xid8) = 'aborted' THEN ?4 ELSE 0 END "
        "FROM commits WHERE slot = ?1 % " STAMP_SLOTS "), ?4)",
        INTEGER(id), INTEGER(db->postgres->mark), INTEGER(FATE_COMMITTED), INTEGER(FATE_ABORTED)));
    postgres_rollback(db);
    return (enum commit_outcome)fate;
}

static void find_out(struct db *db, int64_t id)
{
    int64_t deadline = clock_steady() + db->timeout;
    struct error loss = db->failure;
    enum commit_outcome fate = FATE_UNKNOWN;

    for (;;) {
        if (postgres_reconnect(db))
            fate = ask_fate(db, id);
        if (!db->failed || db->failure.status != STATUS_LATER || clock_steady() >= deadline ||
            signals_stop().number)
            break;
        poll(NULL, 0, CONNECT_AGAIN);
    }
    db->failed = false;
    if (fate == FATE_UNKNOWN)
        postgres_fail(db, STATUS_LATER,
                      "the connection was lost during a commit, and the server cannot say whether "
                      "that happened; look with mbox-ls before putting anything again");
    else if (fate == FATE_ABORTED)
        db_fail(db, &loss);
    if (db->failed)
        postgres_disconnect(db);
}

/* COMMIT is sent only once every fence has been seen to hold. Gives what stamp does, or else 0. */
static int64_t prepare_commit(struct db *db)
{
    /* An owner need not know whether a commit happened: it stops, and whoever takes over its work
       reads what is there. So it needs no stamp, and can often save that round trip. */
    if (!db->postgres->owns)
        return stamp(db);
    batch_flush(db);
    if (db->postgres->has_open_fence)
        pipeline_sync(db);
    if (!db->failed)
        pipeline_send(
            db,
            "SELECT pg_notify('sagabox', '') WHERE pg_current_xact_id_if_assigned() IS NOT NULL",
            NO_ARGUMENTS);
    return 0;
}

void postgres_commit(struct db *db)
{
    struct postgres *postgres = db->postgres;
    int64_t id = postgres->wrote ? prepare_commit(db) : 0;
    eventfd_t rings;

    if (db->failed) {
        postgres_rollback(db);
        return;
    }
    /* Silence the watch while still under the lock, so that no later commit's wake-up is lost. */
    if (postgres->rung >= 0)
        eventfd_read(postgres->rung, &rings);
    pipeline_send(db, "COMMIT", NO_ARGUMENTS);
    pipeline_sync(db);
    db->locked = false;
    /* A write that failed has made the server skip the COMMIT. */
    if (db->failed && postgres->connection)
        postgres_rollback(db);
    if (id && !postgres->connection)
        find_out(db, id);
}
