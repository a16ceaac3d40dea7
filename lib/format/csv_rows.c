/* libcsv is fed a line at a time, since it does not say where in its input a row ends. */
#include "base/limit.h"
#include "base/spill.h"
#include "format/csv.h"
#include "value/utf8.h"

enum { STRICT = CSV_STRICT | CSV_STRICT_FINI };

/* Without this, libcsv trims fields. */
static int is_never_space(unsigned char byte)
{
    (void)byte;
    return 0;
}

static void start_parser(struct csv_parser *parser, unsigned char separator)
{
    csv_init(parser, STRICT);
    csv_set_delim(parser, separator);
    csv_set_space_func(parser, is_never_space);
    csv_set_realloc_func(parser, memory_resize);
    csv_set_blk_size(parser, STREAM_BLOCK / 2);
}

void rows_init(struct csv_rows *rows, struct stream *stream, char separator)
{
    *rows = (struct csv_rows){.stream = stream, .next_line = 1};
    start_parser(&rows->parser, (unsigned char)separator);
}

void rows_release(struct csv_rows *rows)
{
    csv_free(&rows->parser);
    buffer_release(&rows->text);
    buffer_release(&rows->ends);
}

struct span rows_trim(struct span field)
{
    while (field.size > 0 && (field.data[0] == ' ' || field.data[0] == '\t'))
        field = span_after(field, 1);
    while (field.size > 0 && span_has(SPAN(" \t"), field.data[field.size - 1]))
        field.size--;
    return field;
}

struct span rows_field(const struct csv_rows *rows, size_t index)
{
    const size_t *ends = (const size_t *)rows->ends.data;

    return span_after((struct span){rows->text.data, ends[index]}, index > 0 ? ends[index - 1] : 0);
}

static void end_field(void *bytes, size_t size, void *context)
{
    struct csv_rows *rows = context;
    struct span field = {bytes, size};

    if (rows->spaced && rows->count > 0 && !rows->parser.quoted && span_starts(field, SPAN(" ")))
        field = span_after(field, 1);
    buffer_add(&rows->text, field);
    buffer_add(&rows->ends, (struct span){(const char *)&rows->text.size, sizeof(size_t)});
    rows->has_empty |= field.size == 0;
    rows->count++;
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    ((struct csv_rows *)context)->complete = true;
}

/* Finds the end of the line that goes on at *end in the stream's rest. LF, CRLF and CR end one. */
static bool find_line_end(struct csv_rows *rows, size_t *end, struct error *error)
{
    struct stream *stream = rows->stream;

    for (;;) {
        const char *text = buffer_text(&stream->buffer) + stream->taken;
        size_t size = stream_rest(stream).size;
        while ((*end += strcspn(text + *end, "\r\n")) < size && text[*end] == '\0')
            ++*end;
        if (!limit_check(LIMIT_PARSED, (int64_t)*end, error))
            return record_blame(rows->line, error);
        if (*end + 1 < size || stream->ended) {
            *end += *end == size ? 0 : text[*end] == '\r' && text[*end + 1] == '\n' ? 2 : 1;
            rows->next_line++;
            return true;
        }
        if (!stream_fill(stream, error))
            return false;
    }
}

bool rows_skip_to(struct csv_rows *rows, int64_t line, struct error *error)
{
    for (size_t end = 1; end > 0 && rows->next_line < line; stream_take(rows->stream, end)) {
        end = 0;
        rows->line = rows->next_line;
        if (!find_line_end(rows, &end, error))
            return false;
    }
    return true;
}

/* The size of the spaces that pad a field after its closing quote, or 0 if text follows them. */
static size_t padding_size(struct span rest, char separator)
{
    size_t size = 0;

    while (size < rest.size && rest.data[size] != separator &&
           span_has(SPAN(" \t"), rest.data[size]))
        size++;
    bool ends_field = size == rest.size || rest.data[size] == separator ||
                      span_has(SPAN("\r\n"), rest.data[size]);
    return ends_field ? size : 0;
}

/*
 * Gives libcsv a line. In strict mode it stops at every quote that is out of place. Three such
 * cases can have only one meaning, so they are accepted here.
 */
static bool feed(struct csv_rows *rows, struct span line)
{
    struct csv_parser *parser = &rows->parser;

    for (;;) {
        line = span_after(line, csv_parse(parser, line.data, line.size, end_field, end_row, rows));
        if (line.size == 0)
            return true;
        if (parser->quoted) {
            /* A quote with nothing but spaces after it closes the field. */
            size_t padding = padding_size(line, (char)csv_get_delim(parser));
            if (padding == 0)
                return false;
            line = span_after(line, padding);
        } else if (rows_trim((struct span){(const char *)parser->entry_buf, parser->entry_pos})
                       .size == 0) {
            /* A quote after nothing but spaces opens the field. */
            csv_fini(parser, NULL, NULL, NULL);
        } else {
            /* A quote inside an unquoted field is just a character, as in 12" pipe. */
            csv_set_opts(parser, 0);
            line = span_after(line, csv_parse(parser, line.data, 1, end_field, end_row, rows));
            csv_set_opts(parser, STRICT);
        }
    }
}

static bool fail_open_quote(const struct csv_rows *rows, struct error *error)
{
    return error_set(error, STATUS_MALFORMED, "a quote is not closed") ||
           record_blame(rows->line, error);
}

/*
 * A very long quoted field most often comes from a quote that is never closed, and the rest of the
 * file must not be read into memory for that. So the input is kept on disk until another quote is
 * found, and is then put back.
 */
static bool find_next_quote(struct csv_rows *rows, size_t start, struct error *error)
{
    struct stream *stream = rows->stream;
    struct spill spill = {.directory = rows->directory};
    struct span part = span_after(stream_rest(stream), start);
    int64_t size = 0;
    bool ok = true;

    for (; ok && !span_has(part, '"'); part = stream_rest(stream)) {
        ok = (!stream->ended || fail_open_quote(rows, error)) &&
             stream_next(stream, &part, error) &&
             ((size += (int64_t)part.size) > limit_of(LIMIT_PARSED) ||
              spill_add(&spill, part, error)) &&
             stream_want(stream, 1, error);
    }
    ok = ok && (limit_check(LIMIT_PARSED, size, error) || record_blame(rows->line, error)) &&
         (size == 0 ||
          (spill_flush(&spill, error) && stream_put_back(stream, spill.fd, (size_t)size, error)));
    spill_release(&spill);
    return ok;
}

/*
 * If the fault is on a row's first line, and that line's quotes are in pairs, only that row is bad
 * and the next can be read.
 */
static bool survive_fault(struct csv_rows *rows, struct span line, struct error *error)
{
    unsigned char separator = csv_get_delim(&rows->parser);
    bool open = rows->next_line > rows->line + 1;

    for (size_t i = 0; rows->next_line == rows->line + 1 && i < line.size; i++)
        open ^= line.data[i] == '"';
    if (open)
        return fail_open_quote(rows, error);
    csv_free(&rows->parser);
    start_parser(&rows->parser, separator);
    rows->fault = "a field has text outside its quotes";
    rows->complete = true;
    return true;
}

bool rows_next(struct csv_rows *rows, struct error *error)
{
    size_t end = 0, long_row = STREAM_WINDOW;

    rows->line = rows->next_line;
    rows->count = rows->text.size = rows->ends.size = 0;
    rows->fault = NULL;
    rows->has_empty = false;
    for (rows->complete = false; !rows->complete;) {
        size_t start = end;
        if (start > long_row && rows->directory) {
            if (!find_next_quote(rows, start, error))
                return false;
            long_row = 2 * stream_rest(rows->stream).size;
        }
        if (!find_line_end(rows, &end, error))
            return false;
        rows->bytes = (struct span){stream_rest(rows->stream).data, end};
        struct span line = span_after(rows->bytes, start);
        /* Files that were joined end to end each bring their byte order mark. */
        if (start == 0)
            line = utf8_skip_bom(line);
        /* A line that has no line end is the last, and DOS ends a file with ^Z. */
        while (line.size > 0 && line.data[line.size - 1] == '\x1A')
            line.size--;
        if (start == 0 && (line.size == 0 || line.data[0] == '\r' || line.data[0] == '\n'))
            break;
        bool sound = line.size > 0 ? feed(rows, line)
                                   : csv_fini(&rows->parser, end_field, end_row, rows) == 0;
        if (!sound && !survive_fault(rows, line, error))
            return false;
    }
    stream_take(rows->stream, end);
    rows->ended = end == 0;
    for (rows->extent = rows->count; rows->extent > 0; rows->extent--)
        if (rows_trim(rows_field(rows, rows->extent - 1)).size > 0)
            break;
    return true;
}

bool rows_check_text(struct span bytes, int64_t line, bool more, struct error *error)
{
    struct utf8_check check = {0};
    struct span rest = bytes;
    size_t good = utf8_feed(&check, span_cut(&rest, '\0'));

    if (good == bytes.size && (more || utf8_complete(&check)))
        return true;
    line += span_count((struct span){bytes.data, good}, '\n');
    if (good < bytes.size && bytes.data[good] == '\0')
        error_fill(error, STATUS_MALFORMED,
                   "it has a NUL byte; --encoding UTF-16LE reads wide text, and "
                   "--through \"tr -d '\\0'\" removes stray ones");
    else
        record_is_not_text(error);
    return record_blame(line, error);
}

bool rows_next_filled(struct csv_rows *rows, struct error *error)
{
    do
        if (!rows_next(rows, error))
            return false;
    while (!rows->ended && rows->extent == 0 && !rows->fault);
    return rows_check_text(rows->bytes, rows->line, false, error);
}
