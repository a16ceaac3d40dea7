/* --split csv and --split table. Each row becomes a JSON object of strings, named by the header. */
#include "format/csv.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/limit.h"
#include "format/filetype.h"
#include "journal/format.h"
#include "value/json.h"
#include "value/utf8.h"

#define FIELD(name) offsetof(struct split_options, csv.name)

const struct option_row csv_option_rows[] = {
    {"separator", 0, OPTION_TEXT, FIELD(separator), "CHAR", "CSV: what stands between fields",
     READING_SEPARATOR},
    {"header-line", 0, OPTION_POSITIVE, FIELD(header_line), "N", "CSV: the line with the names",
     READING_HEADER_LINE},
    {"decimal-comma", 0, OPTION_FLAG, FIELD(decimal_comma), NULL, "CSV: read 1.234,50 as 1234.50",
     READING_DECIMAL_COMMA},
    {0},
};

/* 0 if none is given. */
static char given_separator(const struct csv_options *options)
{
    struct span given = span_of(options->separator);

    return span_is(given, "tab") || span_is(given, "\\t") ? '\t'
           : given.size == 1                              ? *given.data
                                                          : '\0';
}

static bool check_options(const struct split_options *options, struct error *error)
{
    char separator = given_separator(&options->csv);

    return !options->csv.separator ||
           ((unsigned char)separator <= '~' && !strchr("\"\r\n", separator)) ||
           error_set(error, STATUS_USAGE,
                     "--separator: needs 'tab', or one ASCII character that is not a quote");
}

struct csv_sheet {
    struct span header;   /* its own bytes, with its line end */
    struct csv_rows rows; /* at the row at hand, or ended */
    bool good;            /* else the error says why that row is bad */
    struct buffer object;

    /* The rest is its own. */
    struct splitting *splitting;
    struct csv_column *columns;
    size_t count, extent; /* the header's, as in `rows` */
    int64_t rows_read;
    struct arena arena;
};

struct csv_column {
    const char *name;  /* empty if it has none */
    struct span label; /* the name as JSON, and a colon */
};

static void add_field(struct csv_sheet *sheet, struct span field)
{
    size_t start = sheet->object.size;

    if (sheet->splitting->options->csv.decimal_comma && cells_add_decimal(&sheet->object, field))
        return;
    sheet->object.size = start;
    json_add_string(&sheet->object, field);
}

/* `line` is the one that the bytes start on. They may end inside a character if more follows. */
static bool check_text(struct span bytes, int64_t line, bool more, struct error *error)
{
    struct utf8_check check = {0};
    struct span rest = bytes;
    size_t good = utf8_feed(&check, span_cut(&rest, '\0'));

    if (good == bytes.size && (more || utf8_complete(&check)))
        return true;
    line += span_count((struct span){bytes.data, good}, '\n');
    return record_is_not_text(error) || record_blame(line, error);
}

/* Passes over empty rows. */
static bool next_row(struct csv_rows *rows, struct error *error)
{
    do
        if (!rows_next(rows, error))
            return false;
    while (!rows->ended && rows->extent == 0 && !rows->fault);
    return check_text(rows->bytes, rows->line, false, error);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(((const struct csv_column *)a)->name, ((const struct csv_column *)b)->name);
}

static bool check_names(struct csv_sheet *sheet, struct error *error)
{
    size_t size = sheet->extent * sizeof *sheet->columns;
    struct csv_column *sorted = memcpy(arena_take(&sheet->arena, size), sheet->columns, size);

    qsort(sorted, sheet->extent, sizeof *sorted, compare_names);
    for (size_t i = 1; i < sheet->extent; i++)
        if (sorted[i].name[0] && compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return error_set(error, STATUS_MALFORMED,
                             "two columns are named '%s'; rename one, or if this is not the "
                             "header, use --header-line",
                             sorted[i].name);
    return true;
}

/* Whether the header was typed with a space after each separator. */
static bool is_spaced(const struct csv_sheet *sheet)
{
    size_t count = 0;

    for (size_t i = 1; i < sheet->header.size; i++)
        count += sheet->header.data[i - 1] == sheet->splitting->separator[0] &&
                 sheet->header.data[i] == ' ' && sheet->header.data[i - 1] != ' ';
    return count > 0 && count + 1 >= sheet->extent;
}

static bool read_header(struct csv_sheet *sheet, struct error *error)
{
    const struct csv_rows *rows = &sheet->rows;

    if (rows->fault)
        return error_set(error, STATUS_MALFORMED, "%s; see --separator and --header-line",
                         rows->fault);
    sheet->header = arena_copy(&sheet->arena, rows->bytes);
    sheet->count = rows->count;
    sheet->extent = rows->extent;
    sheet->columns = arena_take(&sheet->arena, rows->extent * sizeof *sheet->columns);
    for (size_t i = 0; i < rows->extent; i++) {
        struct span name = rows_trim(rows_field(rows, i));
        sheet->object.size = 0;
        json_add_string(&sheet->object, name);
        buffer_add_byte(&sheet->object, ':');
        sheet->columns[i] =
            (struct csv_column){arena_text(&sheet->arena, name),
                                arena_copy(&sheet->arena, buffer_span(&sheet->object))};
    }
    sheet->rows.spaced = is_spaced(sheet);
    return check_names(sheet, error);
}

static bool repeats_header(const struct csv_sheet *sheet)
{
    for (size_t i = 0; i < sheet->extent; i++)
        if (!span_is(rows_trim(rows_field(&sheet->rows, i)), sheet->columns[i].name))
            return false;
    return sheet->extent > 1;
}

/* An empty column with no name is left out. The first may have values: it is often an index. */
static bool build_object(struct csv_sheet *sheet, struct error *error)
{
    const struct csv_rows *rows = &sheet->rows;

    if (rows->fault)
        return error_set(error, STATUS_MALFORMED, "%s", rows->fault);
    if (rows->count < sheet->extent || rows->count > sheet->count)
        return error_set(error, STATUS_MALFORMED, "it has %zu field%s, where the header has %zu",
                         rows->count, rows->count == 1 ? "" : "s", sheet->count);
    if (repeats_header(sheet))
        return error_set(error, STATUS_MALFORMED, "it repeats the header");
    sheet->object.size = 0;
    for (size_t i = 0; i < MAX(sheet->extent, rows->extent); i++) {
        struct span field = rows_field(rows, i);
        bool named = i < sheet->extent && sheet->columns[i].name[0];
        if (!named && rows_trim(field).size == 0)
            continue;
        if (!named && i > 0)
            return error_set(error, STATUS_MALFORMED, "field %zu has no name in the header", i + 1);
        buffer_add_byte(&sheet->object, sheet->object.size > 0 ? ',' : '{');
        buffer_add(&sheet->object, sheet->columns[i].label);
        add_field(sheet, field);
    }
    buffer_add_byte(&sheet->object, '}');
    return true;
}

/* A "Total" must not pass for a payment. Only the user knows, and says by --require or --resume. */
static bool check_is_data(const struct csv_sheet *sheet, bool first, struct error *error)
{
    const struct splitting *splitting = sheet->splitting;
    const char *kind = cells_are_totals(&sheet->rows)           ? "totals"
                       : first && cells_are_units(&sheet->rows) ? "units"
                                                                : NULL;

    if (!kind || splitting->all_rows_are_data)
        return true;
    return error_set(error, STATUS_MALFORMED,
                     "it looks like a row of %s; poison-check --resume publishes it, and with "
                     "--require such rows are judged by that alone",
                     kind);
}

static bool sheet_next(struct csv_sheet *sheet, struct error *error)
{
    if (!next_row(&sheet->rows, error))
        return false;
    sheet->good = !sheet->rows.ended && build_object(sheet, error) &&
                  check_is_data(sheet, sheet->rows_read == 0, error);
    sheet->rows_read++;
    return true;
}

static bool find_header(struct csv_sheet *sheet, int64_t line, struct error *error)
{
    struct csv_rows *rows = &sheet->rows;

    if (!rows_skip_to(rows, line, error) || !next_row(rows, error))
        return false;
    if (rows->ended)
        return line <= 1 ||
               error_set(error, STATUS_MALFORMED, "it ends before --header-line %" PRId64, line);
    return read_header(sheet, error) || record_blame(rows->line, error);
}

static char usual_separator(const struct splitting *splitting)
{
    if (names_have_extension(splitting->file_name, ".tsv"))
        return '\t';
    return splitting->options->csv.decimal_comma ? ';' : ',';
}

static bool sheet_open(struct csv_sheet *sheet, struct splitting *splitting, struct stream *stream,
                       struct error *error)
{
    const struct csv_options *options = &splitting->options->csv;
    struct csv_layout layout = {given_separator(options), MAX(options->header_line, 0)};

    *sheet = (struct csv_sheet){.splitting = splitting};
    /* Text in another encoding would only look like an unclear layout. */
    if (!stream_want(stream, STREAM_WINDOW, error) ||
        !check_text(stream_rest(stream), 1, !stream->ended, error) ||
        !layout_find(&layout, stream, usual_separator(splitting), error))
        return false;
    splitting->separator[0] = layout.separator;
    rows_init(&sheet->rows, stream, layout.separator);
    sheet->rows.directory = splitting->scratch;
    return find_header(sheet, layout.header_line, error);
}

static void sheet_close(struct csv_sheet *sheet)
{
    rows_release(&sheet->rows);
    buffer_release(&sheet->object);
    arena_release(&sheet->arena);
}

/* A refused row is kept with its header. */
static void sheet_read_again(const struct splitting *splitting, struct split_options *options)
{
    options->how = splitting->splitter->name;
    options->csv =
        (struct csv_options){splitting->separator, 1, splitting->options->csv.decimal_comma};
}

static bool split_csv(struct splitting *splitting, struct stream *stream, struct error *error)
{
    struct csv_sheet sheet;
    bool ok = sheet_open(&sheet, splitting, stream, error);

    while (ok && (ok = sheet_next(&sheet, error)) && !sheet.rows.ended) {
        struct record record = {sheet.good ? buffer_span(&sheet.object) : sheet.rows.bytes,
                                sheet.rows.line,
                                .is_json = sheet.good,
                                .is_csv = true,
                                .header = sheet.header,
                                .rows = sheet.rows.bytes};
        ok = (sheet.good ? splitting->add : splitting->refuse)(splitting, &record, error);
    }
    sheet_close(&sheet);
    return ok;
}

const struct splitter csv_splitter = {"csv",
                                      ".csv .tsv",
                                      .options = csv_option_rows,
                                      .check = check_options,
                                      .split = split_csv,
                                      .read_again = sheet_read_again};

/* --split table makes all of a file one message, {"rows":[...],"totals":[...]}. */
struct csv_table {
    struct buffer rows, totals; /* the elements of each array */
    struct buffer csv;          /* what is kept if it is refused */
    int64_t bad_line;           /* of the first bad row, or 0 */
    struct error fault;
};

static bool add_to_table(struct csv_table *table, const struct csv_sheet *sheet,
                         struct error *error)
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

static bool add_table(const struct csv_table *table, const struct csv_sheet *sheet,
                      struct splitting *splitting, struct error *error)
{
    struct record record = {.line = table->bad_line,
                            .is_csv = true,
                            .header = sheet->header,
                            .rows = buffer_span(&table->csv)};
    SCOPED_BUFFER json = {0};

    if (table->bad_line > 0) {
        *error = table->fault;
        return splitting->refuse(splitting, &record, error);
    }
    buffer_printf(&json, "{\"rows\":[%.*s],\"totals\":[%.*s]}", SPAN_ARGS(table->rows),
                  SPAN_ARGS(table->totals));
    record.bytes = buffer_span(&json);
    record.is_json = true;
    return splitting->add(splitting, &record, error);
}

static bool split_table(struct splitting *splitting, struct stream *stream, struct error *error)
{
    struct csv_table table = {0};
    struct csv_sheet sheet;
    bool ok = sheet_open(&sheet, splitting, stream, error);

    while (ok && (ok = sheet_next(&sheet, error)) && !sheet.rows.ended)
        ok = add_to_table(&table, &sheet, error);
    ok = ok && add_table(&table, &sheet, splitting, error);
    sheet_close(&sheet);
    buffer_release(&table.rows);
    buffer_release(&table.totals);
    buffer_release(&table.csv);
    return ok;
}

const struct splitter table_splitter = {"table", .options = csv_option_rows, .check = check_options,
                                        .split = split_table, .read_again = sheet_read_again};
