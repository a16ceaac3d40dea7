#include "format/sheet.h"

#include "base/memory.h"
#include "format/cells.h"
#include "format/layout.h"
#include "format/names.h"
#include "value/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

struct column {
    const char *name;  /* empty if it has none */
    struct span label; /* the name as JSON, and a colon */
};

static void add_field(struct sheet *sheet, struct span field)
{
    size_t start = sheet->object.size;

    if (sheet->reading->recipe->options.decimal_comma && cells_add_decimal(&sheet->object, field))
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
static bool next_row(struct rows *rows, struct error *error)
{
    do
        if (!rows_next(rows, error))
            return false;
    while (!rows->ended && rows->extent == 0 && !rows->fault);
    return check_text(rows->bytes, rows->line, false, error);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(((const struct column *)a)->name, ((const struct column *)b)->name);
}

static bool check_names(struct sheet *sheet, struct error *error)
{
    size_t size = sheet->extent * sizeof *sheet->columns;
    struct column *sorted = memcpy(arena_take(&sheet->arena, size), sheet->columns, size);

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
static bool is_spaced(const struct sheet *sheet)
{
    size_t count = 0;

    for (size_t i = 1; i < sheet->header.size; i++)
        count += sheet->header.data[i - 1] == sheet->reading->separator[0] &&
                 sheet->header.data[i] == ' ' && sheet->header.data[i - 1] != ' ';
    return count > 0 && count + 1 >= sheet->extent;
}

static bool read_header(struct sheet *sheet, struct error *error)
{
    const struct rows *rows = &sheet->rows;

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
        sheet->columns[i] = (struct column){arena_text(&sheet->arena, name),
                                            arena_copy(&sheet->arena, buffer_span(&sheet->object))};
    }
    sheet->rows.spaced = is_spaced(sheet);
    return check_names(sheet, error);
}

static bool repeats_header(const struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->extent; i++)
        if (!span_is(rows_trim(rows_field(&sheet->rows, i)), sheet->columns[i].name))
            return false;
    return sheet->extent > 1;
}

/* An empty column with no name is left out. The first may have values: it is often an index. */
static bool build_object(struct sheet *sheet, struct error *error)
{
    const struct rows *rows = &sheet->rows;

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
static bool check_is_data(const struct sheet *sheet, bool first, struct error *error)
{
    const struct reading *reading = sheet->reading;
    const char *kind = cells_are_totals(&sheet->rows)           ? "totals"
                       : first && cells_are_units(&sheet->rows) ? "units"
                                                                : NULL;

    if (!kind || reading->recipe->options.requires.count > 0 || reading_is_one_record(reading))
        return true;
    return error_set(error, STATUS_MALFORMED,
                     "it looks like a row of %s; poison-check --resume publishes it, and with "
                     "--require such rows are judged by that alone",
                     kind);
}

bool sheet_next(struct sheet *sheet, struct error *error)
{
    if (!next_row(&sheet->rows, error))
        return false;
    sheet->good = !sheet->rows.ended && build_object(sheet, error) &&
                  check_is_data(sheet, sheet->rows_read == 0, error);
    sheet->rows_read++;
    return true;
}

static bool find_header(struct sheet *sheet, int64_t line, struct error *error)
{
    struct rows *rows = &sheet->rows;

    if (!rows_skip_to(rows, line, error) || !next_row(rows, error))
        return false;
    if (rows->ended)
        return line <= 1 ||
               error_set(error, STATUS_MALFORMED, "it ends before --header-line %" PRId64, line);
    return read_header(sheet, error) || record_blame(rows->line, error);
}

static char usual_separator(const struct reading *reading)
{
    if (names_have_extension(reading_file_name(reading), ".tsv"))
        return '\t';
    return reading->recipe->options.decimal_comma ? ';' : ',';
}

bool sheet_open(struct sheet *sheet, struct reading *reading, struct stream *stream,
                struct error *error)
{
    const struct recipe *recipe = reading->recipe;
    struct layout layout = {recipe->separator, MAX(recipe->options.header_line, 0)};

    *sheet = (struct sheet){.reading = reading};
    /* Text in another encoding would only look like an unclear layout. */
    if (!stream_want(stream, STREAM_WINDOW, error) ||
        !check_text(stream_rest(stream), 1, !stream->ended, error) ||
        !layout_find(&layout, stream, usual_separator(reading), error))
        return false;
    reading->separator[0] = layout.separator;
    rows_init(&sheet->rows, stream, layout.separator);
    sheet->rows.directory = journal_scratch(reading->intake->journal);
    return find_header(sheet, layout.header_line, error);
}

void sheet_close(struct sheet *sheet)
{
    rows_release(&sheet->rows);
    buffer_release(&sheet->object);
    arena_release(&sheet->arena);
}

void sheet_read_again(const struct reading *reading, const struct record *record,
                      struct intake_options *options)
{
    (void)record;
    options->split = reading->splitter->name;
    options->separator = reading->separator;
    options->header_line = 1;
    options->decimal_comma = reading->recipe->options.decimal_comma;
}
