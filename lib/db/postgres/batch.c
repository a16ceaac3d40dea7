/*
 * A statement costs the server far more than a row does. So writes are held back until something is
 * read, and one joins an earlier batch of the same statement if nothing between them may touch its
 * row. A batch goes as one statement, with an array for each parameter that varies. Most parameters
 * do not vary, and are sent as single values, since an array costs the server more than a column
 * does.
 */
#include "db/postgres/postgres.h"

#include "base/checksum.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>

enum { MOST_BATCHES = 64, MOST_BATCHED = 64 << 10, LARGE_ROW = 32 << 10 };
enum { ARRAY_LENGTH_AT = 12 };

/* The hashes of some rows' keys. Keys that share a hash by chance only end a batch early. */
struct key_hashes {
    uint64_t *slots; /* a power of two of them, of which those that are free hold 0 */
    size_t size;
};

struct pg_batch {
    struct db_rows *rows;
    int count;
    struct key_hashes keys;
    struct arena arena;
    struct db_value
        arguments[DB_MOST_PARAMETERS + 1];    /* the first row's, with bytes in the arena */
    struct buffer arrays[DB_MOST_PARAMETERS]; /* empty while all rows have that value */
};

static void add_int32(struct buffer *to, int32_t number)
{
    uint32_t bytes = htobe32((uint32_t)number);

    buffer_add(to, (struct span){(const char *)&bytes, sizeof bytes});
}

/* An array is its dimensions, a flag, its type, length and first index, then sizes and values. */
static void add_element(struct buffer *array, const struct db_value *value)
{
    uint64_t integer = htobe64((uint64_t)value->integer);

    if (array->size == 0) {
        const int head[] = {1, 0, value->kind == DB_INTEGER ? PQ_INT8 : PQ_BYTEA, 0, 1};
        for (size_t i = 0; i < COUNT_OF(head); i++)
            add_int32(array, head[i]);
    }
    if (value->kind == DB_INTEGER) {
        add_int32(array, sizeof integer);
        buffer_add(array, (struct span){(const char *)&integer, sizeof integer});
    } else {
        add_int32(array, value->span.size > 0 ? (int32_t)value->span.size : -1);
        buffer_add(array, value->span);
    }
}

static void set_length(struct buffer *array, size_t count)
{
    uint32_t length = htobe32((uint32_t)count);

    assert(array->data);
    memcpy(array->data + ARRAY_LENGTH_AT, &length, sizeof length);
}

struct db_rows *batch_query_each(struct db_rows *rows, const struct db_value *arguments,
                                 size_t width, const struct db_key *keys, size_t count)
{
    struct db_value all[DB_MOST_PARAMETERS + 1] = {0};
    SCOPED_BUFFER array = {0};

    for (size_t i = 0; i < count; i++) {
        all[width] = db_value_of_key(&keys[i]);
        add_element(&array, &all[width]);
    }
    set_length(&array, count);
    memcpy(all, arguments, width * sizeof *all);
    all[width].span = buffer_span(&array);
    pipeline_ask(rows, FORM_EACH, all);
    return pipeline_first_row(rows);
}

/* Makes the array of a parameter, if all rows so far have had the same value for it. */
static void spread(struct pg_batch *batch, size_t index)
{
    for (int rows = batch->arrays[index].size > 0 ? 0 : batch->count; rows > 0; rows--)
        add_element(&batch->arrays[index], &batch->arguments[index]);
}

static void add_argument(struct pg_batch *batch, size_t index, const struct db_value *value)
{
    struct db_value *first = &batch->arguments[index];

    if (batch->count == 0) {
        *first = *value;
        first->span = value->span.size > 0 ? arena_copy(&batch->arena, value->span) : value->span;
    } else if (batch->arrays[index].size > 0 || value->integer != first->integer ||
               !span_equal(value->span, first->span)) {
        spread(batch, index);
        add_element(&batch->arrays[index], value);
    }
}

/*
 * A parameter that has once varied stays an array, so a statement is prepared only a few times. The
 * first is always one, since the arrays also give the number of rows.
 */
static void make_arrays(struct pg_batch *batch)
{
    struct pg_statement *prepared = batch->rows->prepared;
    uint32_t before = prepared->varying;

    for (size_t i = 0; batch->arguments[i].kind != DB_END; i++) {
        if (i > 0 && batch->arrays[i].size == 0 && !(before >> i & 1))
            continue;
        prepared->varying |= UINT32_C(1) << i;
        spread(batch, i);
        set_length(&batch->arrays[i], (size_t)batch->count);
        batch->arguments[i].span = buffer_span(&batch->arrays[i]);
    }
    prepared->known[FORM_MANY] &= prepared->varying == before;
}

static void send_batch(struct pg_batch *batch)
{
    bool many = batch->count > 1;

    if (many)
        make_arrays(batch);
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
        free(postgres->batches[i].keys.slots);
        arena_release(&postgres->batches[i].arena);
    }
    free(postgres->batches);
    postgres->batches = NULL;
    postgres->batch_count = postgres->batched = 0;
}

static uint64_t hash_key(const struct db_write *write, const struct db_value *arguments)
{
    uint64_t hash = 0;

    for (const struct db_value *part = arguments; part < arguments + write->key_width; part++) {
        hash ^= part->kind == DB_INTEGER ? (uint64_t)part->integer : checksum_of(part->span);
        hash *= UINT64_C(0x9E3779B97F4A7C15);
    }
    return hash ? hash : 1;
}

/* The slot that holds a hash, or else the free one where it belongs. */
static uint64_t *slot_for(const struct key_hashes *keys, uint64_t hash)
{
    size_t last = keys->size - 1, i = (size_t)(hash >> 32) & last;

    while (keys->slots[i] && keys->slots[i] != hash)
        i = (i + 1) & last;
    return &keys->slots[i];
}

static void add_key(struct pg_batch *batch, uint64_t hash)
{
    struct key_hashes old = batch->keys, *keys = &batch->keys;

    if (2 * (size_t)batch->count >= old.size) {
        keys->size = MAX(4 * old.size, 16);
        keys->slots = memory_new(keys->size * sizeof *keys->slots);
        for (size_t i = 0; i < old.size; i++)
            if (old.slots[i])
                *slot_for(keys, old.slots[i]) = old.slots[i];
        free(old.slots);
    }
    *slot_for(keys, hash) = hash;
}

static bool has_key(const struct pg_batch *batch, uint64_t hash)
{
    return batch->keys.size > 0 && *slot_for(&batch->keys, hash);
}

/* Whether a batch may change or read the row that a later write changes. */
static bool is_in_way(const struct pg_batch *batch, const struct db_write *later, uint64_t hash)
{
    const struct db_write *write = &batch->rows->prepared->write;

    if (!write->table || (write->reads && strcmp(write->reads, later->table) == 0))
        return true;
    return strcmp(write->table, later->table) == 0 &&
           (!write->key_width || write->key_width != later->key_width || has_key(batch, hash));
}

/* One statement cannot change a row twice, so a key that comes again begins a new batch. */
static struct pg_batch *batch_for(struct db_rows *rows, uint64_t hash)
{
    const struct db_write *write = &rows->prepared->write;
    struct postgres *postgres = rows->db->postgres;

    for (size_t i = postgres->batch_count; write->before_rows && i-- > 0;) {
        struct pg_batch *batch = &postgres->batches[i];
        if (batch->rows == rows && !has_key(batch, hash))
            return batch;
        if (is_in_way(batch, write, hash))
            break;
    }
    if (postgres->batch_count == MOST_BATCHES)
        batch_flush(rows->db);
    struct pg_batch *batch = APPEND(postgres->batches, postgres->batch_count);
    *batch = (struct pg_batch){.rows = rows};
    return batch;
}

/*
 * Sends what is batched, so that the server works on it while the rest is made. Any failure shows
 * at the next wait.
 */
static void send_ahead(struct db *db)
{
    batch_flush(db);
    if (db->postgres->connection)
        pq.flush(db->postgres->connection);
}

void batch_add(struct db_rows *rows, const struct db_write *write, const struct db_value *arguments)
{
    struct postgres *postgres = rows->db->postgres;
    size_t size = 0;

    postgres->wrote = true;
    steady_forget(rows->db, write->table);
    prepared_of(rows)->write = *write;
    for (size_t i = 0; arguments[i].kind != DB_END; i++)
        size += arguments[i].span.size + sizeof(int64_t);
    if (size >= LARGE_ROW || postgres->batched >= MOST_BATCHED)
        send_ahead(rows->db);
    if (size >= LARGE_ROW) {
        pipeline_add(
            (struct pg_request){rows, FORM_ONE, write->fenced ? REQUEST_FENCE : REQUEST_NOTHING, 1},
            arguments);
        return;
    }
    uint64_t hash = hash_key(write, arguments);
    struct pg_batch *batch = batch_for(rows, hash);
    for (size_t i = 0; arguments[i].kind != DB_END; i++)
        add_argument(batch, i, &arguments[i]);
    if (write->key_width)
        add_key(batch, hash);
    batch->count++;
    postgres->batched += size;
}
