/*
 * Finds a file's separator and header. The separator is the one that cuts the most rows, and the
 * header is the first row that is not a title. If anything speaks against either choice, the file
 * is refused; no second guess is made.
 */
#include <ctype.h>
#include <inttypes.h>

#include "format/csv.h"

enum { SAMPLED_ROWS = 64, COMPARED_COLUMNS = 32 };

static const char separators[] = {',', ';', '\t', '|'};

/* What a row that is not empty looks like when it is cut at one separator. */
struct csv_shape {
    int64_t line;
    size_t count, extent;
    bool has_figure;
    bool has_hole; /* a field after the first is blank, and a later one is not */
    bool spaced;   /* a field starts with a space, as after a comma in prose */
    bool faulty;
    bool after_gap; /* an empty row is before it */
    /* the next row repeats one of its fields with other digits, as INV-2 does INV-1 */
    bool echoed;
};

struct csv_sample {
    struct csv_shape rows[SAMPLED_ROWS];
    size_t count;
    size_t score;  /* how many rows the separator cuts */
    size_t fields; /* in all the rows */
    bool goes_on;  /* the file is longer than the buffer */
    char separator;
};

/* A hash of a field without its digits, or 0 if the field has no digits. */
static uint32_t stem_of(struct span field)
{
    uint32_t hash = 1;
    bool has_digit = false;

    for (size_t i = 0; i < field.size; i++) {
        if (isdigit((unsigned char)field.data[i]))
            has_digit = true;
        else
            hash = (uint32_t)((hash * UINT64_C(257) + (unsigned char)field.data[i]) % INT32_MAX);
    }
    return has_digit ? hash : 0;
}

/* `stems` has the stem_of each field of the previous row, and is given those of this row. */
static void add_shape(struct csv_sample *table, const struct csv_rows *rows, bool after_gap,
                      uint32_t *stems)
{
    struct csv_shape *shape = &table->rows[table->count++];

    *shape = (struct csv_shape){rows->line, rows->count, rows->extent,
                                .faulty = rows->fault != NULL, .after_gap = after_gap};
    for (size_t i = 0; i < rows->extent; i++) {
        struct span field = rows_field(rows, i);
        shape->has_hole |= i > 0 && rows_trim(field).size == 0;
        shape->has_figure = shape->has_figure || cells_is_figure(field);
        shape->spaced |= i > 0 && span_starts(field, SPAN(" "));
    }
    for (size_t i = 0; i < COMPARED_COLUMNS; i++) {
        uint32_t stem = i < rows->extent ? stem_of(rows_field(rows, i)) : 0;
        if (stem != 0 && stem == stems[i])
            shape[-1].echoed = true;
        stems[i] = stem;
    }
}

static bool is_cut(const struct csv_sample *table, size_t index)
{
    return index < table->count && !table->rows[index].faulty && table->rows[index].count > 1;
}

/*
 * Reads the first rows from a copy of the stream that ends where its buffer does. Malformed input
 * just ends the sample.
 */
static void sample(struct csv_sample *table, const struct stream *stream, int64_t first_line)
{
    struct stream copy = {.buffer = stream->buffer, .taken = stream->taken, .ended = true};
    uint32_t stems[COMPARED_COLUMNS] = {0};
    struct error ignored;
    struct csv_rows rows;
    bool gap = false;

    rows_init(&rows, &copy, table->separator);
    rows_skip_to(&rows, first_line, &ignored);
    while (table->count < SAMPLED_ROWS && rows_next(&rows, &ignored) && !rows.ended) {
        /* The start of a row that goes on past the buffer would mislead. */
        if (!stream->ended && stream_rest(&copy).size == 0 && table->count > 0)
            break;
        if (rows.extent > 0 || rows.fault) {
            add_shape(table, &rows, gap, stems);
            table->score += is_cut(table, table->count - 1);
            table->fields += rows.extent;
        }
        gap = rows.extent == 0 && !rows.fault;
    }
    table->goes_on = !stream->ended;
    rows_release(&rows);
}

static bool cuts_line(const struct csv_sample *table, int64_t line)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].line == line)
            return is_cut(table, i);
    return false;
}

/* Another separator is a rival if it cuts most rows, and one of them could be its header. */
static bool are_rivals(const struct csv_sample *best, const struct csv_sample *other)
{
    size_t first = 0;

    if (other == best || 2 * other->score <= best->score)
        return false;
    while (!is_cut(best, first))
        first++;
    for (size_t i = 0; i < other->count; i++) {
        int64_t line = other->rows[i].line;
        if (is_cut(other, i) && is_cut(other, i + 1) &&
            (line == best->rows[first].line || !cuts_line(best, line)))
            return true;
    }
    return other->score == best->score;
}

static bool could_be_names(const struct csv_shape *row)
{
    return !row->faulty && !row->has_figure && !row->echoed;
}

static bool fits(const struct csv_shape *header, const struct csv_shape *row)
{
    return !row->faulty && row->count >= header->extent && row->extent <= header->extent;
}

/*
 * A title has no figure in it. It is either one cell, or a few cells with an empty row between them
 * and a wider table of figures.
 */
static bool is_title(const struct csv_sample *table, size_t index)
{
    const struct csv_shape *row = &table->rows[index], *next = row + 1;

    if (row->faulty || row->has_figure)
        return false;
    return row->extent == 1 ||
           (index + 2 < table->count && next->after_gap && next->extent > row->extent &&
            could_be_names(next) && fits(next, next + 1) && next[1].has_figure);
}

/* Whether the titles above a header could as well be a table of one column. */
static bool titles_are_doubtful(const struct csv_sample *table, size_t index)
{
    const struct csv_shape *header = &table->rows[index];
    size_t fitting = 1, titles = 0;
    bool figures = false;

    for (const struct csv_shape *row = header + 1; row < table->rows + table->count; row++) {
        fitting += fits(header, row);
        figures |= fits(header, row) && row->has_figure;
        titles += row->extent == 1;
    }
    if (index == 0 || figures)
        return false;
    bool is_alone = fitting == 1 && !(table->goes_on && index + 1 == table->count);
    return (titles > 0 && index + titles > fitting) ||
           (!header->after_gap && (index > 1 || is_alone || header->spaced));
}

/* The widest later row that looks like the start of a table, or NULL. */
static const struct csv_shape *later_header(const struct csv_sample *table, size_t index)
{
    const struct csv_shape *first = &table->rows[index], *found = NULL;

    for (const struct csv_shape *row = first + 1; row + 1 < table->rows + table->count; row++) {
        bool stands_out =
            row->after_gap || (row == first + 1 && (first->has_hole || first->has_figure));
        if (could_be_names(row) && !row->has_hole && row->extent > 1 && fits(row, row + 1) &&
            (row->extent > first->extent || (stands_out && row[1].has_figure)) &&
            (!found || row->extent > found->extent))
            found = row;
    }
    return found;
}

static bool fail_between(int64_t first, int64_t second, struct error *error)
{
    return error_set(error, STATUS_MALFORMED,
                     "the columns' names could be on line %" PRId64 " or %" PRId64
                     "; --header-line N says which, or --columns NAME,... names the columns of a "
                     "file with no header; if line %" PRId64
                     " is a row, check it for a separator in a value that lacks its double quotes",
                     first, second, second);
}

static bool fail_no_header(const struct csv_sample *table, size_t index, struct error *error)
{
    int64_t line = table->rows[index].line;
    size_t widest = 0;

    for (size_t i = index; i < table->count; i++)
        widest = MAX(widest, table->rows[i].extent);
    error_fill(error, STATUS_MALFORMED,
               "it looks like data, where the columns' names should be; if the file has no "
               "header, --columns NAME,... names its %zu column%s, and if this is the header, "
               "--header-line %" PRId64 " says so",
               widest, widest == 1 ? "" : "s", line);
    return record_blame(line, error);
}

static bool find_header(const struct csv_sample *table, int64_t *line, struct error *error)
{
    size_t index = 0;

    if (table->count == 0)
        return true;
    while (table->score > 0 && index < table->count && is_title(table, index))
        index++;
    index %= table->count; /* if every row has one cell, they are a table of one column */
    const struct csv_shape *header = &table->rows[index], *later = later_header(table, index);
    bool is_data = header->has_figure || header->echoed;
    *line = header->line;
    if (later)
        return fail_between(*line, later->line, error);
    if (titles_are_doubtful(table, index) || (is_data && index > 0))
        return fail_between(table->rows[0].line, *line, error);
    return !is_data || fail_no_header(table, index, error);
}

static const char *separator_name(char separator)
{
    return separator == ',' ? "','" : separator == ';' ? "';'" : separator == '|' ? "'|'" : "tab";
}

/* Excel's own hint is a first line such as "sep=;". */
static char hinted_separator(struct span start)
{
    bool hinted = start.size > 5 && span_starts(start, SPAN("sep=")) &&
                  span_has(SPAN("\r\n"), start.data[5]) &&
                  span_has((struct span){separators, sizeof separators}, start.data[4]);

    return (char)(hinted ? start.data[4] : 0);
}

bool layout_find(struct csv_layout *layout, struct stream *stream, char usual, struct error *error)
{
    struct csv_sample tables[COUNT_OF(separators)] = {0};
    const struct csv_sample *best = tables;
    char hinted = hinted_separator(stream_rest(stream));

    if (!layout->separator)
        layout->separator = hinted;
    /* With --columns the file has no header, so only the "sep=" line comes before the data. */
    if (hinted && layout->is_named && layout->header_line == 0)
        layout->header_line = 1;
    bool seeks_header = layout->header_line == 0 && !layout->is_named;
    if (layout->separator && !seeks_header)
        return true;
    /* so that the copies made by `sample` never have to grow the buffer */
    buffer_text(&stream->buffer);
    size_t count = layout->separator ? 1 : COUNT_OF(tables);
    for (size_t i = 0; i < count; i++) {
        struct csv_sample *table = &tables[i];
        table->separator = (char)(layout->separator ? layout->separator : separators[i]);
        sample(table, stream, hinted ? 2 : layout->header_line);
        if (table->score > best->score ||
            (table->score == best->score &&
             (best->score == 0 ? table->separator == usual : table->fields > best->fields)))
            best = table;
    }
    for (size_t i = 0; i < count; i++)
        if (are_rivals(best, &tables[i]))
            return error_set(error, STATUS_MALFORMED,
                             "the separator could be %s or %s; --separator says which",
                             separator_name(best->separator), separator_name(tables[i].separator));
    layout->separator = best->separator;
    return !seeks_header || find_header(best, &layout->header_line, error);
}
