#include "value/json.h"

#include "base/clock.h"
#include "value/scan.h"

#include <stdlib.h>

/* The short escapes, and what they stand for. */
static const char escape_letters[] = "\"\\bfnrt/";
static const char escape_bytes[] = "\"\\\b\f\n\r\t/";

static void add_escape(struct buffer *to, char byte)
{
    const char *known = byte ? strchr(escape_bytes, byte) : NULL;

    if (known)
        buffer_add(to, (struct span){(char[]){'\\', escape_letters[known - escape_bytes]}, 2});
    else
        buffer_printf(to, "\\u%04x", (unsigned)byte);
}

void json_add_escaped(struct buffer *to, struct span text)
{
    while (text.size > 0) {
        size_t plain = (size_t)(scan_plain(text.data, text.data + text.size) - text.data);
        buffer_add(to, (struct span){text.data, plain});
        text = span_after(text, plain);
        if (text.size == 0)
            break;
        int32_t character = utf8_take(&text);
        if (character >= 0 && character < 0x80)
            add_escape(to, (char)character);
        else
            utf8_add(to, character < 0 ? UTF8_REPLACEMENT : character);
    }
}

void json_add_string(struct buffer *to, struct span text)
{
    buffer_add_byte(to, '"');
    json_add_escaped(to, text);
    buffer_add_byte(to, '"');
}

void json_member_named(struct buffer *to, struct span name)
{
    json_element(to);
    json_add_string(to, name);
    buffer_add_byte(to, ':');
}

void json_member_instant(struct buffer *to, const char *name, int64_t instant)
{
    json_member_raw(to, name, SPAN("\""));
    clock_add_instant(to, instant);
    buffer_add_byte(to, '"');
}

static const char *skip_space(const char *at, const char *end)
{
    while (at < end && scan_is_space(*at))
        at++;
    return at;
}

struct span json_trim(struct span json)
{
    return scan_trim(utf8_skip_bom(json));
}

void json_add_compact_piece(struct json_compactor *compactor, struct buffer *to, struct span piece)
{
    if (piece.size == 0)
        return;
    const char *kept = piece.data, *end = piece.data + piece.size;

    for (const char *at = piece.data; at < end; at++) {
        if (compactor->escaped) {
            compactor->escaped = false;
        } else if (compactor->in_string) {
            if ((at = scan_plain(at, end)) == end)
                break;
            compactor->escaped = *at == '\\';
            compactor->in_string = *at != '"';
        } else if (*at == '"') {
            compactor->in_string = true;
        } else if (scan_is_space(*at)) {
            buffer_add(to, (struct span){kept, (size_t)(at - kept)});
            kept = at + 1;
        }
    }
    buffer_add(to, (struct span){kept, (size_t)(end - kept)});
}

void json_add_compact(struct buffer *to, struct span json)
{
    json_add_compact_piece(&(struct json_compactor){0}, to, utf8_skip_bom(json));
}

/* The number in the \uXXXX that a text begins with, or -1. */
static int32_t code_unit(struct span text)
{
    char digits[5] = "";

    if (text.size < 6 || !span_starts(text, SPAN("\\u")))
        return -1;
    memcpy(digits, text.data + 2, 4);
    return (int32_t)strtol(digits, NULL, 16);
}

static int32_t take_escape(struct span *text)
{
    int32_t high = code_unit(*text);

    if (high < 0) {
        char letter = text->data[1];
        *text = span_after(*text, 2);
        return escape_bytes[strchr(escape_letters, letter) - escape_letters];
    }
    *text = span_after(*text, 6);
    if (high < 0xD800 || high > 0xDFFF)
        return high;
    int32_t low = code_unit(*text);
    if (high > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
        return UTF8_REPLACEMENT; /* JSON allows half a pair, but UTF-8 has no form for it */
    *text = span_after(*text, 6);
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

static void add_unescaped(struct buffer *to, struct span inside)
{
    while (inside.size > 0) {
        struct span rest = inside, plain = span_cut(&rest, '\\');
        buffer_add(to, plain);
        inside = span_after(inside, plain.size);
        if (inside.size > 0)
            utf8_add(to, take_escape(&inside));
    }
}

static struct span inside_quotes(struct span json)
{
    return (struct span){json.data + 1, json.size - 2};
}

struct span json_unquote(struct span json, struct arena *arena)
{
    struct span inside = inside_quotes(json_trim(json));
    struct buffer text = {0};

    if (!span_has(inside, '\\'))
        return inside;
    add_unescaped(&text, inside);
    return arena_keep(&text, arena);
}

bool json_string_is(struct span json, struct span text)
{
    struct span inside = inside_quotes(json);
    SCOPED_BUFFER characters = {0};
    size_t same = 0;

    while (same < inside.size && inside.data[same] != '\\') {
        if (same == text.size || inside.data[same] != text.data[same])
            return false;
        same++;
    }
    if (same == inside.size)
        return same == text.size;
    add_unescaped(&characters, inside);
    return span_equal(buffer_span(&characters), text);
}

static inline const char *skip_string(const char *at, const char *end)
{
    for (at++; (at = scan_plain(at, end)) < end; at++) {
        if (*at == '"')
            return at + 1;
        at += *at == '\\' && at + 1 < end;
    }
    return end;
}

/* The JSON is known to be valid, so counting brackets is enough. */
static inline const char *skip_value(const char *at, const char *end)
{
    if (at < end && *at == '"')
        return skip_string(at, end);
    if (at < end && *at != '{' && *at != '[') {
        while (at != end && *at > ' ' && *at != ',' && *at != '}' && *at != ']')
            at++;
        return at;
    }
    for (size_t depth = 0; at < end;) {
        char byte = *at;
        at = byte == '"' ? skip_string(at, end) : at + 1;
        if (byte == '{' || byte == '[')
            depth++;
        else if ((byte == '}' || byte == ']') && --depth == 0)
            break;
    }
    return at;
}

bool json_next(struct span container, size_t *cursor, struct span *name, struct span *value)
{
    if (*cursor >= container.size)
        return false;
    const char *end = container.data + container.size;
    const char *at =
        *cursor ? skip_space(container.data + *cursor, end) : json_trim(container).data;

    if (at == end || (*cursor ? *at != ',' : *at != '{' && *at != '['))
        return false;
    at = skip_space(at + 1, end);
    if (at == end || *at == '}' || *at == ']')
        return false;
    if (name) {
        *name = (struct span){at, (size_t)(skip_string(at, end) - at)};
        at = skip_space(at + name->size, end);
        if (at == end || *at != ':')
            return false;
        at = skip_space(at + 1, end);
    }
    *value = (struct span){at, (size_t)(skip_value(at, end) - at)};
    *cursor = (size_t)(at - container.data) + value->size;
    return true;
}

__attribute__((flatten)) bool json_find(struct span object, struct span name, struct span *value)
{
    struct span quoted, member;
    bool found = false;

    for (size_t cursor = 0; json_next(object, &cursor, &quoted, &member);) {
        if (json_string_is(quoted, name)) {
            *value = member;
            found = true;
        }
    }
    return found;
}
