/* SQLite's statements, and their rows. */
#include "db/sqlite/sqlite.h"

#include <errno.h>

/* SQLite does not keep the errno of a COMMIT that failed, so this falls back on errno itself. */
static int system_error(const struct db *db)
{
    int kept = lite.system_errno(db->sqlite.connection);

    return kept ? kept : errno;
}

bool sqlite_accept(struct db *db, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;

    struct error error;
    int kind = code & 0xFF;
    int number = kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN ? system_error(db) : 0;
    bool full = kind == SQLITE_FULL || number == ENOSPC || number == EDQUOT;
    bool damaged = kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB;

    error_fill(&error, full || kind == SQLITE_BUSY ? STATUS_LATER : STATUS_IO, "box %s: %s%s%s%s",
               db->name, lite.errmsg(db->sqlite.connection), number ? ": " : "",
               number ? strerror(number) : "",
               full      ? "; free some space and try again"
               : damaged ? "; it is damaged"
                         : "");
    db_fail(db, &error);
    return false;
}

static int bind(sqlite3_stmt *statement, int number, const struct db_value *value)
{
    if (value->kind == DB_INTEGER)
        return lite.bind_int64(statement, number, value->integer);
    if (value->span.size == 0)
        return lite.bind_null(statement, number);
    if (value->kind == DB_TEXT)
        return lite.bind_text64(statement, number, value->span.data, value->span.size,
                                SQLITE_STATIC, SQLITE_UTF8);
    return lite.bind_blob64(statement, number, value->span.data, value->span.size, SQLITE_STATIC);
}

struct db_rows *sqlite_query(struct db_rows *rows, const struct db_value *arguments)
{
    struct db *db = rows->db;

    if (!rows->statement && !sqlite_accept(db, lite.prepare_v2(db->sqlite.connection, rows->sql, -1,
                                                               &rows->statement, NULL)))
        return NULL;
    for (int i = 0; arguments[i].kind != DB_END; i++)
        if (!sqlite_accept(db, bind(rows->statement, i + 1, &arguments[i])))
            return NULL;
    return sqlite_next(rows);
}

void sqlite_write(struct db_rows *rows, const struct db_write *write,
                  const struct db_value *arguments)
{
    if (sqlite_query(rows, arguments))
        sqlite_done(rows);
    if (write->fenced && lite.changes(rows->db->sqlite.connection) != 1)
        db_fail_fence(rows->db);
}

struct db_rows *sqlite_next(struct db_rows *rows)
{
    int code = lite.step(rows->statement);

    rows->column = 0;
    if (code == SQLITE_ROW)
        return rows;
    sqlite_accept(rows->db, code);
    sqlite_done(rows);
    return NULL;
}

void sqlite_done(struct db_rows *rows)
{
    lite.reset(rows->statement);
}

int64_t sqlite_integer(struct db_rows *rows)
{
    return lite.column_int64(rows->statement, rows->column++);
}

struct span sqlite_span(struct db_rows *rows)
{
    const char *data = lite.column_blob(rows->statement, rows->column);
    int size = lite.column_bytes(rows->statement, rows->column++);

    return (struct span){data, data ? (size_t)size : 0};
}
