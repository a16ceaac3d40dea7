#include "value/edi.h"

#include <ctype.h>
#include <stdlib.h>

#include "value/utf8.h"

/* Enough for any header's delimiters, however its lines are wrapped. */
enum { HEADER_WINDOW = 512, ISA_FIELDS = 16, UNA_SIZE = 9 };

/* HL7's escape for each separator, by level. */
static const char hl7_escapes[EDI_LEVELS] = {'F', 'R', 'S', 'T'};

const struct edi_envelope *edi_envelopes(enum edi_syntax syntax)
{
    static const struct edi_envelope envelopes[][EDI_ENVELOPES] = {
        [EDI_X12] = {{"ISA", "IEA", 13, false}, {"GS", "GE", 6, false}, {"ST", "SE", 2, false}},
        [EDI_EDIFACT] = {{"UNB", "UNZ", 5, false},
                         {"UNG", "UNE", 5, true},
                         {"UNH", "UNT", 1, false}},
        [EDI_HL7] = {{"FHS", "FTS", 0, true}, {"BHS", "BTS", 0, true}, {"MSH", NULL, 0, false}}};

    return envelopes[syntax];
}

const char *edi_syntax_name(enum edi_syntax syntax)
{
    return (const char *[]){"", "X12", "EDIFACT", "HL7"}[syntax];
}

struct edi_marks edi_usual_marks(enum edi_syntax syntax)
{
    static const struct edi_marks marks[] = {
        [EDI_X12] = {EDI_X12, '~', {'*', 0, '>', 0}, 0, '.'},
        [EDI_EDIFACT] = {EDI_EDIFACT, '\'', {'+', 0, ':', 0}, '?', '.'},
        [EDI_HL7] = {EDI_HL7, '\n', {'|', '~', '^', '&'}, '\\', '.'}};

    return marks[syntax];
}

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

static bool is_mark(char byte)
{
    return byte > 0 && !isalnum(byte) && byte != ' ' && !is_line_end(byte);
}

/* Between segments there may be space, the frame of HL7's MLLP, DOS's end of file, or a BOM. */
static struct span skip_gap(struct span rest)
{
    for (;; rest = span_after(rest, 1)) {
        if (rest.size == 0 || isupper((unsigned char)*rest.data))
            return rest;
        rest = utf8_skip_bom(rest);
        if (rest.size == 0 || !span_has(SPAN(" \t\r\n\x0B\x1A\x1C\0"), *rest.data))
            return rest;
    }
}

static bool is_hl7_header(struct span text)
{
    return text.size >= 8 &&
           (!memcmp(text.data, "MSH", 3) || !memcmp(text.data, "BHS", 3) ||
            !memcmp(text.data, "FHS", 3)) &&
           is_mark(text.data[3]) && is_mark(text.data[4]) && text.data[3] != text.data[4];
}

/* Copies the start of a text less its line breaks, and notes where each byte came from. */
struct edi_window {
    char bytes[HEADER_WINDOW];
    size_t from[HEADER_WINDOW];
    size_t size;
};

static void fill_window(struct edi_window *window, struct span text)
{
    window->size = 0;
    for (size_t i = 0; i < MIN(text.size, (size_t)HEADER_WINDOW); i++) {
        window->from[window->size] = i;
        window->bytes[window->size] = text.data[i];
        window->size += !is_line_end(text.data[i]);
    }
}

/* The last field of ISA is the component separator, and the terminator follows it. */
static bool read_isa(struct span text, const struct edi_window *window, struct edi_marks *marks)
{
    size_t starts[ISA_FIELDS + 1] = {0}, count = 0, at = 3;

    for (; at < window->size && count < ISA_FIELDS; at++)
        if (window->bytes[at] == window->bytes[3])
            starts[++count] = at + 1;
    if (at >= window->size || window->from[at] + 1 >= text.size)
        return false;
    const char *repeat = window->bytes + starts[11], *version = window->bytes + starts[12];
    bool by_line = at + 1 == window->size || !is_mark(window->bytes[at + 1]);
    *marks = (struct edi_marks){EDI_X12,
                                (char)(by_line ? '\n' : window->bytes[at + 1]),
                                {window->bytes[3], 0, window->bytes[at]},
                                .decimal = '.'};
    if (is_mark(*repeat) && *repeat != window->bytes[3] && strncmp(version, "00402", 5) >= 0)
        marks->separators[EDI_REPEAT] = *repeat;
    return is_mark(window->bytes[at]) && (!by_line || is_line_end(text.data[window->from[at] + 1]));
}

static bool are_distinct(const struct edi_marks *marks)
{
    const char all[] = {marks->terminator,    marks->separators[0], marks->separators[1],
                        marks->separators[2], marks->separators[3], marks->escape};

    for (size_t i = 0; i < sizeof all; i++)
        if (all[i] && memchr(all, all[i], i))
            return false;
    return true;
}

/*
 * Reads the delimiters that a header declares. For UNA it also sets *size to the segment's size:
 * UNA holds the escape character, so its end cannot be found as other segments' ends are.
 */
static bool read_marks(struct span text, struct edi_marks *marks, size_t *size)
{
    struct edi_window window;
    const char *at = window.bytes;

    if (is_hl7_header(text)) {
        struct span declared = span_after(text, 4);
        declared = span_cut(&declared, text.data[3]);
        char four[4] = {0};
        for (size_t i = 0; i < MIN(declared.size, sizeof four) && is_mark(declared.data[i]); i++)
            four[i] = declared.data[i];
        *marks = (struct edi_marks){
            EDI_HL7, '\n', {text.data[3], four[1], four[0], four[3]}, four[2], '.'};
        return are_distinct(marks);
    }
    if (text.size == 0 || (*text.data != 'I' && *text.data != 'U'))
        return false;
    fill_window(&window, text);
    if (window.size < UNA_SIZE || !is_mark(at[3]))
        return false;
    if (memcmp(at, "ISA", 3) == 0)
        return read_isa(text, &window, marks) && are_distinct(marks);
    if (memcmp(at, "UNA", 3) == 0) {
        bool by_line = !is_mark(at[8]);
        *marks = (struct edi_marks){EDI_EDIFACT,
                                    (char)(by_line ? '\n' : at[8]),
                                    {at[4], (char)(at[7] == ' ' ? '\0' : at[7]), at[3]},
                                    (char)(at[6] == ' ' ? '\0' : at[6]),
                                    at[5]};
        *size = by_line ? window.from[7] + 1 : window.from[8];
        return is_mark(at[4]) && is_line_end(text.data[*size]) == by_line && are_distinct(marks);
    }
    *marks = edi_usual_marks(EDI_EDIFACT);
    /* EDIFACT's level B separates with control characters. Version 4 adds one for repetitions. */
    if (at[3] == '\x1D')
        *marks = (struct edi_marks){EDI_EDIFACT, '\x1C', {'\x1D', 0, '\x1F'}, .decimal = '.'};
    else if (window.size > UNA_SIZE && at[8] == ':' && at[9] == '4')
        marks->separators[EDI_REPEAT] = '*';
    return memcmp(at, "UNB", 3) == 0 && at[3] == marks->separators[EDI_FIELD];
}

enum edi_syntax edi_detect(struct span start)
{
    struct edi_marks marks;

    return read_marks(skip_gap(start), &marks, &(size_t){0}) ? (enum edi_syntax)marks.syntax
                                                             : EDI_NONE;
}

/* Whether the byte at `at` follows an odd number of EDIFACT's release characters. */
static bool is_released(const struct edi_marks *marks, const char *start, const char *at)
{
    bool released = false;

    if (marks->syntax != EDI_EDIFACT || !marks->escape)
        return false;
    for (; at > start && (at[-1] == marks->escape || is_line_end(at[-1])); at--)
        released ^= at[-1] == marks->escape;
    return released;
}

static const char *find_mark(const struct edi_marks *marks, struct span text, char mark)
{
    const char *at = text.size && mark ? memchr(text.data, mark, text.size) : NULL;

    while (at && is_released(marks, text.data, at))
        at = memchr(at + 1, mark, text.size - (size_t)(at + 1 - text.data));
    return at;
}

static const char *find_terminator(const struct edi_marks *marks, struct span text)
{
    if (marks->terminator != '\n')
        return find_mark(marks, text, marks->terminator);
    for (const char *at = text.data; at < text.data + text.size; at++)
        if ((unsigned char)*at <= '\r' && is_line_end(*at))
            return at;
    return NULL;
}

static struct span unwrap(struct edi_reader *reader, struct span text)
{
    if (reader->marks.terminator == '\n' || (!span_has(text, '\n') && !span_has(text, '\r')))
        return text;
    reader->unwrapped.size = 0;
    for (size_t i = 0; i < text.size; i++)
        if (!is_line_end(text.data[i]))
            buffer_add_byte(&reader->unwrapped, text.data[i]);
    return buffer_span(&reader->unwrapped);
}

enum edi_result edi_next(struct edi_reader *reader, struct span *rest, bool ended,
                         struct error *error)
{
    const struct edi_marks *marks = &reader->marks;
    struct span text = *rest = skip_gap(*rest);
    size_t size = 0;

    if (text.size < HEADER_WINDOW && !ended)
        return EDI_MORE;
    if (text.size == 0)
        return EDI_END;
    if ((!reader->inside || (marks->syntax == EDI_HL7 && is_hl7_header(text))) &&
        !read_marks(text, &reader->marks, &size)) {
        error_fill(error, STATUS_MALFORMED,
                   "there is no ISA, UNA, UNB or MSH here that declares valid delimiters; they "
                   "must be ASCII and all different");
        return EDI_BAD;
    }
    const char *last = text.data + text.size,
               *end = size ? text.data + size : find_terminator(marks, text);
    if (!ended && (!end || last - end < 3))
        return EDI_MORE;
    reader->segment =
        unwrap(reader, (struct span){text.data, (size_t)((end ? end : last) - text.data)});
    reader->end = (struct span){end, end != NULL};
    while (end && reader->end.size < 3 && end + reader->end.size < last &&
           is_line_end(end[reader->end.size]))
        reader->end.size++;
    *rest = span_after(text, end ? (size_t)(end - text.data) + reader->end.size : text.size);
    struct span fields = reader->segment;
    reader->tag = size ? SPAN("UNA") : span_cut(&fields, marks->separators[EDI_FIELD]);
    reader->inside = marks->syntax == EDI_HL7 ||
                     !span_is(reader->tag, edi_envelopes((enum edi_syntax)marks->syntax)->trailer);
    return EDI_SEGMENT;
}

void edi_reader_release(struct edi_reader *reader)
{
    buffer_release(&reader->unwrapped);
}

bool edi_cut(const struct edi_marks *marks, enum edi_level level, struct span *rest,
             struct span *part)
{
    const char *at = find_mark(marks, *rest, marks->separators[level]);

    *part = (struct span){rest->data, at ? (size_t)(at - rest->data) : rest->size};
    *rest = span_after(*rest, part->size + (at != NULL));
    return at != NULL;
}

/* HL7 counts a header's first separator as its first field. UNA is one field, with no separator. */
struct span edi_field(const struct edi_marks *marks, struct span segment, int64_t number)
{
    struct span field = {0};

    if (marks->syntax == EDI_EDIFACT && span_starts(segment, SPAN("UNA")))
        return number == 1 ? span_after(segment, 3) : field;
    if (marks->syntax == EDI_HL7 && is_hl7_header(segment) && number > 0 && --number == 0)
        return (struct span){segment.data + 3, 1};
    for (bool more = true; number >= 0; number--) {
        if (!more)
            return (struct span){0};
        more = edi_cut(marks, EDI_FIELD, &segment, &field);
    }
    return field;
}

bool edi_field_is_literal(const struct edi_marks *marks, struct span tag, int64_t number)
{
    if (marks->syntax == EDI_HL7)
        return number <= 2 && (span_is(tag, "MSH") || span_is(tag, "BHS") || span_is(tag, "FHS"));
    return span_is(tag, marks->syntax == EDI_X12 ? "ISA" : "UNA");
}

/*
 * Appends the text that an HL7 escape stands for. False for an escape that stands for no text, such
 * as \H\ for highlighting, which the caller then keeps as it is.
 */
static bool add_hl7_escape(const struct edi_marks *marks, struct span name, struct buffer *to)
{
    const char *level = name.size == 1 ? memchr(hl7_escapes, *name.data, EDI_LEVELS) : NULL;
    size_t start = to->size;

    if (level && marks->separators[level - hl7_escapes])
        buffer_add_byte(to, marks->separators[level - hl7_escapes]);
    else if (span_is(name, "E") || span_is(name, ".br"))
        buffer_add_byte(to, (char)(name.size == 1 ? marks->escape : '\n'));
    else if (name.size % 2 == 1 && *name.data == 'X')
        for (size_t i = 1; i < name.size && isxdigit((unsigned char)name.data[i]) &&
                           isxdigit((unsigned char)name.data[i + 1]);
             i += 2)
            buffer_add_byte(to,
                            (char)strtol((char[]){name.data[i], name.data[i + 1], 0}, NULL, 16));
    struct span added = span_after(buffer_span(to), start);
    if (added.size < name.size / 2 * span_starts(name, SPAN("X")) || span_has(added, '\0') ||
        !utf8_valid(added))
        to->size = start;
    return to->size > start;
}

struct span edi_text(const struct edi_marks *marks, struct span part, struct arena *arena)
{
    struct buffer text = {0};

    if (!marks->escape || !span_has(part, marks->escape))
        return part;
    while (part.size > 0) {
        const char *escape = memchr(part.data, marks->escape, part.size);
        buffer_add(&text, span_cut(&part, marks->escape));
        if (escape && marks->syntax == EDI_EDIFACT && part.size > 0) {
            buffer_add_byte(&text, *part.data);
            part = span_after(part, 1);
        } else if (escape) {
            bool closed = span_has(part, marks->escape);
            struct span name = span_cut(&part, marks->escape);
            if (!closed || !add_hl7_escape(marks, name, &text))
                buffer_add(&text, (struct span){escape, 1 + name.size + closed});
        }
    }
    return arena_keep(&text, arena);
}

bool edi_add_text(const struct edi_marks *marks, struct span text, struct buffer *to)
{
    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;
        const char *level = *at ? memchr(marks->separators, *at, EDI_LEVELS) : NULL;
        bool is_control = (unsigned char)*at < ' ' && *at != '\t';
        if (!level && !is_control && *at != marks->terminator && *at != marks->escape) {
            buffer_add_byte(to, *at);
        } else if (!marks->escape || !*at || (is_control && marks->syntax != EDI_HL7)) {
            return false;
        } else if (marks->syntax == EDI_EDIFACT) {
            buffer_add(to, (struct span){(char[]){marks->escape, *at}, 2});
        } else if (is_control) {
            buffer_printf(to, "%cX%02X%c", marks->escape, (unsigned)*at, marks->escape);
        } else {
            buffer_printf(to, "%c%c%c", marks->escape,
                          level ? hl7_escapes[level - marks->separators] : 'E', marks->escape);
        }
    }
    return true;
}

void edi_add_trailer(const struct edi_marks *marks, const struct edi_envelope *envelope,
                     int64_t count, struct span control, struct buffer *to)
{
    buffer_add_text(to, envelope->trailer);
    buffer_add_byte(to, marks->separators[EDI_FIELD]);
    buffer_add_number(to, count);
    if (envelope->control)
        buffer_add_byte(to, marks->separators[EDI_FIELD]);
    buffer_add(to, control);
}
