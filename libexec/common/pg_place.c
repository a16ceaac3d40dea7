#include "pg_place.h"

#include "value/json.h"

bool pg_needs_place(const struct sql_value *value)
{
    return value->kind == SQL_VALUE_NUMBER || value->kind == SQL_VALUE_BYTES ||
           value->kind == SQL_VALUE_ARRAY;
}

const char *pg_place_query(const char *type, struct arena *arena)
{
    return arena_printf(
        arena,
        "WITH RECURSIVE chain (oid, is_array, depth) AS (SELECT (%s)::oid, false, 0 UNION ALL "
        "SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, "
        "is_array OR typtype <> 'd', depth + 1 FROM chain JOIN pg_catalog.pg_type USING (oid) "
        "WHERE typtype = 'd' OR typcategory = 'A') "
        "SELECT oid, is_array, typcategory, typdelim FROM chain "
        "JOIN pg_catalog.pg_type USING (oid) ORDER BY depth DESC LIMIT 1",
        type);
}

struct pg_fitting {
    struct pg_place place;
    enum sql_result (*money)(struct span *, struct arena *, struct error *);
    struct arena *arena;
    struct error *error;
};

static bool is_json(unsigned type)
{
    return type == TYPE_JSON || type == TYPE_JSONB;
}

/* Where text is expected, bytes are sent as they are, and the server checks their encoding. */
static enum sql_result fit_bytes(const struct pg_fitting *fitting, struct span *bytes)
{
    unsigned type = fitting->place.type;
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
        error_fill(fitting->error, STATUS_IO,
                   "a value is bytes, but the statement needs another type there");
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
