/* --split table: all of a CSV file as one message, {"rows":[...],"totals":[...]}. */
#include "format/sheet.h"

#include "base/limit.h"
#include "format/cells.h"

struct gathering {
    struct buffer rows, totals; /* the elements of each array */
    struct buffer csv;          /* what is kept if it is refused */
    int64_t bad_line;           /* of the first bad row, or 0 */
    struct error fault;
};

static bool gather(struct gathering *table, const struct sheet *sheet, struct error *error)
{
    if (sheet->good) {
        struct buffer *to = cells_are_totals(&sheet->rows) ? &table->totals : &table->rows;
        buffer_add_text(to, to->size > 0 ? "," : "");
        buffer_add(to, buffer_span(&sheet->object));
    } else if (table->bad_line == 0) {
        table->bad_line = sheet->rows.line;
        table->fault = *error;
    }
    buffer_add(&table->csv, sheet->rows.bytes);
    return limit_check(LIMIT_PARSED, (int64_t)table->csv.size, error) &&
           limit_check(LIMIT_PARSED, (int64_t)(table->rows.size + table->totals.size), error);
}

static bool add_table(const struct gathering *table, const struct sheet *sheet,
                      struct reading *reading, struct error *error)
{
    struct record record = {.line = table->bad_line,
                            .is_csv = true,
                            .header = sheet->header,
                            .rows = buffer_span(&table->csv)};
    struct buffer json = {0};

    if (table->bad_line > 0) {
        *error = table->fault;
        return record_refuse(reading, &record, error);
    }
    buffer_printf(&json, "{\"rows\":[%.*s],\"totals\":[%.*s]}", SPAN_ARGS(table->rows),
                  SPAN_ARGS(table->totals));
    record.bytes = buffer_span(&json);
    record.is_json = true;
    bool ok = record_add(reading, &record, error);
    buffer_release(&json);
    return ok;
}

static bool split_table(struct reading *reading, struct stream *stream, struct error *error)
{
    struct gathering table = {0};
    struct sheet sheet;
    bool ok = sheet_open(&sheet, reading, stream, error);

    while (ok && (ok = sheet_next(&sheet, error)) && !sheet.rows.ended)
        ok = gather(&table, &sheet, error);
    ok = ok && add_table(&table, &sheet, reading, error);
    sheet_close(&sheet);
    buffer_release(&table.rows);
    buffer_release(&table.totals);
    buffer_release(&table.csv);
    return ok;
}

const struct splitter table_splitter = {"table", .reads_csv = true, .split = split_table,
                                        .read_again = sheet_read_again};
