#include <inttypes.h>

#include "format/filetype.h"
#include "intake/reading.h"

void record_forget(struct reading *reading)
{
    reading->written = 0;
    reading->gathered.size = 0;
}

static bool note_parcel(struct reading *reading, bool ok)
{
    reading->unsound |= !ok;
    return ok;
}

/* A pipe that is followed has no end to make progress towards. */
static void show_progress(struct reading *reading, int64_t bytes)
{
    const struct input *input = reading->input;
    struct progress *progress = &reading->progress;

    if (input->reached)
        *input->reached += bytes;
    if (reading->splitting.live || !progress_add(progress, bytes))
        return;
    progress_show_file(progress, input->path ? input->path : "stdin", reading->gauge);
}

static bool write_part(struct reading *reading, struct span part, struct error *error)
{
    /*
     * If this record fails, everything uncommitted is rolled back with it. So first commit the
     * records before it.
     */
    if (reading->written == 0 && reading->splitting.live && !reading_commit(reading, error))
        return false;
    if (reading->written == 0)
        sniffer_init(reading->sniffer);
    sniffer_feed(reading->sniffer, part);
    reading->written += (int64_t)part.size;
    show_progress(reading, (int64_t)part.size);
    return limit_check(LIMIT_BODY, reading->written, error) &&
           note_parcel(reading, parcel_write(reading->parcel, part, error));
}

bool record_write(struct splitting *splitting, struct span part, int64_t line, struct error *error)
{
    struct reading *reading = (struct reading *)splitting;
    /*
     * With --map, the parts are gathered in memory. Bytes that the parcel has been given could not
     * be replaced by the map's result.
     */
    bool gather = reading->recipe->map != NULL;
    int64_t size = reading->written + (int64_t)(reading->gathered.size + part.size);

    if ((gather || (reading->splitting.splitter && !reading->splitting.live)) &&
        !limit_check(LIMIT_PARSED, size, error))
        return record_blame(line, error);
    if (gather)
        buffer_add(&reading->gathered, part);
    return gather || write_part(reading, part, error) || record_blame(line, error);
}

/* Starts a record's draft, with all of its body. */
static bool assemble(struct reading *reading, const struct record *record,
                     struct new_message *draft, struct error *error)
{
    struct message *message = &draft->message;

    *draft = reading->draft;
    message->body = body_of(record->bytes);
    message->line = record->line;
    message->columns = record->is_csv;
    message->was_line = record->is_line;
    if (reading_has_input(reading))
        message->record = reading->records + 1;
    if (record->envelope)
        content_from_envelope(reading, record->envelope, message);
    if (reading_is_one_record(reading))
        content_from_refused(reading, message);
    if (reading->written == 0 && reading->gathered.size == 0)
        return true;
    if (!record_write(&reading->splitting, record->bytes, record->line, error))
        return false;
    message->body = body_of(buffer_span(&reading->gathered));
    return reading->written == 0 ||
           note_parcel(reading, parcel_written(reading->parcel, &message->body, error));
}

/* Returns a body's format. If the body was written in parts, the sniffer has already seen them. */
static enum format sniff(struct reading *reading, const struct body *body)
{
    if (reading->written == 0) {
        sniffer_init(reading->sniffer);
        sniffer_feed(reading->sniffer, (struct span){body->bytes, (size_t)body->size});
    }
    return sniffer_finish(reading->sniffer);
}

static bool add_to_parcel(struct reading *reading, const struct new_message *draft,
                          struct error *error)
{
    return limit_check(LIMIT_BODY, draft->message.body.size, error) &&
           note_parcel(reading, reading->written > 0
                                    ? parcel_add_written(reading->parcel, draft, error)
                                    : parcel_add(reading->parcel, draft, error));
}

static bool store(struct reading *reading, const struct new_message *draft, struct error *error)
{
    if (!add_to_parcel(reading, draft, error))
        return record_blame(draft->message.line, error);
    show_progress(reading, reading->written > 0 ? 0 : draft->message.body.size);
    reading->records++;
    *(draft->refusal.size > 0 ? &reading->refused : &reading->published) += 1;
    record_forget(reading);
    return true;
}

static bool store_refused(struct reading *reading, struct new_message draft,
                          const struct record *record, const struct error *reason,
                          struct error *error)
{
    SCOPED_BUFFER options = {0};

    reading_pack(reading, record, &options);
    draft.message.key = draft.port = (struct span){0};
    draft.refusal = span_of(reason->text);
    draft.refusal_options = buffer_span(&options);
    /* A staged parcel is not announced, so the refusal is reported here. */
    if (reading->intake->staged) {
        error_notice("%s", reason->text);
        intake_raise(reading->intake, STATUS_ATTENTION);
    }
    return store(reading, &draft, error);
}

static bool refuse(struct reading *reading, const struct record *record, struct new_message *draft,
                   struct error *error)
{
    struct message *message = &draft->message;

    record_blame(message->line, error);
    error->status = STATUS_MALFORMED;
    if (reading->recipe->options.strict)
        return false;
    struct error reason = *error;
    reading_blame(reading, &reason);
    if (record->is_csv) {
        reading->scratch.size = 0;
        buffer_add(&reading->scratch, record->header);
        buffer_add(&reading->scratch, record->rows);
        message->body = body_of(buffer_span(&reading->scratch));
        message->format = FORMAT_TEXT;
        message->columns = false;
    }
    return store_refused(reading, *draft, record, &reason, error);
}

bool record_refuse(struct splitting *splitting, const struct record *record, struct error *error)
{
    struct reading *reading = (struct reading *)splitting;
    struct new_message draft;

    if (!assemble(reading, record, &draft, error))
        return false;
    draft.message.format = sniff(reading, &draft.message.body);
    return refuse(reading, record, &draft, error);
}

/* Makes the rest of a stream the body of a message, just as it is. */
static bool write_rest(struct reading *reading, struct stream *stream, struct message *message,
                       struct error *error)
{
    struct span part;

    do
        if (!stream_next(stream, &part, error) ||
            (part.size > 0 && !write_part(reading, part, error)))
            return false;
    while (part.size > 0);
    message->format = sniff(reading, &message->body);
    return true;
}

bool record_refuse_input(struct reading *reading, struct stream *stream, const struct error *reason,
                         struct error *error)
{
    struct new_message draft = reading->draft;

    return write_rest(reading, stream, &draft.message, error) &&
           store_refused(reading, draft, NULL, reason, error);
}

bool record_leave_out(struct reading *reading, struct stream *stream, struct error *error)
{
    /* It has none of the port, key, delay and expiry that were meant for the chosen members. */
    struct new_message draft = {.message = reading->draft.message, .user = reading->draft.user};

    draft.message.type = SPAN(TYPE_LEFT_OUT);
    draft.message.key = draft.message.asker = (struct span){0};
    if (!write_rest(reading, stream, &draft.message, error) ||
        !add_to_parcel(reading, &draft, error))
        return false;
    parcel_count_records(reading->parcel, 0);
    reading->left_out++;
    record_forget(reading);
    return true;
}

static bool begins_as_object(struct span start)
{
    start = scan_trim(utf8_skip_bom(start));
    return span_starts(start, SPAN("{")) &&
           span_starts(scan_trim(span_after(start, 1)), SPAN("\""));
}

/*
 * Whether a body has a JSON value on each line that is not blank, and has at least one such line.
 */
static bool is_json_lines(const struct body *body, bool *result, struct error *error)
{
    struct body_stream from = stream_of_body(body);
    struct lines lines = {.stream = &from.stream};
    struct sniffer sniffer;
    struct error ignored;
    bool ok;

    *result = false;
    while ((ok = lines_next(&lines, error)) && !lines.ended) {
        if (!lines.continued && !lines.unfinished && scan_trim(lines.part).size == 0)
            continue;
        if (!lines.continued)
            sniffer_init(&sniffer);
        sniffer_feed(&sniffer, lines.part);
        if (lines.unfinished)
            continue;
        sniffer_finish(&sniffer);
        if (!(*result = sniffer_check(&sniffer, FORMAT_JSON, &ignored)))
            break;
    }
    stream_release(&from.stream);
    return ok;
}

/* Broken JSON must not pass as text, or it would be routed as if it had no fields. */
static bool check_meant_as_json(struct reading *reading, const struct message *message,
                                struct error *error)
{
    bool is_named = !reading->recipe->options.through &&
                    names_have_extension(reading->splitting.file_name, ".json");
    SCOPED_BUFFER scratch = {0};
    struct span start = {0};
    bool is_lines;

    if (message->body.size > 0 && !body_part(&message->body, 0, &scratch, &start, error))
        return false;
    if (!is_named && !begins_as_object(start))
        return true;
    if (!is_json_lines(&message->body, &is_lines, error))
        return false;
    if (is_lines || sniffer_check(reading->sniffer, FORMAT_JSON, error))
        return true;
    struct error cause = *error;
    return error_set(error, STATUS_MALFORMED, "%s; %s", cause.text,
                     message->format == FORMAT_BINARY
                         ? "--encoding NAME converts it, and --format binary stores it as it is"
                         : "--format text stores it as it is");
}

static bool find_format(struct reading *reading, const struct record *record,
                        struct message *message, struct error *error)
{
    const struct recipe *recipe = reading->recipe;
    bool is_known = record->is_json || record->is_xml || record->envelope;

    if (record->is_json || record->is_xml)
        message->format = record->is_json ? FORMAT_JSON : FORMAT_XML;
    else if (!record->envelope)
        message->format = sniff(reading, &message->body);
    if (!recipe->insists)
        return is_known || (sniffer_check_depth(reading->sniffer, error) &&
                            (message->format == FORMAT_JSON || reading->splitting.splitter ||
                             check_meant_as_json(reading, message, error)));
    if (is_known)
        sniff(reading, &message->body);
    if (!sniffer_check(reading->sniffer, recipe->format, error))
        return false;
    message->format = recipe->format;
    return true;
}

/*
 * Puts the sender's prefix before a message's key. The records of a request would all share the
 * request's key, so each also gets its own number.
 */
static void prefix_key(struct reading *reading, struct message *message)
{
    struct buffer *key = &reading->scratch;

    key->size = 0;
    buffer_add(key, reading->input->key_prefix);
    buffer_add(key, message->key);
    if (reading_has_input(reading) && !reading->recipe->key_from)
        buffer_printf(key, "#%" PRId64, reading->published + 1);
    message->key = buffer_span(key);
}

bool record_add(struct splitting *splitting, const struct record *record, struct error *error)
{
    struct reading *reading = (struct reading *)splitting;
    const struct recipe *recipe = reading->recipe;
    struct new_message draft;
    struct message *message = &draft.message;

    if (!assemble(reading, record, &draft, error))
        return false;
    bool good =
        find_format(reading, record, message, error) &&
        (!reading->splitting.splitter || limit_check(LIMIT_PARSED, message->body.size, error));
    if (message->format == FORMAT_BINARY && reading->splitting.splitter && !record->envelope &&
        !reading->splitting.lines.ends_in_nul &&
        !(recipe->insists && recipe->format == FORMAT_BINARY)) {
        good = record_is_not_text(error);
        if (!reading->splitting.live)
            return record_blame(message->line, error);
    }
    if (good && (!recipe->evaluates || content_evaluate(reading, message, error))) {
        if (reading->input->key_prefix.size > 0) {
            if (!limit_check(LIMIT_KEYS, reading->published + 1, error))
                return false;
            prefix_key(reading, message);
        }
        return store(reading, &draft, error);
    }
    /*
     * A line from a pipe cannot be left in its source, so it is suspended even if it is only past a
     * limit.
     */
    if (error->status == STATUS_MALFORMED ||
        (error->status == STATUS_ATTENTION && reading->splitting.live))
        return refuse(reading, record, &draft, error);
    return record_blame(message->line, error);
}
