#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "format/csv.h"
#include "value/json.h"
#include "value/utf8.h"

static struct csv_column column_named(struct span name, struct arena *arena)
{
    struct buffer label = {0};

    name = rows_trim(name);
    json_add_string(&label, name);
    buffer_add_byte(&label, ':');
    return (struct csv_column){arena_text(arena, name), .label = arena_keep(&label, arena)};
}

static void name_by_option(struct csv_header *header, const char *names, struct arena *arena)
{
    struct span rest = span_of(names);

    header->count = header->extent = (size_t)span_count(rest, ',') + 1;
    header->columns = arena_take(arena, header->extent * sizeof *header->columns);
    for (size_t i = 0; i < header->extent; i++)
        header->columns[i] = column_named(span_cut(&rest, ','), arena);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(((const struct csv_column *)a)->name, ((const struct csv_column *)b)->name);
}

/* A name that two columns have, in any letter case, or NULL. */
static const char *repeated_name(const struct csv_header *header, struct arena *arena)
{
    size_t size = header->extent * sizeof *header->columns;
    struct csv_column *sorted = memcpy(arena_take(arena, size), header->columns, size);

    qsort(sorted, header->extent, sizeof *sorted, compare_names);
    for (size_t i = 1; i < header->extent; i++)
        if (sorted[i].name[0] && compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return sorted[i].name;
    return NULL;
}

bool header_check_names(const char *names, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct csv_header header;
    bool ok = utf8_valid(span_of(names)) && !strpbrk(names, "\r\n");

    name_by_option(&header, names, &arena);
    for (size_t i = 0; i < header.extent; i++)
        ok = ok && header.columns[i].name[0];
    return (ok && !repeated_name(&header, &arena)) ||
           error_set(error, STATUS_USAGE,
                     "--columns: needs a different name for each column, as in date,text,amount");
}

/* Whether the row at hand was typed with a space after each separator. */
static bool is_spaced(const struct csv_rows *rows, char separator)
{
    size_t count = 0;

    for (size_t i = 1; i < rows->bytes.size; i++)
        count +=
            rows->bytes.data[i - 1] == separator && rows->bytes.data[i] == ' ' && separator != ' ';
    return count > 0 && count + 1 >= rows->extent;
}

/* Writes the names as a header, so that a refused row can be read again without --columns. */
static struct span write_names(const struct csv_header *header, char separator, bool spaced,
                               struct arena *arena)
{
    struct buffer line = {0};

    for (size_t i = 0; i < header->extent; i++) {
        const char *name = header->columns[i].name;
        const char *quote = strchr(name, separator) || strchr(name, '"') ? "\"" : "";
        if (i > 0)
            buffer_printf(&line, "%c%s", separator, spaced ? " " : "");
        buffer_add_text(&line, quote);
        for (; *name; name++)
            buffer_add(&line, *name == '"' ? SPAN("\"\"") : (struct span){name, 1});
        buffer_add_text(&line, quote);
    }
    buffer_add_byte(&line, '\n');
    return arena_keep(&line, arena);
}

static bool name_by_row(struct csv_header *header, const struct csv_rows *rows, struct arena *arena,
                        struct error *error)
{
    if (rows->fault)
        return error_set(error, STATUS_MALFORMED, "%s; see --separator and --header-line",
                         rows->fault);
    header->bytes = arena_copy(arena, rows->bytes);
    header->count = rows->count;
    header->extent = rows->extent;
    header->columns = arena_take(arena, rows->extent * sizeof *header->columns);
    for (size_t i = 0; i < rows->extent; i++)
        header->columns[i] = column_named(rows_field(rows, i), arena);
    const char *repeated = repeated_name(header, arena);
    return !repeated || error_set(error, STATUS_MALFORMED,
                                  "two columns are named '%.200s'; --header-line %" PRId64
                                  " --columns NAME,... gives new names to all %zu",
                                  repeated, rows->line, header->extent);
}

/*
 * Marks the columns that --decimal-comma names. An unknown name is an error, since a misspelt one
 * would otherwise leave a number such as 1.234 unconverted.
 */
static bool mark_decimals(struct csv_header *header, const char *names, struct arena *arena,
                          struct error *error)
{
    struct span rest = span_of(names);

    if (names && (rest.size == 0 || span_is(rest, "*"))) {
        for (size_t i = 0; i < header->extent; i++)
            header->columns[i].decimals = rest.size == 0 ? DECIMALS_IF_SURE : DECIMALS_ALWAYS;
        return true;
    }
    while (rest.size > 0) {
        const char *name = arena_text(arena, rows_trim(span_cut(&rest, ',')));
        size_t i = 0;
        while (i < header->extent && strcasecmp(header->columns[i].name, name) != 0)
            i++;
        if (i == header->extent)
            return error_set(error, STATUS_MALFORMED,
                             "--decimal-comma names '%s', and no column has that name", name);
        header->columns[i].decimals = DECIMALS_ALWAYS;
    }
    return true;
}

bool header_read(struct csv_header *header, struct csv_rows *rows, const struct csv_layout *layout,
                 const struct csv_options *options, struct arena *arena, struct error *error)
{
    *header = (struct csv_header){.line = layout->header_line};
    if (header->line > 0 || !options->columns) {
        /* The line that --columns replaces may be empty, and then the next one is data. */
        if (!rows_skip_to(rows, header->line, error) ||
            !(options->columns ? rows_next : rows_next_filled)(rows, error))
            return false;
        if (rows->ended)
            return header->line <= 1 ||
                   error_set(error, STATUS_MALFORMED, "it ends before --header-line %" PRId64,
                             header->line);
        header->line = rows->line;
        rows->spaced = is_spaced(rows, layout->separator);
        if (options->columns && rows->extent > 1)
            header->replaced = arena_copy(arena, utf8_skip_bom(rows->bytes));
    }
    if (options->columns) {
        name_by_option(header, options->columns, arena);
        header->bytes = write_names(header, layout->separator, rows->spaced, arena);
    }
    return ((options->columns || name_by_row(header, rows, arena, error)) &&
            mark_decimals(header, options->decimal_comma, arena, error)) ||
           record_blame(header->line, error);
}
