#include "values.h"

#include "value/json.h"

#include <ctype.h>
#include <stdlib.h>

/* These numbers are fixed, but only the server's own headers name them. */
enum {
    TYPE_BOOL = 16,
    TYPE_BYTEA = 17,
    TYPE_INT8 = 20,
    TYPE_INT2 = 21,
    TYPE_INT4 = 23,
    TYPE_JSON = 114,
    TYPE_FLOAT4 = 700,
    TYPE_FLOAT8 = 701,
    TYPE_MONEY = 790,
    TYPE_NUMERIC = 1700,
    TYPE_UUID = 2950,
    TYPE_JSONB = 3802,
};

static void add_bytes(struct buffer *to, const char *escaped)
{
    size_t size = 0;
    unsigned char *bytes = PQunescapeBytea((const unsigned char *)escaped, &size);

    sql_add_bytes(to, (struct span){(const char *)bytes, size});
    PQfreemem(bytes);
}

/* Whatever the locale puts around and between them, the digits are all there. */
static void add_money(struct buffer *to, const char *text, int scale)
{
    SCOPED_BUFFER number = {0};
    int digits = 0;

    for (const char *at = text; *at; at++)
        digits += isdigit((unsigned char)*at) != 0;
    buffer_add_text(&number, strpbrk(text, "-(") ? "-" : "");
    for (const char *at = text; *at; at++) {
        if (!isdigit((unsigned char)*at))
            continue;
        buffer_add_text(&number, digits-- == scale ? "." : "");
        buffer_add_byte(&number, *at);
    }
    sql_add_number(to, buffer_span(&number));
}

static void add_column(struct buffer *to, Oid type, const char *text, int money_scale)
{
    switch (type) {
    case TYPE_BOOL:
        buffer_add_text(to, *text == 't' ? "true" : "false");
        break;
    case TYPE_BYTEA:
        add_bytes(to, text);
        break;
    case TYPE_MONEY:
        add_money(to, text, money_scale);
        break;
    case TYPE_JSON:
    case TYPE_JSONB:
        sql_add_json(to, span_of(text));
        break;
    case TYPE_INT2:
    case TYPE_INT4:
    case TYPE_INT8:
    case TYPE_FLOAT4:
    case TYPE_FLOAT8:
    case TYPE_NUMERIC:
        sql_add_number(to, span_of(text));
        break;
    default:
        json_add_string(to, span_of(text));
    }
}

enum sql_result pg_add_row(struct result_rows *rows, const PGresult *row, int money_scale,
                           struct error *error)
{
    for (int i = 0; i < PQnfields(row); i++) {
        struct buffer *to = rows_column(rows, PQfname(row, i));
        if (PQgetisnull(row, 0, i))
            buffer_add_text(to, "null");
        else
            add_column(to, PQftype(row, i), PQgetvalue(row, 0, i), money_scale);
    }
    return rows_end_row(rows, error);
}

bool pg_needs_place(const struct sql_value *value)
{
    return value->kind == SQL_VALUE_NUMBER || value->kind == SQL_VALUE_BYTES ||
           value->kind == SQL_VALUE_ARRAY;
}

const char *pg_place_query(Oid type, struct arena *arena)
{
    return arena_printf(
        arena,
        "WITH RECURSIVE chain (oid, is_array, depth) AS (SELECT %u::oid, false, 0 UNION ALL "
        "SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, "
        "is_array OR typtype <> 'd', depth + 1 FROM chain JOIN pg_catalog.pg_type USING (oid) "
        "WHERE typtype = 'd' OR typcategory = 'A') "
        "SELECT oid, is_array, typcategory, typdelim FROM chain "
        "JOIN pg_catalog.pg_type USING (oid) ORDER BY depth DESC LIMIT 1",
        type);
}

struct pg_place pg_place_read(const PGresult *answer)
{
    if (PQntuples(answer) == 0)
        return (struct pg_place){0};
    return (struct pg_place){(Oid)strtoul(PQgetvalue(answer, 0, 0), NULL, 10),
                             *PQgetvalue(answer, 0, 1) == 't', *PQgetvalue(answer, 0, 2) == 'S',
                             *PQgetvalue(answer, 0, 3)};
}

struct pg_fitting {
    struct pg_place place;
    enum sql_result (*money)(struct span *, struct arena *, struct error *);
    struct arena *arena;
    struct error *error;
};

static bool is_json(Oid type)
{
    return type == TYPE_JSON || type == TYPE_JSONB;
}

/* Bytes that go into a text are its characters, which the server checks. */
static enum sql_result fit_bytes(const struct pg_fitting *fitting, struct span *bytes)
{
    Oid type = fitting->place.type;
    struct buffer text = {0};

    if (fitting->place.is_text)
        return SQL_DONE;
    if (is_json(type)) {
        sql_add_bytes(&text, *bytes);
    } else if (type == TYPE_BYTEA || type == TYPE_UUID) {
        buffer_add_text(&text, type == TYPE_BYTEA ? "\\x" : "");
        for (size_t i = 0; i < bytes->size; i++) {
            buffer_add_byte(&text, "0123456789abcdef"[(unsigned char)bytes->data[i] >> 4]);
            buffer_add_byte(&text, "0123456789abcdef"[bytes->data[i] & 15]);
        }
    } else {
        error_fill(fitting->error, STATUS_IO, "a value is bytes, and its place takes none");
        return SQL_REFUSED;
    }
    *bytes = arena_keep(&text, fitting->arena);
    return SQL_DONE;
}

static enum sql_result fit_single(const struct pg_fitting *fitting, struct sql_value *value)
{
    if (value->kind == SQL_VALUE_BYTES)
        return fit_bytes(fitting, &value->text);
    if (value->kind == SQL_VALUE_NUMBER && fitting->place.type == TYPE_MONEY)
        return fitting->money(&value->text, fitting->arena, fitting->error);
    return SQL_DONE;
}

static void add_quoted(struct buffer *to, struct span text)
{
    buffer_add_byte(to, '"');
    for (size_t i = 0; i < text.size; i++) {
        buffer_add_text(to, text.data[i] == '"' || text.data[i] == '\\' ? "\\" : "");
        buffer_add_byte(to, text.data[i]);
    }
    buffer_add_byte(to, '"');
}

/* The limit `depth` bounds the recursion. */
static enum sql_result add_array(const struct pg_fitting *fitting, struct span array,
                                 struct buffer *to)
{
    enum sql_result result = SQL_DONE;
    struct span json;

    buffer_add_byte(to, '{');
    for (size_t cursor = 0, count = 0;
         result == SQL_DONE && json_next(array, &cursor, NULL, &json);) {
        struct sql_value element = sql_value_read(json, fitting->arena);
        if (count++ > 0)
            buffer_add_byte(to, fitting->place.delimiter);
        if (element.kind == SQL_VALUE_NULL)
            buffer_add_text(to, "NULL");
        else if (is_json(fitting->place.type))
            add_quoted(to, json);
        else if (element.kind == SQL_VALUE_ARRAY)
            result = add_array(fitting, json, to);
        else if ((result = fit_single(fitting, &element)) == SQL_DONE)
            add_quoted(to, element.text);
    }
    buffer_add_byte(to, '}');
    return result;
}

enum sql_result pg_fit(struct sql_value *value, struct pg_place place,
                       enum sql_result (*money)(struct span *, struct arena *, struct error *),
                       struct arena *arena, struct error *error)
{
    struct pg_fitting fitting = {place, money, arena, error};
    struct buffer literal = {0};

    if (!place.is_array)
        return fit_single(&fitting, value);
    if (value->kind != SQL_VALUE_ARRAY)
        return SQL_DONE;
    enum sql_result result = add_array(&fitting, value->text, &literal);
    value->text = arena_keep(&literal, arena);
    return result;
}
