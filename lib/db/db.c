#include "db/driver.h"

#include "base/memory.h"
#include "db/url.h"

#include <assert.h>
#include <stdlib.h>

struct db *db_open(const char *address, const struct db_schema *schema, bool create,
                   struct error *error)
{
    bool is_url = url_is_postgres(address);
    char *name = is_url ? url_without_passwords(address, error) : NULL;

    if (is_url && !name)
        return NULL;
    struct db *db = memory_new(sizeof *db);
    db->folder.fd = -1;
    if (is_url) {
        db->name = name;
        db->url = span_copy(span_of(address));
        postgres_open(db, schema, create);
    } else {
        sqlite_open(db, address, schema, create);
    }
    if (db_check(db, error))
        return db;
    db_close(db);
    return NULL;
}

void db_close(struct db *db)
{
    if (db->locked)
        db_rollback(db);
    db->driver->close(db);
    folder_close(&db->folder);
    free(db->name);
    free(db->url);
    free(db);
}

const char *db_name(const struct db *db)
{
    return db->name;
}

const char *db_address(const struct db *db)
{
    return db->url ? db->url : db->name;
}

bool db_is_shared(const struct db *db)
{
    return db->postgres;
}

const struct db_folder *db_folder(const struct db *db)
{
    return &db->folder;
}

void db_fail(struct db *db, const struct error *error)
{
    if (!db->failed)
        db->failure = *error;
    db->failed = true;
}

void db_fail_fence(struct db *db)
{
    struct error error;

    error_fill(&error, STATUS_LATER, "box %s: another process has taken over this one's work",
               db->name);
    db_fail(db, &error);
}

bool db_has_failed(const struct db *db)
{
    return db->failed;
}

bool db_check(const struct db *db, struct error *error)
{
    if (db->failed)
        *error = db->failure;
    return !db->failed;
}

void db_check_version(struct db *db, const struct db_schema *schema, int64_t version)
{
    struct error error;

    if (version == schema->version)
        return;
    error_fill(&error, STATUS_IO,
               "box %s: has format %d, and this sagabox reads up to format %d; upgrade sagabox",
               db->name, (int)version, schema->version);
    db_fail(db, &error);
}

void db_begin(struct db *db)
{
    db->driver->begin(db);
}

bool db_commit(struct db *db, struct error *error)
{
    db->driver->commit(db);
    return db_check(db, error);
}

void db_rollback(struct db *db)
{
    db->driver->rollback(db);
}

void db_settle(struct db *db)
{
    if (db->driver->settle)
        db->driver->settle(db);
}

void db_begin_reading(struct db *db)
{
    db->driver->begin_reading(db);
}

void db_end_reading(struct db *db)
{
    db_done(db_query(db, "COMMIT", NO_ARGUMENTS));
}

int db_watch(struct db *db, struct error *error)
{
    return db->driver->watch(db, error);
}

void db_verify(struct db *db, struct buffer *faults)
{
    if (db->driver->verify)
        db->driver->verify(db, faults);
}

bool db_check_trust(struct db *db, struct error *error)
{
    return db->driver->check_trust(db, error);
}

struct db_rows *db_statement(struct db *db, const char *sql)
{
    size_t slot = (uintptr_t)sql * 2654435761U >> 8;

    for (size_t tried = 0;; tried++, slot++) {
        struct db_rows *rows = &db->cache[slot % DB_MOST_STATEMENTS];
        assert(tried < DB_MOST_STATEMENTS);
        if (!rows->sql)
            *rows = (struct db_rows){.db = db, .sql = sql};
        if (rows->sql == sql)
            return rows;
    }
}

int64_t db_run_with(struct db *db, const char *sql, const struct db_value *arguments)
{
    assert(db->locked || db->failed);
    return db->failed ? 0 : db->driver->run(db_statement(db, sql), arguments);
}

void db_send_with(struct db *db, const char *sql, const struct db_value *arguments, bool fenced)
{
    assert(db->locked || db->failed);
    if (!db->failed)
        db->driver->send(db_statement(db, sql), arguments, fenced);
}

struct db_rows *db_query_with(struct db *db, const char *sql, const struct db_value *arguments)
{
    return db->failed ? NULL : db->driver->query(db_statement(db, sql), arguments);
}

struct db_rows *db_next(struct db_rows *rows)
{
    return rows->db->driver->next(rows);
}

void db_done(struct db_rows *rows)
{
    if (rows)
        rows->db->driver->done(rows);
}

int64_t db_integer(struct db_rows *rows)
{
    return rows->db->driver->integer(rows);
}

struct span db_span(struct db_rows *rows)
{
    return rows->db->driver->span(rows);
}

struct span db_copy(struct db_rows *rows, struct arena *arena)
{
    struct span span = db_span(rows);

    return span.size ? arena_copy(arena, span) : span;
}

const char *db_text(struct db_rows *rows, struct arena *arena)
{
    return db_copy(rows, arena).data;
}

int64_t db_only(struct db_rows *rows)
{
    int64_t value = rows ? db_integer(rows) : 0;

    db_done(rows);
    return value;
}
