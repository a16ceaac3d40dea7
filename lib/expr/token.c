/* The tokens of an expression: space, names, strings and numbers. */
#include "expr/tree.h"

#include "value/json.h"
#include "value/scan.h"

#include <ctype.h>

/* The size of a backslash that joins two lines, with its line end; or 0. */
static size_t continuation(struct span text)
{
    return span_starts(text, SPAN("\\\n")) ? 2 : span_starts(text, SPAN("\\\r\n")) ? 3 : 0;
}

size_t token_space(struct span text, bool in_brackets)
{
    size_t size = 0;

    while (size < text.size) {
        struct span rest = span_after(text, size);
        char byte = rest.data[0];
        if (scan_is_space(byte) && (byte != '\n' || in_brackets))
            size++;
        else if (continuation(rest) > 0)
            size += continuation(rest);
        else if (byte == '#' && in_brackets && size > 0)
            size += span_cut(&rest, '\n').size;
        else
            break;
    }
    return size;
}

bool expression_is_name_byte(char byte)
{
    return byte & 0x80 || isalnum((unsigned char)byte) || byte == '_';
}

struct span token_name(struct span text)
{
    struct span name = {text.data, 0};

    while (name.size < text.size && expression_is_name_byte(text.data[name.size]))
        name.size++;
    return name;
}

bool token_is_quote(struct span text)
{
    return span_starts(text, SPAN("\"")) || span_starts(text, SPAN("'"));
}

/* The size of the JSON escape that a text begins with, or 0. */
static size_t escape_size(struct span text)
{
    struct scan scan;
    struct span escape = {text.data, span_starts(text, SPAN("\\u")) ? 6 : 2};
    size_t used;

    scan_init(&scan);
    scan_feed(&scan, SPAN("\""), &used);
    return escape.size <= text.size && scan_feed(&scan, escape, &used) == SCAN_MORE ? used : 0;
}

/* Spells a string as JSON would, up to its closing quote or a bad escape. Gives where that is. */
static size_t add_as_json(struct span text, struct buffer *json)
{
    char quote = text.data[0];
    size_t at = 1;

    while (at < text.size && text.data[at] != quote) {
        struct span rest = span_after(text, at);
        size_t size = rest.data[0] == '\\' ? escape_size(rest) : 0;
        if (size > 0) {
            buffer_add(json, (struct span){rest.data, size});
        } else if (continuation(rest) > 0) {
            size = continuation(rest);
        } else if (span_starts(rest, SPAN("\\'"))) {
            buffer_add_byte(json, '\'');
            size = 2;
        } else if (rest.data[0] == '\\' && quote == '"') {
            break;
        } else {
            utf8_take(&rest);
            size = text.size - at - rest.size;
            json_add_escaped(json, (struct span){text.data + at, size});
        }
        at += size;
    }
    return at;
}

bool token_string(struct span text, struct arena *arena, size_t *size, struct span *characters,
                  struct error *error)
{
    struct buffer json = {0};

    buffer_add_byte(&json, '"');
    size_t end = add_as_json(text, &json);
    buffer_add_byte(&json, '"');
    *characters = json_unquote(arena_keep(&json, arena), arena);
    *size = end < text.size ? end : 0;
    if (end == text.size)
        return error_set(error, STATUS_MALFORMED, "this string is not closed; add a %c",
                         text.data[0]);
    if (text.data[end] == '\\')
        return error_set(error, STATUS_MALFORMED, "unknown escape; write \\\\ for a backslash");
    ++*size;
    return true;
}

static bool continues_number(struct span text, size_t at)
{
    char byte = text.data[at];
    bool digit_follows = at + 1 < text.size && scan_is_digit(text.data[at + 1]);

    if (byte == '+' || byte == '-')
        return digit_follows && (text.data[at - 1] == 'e' || text.data[at - 1] == 'E');
    return byte == '.' ? digit_follows : expression_is_name_byte(byte);
}

bool token_number(struct span text, size_t *size, struct value *value, struct error *error)
{
    int64_t duration;

    for (*size = 1; *size < text.size && continues_number(text, *size);)
        ++*size;
    *value = (struct value){.kind = VALUE_NUMBER, .text = {text.data, *size}};
    if (json_validate(value->text, error))
        return true;
    value->kind = VALUE_DURATION;
    *size = operand_spells_duration(*value, &duration) ? *size : 0;
    return *size > 0 || error_set(error, STATUS_MALFORMED,
                                  "%.*s is not a number or a duration (ms s m h d); put text in "
                                  "quotes",
                                  SPAN_ARGS(utf8_prefix(value->text, 60)));
}
