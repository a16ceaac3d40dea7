/*
 * Reads a POSIX extended regular expression, with GNU's escapes, and writes what means the same to
 * PCRE2. Nothing is passed through as it is, so none of PCRE2's own syntax can be reached.
 */
#include "expr/regex.h"

#include "base/memory.h"
#include "value/glob.h"
#include "value/utf8.h"

#include <inttypes.h>

enum { MOST_PARTS = 5000, DEEPEST = 100, UNBOUNDED = -1 };

/* These follow the locale C.UTF-8, in which a no-break space is not space. */
#define ALPHA "\\p{Alphabetic}"
#define WORD ALPHA "\\p{Nd}_"
#define BLANK "\\t \\x{1680}\\x{2000}-\\x{2006}\\x{2008}-\\x{200a}\\x{205f}\\x{3000}"
#define SPACE BLANK "\\n-\\r\\x{2028}\\x{2029}"
#define PUNCT "\\p{P}\\p{S}\\p{No}\\p{Cf}\\p{Co}\\x{a0}\\x{2007}\\x{202f}\\x{300}-\\x{344}"
#define GRAPH PUNCT "\\p{L}\\p{M}\\p{N}"

#define AFTER_WORD "(?<=[" WORD "])"
#define AFTER_OTHER "(?<![" WORD "])"
#define BEFORE_WORD "(?=[" WORD "])"
#define BEFORE_OTHER "(?![" WORD "])"

const char regex_disputed_letter[] =
    "[^\\x00-\\x7f](?:(?<=\\w)" AFTER_OTHER "|(?<!\\w)" AFTER_WORD ")";

static const char *const classes[][2] = {
    {"alnum", ALPHA "\\p{Nd}"},
    {"alpha", ALPHA},
    {"blank", BLANK},
    {"cntrl", "\\p{Cc}\\x{2028}\\x{2029}"},
    {"digit", "0-9"},
    {"graph", GRAPH},
    {"lower", "\\p{Lowercase}"},
    {"print", GRAPH "\\p{Zs}"},
    {"punct", PUNCT},
    {"space", SPACE},
    {"upper", "\\p{Uppercase}\\p{Lt}"},
    {"xdigit", "0-9A-Fa-f"},
};

static const struct regex_symbol {
    const char *posix;
    const char *pcre;
    bool repeatable;
} symbols[] = {
    {".", ".", true},
    {"\\w", "[" WORD "]", true},
    {"\\W", "[^" WORD "]", true},
    {"\\s", "[" SPACE "]", true},
    {"\\S", "[^" SPACE "]", true},
    {"|", "|", false},
    {"^", "\\A", false},
    {"$", "\\z", false},
    {"\\`", "\\A", false},
    {"\\'", "\\z", false},
};

/* The edges of words. PCRE2's own \b is far quicker, but goes by its own idea of a letter. */
static const struct regex_edge {
    const char *posix, *quick, *spelled_out;
} edges[] = {
    {"\\b", "\\b", "(?:" AFTER_WORD BEFORE_OTHER "|" AFTER_OTHER BEFORE_WORD ")"},
    {"\\B", "\\B", "(?:" AFTER_WORD BEFORE_WORD "|" AFTER_OTHER BEFORE_OTHER ")"},
    {"\\<", "\\b(?=\\w)", AFTER_OTHER BEFORE_WORD},
    {"\\>", "\\b(?!\\w)", AFTER_WORD BEFORE_OTHER},
};

struct regex_reader {
    struct span rest;
    struct regex_spelling *to;
    struct error *error;
};

static bool malformed(const struct regex_reader *reader, const char *why)
{
    return error_set(reader->error, STATUS_ATTENTION, "not a regular expression: %s", why);
}

static bool too_large(const struct regex_reader *reader)
{
    return error_set(reader->error, STATUS_ATTENTION,
                     "the regular expression is too large: written out, it may have %d parts, "
                     "nested %d deep",
                     MOST_PARTS, DEEPEST);
}

static bool comes(const struct regex_reader *reader, struct span letters)
{
    return reader->rest.size > 0 && span_has(letters, reader->rest.data[0]);
}

/* The reader is just past a backslash. */
static bool check_not_digit_class(const struct regex_reader *reader)
{
    return !comes(reader, SPAN("dD")) ||
           error_set(reader->error, STATUS_ATTENTION,
                     "a POSIX regular expression has no \\d; write [0-9]");
}

static bool add_class(struct regex_reader *reader, struct span name)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (span_is(name, classes[i][0])) {
            buffer_add_text(&reader->to->text, classes[i][1]);
            return true;
        }
    }
    return malformed(reader, "no class of characters has that name");
}

/* In brackets a backslash stands for itself, so one that is doubled begins no class of Perl's. */
static bool read_brackets(struct regex_reader *reader)
{
    struct buffer *to = &reader->to->text;
    struct bracket_item item;
    bool backslash = false;

    buffer_add_text(to, span_take(&reader->rest, SPAN("^")) ? "[^" : "[");
    do {
        if (!bracket_take(&reader->rest, GLOB_NO_ESCAPES, &item))
            return malformed(reader, "a [ is not closed");
        if (item.first > item.last)
            return malformed(reader, "a range ends before it begins");
        if (item.class_name.size == 0)
            buffer_printf(to, "\\x{%" PRIx32 "}-\\x{%" PRIx32 "}", item.first, item.last);
        else if (!add_class(reader, item.class_name))
            return false;
        backslash = item.last == '\\' && !backslash;
        if (backslash && !check_not_digit_class(reader))
            return false;
        if (backslash && comes(reader, SPAN("sSwW")))
            reader->to->perl_class = reader->rest.data[0];
    } while (!span_take(&reader->rest, SPAN("]")));
    buffer_add_byte(to, ']');
    return true;
}

/* Reads anything but a group or a repetition. */
static bool read_atom(struct regex_reader *reader, bool *repeatable)
{
    if (comes(reader, SPAN("*+?{")))
        return malformed(reader, "a repetition follows nothing that can be repeated");
    for (const struct regex_symbol *symbol = symbols; symbol < symbols + COUNT_OF(symbols);
         symbol++) {
        if (span_take(&reader->rest, span_of(symbol->posix))) {
            buffer_add_text(&reader->to->text, symbol->pcre);
            *repeatable = symbol->repeatable;
            return true;
        }
    }
    for (const struct regex_edge *edge = edges; edge < edges + COUNT_OF(edges); edge++) {
        if (span_take(&reader->rest, span_of(edge->posix))) {
            buffer_add_text(&reader->to->text,
                            reader->to->spells_out_edges ? edge->spelled_out : edge->quick);
            reader->to->has_edges = true;
            *repeatable = false;
            return true;
        }
    }
    if (span_take(&reader->rest, SPAN("[")))
        return read_brackets(reader);
    if (span_take(&reader->rest, SPAN("\\"))) {
        if (reader->rest.size == 0)
            return malformed(reader, "it ends in a backslash");
        if (comes(reader, SPAN("123456789")))
            return error_set(reader->error, STATUS_ATTENTION,
                             "an extended regular expression has no back-references");
        if (!check_not_digit_class(reader))
            return false;
    }
    buffer_printf(&reader->to->text, "\\x{%" PRIx32 "}", utf8_take(&reader->rest));
    return true;
}

static int64_t take_count(struct regex_reader *reader, int64_t otherwise)
{
    struct span digits = span_take_digits(&reader->rest);
    int64_t count;

    if (digits.size == 0)
        return otherwise;
    return span_to_count(digits, &count) ? MIN(count, MOST_PARTS) : MOST_PARTS;
}

/* Reads *, +, ? or {M,N}. */
static bool read_bounds(struct regex_reader *reader, int64_t *least, int64_t *most)
{
    char sign = reader->rest.data[0];

    reader->rest = span_after(reader->rest, 1);
    *least = sign == '+';
    *most = sign == '?' ? 1 : UNBOUNDED;
    if (sign != '{')
        return true;
    bool empty = comes(reader, SPAN("}"));
    *least = take_count(reader, 0);
    *most = span_take(&reader->rest, SPAN(",")) ? take_count(reader, UNBOUNDED) : *least;
    return (!empty && span_take(&reader->rest, SPAN("}")) &&
            (*most == UNBOUNDED || *most >= *least)) ||
           malformed(reader, "a { must begin {M}, {M,} or {M,N}, with M no more than N");
}

/* Repeats what has been written from `start` on, and multiplies *parts to suit. */
static bool read_repetition(struct regex_reader *reader, size_t start, int64_t *parts)
{
    struct buffer *to = &reader->to->text;
    size_t size = to->size - start;
    int64_t least, most;

    if (!read_bounds(reader, &least, &most))
        return false;
    /* POSIX leaves a repetition of a repetition undefined, and to Perl it means something else. */
    if (comes(reader, SPAN("*+?{")))
        return error_set(reader->error, STATUS_ATTENTION,
                         "in a POSIX regular expression, no repetition follows another; "
                         "there is no *? or ++");
    *parts *= MAX(MAX(least, most) + 1, 2);
    reader->to->longest_count = MAX(reader->to->longest_count, least);
    buffer_printf(to, "{%" PRId64 ",", least);
    if (most != UNBOUNDED) {
        buffer_add_number(to, most);
    } else if (least > 0 && to->data[start] != '(') {
        /* PCRE2's one-pass matcher keeps a state for each count of x+, but only one for xx*. */
        buffer_printf(to, "%" PRId64 "}", least);
        buffer_reserve(to, size);
        buffer_add(to, (struct span){to->data + start, size});
        buffer_add_text(to, "{0,");
    }
    buffer_add_byte(to, '}');
    return true;
}

/* Reads a group, including its closing ")". Outside any group, a ")" stands for itself. */
static bool read_group(struct regex_reader *reader, int depth, int64_t *parts)
{
    buffer_add_text(&reader->to->text, "(?:");
    for (*parts = 1; depth > 0 ? !span_take(&reader->rest, SPAN(")")) : reader->rest.size > 0;) {
        size_t start = reader->to->text.size;
        bool repeatable = true;
        int64_t operand = 1;
        if (reader->rest.size == 0)
            return malformed(reader, "a ( is not closed");
        bool opens = span_take(&reader->rest, SPAN("("));
        if (opens && depth == DEEPEST)
            return too_large(reader);
        if (opens ? !read_group(reader, depth + 1, &operand) : !read_atom(reader, &repeatable))
            return false;
        if (repeatable && comes(reader, SPAN("*+?{")) && !read_repetition(reader, start, &operand))
            return false;
        if ((*parts += operand) > MOST_PARTS)
            return too_large(reader);
    }
    buffer_add_byte(&reader->to->text, ')');
    return true;
}

bool regex_respell(struct span pattern, struct regex_spelling *spelling, struct error *error)
{
    struct regex_reader reader = {pattern, spelling, error};

    return utf8_valid(pattern) ? read_group(&reader, 0, &spelling->parts)
                               : malformed(&reader, "it is not UTF-8");
}
