#include "client/database.h"

#include "base/file.h"
#include "base/memory.h"
#include "db/url.h"
#include "process/courier.h"

#define SQLITE "sqlite:"

static const struct courier_kind couriers[] = {
    [DIALECT_SQLITE] = {"sqlite", "libsqlite3-dev", .keyed = true},
    [DIALECT_POSTGRES] = {"postgres", "libpq-dev", .keyed = true},
};

bool database_is_named(const char *url)
{
    return span_starts(span_of(url), SPAN(SQLITE)) || url_is_postgres(url);
}

static const char *file_of(const char *url)
{
    return url + strlen(SQLITE);
}

bool database_open(struct database *database, const char *url, const char *directory,
                   struct arena *arena, struct error *error)
{
    if (!database_is_named(url) || strcmp(url, SQLITE) == 0)
        return error_set(error, STATUS_USAGE,
                         "this names no database; write sqlite:FILE or postgres://...");
    if (span_starts(span_of(url), SPAN(SQLITE))) {
        const char *path = file_absolute(directory, file_of(url), arena);
        *database = (struct database){DIALECT_SQLITE, arena_printf(arena, SQLITE "%s", path), NULL};
        return true;
    }
    *database = (struct database){DIALECT_POSTGRES, url, address_compile(url, false, arena, error)};
    return database->url;
}

bool database_check(const struct database *database, struct journal *journal, struct error *error)
{
    if (database->dialect == DIALECT_SQLITE && journal_owns_file(journal, file_of(database->name)))
        return error_set(error, STATUS_USAGE,
                         "%s: is one of the box's own files; name a database of your own",
                         database->name);
    return courier_check(&couriers[database->dialect], error);
}

bool database_reach(const struct database *database, struct supervisor *supervisor,
                    const void *client, struct database_link *link, struct arena *arena,
                    struct error *error)
{
    *link = (struct database_link){0};
    if (database->dialect == DIALECT_SQLITE &&
        journal_owns_file(supervisor->journal, file_of(database->name)))
        return database_check(database, supervisor->journal, error);
    link->address =
        span_of(database->url ? address_fill(database->url, NULL, &link->secrets, arena, error)
                              : file_of(database->name));
    return link->address.data &&
           (link->courier = courier_find(supervisor, &couriers[database->dialect], database->name,
                                         client, error));
}

void database_call(const struct database_link *link, const struct transaction *transaction,
                   struct call *call)
{
    struct buffer members = {0};

    members_add_text(&members, "to", link->address);
    if (transaction->timeout > 0)
        members_add_number(&members, "timeout", transaction->timeout);
    if (transaction->wants_rows || transaction->rows_fd)
        members_add_number(&members, "most", limit_of(LIMIT_PARSED));
    if (transaction->rows_fd)
        members_add_number(&members, "fd", transaction->rows_fd);
    buffer_add_text(&members, ",\"statements\":[");
    buffer_add(&members, transaction->statements);
    buffer_add_byte(&members, ']');
    call->members = arena_keep(&members, call->arena);
    call->secrets = link->secrets;
    courier_call(link->courier, call);
}
