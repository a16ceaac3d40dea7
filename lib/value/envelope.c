#include "value/envelope.h"

#include "base/file.h"
#include "value/encoding.h"
#include "value/format.h"
#include "value/json.h"

enum {
    /*
     * How much of a body is encoded at once. It is a multiple of 3, for base64. It is less than
     * body_part gives, so that the next byte can show whether a character would be cut.
     */
    SLICE = 3 * 80 * 1024,
    FLUSH_AT = 256 * 1024,
};

static void add_head(struct buffer *to, struct span box, int64_t id, struct span type)
{
    buffer_add_byte(to, '{');
    json_member_text(to, "box", box);
    json_member_number(to, "id", id);
    json_member_text(to, "type", type);
}

void news_add(struct buffer *to, const char *box, int64_t id, struct span type, bool duplicate)
{
    add_head(to, span_of(box), id, type);
    if (duplicate)
        json_member_raw(to, "duplicate", SPAN("true"));
    buffer_add(to, SPAN("}\n"));
}

/* Adds the start of a part of a body, up to where it can be cut, and gives the count taken. */
static size_t add_slice(enum format format, struct span part, struct json_compactor *compactor,
                        struct buffer *to)
{
    struct span slice = {part.data, MIN(part.size, SLICE)};

    if (format == FORMAT_JSON) {
        json_add_compact_piece(compactor, to, slice);
    } else if (format == FORMAT_BINARY) {
        base64_add(to, slice);
    } else {
        slice = utf8_prefix(part, SLICE);
        json_add_escaped(to, slice);
    }
    return slice.size;
}

static bool flush_if_large(struct buffer *to, int fd, struct error *error)
{
    if (fd == -1 || to->size < FLUSH_AT)
        return true;
    if (!file_write(fd, buffer_span(to)))
        return error_system(error, "writing an envelope");
    to->size = 0;
    return true;
}

static bool add_body(const struct message *message, struct buffer *to, int fd, struct error *error)
{
    struct json_compactor compactor = {0};
    SCOPED_BUFFER scratch = {0};
    struct span part;
    bool may_have_bom = message->format == FORMAT_JSON || message->format == FORMAT_XML;
    bool ok = true;

    for (int64_t from = 0; ok && from < message->body.size;) {
        if (!(ok = body_part(&message->body, from, &scratch, &part, error)))
            break;
        struct span rest = from == 0 && may_have_bom ? utf8_skip_bom(part) : part;
        from += (int64_t)(part.size - rest.size + add_slice(message->format, rest, &compactor, to));
        ok = flush_if_large(to, fd, error);
    }
    return ok;
}

bool envelope_add(const struct envelope *envelope, struct buffer *to, int fd, struct error *error)
{
    const struct message *message = &envelope->message;
    struct span quote = message->format == FORMAT_JSON ? SPAN("") : SPAN("\"");

    add_head(to, envelope->box, message->id, message->type);
    json_member(to, "props");
    message_add_props(message, to);
    json_member_text(to, "format", span_of(format_name(message->format)));
    if (message->columns)
        json_member_raw(to, "columns", SPAN("true"));
    if (message->was_line)
        json_member_raw(to, "line", SPAN("true"));
    json_member_raw(to, "body", quote);
    if (!add_body(message, to, fd, error))
        return false;
    buffer_add(to, quote);
    if (envelope->attempt > 0)
        json_member_number(to, "attempt", envelope->attempt);
    if (envelope->receipt.size > 0)
        json_member_text(to, "receipt", envelope->receipt);
    buffer_add(to, SPAN("}\n"));
    return true;
}

enum envelope_member {
    BOX,
    ID,
    TYPE,
    PROPS,
    FORMAT,
    COLUMNS,
    LINE,
    BODY,
    ATTEMPT,
    RECEIPT,
    MEMBERS
};

static const struct {
    const char *name;
    const char *starts; /* the bytes that its JSON may begin with */
    const char *kind;
} members[MEMBERS] = {
    [BOX] = {"box", "\"", "a string"},
    [ID] = {"id", "0123456789", "a whole number"},
    [TYPE] = {"type", "\"", "a string"},
    [PROPS] = {"props", "{", "an object"},
    [FORMAT] = {"format", "\"", "\"json\", \"xml\", \"text\" or \"binary\""},
    [COLUMNS] = {"columns", "tf", "true or false"},
    [LINE] = {"line", "tf", "true or false"},
    [BODY] = {"body", NULL, NULL},
    [ATTEMPT] = {"attempt", "0123456789", "a whole number"},
    [RECEIPT] = {"receipt", "\"", "a string"},
};

static bool wrong_kind(enum envelope_member member, struct error *error)
{
    return error_set(error, STATUS_MALFORMED, "\"%s\" must be %s", members[member].name,
                     members[member].kind);
}

/*
 * The scan is allowed one more level, since the body is one level down in the envelope, and may
 * itself be as deep as the limit allows.
 */
static bool check_object(struct span text, struct error *error)
{
    struct scan scan;
    size_t used;

    if (!span_starts(text, SPAN("{")))
        return error_set(error, STATUS_MALFORMED, "expected a JSON object");
    if (text.size == 1)
        return error_set(error, STATUS_MALFORMED, "each must be on one line, as jq -c prints it");
    scan_init(&scan);
    scan.depth_limit++;
    enum scan_result result = scan_feed(&scan, text, &used);
    if (result == SCAN_MORE)
        result = scan_finish(&scan);
    if (result == SCAN_DONE)
        return used == text.size || error_set(error, STATUS_MALFORMED, "more follows the object");
    scan_error(&scan, error);
    error->status = STATUS_MALFORMED;
    return error_context(error, "byte %zu", used + 1);
}

/* Finds the JSON of each member. Apart from the body, a null one counts as absent. */
static bool find_members(struct span text, struct span found[MEMBERS], struct error *error)
{
    struct span name, value;

    text = json_trim(text);
    if (!check_object(text, error))
        return false;
    for (size_t cursor = 0; json_next(text, &cursor, &name, &value);) {
        enum envelope_member member = BOX;
        while (member < MEMBERS && !json_string_is(name, span_of(members[member].name)))
            member++;
        if (member == MEMBERS)
            continue;
        if (member != BODY && value.data[0] == 'n')
            value = (struct span){0};
        else if (member != BODY && !strchr(members[member].starts, value.data[0]))
            return wrong_kind(member, error);
        found[member] = value;
    }
    return true;
}

static struct span string_of(struct span json, struct arena *arena)
{
    return json.size > 0 ? json_unquote(json, arena) : json;
}

static bool parse_count(const struct span found[MEMBERS], enum envelope_member member,
                        int64_t *count, struct error *error)
{
    return found[member].size == 0 || span_to_count(found[member], count) ||
           wrong_kind(member, error);
}

bool news_parse(struct span line, struct arena *arena, struct span *box, int64_t *id)
{
    struct span found[MEMBERS] = {0};
    struct error ignored;

    if (!find_members(line, found, &ignored) || !found[BOX].size || !found[TYPE].size ||
        found[BODY].size || found[RECEIPT].size)
        return false;
    *box = json_unquote(found[BOX], arena);
    return span_to_count(found[ID], id);
}

/* The stated "format" is checked, since a filter such as jq may have replaced only the body. */
static bool parse_body(const struct span found[MEMBERS], struct arena *arena,
                       struct message *message, struct error *error)
{
    struct span bytes = found[BODY];
    bool is_string = bytes.data[0] == '"', stated = found[FORMAT].size > 0;

    if (stated && !format_named(json_unquote(found[FORMAT], arena), &message->format))
        return wrong_kind(FORMAT, error);
    if (!is_string || (stated && message->format == FORMAT_JSON)) {
        message->format = FORMAT_JSON;
        message->columns = span_is(found[COLUMNS], "true") && strchr("{[", bytes.data[0]);
    } else if (stated && message->format == FORMAT_BINARY) {
        if (!base64_decode(json_unquote(bytes, arena), arena, &bytes))
            return error_set(error, STATUS_MALFORMED,
                             "a binary \"body\" must be base64; for text, set \"format\" to "
                             "\"text\"");
    } else {
        struct error ignored;
        bytes = json_unquote(bytes, arena);
        if (!stated || !format_check(bytes, message->format, &ignored))
            message->format = format_detect(bytes);
    }
    message->was_line = span_is(found[LINE], "true");
    message->body = body_of(bytes);
    return true;
}

static bool parse_envelope(struct span text, bool receipt_only, struct arena *arena,
                           struct envelope *envelope, struct error *error)
{
    struct span found[MEMBERS] = {0};
    enum envelope_member required = receipt_only ? RECEIPT : BODY;

    if (!find_members(text, found, error))
        return false;
    if (found[required].size == 0)
        return error_set(error, STATUS_MALFORMED, "it has no \"%s\"; mbox-sub prints envelopes",
                         members[required].name);
    *envelope = (struct envelope){
        .box = string_of(found[BOX], arena),
        .message = {.type = string_of(found[TYPE], arena), .own_props = found[PROPS]},
        .receipt = string_of(found[RECEIPT], arena),
    };
    return parse_count(found, ID, &envelope->message.id, error) &&
           parse_count(found, ATTEMPT, &envelope->attempt, error) &&
           (receipt_only || parse_body(found, arena, &envelope->message, error));
}

bool envelope_parse(struct span text, bool receipt_only, struct arena *arena,
                    struct envelope *envelope, struct error *error)
{
    return parse_envelope(text, receipt_only, arena, envelope, error) ||
           error_context(error, "not an envelope");
}
