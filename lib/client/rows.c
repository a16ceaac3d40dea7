#include "client/rows.h"

#include "base/file.h"
#include "value/encoding.h"
#include "value/json.h"

enum { WRITE_SIZE = 1 << 16 };

struct rows *rows_start(struct rows *rows, int64_t most, int fd)
{
    *rows = (struct rows){rows->json, most, fd, false};
    rows->json.size = 0;
    return rows;
}

struct buffer *rows_column(struct rows *rows, const char *name)
{
    buffer_add_byte(&rows->json, rows->begun ? ',' : '{');
    json_add_string(&rows->json, span_of(name));
    buffer_add_byte(&rows->json, ':');
    rows->begun = true;
    return &rows->json;
}

void rows_add_bytes(struct buffer *to, struct span bytes)
{
    buffer_add_byte(to, '"');
    base64_add(to, bytes);
    buffer_add_byte(to, '"');
}

enum sql_result rows_end_row(struct rows *rows, struct error *error)
{
    buffer_add_text(&rows->json, rows->begun ? "}" : "{}");
    buffer_add_byte(&rows->json, rows->fd ? '\n' : ',');
    rows->begun = false;
    if (rows->fd)
        return rows->json.size < WRITE_SIZE ? SQL_DONE : rows_flush(rows, error);
    if ((int64_t)rows->json.size <= rows->most)
        return SQL_DONE;
    error_fill(error, STATUS_ATTENTION,
               "its rows are past the limit `parsed`; --limit parsed=SIZE raises it");
    return SQL_REFUSED;
}

struct span rows_list(const struct rows *rows)
{
    return (struct span){rows->json.data, rows->json.size - (rows->json.size > 0)};
}

enum sql_result rows_flush(struct rows *rows, struct error *error)
{
    bool written = file_write(rows->fd, buffer_span(&rows->json)) ||
                   error_system(error, "cannot keep its rows");

    rows->json.size = 0;
    return written ? SQL_DONE : SQL_UNAVAILABLE;
}
