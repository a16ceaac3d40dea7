#include "expr/pattern.h"

#include "base/memory.h"

#include <ctype.h>

enum { MOST_PARTS = 5000, DEEPEST = 100 };

struct reader {
    struct span rest;
    struct error *error;
};

static char next(struct reader *reader)
{
    if (reader->rest.size == 0)
        return '\0';
    reader->rest = span_after(reader->rest, 1);
    return reader->rest.data[-1];
}

static bool comes(const struct reader *reader, struct span letters)
{
    return reader->rest.size > 0 && span_has(letters, reader->rest.data[0]);
}

static void skip_brackets(struct reader *reader)
{
    if (comes(reader, SPAN("^")))
        next(reader);
    do {
        if (next(reader) == '[' && comes(reader, SPAN(":.=")))
            span_cut(&reader->rest, ']');
    } while (reader->rest.size > 0 && !comes(reader, SPAN("]")));
    next(reader);
}

/* At most how many times its operand's size the library makes of *, +, ? or {M,N}. */
static int64_t read_repetition(struct reader *reader)
{
    char sign = next(reader);
    int64_t most = 0, number = 0;

    for (char digit; sign == '{' && (digit = next(reader)) && digit != '}';) {
        number = isdigit((unsigned char)digit) ? MIN(number * 10 + digit - '0', MOST_PARTS) : 0;
        most = MAX(most, number);
    }
    return MAX(most + 1, 2);
}

static bool check_escape(struct reader *reader)
{
    if (comes(reader, SPAN("dD")))
        return error_set(reader->error, STATUS_ATTENTION,
                         "a POSIX regular expression has no \\d; write [0-9]");
    return !comes(reader, SPAN("123456789")) ||
           error_set(reader->error, STATUS_ATTENTION,
                     "an extended regular expression has no back-references");
}

static bool check_brackets(struct reader *reader)
{
    struct reader inside = *reader;

    skip_brackets(reader);
    for (inside.rest.size -= reader->rest.size; inside.rest.size > 0;)
        if (next(&inside) == '\\' && comes(&inside, SPAN("dD")))
            return check_escape(&inside);
    return true;
}

/* Counts the parts of a group, with its repetitions written out. */
static bool read_group(struct reader *reader, int depth, int64_t *parts)
{
    for (*parts = 1; reader->rest.size > 0;) {
        char letter = next(reader);
        int64_t operand = 1;
        if (letter == ')' && depth > 0)
            break;
        if ((letter == '\\' && !check_escape(reader)) ||
            (letter == '[' && !check_brackets(reader)) ||
            (letter == '(' && depth < DEEPEST && !read_group(reader, depth + 1, &operand)))
            return false;
        if (letter == '\\')
            next(reader);
        if (comes(reader, SPAN("*+?{")))
            operand *= read_repetition(reader);
        /* POSIX leaves this undefined, and a few in a row take the library minutes to compile. */
        if (comes(reader, SPAN("*+?{")))
            return error_set(reader->error, STATUS_ATTENTION,
                             "in a POSIX regular expression, no repetition follows another; "
                             "there is no *? or ++");
        if ((*parts += operand) > MOST_PARTS || (letter == '(' && depth == DEEPEST))
            return error_set(reader->error, STATUS_ATTENTION,
                             "the regular expression is too large: written out, it may have %d "
                             "parts, nested %d deep",
                             MOST_PARTS, DEEPEST);
    }
    return true;
}

bool pattern_check(struct span pattern, struct error *error)
{
    return read_group(&(struct reader){pattern, error}, 0, &(int64_t){0});
}
