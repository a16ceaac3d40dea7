/* What only a server needs: its tokens and blobs, notifications, and trust. */
#include "db/postgres/postgres.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

/*
 * A test for a token takes a shared lock, so that two testers do not take each other for the
 * holder.
 */
#define IS_FREE(id) "pg_try_advisory_xact_lock_shared(" id ")"

/*
 * Lets the next statement commit without a sync. Any later commit that relies on it syncs all that
 * came before.
 */
static void skip_sync(struct db *db)
{
    if (!db->locked && !db->failed)
        pipeline_send(db, "SELECT set_config('synchronous_commit', 'off', true)", NO_ARGUMENTS);
}

static void hold_token(struct db *db, int64_t id, bool as_owner)
{
    skip_sync(db);
    db_done(db_query(db,
                     "INSERT INTO token SELECT ?1, pg_postmaster_start_time() "
                     "FROM pg_advisory_lock(?1)",
                     INTEGER(id)));
    db->postgres->owns |= as_owner;
}

static bool token_is_held(struct db *db, int64_t id)
{
    return !db_only(db_query(db, "SELECT " IS_FREE("?1"), INTEGER(id)));
}

static void insist_on_token(struct db *db, int64_t id)
{
    if (!db_only(db_query(db,
                          "SELECT 1 FROM pg_locks WHERE pid = pg_backend_pid() AND "
                          "mode = 'ExclusiveLock' AND objsubid = 1 AND "
                          "classid::bigint << 32 | objid::bigint = ?1",
                          INTEGER(id))))
        postgres_fail(db, STATUS_LATER, "the connection was lost while a large body was stored");
}

static bool token_was_left(struct db *db, int64_t id)
{
    return db_only(db_query(
        db, "SELECT 1 FROM token WHERE id = ?1 AND era = pg_postmaster_start_time()", INTEGER(id)));
}

static int64_t next_dead_token(struct db *db, int64_t after)
{
    return db_only(
        db_query(db, "SELECT id FROM token WHERE id > ?1 AND " IS_FREE("id") " ORDER BY id LIMIT 1",
                 INTEGER(after)));
}

static void drop_token(struct db *db, int64_t id, bool own)
{
    skip_sync(db);
    /*
     * Unlock now. If that were left to the connection's end, the next process could be quick enough
     * to find the token still held.
     */
    if (own && !db->failed)
        pipeline_send(db, "SELECT pg_advisory_unlock(?1), pg_notify('sagabox', '')", INTEGER(id));
    db_done(db_query(db, "DELETE FROM token WHERE id = ?1", INTEGER(id)));
}

static void write_part(struct db *db, int64_t blob, int64_t offset, struct span bytes)
{
    if (db->failed)
        return;
    batch_flush(db);
    skip_sync(db);
    pipeline_send(db,
                  "INSERT INTO part VALUES (?1, ?2, ?3) ON CONFLICT (blob, seq) "
                  "DO UPDATE SET data = excluded.data",
                  INTEGER(blob), INTEGER(offset / DB_PART_SIZE), BYTES(bytes));
    pipeline_post(db);
}

static void cut_blob(struct db *db, int64_t blob, int64_t size)
{
    skip_sync(db);
    db_done(db_query(db, "DELETE FROM part WHERE blob = ?1 AND seq >= ?2", INTEGER(blob),
                     INTEGER((size + DB_PART_SIZE - 1) / DB_PART_SIZE)));
}

static bool read_blob(struct db *db, int64_t blob, int64_t offset, char *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        int64_t at = offset + (int64_t)done;
        struct db_rows *row = db_query(
            db, "SELECT substr(data, ?3::int + 1, ?4::int) FROM part WHERE blob = ?1 AND seq = ?2",
            INTEGER(blob), INTEGER(at / DB_PART_SIZE), INTEGER(at % DB_PART_SIZE),
            INTEGER((int64_t)MIN(size - done, (size_t)DB_PART_SIZE)));
        struct span bytes = row ? db_span(row) : (struct span){0};
        if (bytes.size > 0)
            memcpy(to + done, bytes.data, bytes.size);
        db_done(row);
        if (bytes.size == 0)
            return false;
        done += bytes.size;
    }
    return true;
}

static int64_t measure_blob(struct db *db, int64_t blob)
{
    return db_only(
        db_query(db, "SELECT sum(length(data)) FROM part WHERE blob = ?1", INTEGER(blob)));
}

static void remove_blob(struct db *db, int64_t blob)
{
    db_done(db_query(db, "DELETE FROM part WHERE blob = ?1", INTEGER(blob)));
}

/*
 * Adds a descriptor to an epoll, which is made if need be. After a reconnection, the old socket is
 * no longer in the epoll, and the new one must be added.
 */
static void observe(struct db *db, int *epoll, int fd, uint32_t events)
{
    if (*epoll < 0)
        *epoll = epoll_create1(EPOLL_CLOEXEC);
    if (!db->failed &&
        epoll_ctl(*epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events}) != 0 &&
        errno != EEXIST)
        postgres_fail(db, STATUS_IO, "cannot watch the connection: %s", strerror(errno));
}

int server_watch(struct db *db, struct error *error)
{
    struct postgres *postgres = db->postgres;

    if (postgres->rung < 0)
        postgres->rung = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    db_done(db_query(db, "LISTEN sagabox", NO_ARGUMENTS));
    observe(db, &postgres->bell, postgres->rung, EPOLLIN);
    observe(db, &postgres->bell, pq.socket(postgres->connection), EPOLLIN);
    return db_check(db, error) ? postgres->bell : -1;
}

static int lifeline(struct db *db)
{
    observe(db, &db->postgres->lifeline, pq.socket(db->postgres->connection), EPOLLRDHUP);
    return db->postgres->lifeline;
}

static bool is_lost(const struct db *db)
{
    return !db->postgres->connection;
}

/*
 * Fails if another role can log in and can change a table, as itself or as a role that it may
 * become.
 */
bool server_check_trust(struct db *db, struct error *error)
{
    struct db_rows *row = db_query(
        db,
        "SELECT other.rolname FROM pg_roles AS other WHERE other.rolcanlogin AND "
        "other.rolname <> session_user AND NOT other.rolsuper AND EXISTS (SELECT FROM "
        "pg_roles AS become, pg_namespace AS n JOIN pg_class AS c ON c.relnamespace = n.oid "
        "WHERE nspname = 'sagabox' AND relkind = 'r' AND NOT become.rolsuper AND "
        "pg_has_role(other.oid, become.oid, 'MEMBER') AND (become.oid IN (nspowner, relowner) OR "
        "has_table_privilege(become.oid, c.oid, 'DELETE, TRUNCATE, TRIGGER') OR "
        "has_any_column_privilege(become.oid, c.oid, 'INSERT, UPDATE'))) LIMIT 1",
        NO_ARGUMENTS);

    if (!row)
        return db_check(db, error);
    struct span role = db_span(row);
    error_fill(error, STATUS_ATTENTION,
               "box %s: can be written by the role %.*s, who could make it run any command; "
               "connect as that role, revoke its rights, or give --trust",
               db->name, SPAN_ARGS(role));
    db_done(row);
    return false;
}

const struct db_server postgres_server = {.hold_token = hold_token,
                                          .token_is_held = token_is_held,
                                          .insist_on_token = insist_on_token,
                                          .token_was_left = token_was_left,
                                          .next_dead_token = next_dead_token,
                                          .drop_token = drop_token,
                                          .is_idle = pipeline_is_idle,
                                          .write_part = write_part,
                                          .cut_blob = cut_blob,
                                          .read_blob = read_blob,
                                          .measure_blob = measure_blob,
                                          .remove_blob = remove_blob,
                                          .query_each = batch_query_each,
                                          .lifeline = lifeline,
                                          .is_lost = is_lost,
                                          .probe = pipeline_sync,
                                          .reconnect = postgres_reconnect};
