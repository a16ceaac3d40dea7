#include "values.h"

#include "value/json.h"

#include <ctype.h>
#include <stdlib.h>

static void add_bytes(struct buffer *to, const char *escaped)
{
    size_t size = 0;
    unsigned char *bytes = PQunescapeBytea((const unsigned char *)escaped, &size);

    sql_add_bytes(to, (struct span){(const char *)bytes, size});
    PQfreemem(bytes);
}

/* Takes only the sign and the digits, since the locale may put anything among them. */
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

struct pg_place pg_place_read(const PGresult *answer)
{
    if (PQntuples(answer) == 0)
        return (struct pg_place){0};
    return (struct pg_place){(Oid)strtoul(PQgetvalue(answer, 0, 0), NULL, 10),
                             *PQgetvalue(answer, 0, 1) == 't', *PQgetvalue(answer, 0, 2) == 'S',
                             *PQgetvalue(answer, 0, 3)};
}
