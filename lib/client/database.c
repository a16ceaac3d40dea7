#include "client/database.h"

#include "base/file.h"
#include "db/url.h"

#define SQLITE "sqlite:"
#define ODBC "odbc:"

static const struct helper_kind helpers[] = {
    [DIALECT_SQLITE] = {"sqlite", "libsqlite3-dev", .keyed = true},
    [DIALECT_POSTGRES] = {"postgres", "libpq-dev", .keyed = true},
    [DIALECT_ODBC] = {"odbc", "unixodbc-dev", .keyed = true},
};

bool database_is_named(const char *url)
{
    return span_starts(span_of(url), SPAN(SQLITE)) || span_starts(span_of(url), SPAN(ODBC)) ||
           url_is_postgres(url);
}

static const char *file_of(const char *url)
{
    return url + strlen(SQLITE);
}

bool database_open(struct database *database, const char *url, const char *directory,
                   struct arena *arena, struct error *error)
{
    if (!database_is_named(url) || strcmp(url, SQLITE) == 0 || strcmp(url, ODBC) == 0)
        return error_set(error, STATUS_USAGE,
                         "this names no database; write sqlite:FILE, postgres://... or odbc:DSN");
    if (span_starts(span_of(url), SPAN(SQLITE))) {
        const char *path = file_absolute(directory, file_of(url), arena);
        *database = (struct database){DIALECT_SQLITE, arena_printf(arena, SQLITE "%s", path), NULL};
        return true;
    }
    if (span_starts(span_of(url), SPAN(ODBC)))
        *database = (struct database){DIALECT_ODBC, url,
                                      data_source_compile(url + strlen(ODBC), arena, error)};
    else
        *database =
            (struct database){DIALECT_POSTGRES, url, address_compile(url, false, arena, error)};
    return database->url;
}

bool database_check(const struct database *database, struct journal *journal, struct error *error)
{
    if (database->dialect == DIALECT_SQLITE && journal_owns_file(journal, file_of(database->name)))
        return error_set(error, STATUS_USAGE,
                         "%s: is one of the box's own files; name a database of your own",
                         database->name);
    return helper_check(&helpers[database->dialect], error);
}

bool database_reach(const struct database *database, struct supervisor *supervisor,
                    const void *client, struct database_link *link, struct arena *arena,
                    struct error *error)
{
    *link = (struct database_link){0};
    if (database->dialect == DIALECT_SQLITE &&
        journal_owns_file(supervisor->journal, file_of(database->name)))
        return database_check(database, supervisor->journal, error);
    if (database->dialect == DIALECT_SQLITE)
        link->address = span_of(file_of(database->name));
    else if (database->dialect == DIALECT_ODBC)
        link->address = span_of(data_source_fill(database->url, &link->secrets, arena, error));
    else
        link->address = span_of(address_fill(database->url, NULL, &link->secrets, arena, error));
    return link->address.data &&
           (link->helper = helper_find(supervisor, &helpers[database->dialect], database->name,
                                       client, error));
}

static struct span pack_arguments(const struct database_link *link,
                                  const struct transaction *transaction, struct arena *arena)
{
    struct buffer arguments = {0};

    pack_span(&arguments, link->address);
    pack_number(&arguments, MAX(transaction->timeout, 0));
    pack_number(&arguments,
                transaction->wants_rows || transaction->rows_fd ? limit_of(LIMIT_PARSED) : 0);
    pack_number(&arguments, transaction->rows_fd != 0);
    pack_number(&arguments, transaction->isolation);
    pack_number(&arguments, transaction->part);
    pack_number(&arguments, transaction->attempt);
    pack_number(&arguments, transaction->lifetime);
    pack_span(&arguments, transaction->removal.query);
    pack_span(&arguments, transaction->removal.fields);
    pack_span(&arguments, transaction->removal.row);
    buffer_add_byte(&arguments, '[');
    buffer_add(&arguments, transaction->statements);
    buffer_add_byte(&arguments, ']');
    return arena_keep(&arguments, arena);
}

void database_release(const struct database_link *link)
{
    SCOPED_ARENA arena = {0};

    helper_unreserve(
        link->helper,
        pack_arguments(link,
                       &(struct transaction){.statements = SPAN(""), .part = TRANSACTION_ROLLBACK},
                       &arena));
}

void database_call(const struct database_link *link, const struct transaction *transaction,
                   struct call *call)
{
    call->arguments = pack_arguments(link, transaction, call->arena);
    call->heard = call_fill_file;
    call->file = transaction->rows_fd ? transaction->rows_fd : -1;
    call->secrets = link->secrets;
    helper_call(link->helper, call);
}
