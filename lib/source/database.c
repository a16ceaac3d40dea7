/*
 * How rows are taken exactly once. Each step is durable before the next begins:
 *
 *     1. one commit, with the messages and a NAME_SOURCE for each row, under its key;
 *     2. --after for each, once: its key in the database's own table is the name's `seq`;
 *     3. a commit that forgets the names.
 *
 * A run first finishes these steps for any names that are left, and only then asks for rows. So a
 * row whose key still has a name is one that is in the box, and any other row is a new one.
 */
#include "source/source.h"

#include "base/memory.h"
#include "base/random.h"
#include "format/lines.h"
#include "intake/input.h"
#include "journal/name.h"

#include <inttypes.h>
#include <sha2.h>
#include <unistd.h>

enum { BATCH_ROWS = 1024, BATCH_BYTES = 2 << 20 };

struct batch {
    struct source *source;
    char prefix[sizeof "row:" + SHA256_DIGEST_STRING_LENGTH]; /* of this query's names */
    struct name names[BATCH_ROWS];                            /* their data is the row */
    size_t count;
    size_t size;
};

static bool is_full(const struct batch *batch)
{
    return batch->count == BATCH_ROWS || batch->size >= BATCH_BYTES;
}

static void add_name(struct batch *batch, const struct name *name)
{
    batch->names[batch->count++] = *name;
    batch->size += name->data.size;
}

static struct message message_of(struct span row)
{
    return (struct message){.format = FORMAT_JSON, .body = body_of(row)};
}

static bool bind_after(const struct source *source, struct span row, struct buffer *to,
                       struct error *error)
{
    struct message message = message_of(row);

    return query_bind(source->plan->after, &message, to, error) || error_context(error, "--after");
}

static void call(struct source *source, const struct database_link *link,
                 const struct transaction *transaction, int64_t key, struct call *made)
{
    *made = (struct call){.key = span_of(arena_printf(&source->arena, "after-%016" PRIx64, key)),
                          .arena = &source->arena,
                          .ended = source_call_ended,
                          .context = source};
    source->outstanding++;
    database_call(link, transaction, made);
}

static bool reach(struct source *source, struct database_link *link, struct error *error)
{
    return database_reach(&source->plan->database, &source->supervisor, source, link,
                          &source->arena, error);
}

static bool call_afters(struct batch *batch, struct call *calls, struct error *error)
{
    struct source *source = batch->source;
    struct buffer statements = {0};
    struct database_link link;
    struct error cause;

    if (!reach(source, &link, error))
        return false;
    for (size_t i = 0; i < batch->count; i++, statements.size = 0) {
        if (bind_after(source, batch->names[i].data, &statements, &cause))
            call(source, &link, &(struct transaction){buffer_span(&statements), UNSET, false, 0},
                 batch->names[i].seq, &calls[i]);
        else
            calls[i].outcome = (struct outcome){
                OUTCOME_BAD, .reason = arena_copy(&source->arena, span_of(cause.text))};
    }
    buffer_release(&statements);
    source_await(source);
    return true;
}

/* Steps 2 and 3. */
static bool finish_batch(struct batch *batch, struct error *error)
{
    struct source *source = batch->source;
    struct journal *journal = source->intake->journal;
    struct call *calls = arena_take(&source->arena, batch->count * sizeof *calls);
    size_t count = batch->count;

    if (count == 0 || !call_afters(batch, calls, error))
        return count == 0;
    batch->count = batch->size = 0;
    journal_begin(journal);
    for (size_t i = 0; i < count; i++)
        if (calls[i].outcome.kind == OUTCOME_OK)
            name_delete(journal, &batch->names[i]);
    bool ok = journal_commit(journal, error);
    for (size_t i = 0; ok && i < count; i++)
        if ((ok = source_check_call(source, &calls[i], error)) &&
            calls[i].outcome.kind != OUTCOME_OK)
            source_complain(source, STATUS_IO,
                            "row %.*s: is in the box, but --after failed: %.*s; later runs retry "
                            "only that",
                            SPAN_ARGS(span_after(batch->names[i].key, strlen(batch->prefix))),
                            SPAN_ARGS(calls[i].outcome.reason));
    return ok;
}

static bool recover(struct batch *batch, struct error *error)
{
    struct source *source = batch->source;
    struct journal *journal = source->intake->journal;
    struct name name = {NAME_SOURCE, span_of(batch->prefix), .ref = INT64_MAX};
    struct buffer key = {0};
    bool ok = true;

    while (ok &&
           (name_next(journal, &name, &source->arena) ||
            name_next_key(journal, &name, &source->arena)) &&
           span_starts(name.key, span_of(batch->prefix))) {
        add_name(batch, &name);
        if (!is_full(batch))
            continue;
        struct buffer last = {0};
        buffer_add(&last, name.key);
        ok = finish_batch(batch, error);
        arena_reset(&source->arena);
        buffer_release(&key);
        key = last;
        name.key = buffer_span(&key);
    }
    ok = ok && journal_check(journal, error) && finish_batch(batch, error);
    buffer_release(&key);
    return ok;
}

static bool run_query(struct source *source, struct error *error)
{
    struct message none = message_of(SPAN("{}"));
    struct buffer statement = {0};
    struct database_link link;
    struct call query;
    bool ok =
        query_bind(source->plan->query, &none, &statement, error) && reach(source, &link, error);

    if (ok)
        call(source, &link,
             &(struct transaction){buffer_span(&statement), UNSET, false, source->scratch}, 0,
             &query);
    buffer_release(&statement);
    source_await(source);
    return ok && source_check_call(source, &query, error) &&
           (query.outcome.kind == OUTCOME_OK ||
            error_set(error, STATUS_MALFORMED, "--sql: %.*s", SPAN_ARGS(query.outcome.reason))) &&
           (lseek(source->scratch, 0, SEEK_SET) == 0 || error_system(error, "its rows"));
}

/* A row is taken only if --after will be able to run for it. */
static bool name_row(struct batch *batch, struct span row, struct name *name, struct error *error)
{
    struct source *source = batch->source;
    struct message message = message_of(row);
    struct buffer bytes = {0};
    struct span key = {0};
    bool ok = (expression_key(source->plan->key, &message, &source->arena, &key, error) ||
               error_context(error, "--key-from")) &&
              bind_after(source, row, &bytes, error);

    bytes.size = 0;
    buffer_add_text(&bytes, batch->prefix);
    buffer_add(&bytes, key);
    *name = (struct name){NAME_SOURCE, arena_keep(&bytes, &source->arena), .seq = random_id(),
                          .data = arena_copy(&source->arena, row)};
    return ok;
}

static void take_row(struct batch *batch, struct span row)
{
    struct source *source = batch->source;
    const char *from = source->plan->options.from;
    struct body body = body_of(row);
    struct input input = {.source = from, .fd = -1, .size = -1, .body = &body};
    struct name name = {.data = row};
    struct error cause;

    if (source->plan->after && !name_row(batch, row, &name, &cause))
        source_complain(source, STATUS_ATTENTION, "%s: a row is left where it is: %s", from,
                        cause.text);
    else if (source->plan->after && name_find(source->intake->journal, NAME_SOURCE, name.key,
                                              &(struct name){0}, &source->arena))
        batch->size += row.size;
    else if (input_read(source->intake, &input, &cause))
        add_name(batch, &name);
    else
        source_complain(source, cause.status, "%s", cause.text);
}

static bool commit_batch(struct batch *batch, struct error *error)
{
    struct source *source = batch->source;
    bool guarded = source->plan->after && batch->count > 0;
    bool ok =
        intake_commit_names(source->intake, batch->names, guarded ? batch->count : 0, error) &&
        (!guarded || finish_batch(batch, error));

    batch->count = batch->size = 0;
    arena_reset(&source->arena);
    return ok;
}

static bool take_rows(struct batch *batch, struct error *error)
{
    struct file_stream file = stream_of_file(batch->source->scratch);
    struct lines lines = {.stream = &file.stream};
    bool ok;

    while ((ok = lines_next_upto(&lines, SIZE_MAX, error)) && !lines.ended) {
        take_row(batch, lines.part);
        if (is_full(batch) && (!(ok = commit_batch(batch, error)) || source_is_over(batch->source)))
            break;
    }
    stream_release(&file.stream);
    return ok && commit_batch(batch, error);
}

bool source_take_rows(struct source *source, struct error *error)
{
    const struct source_plan *plan = source->plan;
    struct span identity =
        span_of(arena_printf(&source->arena, "%s\n%s", plan->database.name, plan->options.sql));
    struct batch batch = {source, "row:", .count = 0};
    bool held = true;

    SHA256Data((const uint8_t *)identity.data, identity.size, batch.prefix + strlen("row:"));
    /* Two runs could both see a row, and the slower find its name already forgotten. */
    struct span lease = span_of(arena_printf(&source->arena, "taking:%s", batch.prefix));
    if (plan->after &&
        !(source_lease(source, lease, &held, error) && (!held || recover(&batch, error))))
        return false;
    return !held || (run_query(source, error) && take_rows(&batch, error));
}
