#include "format/layout.h"

#include "base/memory.h"
#include "format/cells.h"
#include "format/rows.h"
#include "intake/record.h"

#include <inttypes.h>

enum { SAMPLED_ROWS = 64, LONGEST_PREAMBLE = 8 };

static const char separators[] = {',', ';', '\t', '|'};

/* A row that is not empty, as one separator cuts it. */
struct shape {
    int64_t line;
    size_t count, extent;
    size_t filled;  /* fields that are not blank */
    size_t figures; /* fields that are numbers or dates */
    bool spaced;    /* a field starts with a space, as after a comma in prose */
    bool faulty;
    bool after_gap; /* an empty row is before it */
};

struct table {
    struct shape rows[SAMPLED_ROWS];
    size_t count;
    size_t header;
    size_t score;    /* how many rows fit the header, itself counted; 0 if it has one column */
    int64_t instead; /* the line that could be the header as well, -1 if it may lack one, or 0 */
    char separator;
};

static struct shape shape_of(const struct rows *rows, bool after_gap)
{
    struct shape shape = {rows->line, rows->count, rows->extent, .faulty = rows->fault != NULL,
                          .after_gap = after_gap};

    for (size_t i = 0; i < rows->extent; i++) {
        struct span field = rows_field(rows, i);
        shape.filled += rows_trim(field).size > 0;
        shape.figures += cells_is_figure(field);
        shape.spaced |= i > 0 && span_starts(field, SPAN(" "));
    }
    return shape;
}

/* Reads from a copy of the stream that ends where its buffer does. Damage just ends the sample. */
static void sample(struct table *table, const struct stream *stream, int64_t first_line)
{
    struct stream copy = {.buffer = stream->buffer, .taken = stream->taken, .ended = true};
    struct error ignored;
    struct rows rows;
    bool gap = false;

    rows_init(&rows, &copy, table->separator);
    rows_skip_to(&rows, first_line, &ignored);
    while (table->count < SAMPLED_ROWS && rows_next(&rows, &ignored) && !rows.ended) {
        if (rows.extent > 0 || rows.fault)
            table->rows[table->count++] = shape_of(&rows, gap);
        gap = rows.extent == 0 && !rows.fault;
    }
    rows_release(&rows);
}

static bool is_title(const struct shape *row)
{
    return row->extent == 1 && !row->faulty;
}

static bool could_be_names(const struct shape *row)
{
    return !row->faulty && row->figures == 0 && row->filled == row->extent;
}

/* What follows a row that is taken for the header. */
struct support {
    size_t rows; /* that fit it, itself counted */
    size_t last; /* the last of those */
    size_t figures;
    size_t titles;
};

static struct support support_of(const struct table *table, size_t index)
{
    const struct shape *header = &table->rows[index];
    struct support support = {.rows = 1, .last = index};

    for (size_t i = index + 1; i < table->count; i++) {
        const struct shape *row = &table->rows[i];
        if (row->faulty || row->count < header->extent || row->count > header->count ||
            row->extent > header->extent) {
            support.titles += is_title(row);
            continue;
        }
        support.rows++;
        support.last = i;
        support.figures += row->figures;
    }
    return support;
}

static size_t skip_titles(const struct table *table, size_t index)
{
    while (index < table->count && is_title(&table->rows[index]))
        index++;
    return index;
}

/* A title may have a separator in it: then a table of another width follows its few rows. */
static void look_past_preamble(struct table *table)
{
    struct support first = support_of(table, table->header);
    size_t index = skip_titles(table, first.last + 1);

    if (index == table->count || first.rows > LONGEST_PREAMBLE)
        return;
    const struct shape *row = &table->rows[index];
    struct support second = support_of(table, index);
    bool wider = row->extent > table->rows[table->header].extent;
    if (!could_be_names(row) || second.rows < 2 || (!wider && first.rows > 1))
        return;
    if (first.rows == 1 && wider && (row->after_gap || second.figures > 0))
        table->header = index;
    else
        table->instead = row->line;
}

/* The rows that were passed over might have been a table of one column. */
static bool titles_are_doubtful(const struct table *table, struct support support)
{
    const struct shape *header = &table->rows[table->header];

    if (header->figures > 0)
        return true;
    return !header->after_gap && table->rows[0].count == 1 &&
           (support.rows == 1 || (header->spaced && support.figures == 0) ||
            (support.titles > 0 && table->header + support.titles > support.rows));
}

static int64_t doubt_header(const struct table *table, struct support support)
{
    const struct shape *header = &table->rows[table->header], *next = header + 1;

    if (table->header > 0 && titles_are_doubtful(table, support))
        return table->rows[0].line;
    if (table->header + 1 == table->count)
        return header->figures > 0 ? -1 : 0;
    if (support.rows > 2 && could_be_names(next) && next->extent == header->extent &&
        (header->figures > 0 || (next->after_gap && (support.figures > 0 || next->extent == 1))))
        return next->line;
    return header->figures > 0 && next->figures <= header->figures ? -1 : 0;
}

static void study(struct table *table, const struct stream *stream, int64_t header_line)
{
    sample(table, stream, header_line);
    if (header_line == 0 && skip_titles(table, 0) < table->count) {
        table->header = skip_titles(table, 0);
        look_past_preamble(table);
    }
    if (table->count == 0)
        return;
    const struct shape *header = &table->rows[table->header];
    struct support support = support_of(table, table->header);
    table->score = header->extent > 1 && !header->faulty ? support.rows : 0;
    if (header_line == 0 && table->instead == 0)
        table->instead = doubt_header(table, support);
}

static bool are_rivals(const struct table *best, const struct table *other)
{
    if (other == best || other->score == 0)
        return false;
    return other->score == best->score ||
           (other->rows[other->header].line == best->rows[best->header].line &&
            2 * other->score > best->score);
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

static bool check_header(const struct table *table, struct error *error)
{
    int64_t line = table->rows[table->header].line;

    if (table->instead < 0)
        return error_set(error, STATUS_MALFORMED,
                         "line %" PRId64 ": it looks like data, where the columns' names should "
                         "be; --header-line N says which line has them",
                         line);
    return table->instead == 0 || error_set(error, STATUS_MALFORMED,
                                            "the columns' names could be on line %" PRId64
                                            " or %" PRId64 "; --header-line N says which",
                                            MIN(line, table->instead), MAX(line, table->instead));
}

bool layout_find(struct layout *layout, struct stream *stream, char usual, struct error *error)
{
    struct table tables[COUNT_OF(separators)] = {0};
    const struct table *best = tables;

    if (!layout->separator)
        layout->separator = hinted_separator(stream_rest(stream));
    if (layout->separator && layout->header_line)
        return true;
    buffer_text(&stream->buffer); /* so that the copies never have to grow it */
    size_t count = layout->separator ? 1 : COUNT_OF(tables);
    for (size_t i = 0; i < count; i++) {
        struct table *table = &tables[i];
        table->separator = (char)(layout->separator ? layout->separator : separators[i]);
        study(table, stream, layout->header_line);
        if (table->score > best->score || (best->score == 0 && table->separator == usual))
            best = table;
    }
    for (size_t i = 0; i < count; i++)
        if (are_rivals(best, &tables[i]))
            return error_set(error, STATUS_MALFORMED,
                             "the separator could be %s or %s; --separator says which",
                             separator_name(best->separator), separator_name(tables[i].separator));
    layout->separator = best->separator;
    if (layout->header_line == 0)
        layout->header_line = best->rows[best->header].line;
    return check_header(best, error);
}
