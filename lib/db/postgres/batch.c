/*
 * A statement costs the server far more than a row does. So writes are held back until something
 * is read, and one joins an earlier run of the same statement if nothing between them names any of
 * its tables. A run goes as one statement, with an array for each parameter.
 */
#include "db/postgres/postgres.h"

#include "base/memory.h"

#include <ctype.h>
#include <endian.h>
#include <stdlib.h>

enum { MOST_GATHERINGS = 64, MOST_GATHERED = 1 << 20, LARGE_ROW = 32 << 10 };
enum { ARRAY_LENGTH_AT = 12, ARRAY_HEAD_SIZE = 20 };

struct gathering {
    struct db_rows *rows;
    bool fenced;
    int count;
    int64_t last; /* the last row's first argument */
    struct db_value arguments[MOST_PARAMETERS + 1];
    struct buffer arrays[MOST_PARAMETERS];
};

static void add_words(struct buffer *to, struct span sql, const char *parameter)
{
    for (size_t i = 0; i < sql.size; i++) {
        if (span_starts(span_after(sql, i), SPAN("INDEXED BY ")))
            i += strlen("INDEXED BY ") + strcspn(sql.data + i + strlen("INDEXED BY "), " ");
        else if (sql.data[i] == '?')
            buffer_add_text(to, parameter);
        else
            buffer_add_byte(to, sql.data[i]);
    }
}

static void add_source(struct buffer *to, const char *keyword, int parameters)
{
    buffer_printf(to, " %s (SELECT ", keyword);
    for (int i = 1; i <= parameters; i++)
        buffer_printf(to, "%sunnest($%d) AS p%d", i > 1 ? ", " : "", i, i);
    buffer_add_text(to, ") AS many");
}

void batch_translate(const struct db_rows *rows, enum form form, int parameters, struct buffer *to)
{
    const char *sql = rows->sql, *values = strstr(sql, " VALUES ("),
               *where = strstr(sql, " WHERE ");

    if (form == FORM_ONE) {
        add_words(to, span_of(sql), "$");
    } else if (values) {
        const char *list = values + strlen(" VALUES (");
        buffer_printf(to, "%.*s SELECT ", (int)(values - sql), sql);
        add_words(to, (struct span){list, strlen(list) - 1}, "p");
        add_source(to, "FROM", parameters);
    } else {
        add_words(to, (struct span){sql, (size_t)(where - sql)}, "p");
        add_source(to, *sql == 'D' ? "USING" : "FROM", parameters);
        add_words(to, span_of(where), "p");
    }
}

static uint64_t tables_of(const char *sql)
{
    struct span rest = span_of(sql), before = {0};
    uint64_t tables = 0;

    while (rest.size > 0) {
        struct span word = span_cut(&rest, ' ');
        unsigned hash = 0;
        for (size_t i = 0; i < word.size && islower((unsigned char)word.data[i]); i++)
            hash = hash * 37 + (unsigned char)word.data[i];
        if (span_is(before, "INTO") || span_is(before, "FROM") || span_is(before, "UPDATE") ||
            span_is(before, "JOIN"))
            tables |= UINT64_C(1) << hash % 64;
        before = word;
    }
    return tables;
}

/* The writes whose rows cannot affect each other. A fenced one's row is named by ?1. */
static void examine(struct db_rows *rows, bool fenced)
{
    struct prepared *prepared = prepared_of(rows);
    const char *sql = rows->sql;
    bool inserts = strstr(sql, " VALUES (") && !strstr(sql, " ON CONFLICT ");
    bool picks = strstr(sql, " WHERE ") && (fenced || span_starts(span_of(sql), SPAN("DELETE ")));

    prepared->examined = true;
    prepared->tables = tables_of(sql);
    prepared->gathers = (inserts || picks) && !strstr(sql, "SELECT ");
}

static void add_number(struct buffer *to, int64_t number, size_t size)
{
    uint64_t bytes = htobe64((uint64_t)number);

    buffer_add(to, span_after((struct span){(const char *)&bytes, sizeof bytes}, 8 - size));
}

/* An array is its dimensions, a flag, its type, length and first index, then sizes and values. */
static void add_element(struct buffer *array, const struct db_value *value)
{
    bool integer = value->kind == DB_INTEGER;
    const int head[] = {1, 0, integer ? PQ_INT8 : PQ_BYTEA, 0, 1};

    for (size_t i = 0; array->size < ARRAY_HEAD_SIZE; i++)
        add_number(array, head[i], 4);
    add_number(array, integer ? 8 : value->span.size > 0 ? (int64_t)value->span.size : -1, 4);
    if (integer)
        add_number(array, value->integer, 8);
    else
        buffer_add(array, value->span);
}

static void send_gathering(struct gathering *gathering)
{
    uint32_t length = htobe32((uint32_t)gathering->count);
    bool many = gathering->count > 1;

    for (size_t i = 0; gathering->arguments[i].kind != DB_END; i++) {
        struct buffer *array = &gathering->arrays[i];
        memcpy(array->data + ARRAY_LENGTH_AT, &length, sizeof length);
        gathering->arguments[i].span =
            span_after(buffer_span(array), many ? 0 : ARRAY_HEAD_SIZE + 4);
    }
    pipeline_add((struct debt){gathering->rows, many ? FORM_MANY : FORM_ONE,
                               gathering->fenced ? DEBT_FENCE : DEBT_NOTHING, gathering->count},
                 gathering->arguments);
}

void batch_flush(struct db *db)
{
    struct postgres *postgres = db->postgres;

    for (size_t i = 0; i < postgres->gathering_count; i++) {
        if (!db->failed)
            send_gathering(&postgres->gatherings[i]);
        for (size_t j = 0; j < MOST_PARAMETERS; j++)
            buffer_release(&postgres->gatherings[i].arrays[j]);
    }
    free(postgres->gatherings);
    postgres->gatherings = NULL;
    postgres->gathering_count = postgres->gathered = 0;
}

/* A run changes no row twice, so a fenced one's keys must rise. */
static struct gathering *gathering_for(struct db_rows *rows, int64_t key, bool fenced)
{
    struct postgres *postgres = rows->db->postgres;

    for (size_t i = postgres->gathering_count; rows->prepared->gathers && i-- > 0;) {
        struct gathering *gathering = &postgres->gatherings[i];
        if (gathering->rows == rows && (!fenced || key > gathering->last))
            return gathering;
        if (gathering->rows->prepared->tables & rows->prepared->tables)
            break;
    }
    if (postgres->gathering_count == MOST_GATHERINGS)
        batch_flush(rows->db);
    struct gathering *gathering = APPEND(postgres->gatherings, postgres->gathering_count);
    *gathering = (struct gathering){.rows = rows, .fenced = fenced};
    return gathering;
}

void batch_add(struct db_rows *rows, const struct db_value *arguments, bool fenced)
{
    struct postgres *postgres = rows->db->postgres;
    size_t size = 0;

    postgres->wrote = true;
    if (!prepared_of(rows)->examined)
        examine(rows, fenced);
    for (size_t i = 0; arguments[i].kind != DB_END; i++)
        size += arguments[i].span.size + sizeof(int64_t);
    if (size >= LARGE_ROW || postgres->gathered >= MOST_GATHERED)
        batch_flush(rows->db);
    if (size >= LARGE_ROW) {
        pipeline_add((struct debt){rows, FORM_ONE, fenced ? DEBT_FENCE : DEBT_NOTHING, 1},
                     arguments);
        return;
    }
    struct gathering *gathering = gathering_for(rows, arguments[0].integer, fenced);
    for (size_t i = 0; arguments[i].kind != DB_END; i++) {
        gathering->arguments[i] = arguments[i];
        add_element(&gathering->arrays[i], &arguments[i]);
    }
    gathering->last = arguments[0].integer;
    gathering->count++;
    postgres->gathered += size;
}
