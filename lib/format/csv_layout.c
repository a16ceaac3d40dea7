#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "format/csv.h"

static size_t count_digits(struct span text)
{
    return span_take_digits(&text).size;
}

/* The size of a mark between thousands: a point, or a space of one of three widths. */
static size_t mark_size(struct span text)
{
    if (span_starts(text, SPAN(".")) || span_starts(text, SPAN(" ")))
        return 1;
    return span_starts(text, SPAN("\u00A0")) ? 2 : span_starts(text, SPAN("\u202F")) ? 3 : 0;
}

bool cells_add_decimal(struct buffer *to, struct span text)
{
    size_t sign = span_starts(text, SPAN("-")) || span_starts(text, SPAN("+"));
    size_t digits = count_digits(span_after(text, sign));
    bool grouped = digits > 0 && digits <= 3 && text.data[sign] != '0', spaced = false;

    buffer_add_byte(to, '"');
    buffer_add(to, (struct span){text.data, sign + digits});
    text = span_after(text, sign + digits);
    for (size_t mark; grouped && (mark = mark_size(text)) > 0; text = span_after(text, mark + 3)) {
        if (count_digits(span_after(text, mark)) != 3)
            return false;
        spaced |= text.data[0] != '.';
        buffer_add(to, (struct span){text.data + mark, 3});
    }
    if (text.size > 1 && text.data[0] == ',' &&
        count_digits(span_after(text, 1)) + 1 == text.size) {
        buffer_add_byte(to, '.');
        buffer_add(to, span_after(text, 1));
    } else if (text.size > 0 || spaced) {
        return false; /* with spaces and no comma, it may be a telephone number */
    }
    buffer_add_byte(to, '"');
    return digits > 0;
}

/* A year is no sign of data: it often names a column. */
bool cells_is_figure(struct span field)
{
    size_t digits = 0;

    for (size_t i = 0; i < field.size; i++) {
        if (isdigit((unsigned char)field.data[i]))
            digits++;
        else if (!span_has(SPAN("+-.,/: "), field.data[i]))
            return false;
    }
    return digits > 0 &&
           !(field.size == 4 &&
             (span_starts(field, SPAN("19")) || span_starts(field, SPAN("20"))) && digits == 4);
}

bool cells_are_totals(const struct csv_rows *rows)
{
    static const char *const words[] = {"total", "totals", "subtotal", "grand total", "sum"};
    struct span first = rows_trim(rows_field(rows, 0));

    for (size_t i = 0; rows->extent > 1 && first.size >= 3 && i < COUNT_OF(words); i++)
        if (strlen(words[i]) == first.size && strncasecmp(words[i], first.data, first.size) == 0)
            return true;
    return false;
}

bool cells_are_units(const struct csv_rows *rows)
{
    enum { LONGEST_UNIT = 6 };

    for (size_t i = 0; i < rows->extent; i++) {
        struct span field = rows_trim(rows_field(rows, i));
        if (field.size > (i == 0 ? 0 : LONGEST_UNIT) || count_digits(field) > 0)
            return false;
    }
    return true;
}

enum { SAMPLED_ROWS = 64, LONGEST_PREAMBLE = 8 };

static const char separators[] = {',', ';', '\t', '|'};

/* A row that is not empty, as one separator cuts it. */
struct csv_shape {
    int64_t line;
    size_t count, extent;
    size_t filled;  /* fields that are not blank */
    size_t figures; /* fields that are numbers or dates */
    bool spaced;    /* a field starts with a space, as after a comma in prose */
    bool faulty;
    bool after_gap; /* an empty row is before it */
};

struct csv_sample {
    struct csv_shape rows[SAMPLED_ROWS];
    size_t count;
    size_t header;
    size_t score;    /* how many rows fit the header, itself counted; 0 if it has one column */
    int64_t instead; /* the line that could be the header as well, -1 if it may lack one, or 0 */
    char separator;
};

static struct csv_shape shape_of(const struct csv_rows *rows, bool after_gap)
{
    struct csv_shape shape = {rows->line, rows->count, rows->extent, .faulty = rows->fault != NULL,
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
static void sample(struct csv_sample *table, const struct stream *stream, int64_t first_line)
{
    struct stream copy = {.buffer = stream->buffer, .taken = stream->taken, .ended = true};
    struct error ignored;
    struct csv_rows rows;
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

static bool is_title(const struct csv_shape *row)
{
    return row->extent == 1 && !row->faulty;
}

static bool could_be_names(const struct csv_shape *row)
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

static struct support support_of(const struct csv_sample *table, size_t index)
{
    const struct csv_shape *header = &table->rows[index];
    struct support support = {.rows = 1, .last = index};

    for (size_t i = index + 1; i < table->count; i++) {
        const struct csv_shape *row = &table->rows[i];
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

static size_t skip_titles(const struct csv_sample *table, size_t index)
{
    while (index < table->count && is_title(&table->rows[index]))
        index++;
    return index;
}

/* A title may have a separator in it: then a table of another width follows its few rows. */
static void look_past_preamble(struct csv_sample *table)
{
    struct support first = support_of(table, table->header);
    size_t index = skip_titles(table, first.last + 1);

    if (index == table->count || first.rows > LONGEST_PREAMBLE)
        return;
    const struct csv_shape *row = &table->rows[index];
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
static bool titles_are_doubtful(const struct csv_sample *table, struct support support)
{
    const struct csv_shape *header = &table->rows[table->header];

    if (header->figures > 0)
        return true;
    return !header->after_gap && table->rows[0].count == 1 &&
           (support.rows == 1 || (header->spaced && support.figures == 0) ||
            (support.titles > 0 && table->header + support.titles > support.rows));
}

static int64_t doubt_header(const struct csv_sample *table, struct support support)
{
    const struct csv_shape *header = &table->rows[table->header], *next = header + 1;

    if (table->header > 0 && titles_are_doubtful(table, support))
        return table->rows[0].line;
    if (table->header + 1 == table->count)
        return header->figures > 0 ? -1 : 0;
    if (support.rows > 2 && could_be_names(next) && next->extent == header->extent &&
        (header->figures > 0 || (next->after_gap && (support.figures > 0 || next->extent == 1))))
        return next->line;
    return header->figures > 0 && next->figures <= header->figures ? -1 : 0;
}

static void study(struct csv_sample *table, const struct stream *stream, int64_t header_line)
{
    sample(table, stream, header_line);
    if (header_line == 0 && skip_titles(table, 0) < table->count) {
        table->header = skip_titles(table, 0);
        look_past_preamble(table);
    }
    if (table->count == 0)
        return;
    const struct csv_shape *header = &table->rows[table->header];
    struct support support = support_of(table, table->header);
    table->score = header->extent > 1 && !header->faulty ? support.rows : 0;
    if (header_line == 0 && table->instead == 0)
        table->instead = doubt_header(table, support);
}

static bool are_rivals(const struct csv_sample *best, const struct csv_sample *other)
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

static bool check_header(const struct csv_sample *table, struct error *error)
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

bool layout_find(struct csv_layout *layout, struct stream *stream, char usual, struct error *error)
{
    struct csv_sample tables[COUNT_OF(separators)] = {0};
    const struct csv_sample *best = tables;

    if (!layout->separator)
        layout->separator = hinted_separator(stream_rest(stream));
    if (layout->separator && layout->header_line)
        return true;
    buffer_text(&stream->buffer); /* so that the copies never have to grow it */
    size_t count = layout->separator ? 1 : COUNT_OF(tables);
    for (size_t i = 0; i < count; i++) {
        struct csv_sample *table = &tables[i];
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
