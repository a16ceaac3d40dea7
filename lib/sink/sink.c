/* The kinds of destination and their options, and what every sink does with a batch. */
#include "sink/sink.h"

#include "base/file.h"
#include "base/random.h"
#include "publish/settle.h"
#include "value/envelope.h"
#include "value/json.h"

#include <assert.h>
#include <unistd.h>

extern const struct sink_type amqp_sink, amqps_sink, archive_sink, http_sink, https_sink, odbc_sink,
    postgres_sink, postgresql_sink, sftp_sink, sqlite_sink;

static const struct sink_type *const types[] = {
    &file_sink,       &exec_sink,  &archive_sink, &sqlite_sink, &postgres_sink,
    &postgresql_sink, &odbc_sink,  &http_sink,    &https_sink,  &sftp_sink,
    &amqp_sink,       &amqps_sink, NULL};

const struct sink_type *sink_type_of(const char *destination)
{
    for (size_t i = 0; types[i]; i++)
        if (span_starts(span_of(destination), span_of(types[i]->scheme)))
            return types[i];
    return NULL;
}

static bool takes(const struct sink_type *type, const struct option_row *table)
{
    return type && (type->options[0] == table || type->options[1] == table);
}

/*
 * Lists the schemes of the sinks that take a table of options, or of all sinks if `table` is NULL.
 */
static const char *list_schemes(const struct option_row *table, struct arena *arena)
{
    struct buffer list = {0};

    for (size_t i = 0; types[i]; i++)
        if (!table || takes(types[i], table))
            buffer_printf(&list, "%s%s", list.size ? " or " : "", types[i]->scheme);
    return arena_keep(&list, arena).data;
}

void sinks_list_options(struct option_group groups[SINK_MOST_GROUPS], struct arena *arena)
{
    size_t count = 0;

    for (const struct sink_type *const *type = types; *type; type++)
        for (size_t i = 0; i < COUNT_OF((*type)->options) && (*type)->options[i]; i++) {
            const struct sink_type *const *first = types;
            while (!takes(*first, (*type)->options[i]))
                first++;
            if (first != type)
                continue;
            assert(count < SINK_MOST_GROUPS);
            groups[count] =
                (struct option_group){(*type)->options[i], arena_new(arena, (*type)->size)};
            options_clear(groups[count++]);
        }
}

void sinks_keep_options(const struct option_group *groups, struct port *port, struct arena *arena)
{
    struct buffer packed = {0};

    options_pack(groups, &packed);
    port->sink_options = arena_keep(&packed, arena);
}

static void read_options(struct option_group group, const struct port *port, struct arena *arena)
{
    SCOPED_BUFFER others = {0};

    options_clear(group);
    options_unpack((struct option_group[]){group, {0}}, port->sink_options, &others, arena);
}

bool sinks_admit_options(struct port *port, const char *directory, struct arena *arena,
                         struct error *error)
{
    struct option_group groups[SINK_MOST_GROUPS + 1] = {0};

    sinks_list_options(groups, arena);
    for (const struct option_group *group = groups; group->rows; group++) {
        const struct sink_type *const *type = types;
        while (!takes(*type, group->rows))
            type++;
        read_options(*group, port, arena);
        if ((*type)->admit && !(*type)->admit(group->values, directory, arena, error))
            return false;
    }
    sinks_keep_options(groups, port, arena);
    return true;
}

bool sink_open(struct sink *sink, const struct settings *settings, bool backup, struct arena *arena,
               struct error *error)
{
    const struct port *port = &settings->port;
    const char *destination = backup ? port->backup : port->to;
    const struct sink_type *type = sink_type_of(destination);

    if (!type)
        return error_set(error, STATUS_USAGE, "%.*s: no such kind of destination; begin it with %s",
                         (int)strcspn(destination, ":"), destination, list_schemes(NULL, arena));
    *sink = (struct sink){
        .type = type,
        .target = destination + strlen(type->scheme),
        .directory = backup ? port->backup_directory : port->to_directory,
        .policy = settings->policy,
        .framing = port->envelopes ? FRAMING_ENVELOPE : FRAMING_BODY,
        .batch = type == &archive_sink && port->batch != UNSET ? (size_t)port->batch : type->batch,
        .output = OUTPUT_DISCARD};
    sink->compiled = arena_new(arena, type->size);
    for (size_t i = 0; i < COUNT_OF(type->options) && type->options[i]; i++)
        read_options((struct option_group){type->options[i], sink->compiled}, port, arena);
    /* A database's target may be empty: libpq takes an empty URL to mean the default server. */
    if (!*sink->target && !type->keyed)
        return error_set(error, STATUS_USAGE, "%s: nothing follows the colon", destination);
    return !type->open || type->open(sink, arena, error);
}

const struct sink *sink_finisher(struct span scheme)
{
    static struct sink finishers[COUNT_OF(types)];

    for (size_t i = 0; types[i]; i++) {
        finishers[i] = (struct sink){.type = types[i], .batch = types[i]->batch};
        if (span_is(scheme, types[i]->scheme))
            return &finishers[i];
    }
    return NULL;
}

static bool open_both(const struct settings *settings, struct sink sinks[2], struct arena *arena,
                      struct error *error)
{
    return (!settings->port.to || sink_open(&sinks[0], settings, false, arena, error)) &&
           (!settings->port.backup || sink_open(&sinks[1], settings, true, arena, error));
}

/* Options that were given for another destination stay, unused, so that a test can mock a port. */
bool sinks_check_given(const struct settings *settings, struct error *error)
{
    struct option_group groups[SINK_MOST_GROUPS + 1] = {0};
    struct sink sinks[2] = {0};
    SCOPED_ARENA arena = {0};
    bool ok = open_both(settings, sinks, &arena, error);

    if (ok && settings->port.to && settings->port.batch != UNSET && !settings->port.gather &&
        sinks[0].type != &archive_sink && sinks[1].type != &archive_sink)
        return error_set(error, STATUS_USAGE,
                         "--batch is for --gather, or a destination that is archive:");
    sinks_list_options(groups, &arena);
    for (const struct option_group *group = groups; ok && settings->port.to && group->rows;
         group++) {
        read_options(*group, &settings->port, &arena);
        const struct option_row *given = options_given(*group);
        /* A flag only permits something, so a script may give it to all its ports. */
        if (given && given->kind != OPTION_FLAG && !takes(sinks[0].type, group->rows) &&
            !takes(sinks[1].type, group->rows))
            ok = error_set(error, STATUS_USAGE, "--%s is for a destination that is %s", given->name,
                           list_schemes(group->rows, &arena));
    }
    return ok;
}

bool sinks_check_whole(const struct settings *settings, struct journal *journal,
                       struct error *error)
{
    struct sink sinks[2] = {0};
    SCOPED_ARENA arena = {0};
    bool ok = open_both(settings, sinks, &arena, error);

    for (size_t i = 0; ok && i < COUNT_OF(sinks); i++)
        if (sinks[i].type)
            ok = (!sinks[i].type->helper || helper_check(sinks[i].type->helper, error)) &&
                 (!sinks[i].type->check || sinks[i].type->check(&sinks[i], journal, error));
    return ok;
}

enum { WRITE_SIZE = 256 * 1024 };

void key_add(struct buffer *to, uint64_t nonce, int64_t ref, int64_t epoch)
{
    buffer_add_number(to, ref_message(ref));
    buffer_add_byte(to, '-');
    buffer_add_hex(to, random_derive(random_derive(nonce, (uint64_t)ref), (uint64_t)epoch));
}

void batch_end(struct batch *batch, const struct outcome *outcome)
{
    for (size_t i = 0; i < batch->count; i++)
        if (!batch->items[i].outcome)
            batch->items[i].outcome = outcome;
    batch->ended = true;
}

struct outcome *batch_outcome(struct batch *batch, enum outcome_kind kind, const char *format, ...)
{
    struct outcome *outcome = arena_new(&batch->arena, sizeof *outcome);
    SCOPED_BUFFER reason = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    outcome->kind = kind;
    outcome->reason = arena_copy(&batch->arena, buffer_span(&reason));
    return outcome;
}

struct outcome *batch_refusal(struct batch *batch, const struct error *error)
{
    enum status status = error->status;
    bool stalls = status == STATUS_MISSING || status == STATUS_USAGE || status == STATUS_LATER;
    enum outcome_kind kind = status == STATUS_ATTENTION ? OUTCOME_BAD
                             : stalls                   ? OUTCOME_STALLED
                                                        : OUTCOME_FAILED;
    struct outcome *outcome = batch_outcome(batch, kind, "%s", error->text);

    outcome->short_of_room = status == STATUS_LATER;
    return outcome;
}

struct span batch_key(struct batch *batch, const struct item *item)
{
    struct buffer key = {0};

    key_add(&key, item->message->nonce, item->ref, item->epoch);
    return arena_keep(&key, &batch->arena);
}

bool batch_body(struct batch *batch, const struct item *item, struct body *body, int *fd,
                struct error *error)
{
    *body = item->message->body;
    if (batch->sink->framing == FRAMING_BODY)
        return true;
    if ((*fd = command_input_file(batch->supervisor, body->size, error)) >= 0 &&
        batch_write(batch, item, 1, *fd, error)) {
        *body = body_of_file(*fd, 0, lseek(*fd, 0, SEEK_CUR));
        return true;
    }
    file_close(fd);
    return false;
}

static bool empty_into(int fd, struct buffer *bytes, struct error *error)
{
    bool written = file_write(fd, buffer_span(bytes));

    bytes->size = 0;
    return written || error_system(error, "write");
}

/* A newline in JSON is always between tokens, so it can be left out. */
static bool has_line_end(struct span text)
{
    return span_has(text, '\n') || span_has(text, '\r');
}

static void add_without_newlines(struct buffer *to, struct span json)
{
    while (json.size > 0)
        for (struct span line = span_cut(&json, '\n'); line.size > 0;)
            buffer_add(to, span_cut(&line, '\r'));
}

static bool add_body(const struct message *message, bool as_line, struct buffer *to, int fd,
                     struct error *error)
{
    const struct body *body = &message->body;
    bool one_line = as_line && message->format == FORMAT_JSON, ok = true;
    struct buffer scratch = {0};
    struct span part = {0};

    for (int64_t from = 0; ok && from < body->size; from += (int64_t)part.size) {
        if (!(ok = body_part(body, from, &scratch, &part, error)))
            break;
        if (!one_line || !has_line_end(part))
            buffer_add(to, part);
        else if (body->bytes && has_line_end((struct span){part.data, part.size - 1}))
            json_add_compact(to, part);
        else
            add_without_newlines(to, part);
        ok = to->size < WRITE_SIZE || empty_into(fd, to, error);
    }
    if (ok && as_line && (one_line || part.size == 0 || part.data[part.size - 1] != '\n'))
        buffer_add_byte(to, '\n');
    if (scratch.data)
        buffer_release(&scratch);
    return ok;
}

bool item_add(const struct item *item, enum framing framing, const char *box, struct span receipt,
              struct buffer *to, int fd, struct error *error)
{
    if (framing != FRAMING_ENVELOPE)
        return add_body(item->message, framing == FRAMING_LINE, to, fd, error);
    struct envelope envelope = {span_of(box), *item->message, item->attempt, receipt};
    return envelope_add(&envelope, to, fd, error) &&
           (to->size < WRITE_SIZE || empty_into(fd, to, error));
}

bool batch_write(struct batch *batch, const struct item *items, size_t count, int fd,
                 struct error *error)
{
    struct journal *journal = batch->supervisor->journal;
    SCOPED_BUFFER bytes = {0}, receipt = {0};
    bool ok = true;

    for (const struct item *item = items; ok && item < items + count; item++) {
        if (item->outcome)
            continue;
        receipt.size = 0;
        if (batch->sink->leases)
            receipt_add(&receipt, &(struct receipt){item->ref, owner_id(journal), item->attempt});
        enum framing framing = batch->sink->framing;
        if (framing == FRAMING_BODY && batch->sink->type->runs_command && item->message->was_line)
            framing = FRAMING_LINE;
        ok =
            item_add(item, framing, journal_box(journal), buffer_span(&receipt), &bytes, fd, error);
    }
    ok = ok && empty_into(fd, &bytes, error);
    return ok;
}
