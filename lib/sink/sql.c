/* Deliveries to a database: --sql runs for each message, once for its key. */
#include "client/database.h"
#include "sink/sink.h"

enum { BATCH = 1024 };

struct sql_target {
    struct database database;
    const char *sql;
    const struct query *query; /* NULL until --sql is given */
};

static const struct option_row options[] = {
    {"sql", 0, OPTION_TEXT, offsetof(struct sql_target, sql), "STATEMENT",
     "database: run this, with :name bound", SETTING_SQL},
    {0},
};

struct sql_delivery {
    struct batch *batch;
    struct item *item;
    size_t *outstanding;
    struct call call;
};

static bool open_sql(struct sink *sink, struct arena *arena, struct error *error)
{
    struct sql_target *target = sink->compiled;
    const char *url = arena_printf(arena, "%s%s", sink->type->scheme, sink->target);

    return database_open(&target->database, url, sink->directory, arena, error) &&
           (!target->sql ||
            (target->query = query_compile(target->sql, target->database.dialect, arena, error)) ||
            error_context(error, "--sql"));
}

static const char *declare(const struct sink *sink, struct arena *arena, struct error *error)
{
    const struct sql_target *target = sink->compiled;

    (void)arena, (void)error;
    return target->database.name + strlen(sink->type->scheme);
}

static bool check_statement(const struct sql_target *target, struct error *error)
{
    return target->query ||
           error_set(error, STATUS_USAGE,
                     "%s: needs a statement, as in --sql 'INSERT INTO t VALUES (:id)'",
                     target->database.name);
}

static bool check(const struct sink *sink, struct journal *journal, struct error *error)
{
    const struct sql_target *target = sink->compiled;

    return check_statement(target, error) && database_check(&target->database, journal, error);
}

static bool is_alike(const struct outcome *a, const struct outcome *b)
{
    return a && a->kind == b->kind && a->doubtful == b->doubtful && a->keyed == b->keyed &&
           a->output.size + b->output.size == 0 && span_equal(a->reason, b->reason);
}

/* Neighbours that share an outcome are settled, logged and reported as one run. */
static void end_delivery(void *context)
{
    struct sql_delivery *delivery = context;
    struct item *item = delivery->item;

    item->outcome = &delivery->call.outcome;
    if (item > delivery->batch->items && is_alike(item[-1].outcome, item->outcome))
        item->outcome = item[-1].outcome;
    delivery->batch->ended = --*delivery->outstanding == 0;
}

static void deliver(struct batch *batch, struct item *item, const struct database_link *link,
                    size_t *outstanding)
{
    const struct sql_target *target = batch->sink->compiled;
    SCOPED_BUFFER statements = {0};
    struct error error;

    if (query_bind(target->query, item->message, &statements, &error)) {
        struct sql_delivery *delivery = arena_take(&batch->arena, sizeof *delivery);
        *delivery = (struct sql_delivery){batch, item, outstanding,
                                          .call = {.key = batch_key(batch, item),
                                                   .arena = &batch->arena,
                                                   .ended = end_delivery,
                                                   .context = delivery}};
        ++*outstanding;
        database_call(link,
                      &(struct transaction){buffer_span(&statements), batch->sink->policy.timeout,
                                            .wants_rows = batch->wants_response},
                      &delivery->call);
    } else {
        item->outcome = batch_refusal(batch, &error);
    }
}

static void start(struct batch *batch)
{
    const struct sql_target *target = batch->sink->compiled;
    size_t *outstanding = arena_new(&batch->arena, sizeof *outstanding);
    struct database_link link;
    struct error error;

    if (!check_statement(target, &error) || !database_reach(&target->database, batch->supervisor,
                                                            batch, &link, &batch->arena, &error)) {
        batch_end(batch, batch_refusal(batch, &error));
        return;
    }
    for (struct item *item = batch->items; item < batch->items + batch->count; item++)
        if (!item->outcome)
            deliver(batch, item, &link, outstanding);
    batch->ended = *outstanding == 0;
}

#define DATABASE_SINK(name, path)                                                                  \
    {                                                                                              \
        .scheme = (name), .options = {options}, .size = sizeof(struct sql_target), .batch = BATCH, \
        .exactly_once = true, .keyed = true, .is_path = (path), .open = open_sql,                  \
        .declare = declare, .check = check, .start = start                                         \
    }

const struct sink_type sqlite_sink = DATABASE_SINK("sqlite:", true);
const struct sink_type postgres_sink = DATABASE_SINK("postgres://", false);
const struct sink_type postgresql_sink = DATABASE_SINK("postgresql://", false);
const struct sink_type odbc_sink = DATABASE_SINK("odbc:", false);
