#include "sql_value.h"

#include "value/encoding.h"
#include "value/json.h"
#include "value/utf8.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_unbounded(struct span text)
{
    return span_is(text, "Infinity") || span_is(text, "-Infinity") || span_is(text, "NaN");
}

static struct sql_value read_object(struct span json, struct arena *arena)
{
    struct span name, member, bytes;
    size_t cursor = 0;

    if (json_next(json, &cursor, &name, &member) && member.data[0] == '"' &&
        !json_next(json, &cursor, &(struct span){0}, &(struct span){0})) {
        struct span text = json_unquote(member, arena);
        if (json_string_is(name, SPAN("$base64")) && base64_decode(text, arena, &bytes))
            return (struct sql_value){SQL_VALUE_BYTES, arena_copy(arena, bytes), 0};
        if (json_string_is(name, SPAN("$number")) && is_unbounded(text))
            return (struct sql_value){SQL_VALUE_NUMBER, arena_copy(arena, text), 0};
    }
    return (struct sql_value){SQL_VALUE_OBJECT, arena_copy(arena, json), 0};
}

struct sql_value sql_value_read(struct span json, struct arena *arena)
{
    char first = json.data[0], *end;

    if (first == '{')
        return read_object(json, arena);
    struct span text = arena_copy(arena, first == '"' ? json_unquote(json, arena) : json);
    switch (first) {
    case '"':
        return (struct sql_value){SQL_VALUE_TEXT, text, 0};
    case '[':
        return (struct sql_value){SQL_VALUE_ARRAY, text, 0};
    case 'n':
        return (struct sql_value){SQL_VALUE_NULL, text, 0};
    case 't':
    case 'f':
        return (struct sql_value){SQL_VALUE_BOOLEAN, text, first == 't'};
    default:
        errno = 0;
        int64_t whole = strtoll(text.data, &end, 10);
        return (struct sql_value){errno || *end ? SQL_VALUE_NUMBER : SQL_VALUE_INTEGER, text,
                                  whole};
    }
}

void sql_add_bytes(struct buffer *to, struct span bytes)
{
    buffer_add_text(to, "{\"$base64\":\"");
    base64_add(to, bytes);
    buffer_add_text(to, "\"}");
}

bool sql_add_text(struct buffer *to, struct span text, const char *column, struct error *error)
{
    json_add_string(to, text);
    return utf8_valid(text) ||
           error_set(error, STATUS_IO,
                     "the column %s is not UTF-8; select it as bytes, such as a BLOB", column);
}

void sql_add_real(struct buffer *to, double real, bool single)
{
    char text[32];

    if (!isfinite(real)) {
        sql_add_number(to, span_of(isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity"));
        return;
    }
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++)
        if (snprintf(text, sizeof text, "%.*g", digits, real) > 0 &&
            (single ? strtof(text, NULL) : strtod(text, NULL)) == real)
            break;
    buffer_add_text(to, text);
    /* Without a point it would be bound as an integer. */
    buffer_add_text(to, strpbrk(text, ".e") ? "" : ".0");
}

/* MariaDB pads a ZEROFILL column with zeros, and SQL Server writes a half as .5. */
void sql_add_number(struct buffer *to, struct span text)
{
    struct span rest = text;
    bool negative = span_take(&rest, SPAN("-"));
    struct span whole = span_take_digits(&rest);

    if (is_unbounded(text)) {
        buffer_printf(to, "{\"$number\":\"%.*s\"}", SPAN_ARGS(text));
        return;
    }
    size_t start = to->size;
    while (whole.size > 1 && whole.data[0] == '0')
        whole = span_after(whole, 1);
    buffer_add_text(to, negative ? "-" : "");
    buffer_add(to, whole.size > 0 ? whole : SPAN("0"));
    buffer_add(to, rest);
    if (rest.size == 0 ? whole.size > 0
                       : json_validate(span_after(buffer_span(to), start), &(struct error){0}))
        return;
    to->size = start;
    json_add_string(to, text);
}

void sql_add_json(struct buffer *to, struct span json)
{
    SCOPED_ARENA arena = {0};

    json = json_trim(json);
    if (json.data[0] == '"' || json.data[0] == 'n' ||
        (json.data[0] == '{' && read_object(json, &arena).kind != SQL_VALUE_OBJECT))
        json_add_string(to, json);
    else
        json_add_compact(to, json);
}
