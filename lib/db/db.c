#include <assert.h>
#include <stdlib.h>

#include "base/clock.h"
#include "db/driver.h"
#include "db/sqlite/committer.h"
#include "db/url.h"

#define SHORTEST_TIMEOUT (3 * SECOND)

static bool read_timeout(int64_t *timeout, struct error *error)
{
    struct span text = span_of(getenv("SAGABOX_TIMEOUT"));

    *timeout = 30 * SECOND;
    return text.size == 0 ||
           (clock_parse_duration(text, timeout) && *timeout >= SHORTEST_TIMEOUT &&
            *timeout <= DAY) ||
           error_set(error, STATUS_USAGE, "SAGABOX_TIMEOUT: '%s' is not a duration from 3s to 1d",
                     text.data);
}

static struct db *open_as(const char *address, const struct db_schema *schema, enum db_mode mode,
                          struct error *error)
{
    int64_t timeout;

    if (!read_timeout(&timeout, error))
        return NULL;
    bool is_url = url_is_postgres(address);
    char *name = is_url ? url_without_passwords(address, error) : NULL;

    if (is_url && !name)
        return NULL;
    struct db *db = memory_new(sizeof *db);
    db->folder.fd = -1;
    db->timeout = timeout;
    db->schema = schema;
    db->format = schema->version;
    if (is_url) {
        db->name = name;
        db->url = span_copy(span_of(address));
        postgres_open(db, schema, mode == DB_SHARE ? DB_CREATE : mode);
    } else {
        sqlite_open(db, address, schema, mode);
    }
    if (db_check(db, error))
        return db;
    db_close(db);
    return NULL;
}

struct db *db_open(const char *address, const struct db_schema *schema, struct db_access access,
                   struct error *error)
{
    enum db_mode mode = !access.create ? DB_EXISTING : access.share ? DB_SHARE : DB_CREATE;
    struct db *db = open_as(address, schema, mode, error);

    /* The migration has a connection of its own, which no statement of the old format has used. */
    if (db && db->format != schema->version &&
        (db_is_shared(db) ? access.upgrade_server : access.upgrade_directory)) {
        db_close(db);
        if (!(db = open_as(address, schema, DB_UPGRADE, error)))
            return NULL;
        db_close(db);
        db = open_as(address, schema, DB_CREATE, error);
    }
    if (!db || db->format == schema->version)
        return db;
    SCOPED_BUFFER box = {0};
    buffer_add_shell_word(&box, span_of(db->name));
    error_fill(
        error, STATUS_IO,
        "box %s: has format %d, and this sagabox needs format %d; run mbox-ctl upgrade -b %s%s",
        db->name, (int)db->format, schema->version, buffer_text(&box),
        db_is_shared(db) ? ", once the older sagabox has stopped on every host" : "");
    db_close(db);
    return NULL;
}

void db_close(struct db *db)
{
    if (db->locked)
        db_rollback(db);
    blobs_release(db);
    db->driver->close(db);
    for (size_t i = 0; i < DB_MOST_STATEMENTS; i++)
        free(db->cache[i].group_sql);
    folder_close(&db->folder);
    free(db->name);
    free(db->url);
    free(db);
}

bool db_exists(const struct db *db)
{
    return !db->sqlite.in_memory;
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

void db_set_format(struct db *db, const struct db_schema *schema, int64_t format)
{
    struct error error;

    db->format = format;
    if (format >= 1 && format <= schema->version)
        return;
    error_fill(&error, STATUS_IO,
               "box %s: has format %d, and this sagabox reads up to format %d; upgrade sagabox",
               db->name, (int)format, schema->version);
    db_fail(db, &error);
}

void db_fail_in_use(struct db *db)
{
    SCOPED_BUFFER box = {0};
    struct error error;

    buffer_add_shell_word(&box, span_of(db->name));
    error_fill(&error, STATUS_LATER,
               "box %s: has format %d, and an older sagabox is still using it; stop that, and then "
               "run mbox-ctl upgrade -b %s",
               db->name, (int)db->format, buffer_text(&box));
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

void db_foresee(struct db *db, void (*reads)(void *context), void *context)
{
    if (db->client && !db->failed)
        client_foresee(db, reads, context);
}

void db_work_alone(struct db *db)
{
    if (db->client)
        client_leave(db);
}

int db_listen_for_knocks(struct db *db)
{
    return db->client || db_is_shared(db) || !db_exists(db) ? -1 : knock_listen(&db->folder);
}

void db_serve(const char *path, const struct db_schema *schema, int lifeline)
{
    struct error error;
    struct db *writer = db_open(path, schema, (struct db_access){0}, &error);
    struct db *reader = writer ? db_open(path, schema, (struct db_access){0}, &error) : NULL;

    if (reader && db_exists(writer) && db_exists(reader) && !db_is_shared(writer))
        committer_serve(writer, reader, lifeline);
    if (reader)
        db_close(reader);
    if (writer)
        db_close(writer);
}

void db_settle(struct db *db)
{
    db_work_alone(db);
    if (db->driver->settle)
        db->driver->settle(db);
}

void db_begin_reading(struct db *db)
{
    db_work_alone(db);
    db->driver->begin_reading(db);
}

void db_end_reading(struct db *db)
{
    db_done(db_query(db, "COMMIT", NO_ARGUMENTS));
}

int db_watch(struct db *db, struct error *error)
{
    db_work_alone(db);
    return db->driver->watch(db, error);
}

bool db_hush(struct db *db, struct error *error)
{
    db_work_alone(db);
    if (!db->driver->hush) {
        db_begin(db);
        return db_commit(db, error);
    }
    db->driver->hush(db);
    return db_check(db, error);
}

void db_verify(struct db *db, struct buffer *faults)
{
    db_work_alone(db);
    if (db->driver->verify)
        db->driver->verify(db, faults);
}

int db_lifeline(struct db *db)
{
    return db->driver->server ? db->driver->server->lifeline(db) : -1;
}

void db_probe(struct db *db)
{
    if (db->driver->server)
        db->driver->server->probe(db);
}

bool db_is_lost(const struct db *db)
{
    return db->driver->server && db->driver->server->is_lost(db);
}

bool db_reconnect(struct db *db, int64_t token, struct error *error)
{
    bool connected = db->driver->server->reconnect(db) || db_check(db, error);

    if (connected && token)
        db->driver->server->drop_token(db, token, false);
    return connected;
}

int64_t db_size(struct db *db)
{
    db_work_alone(db);
    return db->driver->space_used(db);
}

void db_empty_log(struct db *db)
{
    db_work_alone(db);
    if (db->driver->empty_log)
        db->driver->empty_log(db);
}

bool db_wipe(struct db *db)
{
    db_work_alone(db);
    return !db->driver->wipe || db->driver->wipe(db);
}

bool db_shrink(struct db *db)
{
    db_work_alone(db);
    return db->driver->shrink && db->driver->shrink(db);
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
            *rows = (struct db_rows){.db = db, .sql = sql, .driver = db->driver};
        if (rows->sql == sql)
            return rows;
    }
}

void db_run_with(struct db *db, const char *sql, const struct db_value *arguments)
{
    assert(db->locked || db->failed);
    db_done(db_query_with(db, sql, arguments));
}

void db_write(struct db *db, const struct db_write *write, const struct db_value *arguments)
{
    assert(db->locked || db->failed);
    if (!db->failed)
        db->driver->write(db_statement(db, write->sql), write, arguments);
}

struct db_rows *db_query_with(struct db *db, const char *sql, const struct db_value *arguments)
{
    if (db->failed)
        return NULL;
    struct db_rows *rows = db_statement(db, sql);
    rows->driver = db->driver;
    return db->driver->query(rows, arguments);
}

struct db_rows *db_query_steady(struct db *db, const char *table, const char *sql,
                                struct db_value argument)
{
    db_statement(db, sql)->steady_table = table;
    return db_query(db, sql, argument);
}

struct db_rows *db_next(struct db_rows *rows)
{
    return rows->driver->next(rows);
}

void db_done(struct db_rows *rows)
{
    if (rows)
        rows->driver->done(rows);
}

int64_t db_integer(struct db_rows *rows)
{
    return rows->driver->integer(rows);
}

struct span db_span(struct db_rows *rows)
{
    return rows->driver->span(rows);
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

bool url_is_postgres(const char *address)
{
    return span_starts(span_of(address), SPAN("postgres://")) ||
           span_starts(span_of(address), SPAN("postgresql://"));
}

/* To libpq a password may hold ? and #, and the first @ ends it. */
static struct span find_user_password(const char *url)
{
    const char *start = strstr(url, "://") + strlen("://");
    size_t size = strcspn(start, url_is_postgres(url) ? "/" : "/?#");
    const char *at = url_is_postgres(url) ? memchr(start, '@', size) : memrchr(start, '@', size);
    const char *colon = memchr(start, ':', at ? (size_t)(at - start) : size);

    /* A password with a / or # in it would end the authority early, and pass for a port. */
    if (colon && !at && *start != '[' &&
        !strchr("/?,", colon[1 + strspn(colon + 1, "0123456789" URL_UNKNOWN)]))
        at = strchr(start + size, '@');
    return colon && at ? (struct span){colon, (size_t)(at - colon)} : (struct span){start, 0};
}

bool url_next_password(const char *url, struct url_password *found)
{
    struct span part = find_user_password(url);
    const char *from = found->whole.data ? found->whole.data + found->whole.size : url;

    if (part.size > 0 && from == url) {
        *found = (struct url_password){part, span_after(part, 1)};
        return true;
    }
    for (const char *at = strchr(part.data + part.size, '?'); at && *at; at += part.size) {
        part = (struct span){at, 1 + strcspn(at + 1, "&")};
        const char *word = strcasestr(at, "password=");
        struct span value = part, name = span_cut(&value, '=');
        /* libpq decodes parameter names, so a name with a %-escape could spell "password". */
        if (at >= from &&
            ((word && word < at + part.size) || (url_is_postgres(url) && span_has(name, '%')))) {
            *found = (struct url_password){part, value};
            return true;
        }
    }
    return false;
}

char *url_without_passwords(const char *url, struct error *error)
{
    const char *user = strstr(url, "://") + strlen("://");
    const char *at = user + strcspn(user, "@/");
    const char *host = *at == '@' ? at + 1 : user, *rest = url;
    size_t query = SIZE_MAX;
    struct buffer name = {0};

    /* libpq takes an @ in a parameter for the end of the user's name, unless a / comes first. */
    if (memchr(host, '@', strcspn(host, "?")) ||
        memmem(user, (size_t)(host - user), "password=", strlen("password="))) {
        error_fill(error, STATUS_USAGE,
                   "the box's URL is ambiguous; in a password, write @ as %%40 and / as %%2F");
        return NULL;
    }
    for (struct url_password found = {0}; url_next_password(url, &found);) {
        buffer_add(&name, (struct span){rest, (size_t)(found.whole.data - rest)});
        rest = found.whole.data + found.whole.size;
        if (found.whole.data[0] == '?')
            query = name.size;
    }
    buffer_add_text(&name, rest);
    /* If the first parameter was a password and has been removed, the next one gets the "?". */
    if (query < name.size)
        buffer_text(&name)[query] = '?';
    return buffer_text(&name);
}
