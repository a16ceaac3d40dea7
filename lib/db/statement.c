#include "db/sqlite.h"

#include <assert.h>
#include <errno.h>

bool db_accept(struct db *db, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;

    struct error error;
    int kind = code & 0xFF;
    int number =
        kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN ? sqlite3_system_errno(db->connection) : 0;
    bool full = kind == SQLITE_FULL || number == ENOSPC || number == EDQUOT;
    bool damaged = kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB;

    error_fill(&error, full || kind == SQLITE_BUSY ? STATUS_LATER : STATUS_IO, "box %s: %s%s%s%s",
               db->folder.path, sqlite3_errmsg(db->connection), number ? ": " : "",
               number ? strerror(number) : "",
               full      ? "; free some space and try again"
               : damaged ? "; it is damaged"
                         : "");
    db_fail(db, &error);
    return false;
}

void db_fail(struct db *db, const struct error *error)
{
    if (!db->failed)
        db->failure = *error;
    db->failed = true;
}

bool db_check(const struct db *db, struct error *error)
{
    if (db->failed)
        *error = db->failure;
    return !db->failed;
}

static struct db_rows *prepare(struct db *db, const char *sql)
{
    size_t slot = (uintptr_t)sql * 2654435761U >> 8;

    for (size_t tried = 0; tried < DB_MOST_STATEMENTS; tried++, slot++) {
        struct db_rows *rows = &db->cache[slot % DB_MOST_STATEMENTS];
        if (rows->sql == sql)
            return rows;
        if (rows->sql)
            continue;
        if (!db_accept(db, sqlite3_prepare_v2(db->connection, sql, -1, &rows->statement, NULL)))
            return NULL;
        rows->db = db;
        rows->sql = sql;
        return rows;
    }
    assert(false && "the statement cache is too small");
    return NULL;
}

static int bind(sqlite3_stmt *statement, int number, const struct db_value *value)
{
    if (value->kind == DB_INTEGER)
        return sqlite3_bind_int64(statement, number, value->integer);
    if (value->span.size == 0)
        return sqlite3_bind_null(statement, number);
    if (value->kind == DB_TEXT)
        return sqlite3_bind_text64(statement, number, value->span.data, value->span.size,
                                   SQLITE_STATIC, SQLITE_UTF8);
    return sqlite3_bind_blob64(statement, number, value->span.data, value->span.size,
                               SQLITE_STATIC);
}

struct db_rows *db_query_with(struct db *db, const char *sql, const struct db_value *arguments)
{
    struct db_rows *rows = db->failed ? NULL : prepare(db, sql);

    for (int i = 0; rows && arguments[i].kind != DB_END; i++)
        if (!db_accept(db, bind(rows->statement, i + 1, &arguments[i])))
            return NULL;
    return rows ? db_next(rows) : NULL;
}

int64_t db_run_with(struct db *db, const char *sql, const struct db_value *arguments)
{
    assert(db->locked || db->failed);
    db_done(db_query_with(db, sql, arguments));
    return db->failed ? 0 : sqlite3_changes(db->connection);
}

struct db_rows *db_next(struct db_rows *rows)
{
    int code = sqlite3_step(rows->statement);

    rows->column = 0;
    if (code == SQLITE_ROW)
        return rows;
    db_accept(rows->db, code);
    db_done(rows);
    return NULL;
}

void db_done(struct db_rows *rows)
{
    if (rows)
        sqlite3_reset(rows->statement);
}

int64_t db_integer(struct db_rows *rows)
{
    return sqlite3_column_int64(rows->statement, rows->column++);
}

struct span db_span(struct db_rows *rows)
{
    const char *data = sqlite3_column_blob(rows->statement, rows->column);
    int size = sqlite3_column_bytes(rows->statement, rows->column++);

    return (struct span){data, data ? (size_t)size : 0};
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
