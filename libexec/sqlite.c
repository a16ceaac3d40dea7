/*
 * The helper for a user's SQLite file.
 *
 * lib/db/sqlite/sqlite.h says how SQLite can lose commits in WAL mode. So here too every write and
 * every checkpoint happens under a flock. The lock is on FILE.lock, which other writers can take as
 * well. SQLite checkpoints during COMMIT, when the lock is held anyway, and on closing only if the
 * lock can be taken.
 */
#include "base/file.h"
#include "base/memory.h"
#include "base/mount.h"
#include "common/sql_value.h"
#include "common/transact.h"
#include "value/json.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/time.h>
#include <unistd.h>

enum { CACHED = 16, STEPS_BETWEEN_LOOKS = 10000 };

static sqlite3 *connection;
static sqlite3_stmt *cache[CACHED];
static size_t cached;
static sqlite3_stmt *converter; /* SELECT ?1, to see how SQLite converts a value */
static int lock = -1;
static bool writing;
static int64_t changes; /* SQLite's count of changed rows when the transaction began */
static int64_t changed; /* how many rows the last statement changed */
static int patience;
static int64_t deadline = NEVER;

static enum sql_result judge(int code, struct error *error)
{
    if (code == SQLITE_OK || code == SQLITE_DONE)
        return SQL_DONE;
    error_fill(error, STATUS_IO, "%s",
               code == SQLITE_INTERRUPT ? "timed out" : sqlite3_errmsg(connection));
    switch (code) {
    case SQLITE_INTERRUPT:
        return SQL_TIMED_OUT;
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_RANGE:
    case SQLITE_TOOBIG:
    case SQLITE_LOCKED:
        return SQL_REFUSED;
    default:
        return SQL_UNAVAILABLE;
    }
}

static enum sql_result execute(const char *text, struct error *error)
{
    return judge(sqlite3_exec(connection, text, NULL, NULL, NULL), error);
}

static int is_overdue(void *context)
{
    (void)context;
    return deadline != NEVER && clock_steady() >= deadline;
}

static void disconnect(void)
{
    for (size_t i = 0; i < CACHED; i++) {
        sqlite3_finalize(cache[i]);
        cache[i] = NULL;
    }
    sqlite3_finalize(converter);
    converter = NULL;
    if (connection)
        sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
                          lock < 0 || flock(lock, LOCK_EX | LOCK_NB) != 0, NULL);
    sqlite3_close(connection);
    connection = NULL;
    file_close(&lock);
}

/* A file that is missing is not made: it may be a lost mount, and it would lack its tables. */
static enum sql_result connect_to(const char *path, struct error *error)
{
    enum sql_result result =
        judge(sqlite3_open_v2(path, &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL),
              error);

    if (result == SQL_DONE) {
        sqlite3_busy_timeout(connection, patience);
        /* Without this, a misspelt "name" in double quotes would be taken for a string. */
        sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
        sqlite3_progress_handler(connection, STEPS_BETWEEN_LOOKS, is_overdue, NULL);
        /*
         * With a rollback journal, removing the journal is what commits, and only EXTRA syncs that.
         */
        result = execute("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON", error);
    }
    if (result != SQL_DONE) {
        error_add_context(error, "%s", path);
        disconnect();
    }
    return result;
}

static void interrupt(int number)
{
    (void)number;
}

/* The lock has a file of its own, since closing the database's would drop SQLite's locks. */
static bool take_lock(struct error *error)
{
    char *path = sqlite3_mprintf("%s.lock", sqlite3_db_filename(connection, "main"));

    if (lock < 0)
        lock = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
    /* The alarm repeats, in case the first one comes before flock has begun to wait. */
    struct timeval wait = {patience / SECOND, patience % SECOND * 1000};
    setitimer(ITIMER_REAL, &(struct itimerval){wait, wait}, NULL);
    bool locked = lock >= 0 && flock(lock, LOCK_EX) == 0;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    if (!locked && errno == EINTR)
        error_fill(error, STATUS_LATER, "database is locked: another process holds %s", path);
    else if (!locked)
        error_fill_system(error, "%s", path);
    sqlite3_free(path);
    return locked;
}

static int note_wal(void *context, int count, char **values, char **names)
{
    (void)count, (void)names;
    *(bool *)context = strcmp(values[0], "wal") == 0;
    return 0;
}

static enum sql_result begin(const struct transaction_plan *plan, struct error *error)
{
    const char *path = plan->address;
    int moved = 0;
    bool wal = false;

    patience = (int)plan->patience;
    if (connection &&
        sqlite3_file_control(connection, "main", SQLITE_FCNTL_HAS_MOVED, &moved) == 0 && moved)
        disconnect();
    if (!connection && connect_to(path, error) != SQL_DONE)
        return SQL_UNAVAILABLE;
    sqlite3_busy_timeout(connection, patience);
    changes = sqlite3_total_changes64(connection);
    if (!(writing = plan->writing))
        return execute("BEGIN", error);
    if (!take_lock(error))
        return SQL_UNAVAILABLE;
    if (mount_is_shared(lock))
        sqlite3_exec(connection, "PRAGMA journal_mode", note_wal, &wal, NULL);
    if (!wal)
        return execute("BEGIN IMMEDIATE;" TRANSACT_TABLE, error);
    error_fill(error, STATUS_IO, "%s: WAL mode is not safe on a network file system", path);
    return SQL_UNAVAILABLE;
}

static enum sql_result prepare(const char *text, sqlite3_stmt **statement, struct error *error)
{
    for (size_t i = 0; i < CACHED; i++)
        if ((*statement = cache[i]) && strcmp(sqlite3_sql(cache[i]), text) == 0)
            return SQL_DONE;
    enum sql_result result =
        judge(sqlite3_prepare_v2(connection, text, -1, statement, NULL), error);
    sqlite3_finalize(cache[cached % CACHED]);
    cache[cached++ % CACHED] = *statement;
    return result;
}

/*
 * Whether SQLite would convert this text to another double than `real`. Its own conversion does not
 * always give the nearest one.
 */
static bool would_misread(struct span number, double real)
{
    if (!converter)
        sqlite3_prepare_v2(connection, "SELECT ?1", -1, &converter, NULL);
    if (!converter)
        return false;
    sqlite3_bind_text(converter, 1, number.data, -1, SQLITE_STATIC);
    bool wrong =
        sqlite3_step(converter) == SQLITE_ROW && sqlite3_column_double(converter, 0) != real;
    sqlite3_reset(converter);
    sqlite3_clear_bindings(converter);
    return wrong;
}

/*
 * The type of the column is not known, and a double would lose digits if that type is text. So a
 * number is bound as text, for the column to convert, unless a double keeps it at least as well.
 */
static int bind_number(sqlite3_stmt *statement, int index, struct span number)
{
    double real = strtod(number.data, NULL);
    SCOPED_BUFFER shortest = {0};
    char printed[32];

    sqlite3_snprintf(sizeof printed, printed, "%!.15g", real);
    /* SQLite would make NaN a NULL. */
    bool is_double = isfinite(real) ? span_is(number, printed) : strchr(number.data, 'I') != NULL;
    if (!is_double && isfinite(real) && would_misread(number, real)) {
        sql_add_real(&shortest, real, false);
        is_double = span_equal(buffer_span(&shortest), number);
    }
    return is_double ? sqlite3_bind_double(statement, index, real)
                     : sqlite3_bind_text(statement, index, number.data, -1, SQLITE_STATIC);
}

static int bind(sqlite3_stmt *statement, int index, struct span json, struct arena *arena)
{
    struct sql_value value = sql_value_read(json, arena);

    switch (value.kind) {
    case SQL_VALUE_NULL:
        return sqlite3_bind_null(statement, index);
    case SQL_VALUE_BOOLEAN:
    case SQL_VALUE_INTEGER:
        return sqlite3_bind_int64(statement, index, value.integer);
    case SQL_VALUE_NUMBER:
        return bind_number(statement, index, value.text);
    case SQL_VALUE_BYTES:
        return sqlite3_bind_blob64(statement, index, value.text.data, value.text.size,
                                   SQLITE_STATIC);
    default:
        return sqlite3_bind_text64(statement, index, value.text.data, value.text.size,
                                   SQLITE_STATIC, SQLITE_UTF8);
    }
}

static bool add_column(struct buffer *to, sqlite3_stmt *statement, int index, struct error *error)
{
    int type = sqlite3_column_type(statement, index);

    if (type == SQLITE_NULL) {
        buffer_add_text(to, "null");
    } else if (type == SQLITE_INTEGER) {
        buffer_add_number(to, sqlite3_column_int64(statement, index));
    } else if (type == SQLITE_FLOAT) {
        sql_add_real(to, sqlite3_column_double(statement, index), false);
    } else if (type == SQLITE_BLOB) {
        const char *bytes = sqlite3_column_blob(statement, index);
        sql_add_bytes(to, (struct span){bytes, (size_t)sqlite3_column_bytes(statement, index)});
    } else {
        const char *bytes = (const char *)sqlite3_column_text(statement, index);
        struct span text = {bytes, (size_t)sqlite3_column_bytes(statement, index)};
        return sql_add_text(to, text, sqlite3_column_name(statement, index), error);
    }
    return true;
}

static enum sql_result add_row(struct result_rows *rows, sqlite3_stmt *statement,
                               struct error *error)
{
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = sqlite3_column_name(statement, i);
        if (!add_column(rows_column(rows, name), statement, i, error))
            return SQL_REFUSED;
    }
    return rows_end_row(rows, error);
}

static enum sql_result run(const char *text, struct span values, int64_t timeout,
                           struct result_rows *rows, struct error *error)
{
    sqlite3_stmt *statement;
    enum sql_result result = prepare(text, &statement, error);
    SCOPED_ARENA arena = {0};
    struct span value;
    size_t cursor = 0;

    if (result == SQL_DONE && !writing && !sqlite3_stmt_readonly(statement)) {
        error_fill(error, STATUS_IO, "a query may only read");
        return SQL_REFUSED;
    }
    for (int i = 1; result == SQL_DONE && json_next(values, &cursor, NULL, &value); i++)
        result = judge(bind(statement, i, value, &arena), error);
    changed = -sqlite3_total_changes64(connection);
    deadline = timeout ? clock_steady() + timeout : NEVER;
    for (int code = SQLITE_ROW; result == SQL_DONE && code == SQLITE_ROW;) {
        if ((code = sqlite3_step(statement)) != SQLITE_ROW)
            result = judge(code, error);
        else if (rows)
            result = add_row(rows, statement, error);
    }
    changed += sqlite3_total_changes64(connection);
    deadline = NEVER;
    sqlite3_reset(statement);
    if (statement)
        sqlite3_clear_bindings(statement); /* the bindings point into the arena */
    return result;
}

static int note_version(void *context, int count, char **values, char **names)
{
    (void)count, (void)names;
    buffer_printf(context, "PRAGMA user_version = %s;", values[0]);
    return 0;
}

/*
 * If all the transaction's keys were there already, they may come from a commit whose process died
 * before its sync. Only a commit that writes something makes that earlier one durable.
 */
static enum sql_result commit(bool *in_doubt, struct error *error)
{
    SCOPED_BUFFER text = {0};
    enum sql_result result = SQL_DONE;

    if (writing && sqlite3_total_changes64(connection) == changes)
        result = judge(sqlite3_exec(connection, "PRAGMA user_version", note_version, &text, NULL),
                       error);
    buffer_add_text(&text, "COMMIT");
    if (result == SQL_DONE)
        result = execute(buffer_text(&text), error);
    /* A commit that a reader or a constraint has held up leaves its transaction open. */
    *in_doubt = result != SQL_DONE && sqlite3_get_autocommit(connection);
    return result;
}

/* After a full disk or an I/O error, SQLite may have rolled back already. */
static void end(void)
{
    if (connection && !sqlite3_get_autocommit(connection) &&
        execute("ROLLBACK", &(struct error){0}) != SQL_DONE)
        disconnect();
    if (lock >= 0)
        flock(lock, LOCK_UN);
}

int main(void)
{
    static const struct sql_driver driver = {
        begin,
        run,
        commit,
        end,
        .changed = &changed,
        .claim = "INSERT OR IGNORE INTO sagabox_keys (key, at) SELECT value, ?2 FROM json_each(?1) "
                 "RETURNING key",
        .recall = "SELECT response FROM sagabox_keys WHERE key = ?1",
        .remember = "UPDATE sagabox_keys SET response = ?1 WHERE key = ?2",
        .sweep = "DELETE FROM sagabox_keys WHERE key IN "
                 "(SELECT key FROM sagabox_keys WHERE at < ?1 LIMIT 5000)",
    };

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    transact_serve(&driver);
    disconnect();
    return 0;
}
