#include "expr/value.h"

#include "base/clock.h"
#include "expr/operand.h"
#include "value/json.h"
#include "value/utf8.h"

struct value value_of_json(struct span json, struct arena *arena)
{
    json = json_trim(json);
    switch (json.size > 0 ? json.data[0] : 'n') {
    case 'n':
        return (struct value){.kind = VALUE_NULL};
    case 't':
    case 'f':
        return (struct value){.kind = VALUE_BOOL, .text = json};
    case '"':
        return value_of_text(json_unquote(json, arena));
    case '[':
        return (struct value){.kind = VALUE_ARRAY, .text = json};
    case '{':
        return (struct value){.kind = VALUE_OBJECT, .text = json};
    default:
        return (struct value){.kind = VALUE_NUMBER, .text = json};
    }
}

bool value_open_items(struct value *value, struct arena *arena, struct error *error)
{
    const struct message *message = value->message;
    struct span bytes;

    if (value->kind != VALUE_MESSAGE)
        return true;
    if (message->format == FORMAT_BINARY)
        return error_set(
            error, STATUS_ATTENTION,
            "the body is binary, not text; mbox-put --encoding converts text to UTF-8");
    if (!body_load(&message->body, arena, &bytes, error))
        return false;
    if (message->format == FORMAT_JSON) {
        *value = value_of_json(bytes, arena);
        value->columns = message->columns && operand_is_container(*value);
    } else {
        bytes = message->format == FORMAT_XML ? utf8_skip_bom(bytes) : bytes;
        bytes.size -= bytes.size > 0 && bytes.data[bytes.size - 1] == '\n';
        *value = value_of_text(bytes);
    }
    return true;
}

bool value_open(struct value *value, struct arena *arena, struct error *error)
{
    *value = element_open(*value, arena);
    return value_open_items(value, arena, error);
}

static void add_opened(struct value value, struct buffer *to)
{
    if (value.kind == VALUE_TEXT || value.kind == VALUE_DURATION)
        json_add_string(to, value.text);
    else
        json_add_compact(to, value.kind == VALUE_NULL ? SPAN("null") : value.text);
}

static struct span json_of_opened(struct value value, struct arena *arena)
{
    struct buffer json = {0};

    add_opened(value, &json);
    return arena_keep(&json, arena);
}

bool value_to_text(struct value value, struct arena *arena, struct span *text, struct error *error)
{
    if (!value_open(&value, arena, error) || !operand_check_present(value, error))
        return false;
    *text = operand_is_container(value) ? json_of_opened(value, arena) : value.text;
    return true;
}

bool value_add_json(struct value value, struct buffer *to, struct arena *arena, struct error *error)
{
    if (!value_open(&value, arena, error))
        return false;
    add_opened(value, to);
    return true;
}

bool value_to_bool(struct value value, struct arena *arena, bool *truth, struct error *error)
{
    if (!value_open(&value, arena, error))
        return false;
    *truth = value.kind == VALUE_BOOL && span_equal(value.text, SPAN("true"));
    return value.kind == VALUE_BOOL || value.kind == VALUE_NULL ||
           operand_fault(value, "is not true or false; compare it with something", error);
}

/*
 * A compound key is a JSON array of strings, so that no two different keys have the same spelling.
 */
static bool add_compound(struct value array, struct buffer *to, struct arena *arena,
                         struct error *error)
{
    struct value item;
    struct span key;

    buffer_add_byte(to, '[');
    for (int64_t cursor = 0; value_next_item(array, &cursor, &item, arena);) {
        json_element(to);
        if (item.kind == VALUE_ARRAY) {
            if (!add_compound(item, to, arena, error))
                return false;
        } else {
            if (!value_to_key(item, arena, &key, error))
                return false;
            json_add_string(to, key);
        }
    }
    buffer_add_byte(to, ']');
    return true;
}

/*
 * A database gives bytes as {"$base64": TEXT}. A row's key may be bytes, so that object can be a
 * key.
 */
static bool is_bytes(struct value object, struct arena *arena, struct span *text)
{
    struct span name, member;
    size_t cursor = 0;

    if (!json_next(object.text, &cursor, &name, &member) ||
        !json_string_is(name, SPAN("$base64")) || member.data[0] != '"')
        return false;
    *text = json_unquote(member, arena);
    return !json_next(object.text, &cursor, &name, &member);
}

bool value_to_key(struct value value, struct arena *arena, struct span *key, struct error *error)
{
    struct buffer built = {0};
    struct numeral numeral;
    bool ok = true;

    if (!value_open(&value, arena, error))
        return false;
    switch (value.kind) {
    case VALUE_NULL:
        return error_set(error, STATUS_ATTENTION, "the key is missing or null");
    case VALUE_OBJECT:
        return is_bytes(value, arena, key) ||
               operand_fault(value, "cannot be a key; use a field, or an array of fields", error);
    case VALUE_NUMBER:
        if ((ok = operand_to_numeral(value, &numeral, error)))
            numeral_add_shortest(&built, &numeral);
        break;
    case VALUE_ARRAY:
        ok = add_compound(value, &built, arena, error);
        break;
    default:
        *key = value.text;
        return true;
    }
    *key = arena_keep(&built, arena);
    return ok;
}

bool value_to_message(struct value value, struct arena *arena, struct message *message,
                      struct error *error)
{
    if (!operand_check_present(value, error))
        return false;
    value = value.kind == VALUE_ELEMENT ? value_of_text(element_to_send(value))
                                        : element_open(value, arena);
    if (value.kind == VALUE_MESSAGE) {
        message->format = value.message->format;
        message->columns = value.message->columns;
        message->was_line = value.message->was_line;
        message->body = value.message->body;
    } else {
        bool is_text = value.kind == VALUE_TEXT;
        message->format = is_text ? format_detect(value.text) : FORMAT_JSON;
        message->columns = value.columns;
        message->body = body_of(is_text ? value.text : json_of_opened(value, arena));
    }
    return true;
}

bool value_to_duration(struct value value, struct arena *arena, int64_t *duration,
                       struct error *error)
{
    return value_open(&value, arena, error) &&
           (operand_spells_duration(value, duration) ||
            operand_fault(value, "is not a duration, such as 30s or 2h", error));
}

bool value_to_instant(struct value value, struct arena *arena, int64_t *instant,
                      struct error *error)
{
    return value_open(&value, arena, error) &&
           ((value.kind == VALUE_TEXT && clock_parse_instant(value.text, instant)) ||
            operand_fault(value,
                          "is not an instant, such as 2027-01-02T09:30:00Z; date(TEXT, FORMAT, "
                          "ZONE) makes one",
                          error));
}

bool value_next_item(struct value value, int64_t *cursor, struct value *item, struct arena *arena)
{
    size_t at = (size_t)*cursor;
    struct span json;

    if (value.kind != VALUE_ARRAY && value.kind != VALUE_ELEMENTS) {
        *item = value;
        *cursor = 1;
        return at == 0 && value.kind != VALUE_NULL;
    }
    if (!json_next(value.text, &at, NULL, &json))
        return false;
    *item = operand_inside(value, json, arena);
    if (value.kind == VALUE_ELEMENTS && item->kind == VALUE_TEXT)
        *item = element_of_text(item->text);
    *cursor = (int64_t)at;
    return true;
}
