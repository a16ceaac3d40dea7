/*
 * --split fixed:LAYOUT: a JSON object for each detail record, with the fields of the headers above
 * it. Trailers are checked and not published. If one is wrong or missing, the whole input is
 * malformed.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/limit.h"
#include "format/split.h"
#include "value/json.h"
#include "value/layout.h"
#include "value/utf8.h"

struct fixed_split {
    struct splitting *splitting;
    const struct layout *layout;
    struct layout_tally tally;
    struct span line;
    int64_t number;
    bool is_ascii;
    size_t depth;          /* how many groups are open */
    bool closed;           /* the outermost trailer has come */
    struct buffer lines;   /* the lines of the open headers, to keep with a refused record */
    struct buffer headers; /* the same, as members of an object */
    struct {
        size_t lines, headers;
    } starts[LAYOUT_MOST_GROUPS];
    struct buffer json;
    struct buffer first_bad; /* names the first bad detail, which may be why a total is wrong */
};

static const char *path_of(const char *how)
{
    return strchr(how, ':') + 1;
}

static bool has_constant(const struct fixed_split *split, const struct layout_field *field)
{
    struct span value = layout_value(field, split->line, split->is_ascii);
    int64_t found, wanted;

    return span_is(value, field->constant) ||
           (field->type >= LAYOUT_DIGITS && layout_number(value, &found) &&
            layout_number(span_of(field->constant), &wanted) && found == wanted);
}

/*
 * Finds which record a line is. A record with no identifying field takes the lines that no other
 * record matches.
 */
static const struct layout_record *identify(const struct fixed_split *split)
{
    const struct layout_record *records = split->layout->records, *other = NULL;

    for (const struct layout_record *record = records;
         record < records + split->layout->record_count; record++) {
        bool is_marked = false, fits = true;
        for (size_t i = 0; fits && i < record->field_count; i++) {
            is_marked |= record->fields[i].identifies;
            fits = !record->fields[i].identifies || has_constant(split, &record->fields[i]);
        }
        if (fits && is_marked)
            return record;
        other = is_marked ? other : record;
    }
    return other;
}

static void add_number(struct buffer *to, int64_t number, int places)
{
    int64_t unit = 1;

    for (int i = 0; i < places; i++)
        unit *= 10;
    if (number < 0)
        buffer_add_byte(to, '-');
    buffer_add_number(to, llabs(number) / unit);
    if (places == 0)
        return;
    /* Adding `unit` keeps the fraction's leading zeros. The point then overwrites its 1. */
    size_t point = to->size;
    buffer_add_number(to, unit + llabs(number) % unit);
    to->data[point] = '.';
}

static bool add_fields(const struct fixed_split *split, const struct layout_record *record,
                       struct buffer *to, struct error *error)
{
    struct layout_field beyond = {.start = record->width, .width = SIZE_MAX};

    if (layout_value(&beyond, split->line, split->is_ascii).size > 0)
        return error_set(error, STATUS_MALFORMED, "it is longer than the %zu characters of %s",
                         record->width, record->name);
    for (const struct layout_field *field = record->fields;
         field < record->fields + record->field_count; field++) {
        struct span value = layout_value(field, split->line, split->is_ascii);
        int64_t number;
        if (!field->name)
            continue;
        json_member_named(to, span_of(field->name));
        /* A line may have lost its last spaces, but a number that stops short has lost digits. */
        if (field->type >= LAYOUT_DIGITS && value.size > 0 &&
            (layout_cut(field, split->line, split->is_ascii).size < field->width ||
             (field->type == LAYOUT_NUMBER
                  ? !layout_number(value, &number)
                  : span_take_digits(&(struct span){value.data, value.size}).size < value.size)))
            return error_set(error, STATUS_MALFORMED, "%s.%s is '%.*s', which is not %zu digits",
                             record->name, field->name, SPAN_ARGS(value), field->width);
        if (field->type != LAYOUT_NUMBER)
            json_add_string(to, value);
        else if (value.size > 0)
            add_number(to, number, field->places);
        else
            buffer_add_text(to, "null");
    }
    return true;
}

/* Closes this group and those inside it. Fails if one of them needs a trailer. */
static bool close_groups(struct fixed_split *split, size_t from, struct error *error)
{
    for (; split->depth > from; split->depth--) {
        const struct layout_record *trailer = split->layout->groups[split->depth - 1].trailer;
        if (trailer && !split->splitting->is_fragment)
            return error_set(error, STATUS_MALFORMED, "the trailer of %s is missing",
                             trailer->name);
        split->lines.size = split->starts[split->depth - 1].lines;
        split->headers.size = split->starts[split->depth - 1].headers;
    }
    return true;
}

static bool check_depth(const struct fixed_split *split, size_t wanted, struct error *error)
{
    return split->depth >= wanted ||
           error_set(error, STATUS_MALFORMED, "the header of %s is missing before it",
                     split->layout->groups[split->depth].header->name);
}

static bool take_header(struct fixed_split *split, const struct layout_record *record,
                        struct error *error)
{
    if (!close_groups(split, record->group, error) || !check_depth(split, record->group, error))
        return false;
    split->starts[split->depth].lines = split->lines.size;
    split->starts[split->depth++].headers = split->headers.size;
    buffer_add(&split->lines, split->line);
    buffer_add_byte(&split->lines, '\n');
    json_member_named(&split->headers, span_of(record->name));
    buffer_add_byte(&split->headers, '{');
    bool ok = add_fields(split, record, &split->headers, error);
    buffer_add_byte(&split->headers, '}');
    return ok;
}

static bool take_trailer(struct fixed_split *split, const struct layout_record *record,
                         struct error *error)
{
    if (!close_groups(split, record->group + 1, error) ||
        !check_depth(split, record->group + 1, error) ||
        !add_fields(split, record, &split->json, error))
        return false;
    for (const struct layout_field *field = record->fields;
         field < record->fields + record->field_count; field++) {
        struct span value = layout_value(field, split->line, split->is_ascii);
        int64_t said = 0, found = field->total ? layout_tally_get(&split->tally, field) : 0;
        if (field->total && (!layout_number(value, &said) || said != found))
            return error_set(
                error, STATUS_MALFORMED,
                "the trailer of %s says that %s is %.*s, but the records give %0*" PRId64 "%s",
                record->name, field->name ? field->name : "a total", SPAN_ARGS(value),
                (int)field->width, found, buffer_text(&split->first_bad));
    }
    split->depth--;
    split->lines.size = split->starts[split->depth].lines;
    split->headers.size = split->starts[split->depth].headers;
    split->closed = !split->layout->groups[record->group].header;
    return true;
}

static bool take_detail(struct fixed_split *split, const struct layout_record *detail,
                        struct error *error)
{
    struct record record = {.line = split->number,
                            .is_csv = true,
                            .header = buffer_span(&split->lines),
                            .rows = split->line};

    if (!check_depth(split, split->layout->group_count, error))
        return record_blame(split->number, error);
    if (detail) {
        buffer_add_byte(&split->json, '{');
        json_member_text(&split->json, "record", span_of(detail->name));
    }
    record.is_json = detail
                         ? add_fields(split, detail, &split->json, error)
                         : error_set(error, STATUS_MALFORMED, "it is none of the layout's records");
    if (!record.is_json && split->first_bad.size == 0)
        buffer_printf(&split->first_bad, "; line %" PRId64 " is bad: %s", split->number,
                      error->text);
    buffer_add(&split->json, buffer_span(&split->headers));
    buffer_add_byte(&split->json, '}');
    record.bytes = record.is_json ? buffer_span(&split->json) : split->line;
    return (record.is_json ? split->splitting->add : split->splitting->refuse)(split->splitting,
                                                                               &record, error);
}

static bool is_all(struct span line, char byte)
{
    return line.size == 0 || (*line.data == byte && span_count(line, byte) == (int64_t)line.size);
}

/* The text without any line ends and DOS end-of-file marks at its end. */
static struct span without_end(struct span text)
{
    while (text.size > 0 && text.data[text.size - 1] < ' ' &&
           span_has(SPAN("\r\n\x1A"), text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool take_line(struct fixed_split *split, struct error *error)
{
    struct span line = split->line;
    unsigned char seen = 0;

    if (is_all(line, ' ') || (split->layout->block > 1 && is_all(line, split->layout->filler)))
        return true;
    for (size_t i = 0; i < line.size; i++)
        seen |= (unsigned char)line.data[i];
    split->is_ascii = seen < 0x80;
    if (!split->is_ascii && !utf8_valid(line))
        return record_is_not_text(error) || record_blame(split->number, error);
    const struct layout_record *record = identify(split);
    split->json.size = 0;
    if (split->closed)
        return error_set(error, STATUS_MALFORMED, "it comes after the trailer") ||
               record_blame(split->number, error);
    if (record && !layout_tally_add(&split->tally, record, line, split->is_ascii))
        return error_set(error, STATUS_MALFORMED, "a total is past 18 digits") ||
               record_blame(split->number, error);
    if (!record || record->role == LAYOUT_DETAIL)
        return take_detail(split, record, error);
    return (record->role == LAYOUT_HEADER ? take_header : take_trailer)(split, record, error) ||
           record_blame(split->number, error);
}

static bool is_far_too_long(int64_t number, struct error *error)
{
    return error_set(error, STATUS_MALFORMED, "it is far longer than any record") ||
           record_blame(number, error);
}

/*
 * Reads records of one width that have no line ends between them. Only a trailer can tell a last
 * record that has lost its spaces from a file that was cut short.
 */
static bool read_unbroken(struct fixed_split *split, struct stream *stream, struct error *error)
{
    const struct layout *layout = split->layout;
    struct layout_field whole = {.width = layout->width};
    bool may_end_short = layout->group_count > 0 && layout->groups->trailer;

    for (split->number = 1; stream_want(stream, 4 * whole.width + 16, error); split->number++) {
        struct span rest = stream->ended ? without_end(stream_rest(stream)) : stream_rest(stream);
        struct span line = split->line = layout_cut(&whole, rest, false);
        if (line.size == 0)
            return true;
        if (span_has(line, '\n') || span_has(line, '\r') ||
            (line.size == rest.size && !may_end_short && utf8_count(line) < whole.width))
            return error_set(error, STATUS_MALFORMED,
                             "the records have no line ends, and this one has fewer than %zu "
                             "characters",
                             whole.width) ||
                   record_blame(split->number, error);
        stream_take(stream, line.size);
        if (!take_line(split, error))
            return false;
    }
    return false;
}

static bool read_cr_lines(struct fixed_split *split, struct stream *stream, struct error *error)
{
    for (split->number = 1;;) {
        struct span all = stream_rest(stream), rest = all, line = span_cut(&rest, '\r');
        if (line.size == all.size && !stream->ended) {
            if (all.size > 4 * (size_t)LAYOUT_MOST_WIDTH)
                return is_far_too_long(split->number, error);
            if (!stream_want(stream, 2 * all.size + 1, error))
                return false;
            continue;
        }
        if (all.size == 0)
            return true;
        /* The LF of a CRLF among these lines would shift every column of the next. */
        split->line = without_end(span_after(line, span_starts(line, SPAN("\n"))));
        stream_take(stream, all.size - rest.size);
        if (!take_line(split, error))
            return false;
        split->number++;
    }
}

static bool read_lines(struct fixed_split *split, struct stream *stream, struct error *error)
{
    struct lines lines = {.stream = stream};

    if (!stream_want(stream, STREAM_WINDOW, error))
        return false;
    struct span start = without_end(stream_rest(stream));
    if (!span_has(start, '\n') && span_has(start, '\r'))
        return read_cr_lines(split, stream, error);
    if (!span_has(start, '\n') && split->layout->width && start.size >= 2 * split->layout->width)
        return read_unbroken(split, stream, error);
    while (lines_next(&lines, error)) {
        split->line = without_end(lines.part);
        split->number = lines.number;
        if (lines.unfinished)
            return is_far_too_long(lines.number, error);
        if (lines.ended || !take_line(split, error))
            return lines.ended;
    }
    return false;
}

static bool split_fixed(struct splitting *splitting, struct stream *stream, struct error *error)
{
    const struct layout *layout = layout_load(path_of(splitting->options->how), error);
    struct fixed_split split = {splitting, layout, .tally.layout = layout};

    /* A bad layout is not the input's fault, so this status leaves the input in its source. */
    if (!layout) {
        error->status = STATUS_MISSING;
        return false;
    }
    split.depth = layout->group_count > 0 && !layout->groups->header;
    bool ok = read_lines(&split, stream, error) &&
              (split.tally.lines == 0 || close_groups(&split, 0, error));
    free(split.tally.sums);
    buffer_release(&split.lines);
    buffer_release(&split.headers);
    buffer_release(&split.json);
    buffer_release(&split.first_bad);
    return ok;
}

static bool check(const struct split_options *options, struct error *error)
{
    return layout_load(path_of(options->how), error);
}

static void read_again(const struct splitting *splitting, struct split_options *options)
{
    options->how = splitting->options->how;
}

const struct splitter fixed_splitter = {"fixed:LAYOUT", .names_file = true, .check = check,
                                        .split = split_fixed, .read_again = read_again};
