/*
 * A statement costs the server far more than a row does. So writes are held back until something
 * is read, and one joins an earlier batch of the same statement if nothing between them touches its
 * table. A batch goes as one statement, with an array for each parameter.
 */
#include "db/postgres/postgres.h"

#include <endian.h>
#include <stdlib.h>

enum { MOST_BATCHES = 64, MOST_BATCHED = 1 << 20, LARGE_ROW = 32 << 10 };
enum { ARRAY_LENGTH_AT = 12, ARRAY_HEAD_SIZE = 20 };

struct pg_batch {
    struct db_rows *rows;
    int count;
    int64_t last; /* the last row's first argument */
    struct db_value arguments[DB_MOST_PARAMETERS + 1];
    struct buffer arrays[DB_MOST_PARAMETERS];
};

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

static void set_length(struct buffer *array, size_t count)
{
    uint32_t length = htobe32((uint32_t)count);

    memcpy(array->data + ARRAY_LENGTH_AT, &length, sizeof length);
}

struct db_rows *batch_query_each(struct db_rows *rows, const struct db_value *arguments,
                                 size_t width, const struct db_key *keys, size_t count)
{
    struct db_value all[DB_MOST_PARAMETERS + 1] = {0};
    SCOPED_BUFFER array = {0};

    for (size_t i = 0; i < count; i++)
        add_element(&array, &BYTES(keys[i].bytes));
    set_length(&array, count);
    memcpy(all, arguments, width * sizeof *all);
    all[width] = BYTES(buffer_span(&array));
    return pipeline_query(rows, FORM_EACH, all);
}

static void send_batch(struct pg_batch *batch)
{
    bool many = batch->count > 1;

    for (size_t i = 0; batch->arguments[i].kind != DB_END; i++) {
        struct buffer *array = &batch->arrays[i];
        set_length(array, (size_t)batch->count);
        batch->arguments[i].span = span_after(buffer_span(array), many ? 0 : ARRAY_HEAD_SIZE + 4);
    }
    pipeline_add(
        (struct pg_request){batch->rows, many ? FORM_MANY : FORM_ONE,
                            batch->rows->prepared->write.fenced ? REQUEST_FENCE : REQUEST_NOTHING,
                            batch->count},
        batch->arguments);
}

void batch_flush(struct db *db)
{
    struct postgres *postgres = db->postgres;

    for (size_t i = 0; i < postgres->batch_count; i++) {
        if (!db->failed)
            send_batch(&postgres->batches[i]);
        for (size_t j = 0; j < DB_MOST_PARAMETERS; j++)
            buffer_release(&postgres->batches[i].arrays[j]);
    }
    free(postgres->batches);
    postgres->batches = NULL;
    postgres->batch_count = postgres->batched = 0;
}

static bool touches(const struct db_write *write, const char *table)
{
    return !write->table || strcmp(write->table, table) == 0 ||
           (write->reads && strcmp(write->reads, table) == 0);
}

/* A batch changes no row twice, so a fenced one's keys must rise. */
static struct pg_batch *batch_for(struct db_rows *rows, int64_t key)
{
    const struct db_write *write = &rows->prepared->write;
    struct postgres *postgres = rows->db->postgres;

    for (size_t i = postgres->batch_count; write->before_rows && i-- > 0;) {
        struct pg_batch *batch = &postgres->batches[i];
        if (batch->rows == rows && (!write->fenced || key > batch->last))
            return batch;
        if (touches(&batch->rows->prepared->write, write->table))
            break;
    }
    if (postgres->batch_count == MOST_BATCHES)
        batch_flush(rows->db);
    struct pg_batch *batch = APPEND(postgres->batches, postgres->batch_count);
    *batch = (struct pg_batch){.rows = rows};
    return batch;
}

void batch_add(struct db_rows *rows, const struct db_write *write, const struct db_value *arguments)
{
    struct postgres *postgres = rows->db->postgres;
    size_t size = 0;

    postgres->wrote = true;
    prepared_of(rows)->write = *write;
    for (size_t i = 0; arguments[i].kind != DB_END; i++)
        size += arguments[i].span.size + sizeof(int64_t);
    if (size >= LARGE_ROW || postgres->batched >= MOST_BATCHED)
        batch_flush(rows->db);
    if (size >= LARGE_ROW) {
        pipeline_add(
            (struct pg_request){rows, FORM_ONE, write->fenced ? REQUEST_FENCE : REQUEST_NOTHING, 1},
            arguments);
        return;
    }
    struct pg_batch *batch = batch_for(rows, arguments[0].integer);
    for (size_t i = 0; arguments[i].kind != DB_END; i++) {
        batch->arguments[i] = arguments[i];
        add_element(&batch->arrays[i], &arguments[i]);
    }
    batch->last = arguments[0].integer;
    batch->count++;
    postgres->batched += size;
}
