/*
 * How rows are taken exactly once. Each step is durable before the next begins:
 *
 *     1. one commit, with the messages and a NAME_SOURCE for each row, under its key;
 *     2. --after for each, once: its key in the database's own table is the name's `seq`;
 *     3. a commit that forgets the names.
 *
 * A run first finishes these steps for any names that are left, and only then asks for rows. So a
 * row whose key still has a name is one that is in the box, and any other row is a new one. That
 * needs step 2 to take the row away, so the helper refuses an --after that does not.
 */
#include <inttypes.h>
#include <sha2.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "client/database.h"
#include "intake/input.h"
#include "process/helper.h"
#include "source/source.h"

enum { BATCH_ROWS = 1024, BATCH_BYTES = 2 << 20 };

struct row_options {
    const char *sql;
    const char *after;
};

static struct row_options given;

static const struct option_row option_rows[] = {
    {"sql", 0, OPTION_TEXT, offsetof(struct row_options, sql), "QUERY",
     "take each of its rows, as JSON", 0},
    {"after", 0, OPTION_TEXT, offsetof(struct row_options, after), "STATEMENT",
     "run this for each, once it is stored", 0},
    {0},
};

struct row_plan {
    struct database database;
    const struct query *query;
    const struct query *after;
    const struct expression *key; /* set only if there is an `after` */
};

struct row_source {
    struct source *source;
    const struct row_plan *plan;
    enum { ROWS_RESTING, ROWS_RECOVERING, ROWS_READING } stage;
    struct name recovered; /* the last name found that an earlier run left; its key is in `key` */
    struct buffer key;
    int scratch; /* the helper writes the query's rows here */
    struct file_stream file;
    struct lines lines;
    size_t outstanding;
    uint64_t identity;                            /* of the query */
    char prefix[2 * SHA256_DIGEST_STRING_LENGTH]; /* of this query's names */
    struct name names[BATCH_ROWS];                /* their data is the row */
    size_t count;
    size_t size;
    bool has_old_names; /* the box has names of this query from before this batch */
    int64_t next_seq;
};

static bool is_full(const struct row_source *rows)
{
    return rows->count == BATCH_ROWS || rows->size >= BATCH_BYTES;
}

static void add_name(struct row_source *rows, const struct name *name)
{
    rows->names[rows->count++] = *name;
    rows->size += name->data.size;
}

static struct message message_of(struct span row)
{
    return (struct message){.format = FORMAT_JSON, .body = body_of(row)};
}

static bool bind_after(const struct row_source *rows, struct span row, struct buffer *to,
                       struct error *error)
{
    struct message message = message_of(row);

    return query_bind(rows->plan->after, &message, to, error) || error_context(error, "--after");
}

static void call(struct row_source *rows, const struct database_link *link,
                 const struct transaction *transaction, int64_t key, struct call *made)
{
    struct source *source = rows->source;

    *made = (struct call){.key = span_of(arena_printf(&source->arena, "after-%016" PRIx64, key)),
                          .arena = &source->arena,
                          .ended = source_call_ended,
                          .context = &rows->outstanding};
    rows->outstanding++;
    database_call(link, transaction, made);
}

static bool reach(struct row_source *rows, struct database_link *link, struct error *error)
{
    struct source *source = rows->source;

    return database_reach(&rows->plan->database, source->intake->supervisor, source, link,
                          &source->arena, error);
}

static bool call_afters(struct row_source *rows, struct call *calls, struct error *error)
{
    struct source *source = rows->source;
    SCOPED_BUFFER statements = {0};
    struct database_link link;
    struct error cause;

    if (!reach(rows, &link, error))
        return false;
    struct row_removal removal = {.query = rows->plan->query->text,
                                  .fields = query_fields(rows->plan->after, &source->arena)};
    for (size_t i = 0; i < rows->count; i++, statements.size = 0) {
        removal.row = rows->names[i].data;
        if (bind_after(rows, rows->names[i].data, &statements, &cause))
            call(rows, &link,
                 &(struct transaction){buffer_span(&statements), .timeout = UNSET,
                                       .removal = removal},
                 rows->names[i].seq, &calls[i]);
        else
            calls[i].outcome = (struct outcome){
                OUTCOME_BAD, .reason = arena_copy(&source->arena, span_of(cause.text))};
    }
    source_await(source, &rows->outstanding);
    return true;
}

/* Steps 2 and 3. */
static bool run_afters(struct row_source *rows, struct error *error)
{
    struct source *source = rows->source;
    struct journal *journal = source->intake->journal;
    struct call *calls = arena_take(&source->arena, rows->count * sizeof *calls);
    size_t count = rows->count;

    if (count == 0 || !call_afters(rows, calls, error))
        return count == 0;
    rows->count = rows->size = 0;
    journal_begin(journal);
    for (size_t i = 0; i < count; i++)
        if (calls[i].outcome.kind == OUTCOME_OK)
            name_delete(journal, &rows->names[i]);
    bool ok = journal_commit(journal, error);
    for (size_t i = 0; ok && i < count; i++)
        if ((ok = source_check_call(source, &calls[i], error)) &&
            calls[i].outcome.kind != OUTCOME_OK)
            source_complain(source, STATUS_IO,
                            "row %.*s: is in the box, but --after failed: %.*s; later runs retry "
                            "only that",
                            SPAN_ARGS(span_after(rows->names[i].key, strlen(rows->prefix))),
                            SPAN_ARGS(calls[i].outcome.reason));
    return ok;
}

/* Takes up the next of the names that earlier runs have left. */
static bool recover(struct row_source *rows, struct error *error)
{
    struct source *source = rows->source;
    struct journal *journal = source->intake->journal;
    struct name name = rows->recovered;

    while (!is_full(rows) &&
           (name_next(journal, &name, &source->arena) ||
            name_next_key(journal, &name, &source->arena)) &&
           span_starts(name.key, span_of(rows->prefix))) {
        add_name(rows, &name);
        rows->recovered = name;
    }
    if (rows->count > 0) {
        struct span key = arena_copy(&source->arena, rows->recovered.key);
        rows->key.size = 0;
        buffer_add(&rows->key, key);
        rows->recovered.key = buffer_span(&rows->key);
    }
    return journal_check(journal, error);
}

static bool run_query(struct row_source *rows, struct error *error)
{
    struct source *source = rows->source;
    struct message none = message_of(SPAN("{}"));
    SCOPED_BUFFER statement = {0};
    struct database_link link;
    struct call query;
    bool ok = query_bind(rows->plan->query, &none, &statement, error) && reach(rows, &link, error);

    if (ok)
        call(rows, &link,
             &(struct transaction){buffer_span(&statement), UNSET, .rows_fd = rows->scratch}, 0,
             &query);
    source_await(source, &rows->outstanding);
    return ok && source_check_call(source, &query, error) &&
           (query.outcome.kind == OUTCOME_OK ||
            error_set(error, STATUS_MALFORMED, "--sql: %.*s", SPAN_ARGS(query.outcome.reason))) &&
           (lseek(rows->scratch, 0, SEEK_SET) == 0 || error_system(error, "its rows"));
}

/* Makes a row's name. Fails if --after could not be run for the row, which is then not taken. */
static bool name_row(struct row_source *rows, struct span row, struct name *name,
                     struct error *error)
{
    struct source *source = rows->source;
    struct message message = message_of(row);
    struct buffer bytes = {0};
    struct span key = {0};
    bool ok = (expression_key(rows->plan->key, &message, &source->arena, &key, error) ||
               error_context(error, "--key-from")) &&
              bind_after(rows, row, &bytes, error);

    bytes.size = 0;
    buffer_add_text(&bytes, rows->prefix);
    buffer_add(&bytes, key);
    *name = (struct name){NAME_SOURCE, arena_keep(&bytes, &source->arena), .seq = rows->next_seq++,
                          .data = arena_copy(&source->arena, row)};
    return ok;
}

/*
 * Whether this row has been suspended before as one that kills the run. Without --after, the query
 * may return it at every look, so the box remembers it and suspends it only once.
 */
static bool is_already_aside(struct source *source, uint64_t identity)
{
    if (suspects_judge(&source->suspects, identity) != SUSPICION_SET_ASIDE)
        return false;
    struct span key = name_source_key(
        SOURCE_RECORD_KEPT, span_of(arena_printf(&source->arena, "%016" PRIx64, identity)),
        &source->arena);

    if (name_find(source->intake->journal, NAME_SOURCE, key, &(struct name){0}, &source->arena))
        return true;
    source_remember(source, (struct name){NAME_SOURCE, .key = key});
    return false;
}

static void take_row(struct row_source *rows, struct span row)
{
    struct source *source = rows->source;
    const char *from = source->options.from;
    struct body body = body_of(row);
    struct input input = {
        .source = from, .fd = -1, .consumed = rows->plan->after, .size = -1, .body = &body};
    uint64_t identity = random_digest(rows->identity, row);
    struct name name = {.data = row};
    struct error cause;

    if (!source_admits(source, identity) ||
        (!rows->plan->after && is_already_aside(source, identity)))
        return;
    if (rows->plan->after && !name_row(rows, row, &name, &cause))
        source_complain(source, STATUS_ATTENTION, "%s: a row is left where it is: %s", from,
                        cause.text);
    else if (rows->has_old_names && name_find(source->intake->journal, NAME_SOURCE, name.key,
                                              &(struct name){0}, &source->arena))
        rows->size += row.size;
    else if (source_read(source, &input, identity, &cause))
        add_name(rows, &name);
    else
        source_complain(source, cause.status, "%s", cause.text);
}

static bool take_rows(struct row_source *rows, struct error *error)
{
    struct source *source = rows->source;
    size_t most = source_batch_size(source, SIZE_MAX);
    struct name first = {NAME_SOURCE, .key = span_of(rows->prefix)};

    /* Usually the box has no names for this query, and then no row need be looked up. */
    rows->has_old_names =
        rows->plan->after && (name_find(source->intake->journal, NAME_SOURCE, first.key,
                                        &(struct name){0}, &source->arena) ||
                              (name_next_key(source->intake->journal, &first, &source->arena) &&
                               span_starts(first.key, span_of(rows->prefix))));
    /* Give the rows consecutive keys, so that they share pages in the database's own table. */
    rows->next_seq = random_id() / 2 + 1;
    while (!is_full(rows) && rows->source->suspects.inputs < most) {
        if (!lines_next_upto(&rows->lines, SIZE_MAX, error))
            return false;
        if (rows->lines.ended)
            break;
        take_row(rows, rows->lines.part);
    }
    for (size_t i = 0; rows->plan->after && i < rows->count; i++)
        source_remember(rows->source, rows->names[i]);
    return true;
}

static bool take(struct source *source, struct error *error)
{
    struct row_source *rows = source->own;
    bool held = true;

    /*
     * Only one run may take the rows. Otherwise two could see the same row, and the slower would
     * find its name already forgotten, and take it again.
     */
    if (rows->stage == ROWS_RESTING && rows->plan->after) {
        if (!source_lease(source, span_of(rows->prefix), &held, error))
            return false;
        rows->recovered = (struct name){NAME_SOURCE, span_of(rows->prefix), .ref = INT64_MAX};
        rows->stage = held ? ROWS_RECOVERING : ROWS_RESTING;
    }
    if (rows->stage == ROWS_RECOVERING && !recover(rows, error))
        return false;
    if (!held || rows->count > 0)
        return true;
    if (rows->stage != ROWS_READING) {
        stream_release(&rows->file.stream);
        rows->file = stream_of_file(rows->scratch);
        rows->lines = (struct lines){.stream = &rows->file.stream};
        rows->stage = ROWS_READING;
        if (!run_query(rows, error))
            return false;
    }
    return take_rows(rows, error);
}

static bool acknowledge(struct source *source, bool called_off, struct error *error)
{
    struct row_source *rows = source->own;

    (void)called_off;
    if (rows->plan->after && !run_afters(rows, error))
        return false;
    rows->count = rows->size = 0;
    if (rows->stage == ROWS_READING && rows->lines.ended)
        rows->stage = ROWS_RESTING;
    if (rows->stage == ROWS_RESTING)
        source_end_poll(source);
    return true;
}

static bool open_rows(struct source *source, struct error *error)
{
    struct row_source *rows = source->own;

    rows->source = source;
    rows->plan = source->plan;
    struct span identity =
        span_of(arena_printf(&source->arena, "%s\n%s", rows->plan->database.name, given.sql));
    rows->identity = random_digest(0, identity);
    SHA256Data((const uint8_t *)identity.data, identity.size, rows->prefix);
    struct span prefix = name_source_key(SOURCE_RECORD_ROW, span_of(rows->prefix), &source->arena);
    memcpy(rows->prefix, prefix.data, prefix.size);
    rows->prefix[prefix.size] = '\0';
    return source_open_scratch(source, &rows->scratch, error);
}

static void close_rows(struct source *source)
{
    struct row_source *rows = source->own;

    file_close(&rows->scratch);
    stream_release(&rows->file.stream);
    buffer_release(&rows->key);
}

static bool is_chosen(const struct source_options *options)
{
    return options->from && database_is_named(options->from);
}

static bool check_options(const struct source *source, const struct intake_options *intake,
                          struct error *error)
{
    if (!given.sql)
        return error_set(error, STATUS_USAGE, "--from a database needs --sql QUERY");
    if (intake->key)
        return error_set(error, STATUS_USAGE,
                         "-k would give every row the same key, so all but the first would be "
                         "repeats; use --key-from");
    return intake->key_from || !(given.after || source->options.follow) ||
           error_set(
               error, STATUS_USAGE,
               "%s needs --key-from EXPR, so that a row which is read twice is stored only once",
               given.after ? "--after" : "-f");
}

/*
 * With --after, --key-from is taken out of `intake`, and used only for the rows' names. The key
 * guards just the gap between the commit and --after, and must not be remembered beyond it.
 */
static bool compile(struct source *source, struct intake_options *intake, struct arena *arena,
                    struct error *error)
{
    struct row_plan *plan = arena_new(arena, sizeof *plan);

    source->plan = plan;
    if (!database_open(&plan->database, source->options.from, NULL, arena, error) ||
        !check_options(source, intake, error))
        return false;
    if (!(plan->query = query_compile(given.sql, plan->database.dialect, arena, error)))
        return error_context(error, "--sql");
    if (plan->query->next || plan->query->parameters)
        return error_set(error, STATUS_MALFORMED, "--sql: must be one query, with no :name in it");
    if (!given.after)
        return true;
    if (!(plan->after = query_compile(given.after, plan->database.dialect, arena, error)))
        return error_context(error, "--after");
    plan->key = expression_compile(span_of(intake->key_from), arena, error);
    intake->key_from = NULL;
    return plan->key || error_context(error, "--key-from");
}

const struct source_type database_source = {"--from",
                                            is_chosen,
                                            {option_rows, &given},
                                            "--from, with a database",
                                            sizeof(struct row_source),
                                            .polls = true,
                                            .compile = compile,
                                            .open = open_rows,
                                            .take = take,
                                            .acknowledge = acknowledge,
                                            .close = close_rows};
