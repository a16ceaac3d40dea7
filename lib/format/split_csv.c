/* --split csv: a message for each row. */
#include "format/sheet.h"

static bool split_csv(struct reading *reading, struct stream *stream, struct error *error)
{
    struct sheet sheet;
    bool ok = sheet_open(&sheet, reading, stream, error);

    while (ok && (ok = sheet_next(&sheet, error)) && !sheet.rows.ended) {
        struct record record = {sheet.good ? buffer_span(&sheet.object) : sheet.rows.bytes,
                                sheet.rows.line,
                                .is_json = sheet.good,
                                .is_csv = true,
                                .header = sheet.header,
                                .rows = sheet.rows.bytes};
        ok = (sheet.good ? record_add : record_refuse)(reading, &record, error);
    }
    sheet_close(&sheet);
    return ok;
}

const struct splitter csv_splitter = {"csv", ".csv .tsv", .reads_csv = true, .split = split_csv,
                                      .read_again = sheet_read_again};
