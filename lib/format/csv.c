/* --split csv and --split table. Each row becomes a JSON object of strings, named by the header. */
#include "format/csv.h"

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
    {"columns", 0, OPTION_TEXT, FIELD(columns), "NAME,...", "CSV: name the columns",
     READING_COLUMNS},
    {"ragged", 0, OPTION_FLAG, FIELD(ragged), NULL, "CSV: a row may lack its last fields",
     READING_RAGGED},
    {"decimal-comma", 0, OPTION_OPTIONAL_TEXT, FIELD(decimal_comma), NULL,
     "CSV: read 1.234,50 as 1234.50; =NAME,... says where", READING_DECIMAL_COMMA},
    {0},
};

/* 0 if none is given. */
static char given_separator(const struct csv_options *options)
{
    struct span given = span_of(options->separator);

    if (span_is(given, "tab") || span_is(given, "\\t"))
        return '\t';
    return (char)(given.size == 1 ? *given.data : 0);
}

static bool check_options(const struct split_options *options, struct error *error)
{
    char separator = given_separator(&options->csv);

    if (options->csv.columns && !header_check_names(options->csv.columns, error))
        return false;
    return !options->csv.separator ||
           ((unsigned char)separator <= '~' && !strchr("\"\r\n", separator)) ||
           error_set(error, STATUS_USAGE,
                     "--separator: needs 'tab', or one ASCII character that is not a quote");
}

enum row_kind { ROW_DATA, ROW_TOTALS, ROW_UNITS, ROW_BAD };

struct csv_row {
    enum row_kind kind;
    int64_t line;
    struct span text; /* the row as a JSON object, or why the row is bad */
    struct span bytes;
};

enum { MOST_HELD = 32 };

struct csv_sheet {
    struct splitting *splitting;
    /* Is called for each row in turn. If the row is not `good`, *error says why. */
    bool (*take)(struct csv_sheet *sheet, const struct csv_row *row, bool good,
                 struct error *error);

    struct csv_header header;
    struct csv_rows rows;
    struct buffer object;
    bool ends_blank; /* some row has had as many fields as the header, with the last one blank */
    struct arena arena;

    /*
     * A row that looks like units or totals is held here until the rows after it show whether it
     * is.
     */
    struct held_row {
        struct csv_row row;
        struct buffer copy;
    } held[MOST_HELD];
    size_t held_count;
    uint64_t unit_columns;
};

static bool add_field(struct csv_sheet *sheet, const struct csv_column *column, struct span field,
                      struct error *error)
{
    size_t start = sheet->object.size;
    enum decimal_spelling spelling = column->decimals == DECIMALS_NONE
                                         ? SPELLING_NONE
                                         : cells_add_decimal(&sheet->object, rows_trim(field));

    if (spelling == SPELLING_NUMBER ||
        (spelling != SPELLING_NONE && column->decimals == DECIMALS_ALWAYS))
        return true;
    if (spelling == SPELLING_POINTS)
        return error_set(error, STATUS_MALFORMED,
                         "%.*s in column '%s' could be a number or an id; "
                         "--decimal-comma=COLUMN,... names the columns that have numbers",
                         SPAN_ARGS(field), column->name);
    sheet->object.size = start;
    json_add_string(&sheet->object, field);
    return true;
}

static bool repeats_header(const struct csv_sheet *sheet)
{
    const struct csv_header *header = &sheet->header;

    if (header->replaced.size > 0 && span_equal(utf8_skip_bom(sheet->rows.bytes), header->replaced))
        return true;
    if (sheet->rows.extent != header->extent)
        return false;
    for (size_t i = 0; i < header->extent; i++)
        if (!span_is(rows_trim(rows_field(&sheet->rows, i)), header->columns[i].name))
            return false;
    return header->extent > 1;
}

static bool fail_width(const struct csv_sheet *sheet, const char *remedy, struct error *error)
{
    size_t count = sheet->rows.count;

    return error_set(error, STATUS_MALFORMED, "it has %zu field%s, where the header has %zu; %s",
                     count, count == 1 ? "" : "s", sheet->header.count, remedy);
}

/* The usual cause of a field too many is a separator inside a value, so that is named first. */
static bool fail_surplus(const struct csv_sheet *sheet, const char *condition, const char *remedy,
                         struct error *error)
{
    char separator = sheet->splitting->separator[0];
    SCOPED_ARENA arena = {0};

    return fail_width(
        sheet,
        arena_printf(&arena, "if a value has a %s in it, put that value in double quotes; %s, %s",
                     separator == ','    ? "comma"
                     : separator == ';'  ? "semicolon"
                     : separator == '\t' ? "tab"
                                         : "separator",
                     condition, remedy),
        error);
}

static const char *naming_remedy(const struct csv_sheet *sheet)
{
    static const char remedy[] = "--header-line N --columns NAME,... names every column";

    return sheet->header.line > 0 ? remedy : strstr(remedy, "--columns");
}

/*
 * Extra separators at the end of a row are normally harmless. But if the file's last column can be
 * blank, an extra one may come from a separator inside a value, which has shifted the later fields
 * along. Such a row is refused.
 */
static bool check_width(struct csv_sheet *sheet, struct error *error)
{
    const struct csv_rows *rows = &sheet->rows;
    const struct csv_header *header = &sheet->header;

    if (rows->count < header->extent && !sheet->splitting->options->csv.ragged)
        return fail_width(sheet, "--ragged accepts rows that lack their last fields", error);
    if (rows->extent > header->count)
        return fail_surplus(sheet, "if the header lacks a name", naming_remedy(sheet), error);
    if (rows->count > header->count && rows->extent == header->count && sheet->ends_blank)
        return fail_surplus(sheet, "if the row is right", "poison-check --resume publishes it",
                            error);
    sheet->ends_blank |= rows->count == header->count && rows->extent < header->extent;
    return true;
}

/*
 * A column that has no name is left out if it is empty. Only the first column may have values and
 * no name, since it is often an index.
 */
static bool build_object(struct csv_sheet *sheet, struct error *error)
{
    const struct csv_rows *rows = &sheet->rows;
    const struct csv_header *header = &sheet->header;
    size_t count = MIN(rows->count, MAX(header->extent, rows->extent));

    if (rows->fault)
        return error_set(error, STATUS_MALFORMED, "%s", rows->fault);
    if (!check_width(sheet, error))
        return false;
    if (repeats_header(sheet))
        return error_set(error, STATUS_MALFORMED, "it repeats the header");
    sheet->object.size = 0;
    for (size_t i = 0; i < count; i++) {
        struct span field = rows_field(rows, i);
        bool named = i < header->extent && header->columns[i].name[0];
        if (!named && rows_trim(field).size == 0)
            continue;
        if (!named && i > 0)
            return error_set(error, STATUS_MALFORMED, "field %zu has no name in the header; %s",
                             i + 1, naming_remedy(sheet));
        buffer_add_byte(&sheet->object, sheet->object.size > 0 ? ',' : '{');
        buffer_add(&sheet->object, header->columns[i].label);
        if (!add_field(sheet, &header->columns[i], field, error))
            return false;
    }
    buffer_add_byte(&sheet->object, '}');
    return true;
}

static struct csv_row read_row(struct csv_sheet *sheet, bool first, struct error *error)
{
    const struct csv_rows *rows = &sheet->rows;
    enum row_kind kind = ROW_DATA;

    if (!build_object(sheet, error)) {
        kind = ROW_BAD;
        sheet->object.size = 0;
        buffer_add_text(&sheet->object, error->text);
    } else if (cells_are_totals(rows)) {
        kind = ROW_TOTALS;
    } else if (first && sheet->header.line > 0 &&
               (sheet->unit_columns = cells_short_words(rows)) != 0) {
        kind = ROW_UNITS;
    }
    return (struct csv_row){kind, rows->line, buffer_span(&sheet->object), rows->bytes};
}

/*
 * Hands a row to `take`. A row of totals or units is refused, so that a "Total" is never taken for
 * a payment. Only the user can tell that it is data, and says so by --require or --resume.
 */
static bool pass_on(struct csv_sheet *sheet, const struct csv_row *row, struct error *error)
{
    bool good =
        row->kind == ROW_DATA || (row->kind != ROW_BAD && sheet->splitting->all_rows_are_data);

    if (row->kind == ROW_BAD)
        error_fill(error, STATUS_MALFORMED, "%.*s", SPAN_ARGS(row->text));
    else if (!good)
        error_fill(error, STATUS_MALFORMED,
                   "it looks like a row of %s; poison-check --resume publishes it, or give "
                   "--require to decide about such rows yourself",
                   row->kind == ROW_TOTALS ? "totals" : "units");
    return sheet->take(sheet, row, good, error);
}

/* Passes on the first `count` held rows: as data if `as_data`, or else as what they looked like. */
static bool release(struct csv_sheet *sheet, size_t count, bool as_data, struct error *error)
{
    bool ok = true;

    for (struct held_row *held = sheet->held; held < sheet->held + count; held++) {
        if (as_data && held->row.kind != ROW_BAD)
            held->row.kind = ROW_DATA;
        ok = ok && pass_on(sheet, &held->row, error);
        buffer_release(&held->copy);
    }
    sheet->held_count -= count;
    memmove(sheet->held, sheet->held + count, sheet->held_count * sizeof *sheet->held);
    return ok;
}

static void hold(struct csv_sheet *sheet, const struct csv_row *row)
{
    struct held_row *held = &sheet->held[sheet->held_count++];

    *held = (struct held_row){.row = *row};
    buffer_add(&held->copy, row->text);
    buffer_add(&held->copy, row->bytes);
    held->row.text.data = held->copy.data;
    held->row.bytes.data = held->copy.data + row->text.size;
}

/*
 * Uses the next row to decide about the held ones. A row is one of units only if it has figures
 * below it, and one of totals only if nothing but notes and other totals follows it.
 */
static bool judge_held(struct csv_sheet *sheet, const struct csv_row *next, struct error *error)
{
    if (sheet->held[0].row.kind == ROW_UNITS)
        return release(sheet, 1, !cells_are_figures(&sheet->rows, sheet->unit_columns), error);
    if (next->kind == ROW_DATA && sheet->rows.extent > 1)
        return release(sheet, sheet->held_count, true, error);
    return sheet->held_count < MOST_HELD || release(sheet, 1, true, error);
}

static bool read_rows(struct csv_sheet *sheet, struct error *error)
{
    for (bool first = true; rows_next_filled(&sheet->rows, error); first = false) {
        if (sheet->rows.ended)
            return release(sheet, sheet->held_count, sheet->held[0].row.kind == ROW_UNITS, error);
        struct csv_row row = read_row(sheet, first, error);
        if (sheet->held_count > 0 && !judge_held(sheet, &row, error))
            return false;
        if (sheet->held_count > 0 || row.kind == ROW_TOTALS || row.kind == ROW_UNITS)
            hold(sheet, &row);
        else if (!pass_on(sheet, &row, error))
            return false;
    }
    return false;
}

static char usual_separator(const struct splitting *splitting)
{
    if (names_have_extension(splitting->file_name, ".tsv"))
        return '\t';
    return splitting->options->csv.decimal_comma ? ';' : ',';
}

static bool sheet_read(struct csv_sheet *sheet, struct stream *stream, struct error *error)
{
    struct splitting *splitting = sheet->splitting;
    const struct csv_options *options = &splitting->options->csv;
    struct csv_layout layout = {given_separator(options), MAX(options->header_line, 0),
                                options->columns != NULL};

    /* The encoding is checked first, or a wrong one would be reported as an unclear layout. */
    if (!stream_want(stream, STREAM_WINDOW, error) ||
        !rows_check_text(stream_rest(stream), 1, !stream->ended, error) ||
        !layout_find(&layout, stream, usual_separator(splitting), error))
        return false;
    splitting->separator[0] = layout.separator;
    rows_init(&sheet->rows, stream, layout.separator);
    sheet->rows.directory = splitting->scratch;
    return header_read(&sheet->header, &sheet->rows, &layout, options, &sheet->arena, error) &&
           read_rows(sheet, error);
}

static void sheet_close(struct csv_sheet *sheet)
{
    for (size_t i = 0; i < sheet->held_count; i++)
        buffer_release(&sheet->held[i].copy);
    rows_release(&sheet->rows);
    buffer_release(&sheet->object);
    arena_release(&sheet->arena);
}

/* A refused row is kept with a header above it, so when it is read again that is on line 1. */
static void sheet_read_again(const struct splitting *splitting, struct split_options *options)
{
    options->how = splitting->splitter->name;
    options->csv = splitting->options->csv;
    options->csv.separator = splitting->separator;
    options->csv.header_line = 1;
    options->csv.columns = NULL;
}

static bool add_row(struct csv_sheet *sheet, const struct csv_row *row, bool good,
                    struct error *error)
{
    struct splitting *splitting = sheet->splitting;
    struct record record = {
        good ? row->text : row->bytes, row->line,         .is_json = good, .is_csv = true,
        .header = sheet->header.bytes, .rows = row->bytes};

    return (good ? splitting->add : splitting->refuse)(splitting, &record, error);
}

static bool split_csv(struct splitting *splitting, struct stream *stream, struct error *error)
{
    struct csv_sheet sheet = {splitting, .take = add_row};
    bool ok = sheet_read(&sheet, stream, error);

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
    struct csv_sheet sheet;
    struct buffer rows, totals; /* the elements of each array */
    struct buffer csv;          /* what is kept if it is refused */
    int64_t bad_line;           /* of the first bad row, or 0 */
    struct error fault;
};

static bool add_to_table(struct csv_sheet *sheet, const struct csv_row *row, bool good,
                         struct error *error)
{
    struct csv_table *table = (struct csv_table *)sheet;

    if (good) {
        struct buffer *to = row->kind == ROW_TOTALS ? &table->totals : &table->rows;
        buffer_add_text(to, to->size > 0 ? "," : "");
        buffer_add(to, row->text);
    } else if (table->bad_line == 0) {
        table->bad_line = row->line;
        table->fault = *error;
    }
    buffer_add(&table->csv, row->bytes);
    return limit_check(LIMIT_PARSED, (int64_t)table->csv.size, error) &&
           limit_check(LIMIT_PARSED, (int64_t)(table->rows.size + table->totals.size), error);
}

static bool add_table(const struct csv_table *table, struct splitting *splitting,
                      struct error *error)
{
    struct record record = {.line = table->bad_line,
                            .is_csv = true,
                            .header = table->sheet.header.bytes,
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
    struct csv_table table = {.sheet = {splitting, .take = add_to_table}};
    bool ok = sheet_read(&table.sheet, stream, error) && add_table(&table, splitting, error);

    sheet_close(&table.sheet);
    buffer_release(&table.rows);
    buffer_release(&table.totals);
    buffer_release(&table.csv);
    return ok;
}

const struct splitter table_splitter = {"table", .options = csv_option_rows, .check = check_options,
                                        .split = split_table, .read_again = sheet_read_again};
