/* Queries, and their answers, which come whole and in binary. */
#include "db/postgres/postgres.h"

#include <stdlib.h>

static struct pg_result *ask(struct db_rows *rows, const struct db_value *arguments)
{
    postgres_done(rows);
    batch_flush(rows->db);
    pipeline_add((struct debt){rows, FORM_ONE, DEBT_ROWS, 0}, arguments);
    pipeline_settle(rows->db);
    return rows->db->failed ? NULL : prepared_of(rows)->result;
}

int64_t postgres_run(struct db_rows *rows, const struct db_value *arguments)
{
    struct pg_result *result = ask(rows, arguments);
    int64_t changed = result ? strtoll(pq.cmdTuples(result), NULL, 10) : 0;

    rows->db->postgres->wrote = true;
    postgres_done(rows);
    return changed;
}

struct db_rows *postgres_query(struct db_rows *rows, const struct db_value *arguments)
{
    if (!ask(rows, arguments))
        return NULL;
    rows->prepared->row = -1;
    return postgres_next(rows);
}

struct db_rows *postgres_next(struct db_rows *rows)
{
    rows->column = 0;
    if (++rows->prepared->row < pq.ntuples(rows->prepared->result))
        return rows;
    postgres_done(rows);
    return NULL;
}

void postgres_done(struct db_rows *rows)
{
    pq.clear(prepared_of(rows)->result);
    rows->prepared->result = NULL;
}

struct span postgres_span(struct db_rows *rows)
{
    const struct prepared *prepared = rows->prepared;
    int column = rows->column++, size = pq.getlength(prepared->result, prepared->row, column);

    return (struct span){size ? pq.getvalue(prepared->result, prepared->row, column) : NULL,
                         (size_t)size};
}

/* Signed, with the most significant byte first. */
static int64_t read_number(const char *bytes, size_t size)
{
    uint64_t number = size > 0 && (bytes[0] & 0x80) ? UINT64_MAX : 0;

    for (size_t i = 0; i < size; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return (int64_t)number;
}

/* What sum() gives: a count of digits, the first one's power of 10,000, a sign, a scale, digits. */
static int64_t read_numeric(const char *bytes)
{
    int64_t digits = read_number(bytes, 2), weight = read_number(bytes + 2, 2);
    uint64_t number = 0;

    for (int64_t i = 0; i <= weight; i++)
        number = number * 10000 + (i < digits ? (uint64_t)read_number(bytes + 8 + 2 * i, 2) : 0);
    return (int64_t)(read_number(bytes + 4, 2) ? 0 - number : number);
}

int64_t postgres_integer(struct db_rows *rows)
{
    bool numeric = pq.ftype(rows->prepared->result, rows->column) == PQ_NUMERIC;
    struct span bytes = postgres_span(rows);

    return numeric && bytes.size > 0 ? read_numeric(bytes.data)
                                     : read_number(bytes.data, bytes.size);
}
