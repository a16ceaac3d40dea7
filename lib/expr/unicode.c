#include "expr/unicode.h"

#include "value/utf8.h"

#include <ctype.h>
#include <fnmatch.h>
#include <locale.h>
#include <regex.h>
#include <stdlib.h>
#include <wctype.h>

/* NULL if the system has none. */
static locale_t utf8_locale(void)
{
    static locale_t locale;
    static bool tried;

    if (!tried)
        locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    tried = true;
    return locale;
}

static bool is_ascii(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] & 0x80)
            return false;
    return true;
}

static bool check_locale(bool needed, struct error *error)
{
    return !needed || utf8_locale() ||
           error_set(error, STATUS_ATTENTION,
                     "text that is not ASCII needs the locale C.UTF-8; install it");
}

static int32_t in_case(int32_t character, bool upper)
{
    if (character < 0)
        return UTF8_REPLACEMENT;
    if (character < 0x80 || !utf8_locale()) {
        int32_t first = upper ? 'a' : 'A';
        return character >= first && character < first + 26 ? character ^ ('a' ^ 'A') : character;
    }
    return (int32_t)(upper ? towupper_l : towlower_l)((wint_t)character, utf8_locale());
}

bool unicode_add_in_case(struct buffer *to, struct span text, bool upper, struct error *error)
{
    if (!check_locale(!is_ascii(text), error))
        return false;
    while (text.size > 0)
        utf8_add(to, in_case(utf8_take(&text), upper));
    return true;
}

/* By way of upper case, so that both of Greek's small sigmas end as one. */
static int32_t take_folded(struct span *text)
{
    return in_case(in_case(utf8_take(text), true), false);
}

bool unicode_equal_in_any_case(struct span a, struct span b)
{
    while (a.size > 0 && b.size > 0)
        if (take_folded(&a) != take_folded(&b))
            return false;
    return a.size == b.size;
}

/* Switches to UTF-8 if either text needs it, and gives the locale to go back to. */
static locale_t begin_matching(struct span text, struct span pattern, struct error *error)
{
    bool wide = !is_ascii(text) || !is_ascii(pattern);

    if (span_has(text, '\0') || span_has(pattern, '\0')) {
        error_fill(error, STATUS_ATTENTION, "text with a NUL in it cannot be matched");
        return NULL;
    }
    return check_locale(wide, error) ? uselocale(wide ? utf8_locale() : NULL) : NULL;
}

bool unicode_glob(struct span text, struct span pattern, struct arena *arena, bool *matches,
                  struct error *error)
{
    locale_t before = begin_matching(text, pattern, error);

    if (!before)
        return false;
    *matches = fnmatch(arena_text(arena, pattern), arena_text(arena, text), 0) == 0;
    uselocale(before);
    return true;
}

enum { MOST_PARTS = 5000, DEEPEST = 100 };

/* A regular expression is read and checked before the C library is trusted with it. */
struct regex_reader {
    struct span rest;
    struct error *error;
};

static char next(struct regex_reader *reader)
{
    if (reader->rest.size == 0)
        return '\0';
    reader->rest = span_after(reader->rest, 1);
    return reader->rest.data[-1];
}

static bool comes(const struct regex_reader *reader, struct span letters)
{
    return reader->rest.size > 0 && span_has(letters, reader->rest.data[0]);
}

static void skip_brackets(struct regex_reader *reader)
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
static int64_t read_repetition(struct regex_reader *reader)
{
    char sign = next(reader);
    int64_t most = 0, number = 0;

    for (char digit; sign == '{' && (digit = next(reader)) && digit != '}';) {
        number = isdigit((unsigned char)digit) ? MIN(number * 10 + digit - '0', MOST_PARTS) : 0;
        most = MAX(most, number);
    }
    return MAX(most + 1, 2);
}

static bool check_escape(struct regex_reader *reader)
{
    if (comes(reader, SPAN("dD")))
        return error_set(reader->error, STATUS_ATTENTION,
                         "a POSIX regular expression has no \\d; write [0-9]");
    return !comes(reader, SPAN("123456789")) ||
           error_set(reader->error, STATUS_ATTENTION,
                     "an extended regular expression has no back-references");
}

static bool check_brackets(struct regex_reader *reader)
{
    struct regex_reader inside = *reader;

    skip_brackets(reader);
    for (inside.rest.size -= reader->rest.size; inside.rest.size > 0;)
        if (next(&inside) == '\\' && comes(&inside, SPAN("dD")))
            return check_escape(&inside);
    return true;
}

/* Counts the parts of a group, with its repetitions written out. */
static bool read_group(struct regex_reader *reader, int depth, int64_t *parts)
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

/* Refuses what the library would misread, or need endless time or memory for. */
static bool pattern_check(struct span pattern, struct error *error)
{
    return read_group(&(struct regex_reader){pattern, error}, 0, &(int64_t){0});
}

/* Compiling costs far more than matching, so the latest patterns are kept, each for its locale. */
static const regex_t *compile(struct span pattern, struct error *error)
{
    static struct compiled {
        char *pattern;
        locale_t locale;
        regex_t regex;
    } cache[32];
    static size_t turn;
    locale_t locale = uselocale(NULL);
    char why[100];

    for (size_t i = 0; i < COUNT_OF(cache); i++)
        if (cache[i].pattern && cache[i].locale == locale && span_is(pattern, cache[i].pattern))
            return &cache[i].regex;
    struct compiled *slot = &cache[turn++ % COUNT_OF(cache)];
    if (slot->pattern)
        regfree(&slot->regex);
    free(slot->pattern);
    *slot = (struct compiled){.pattern = span_copy(pattern), .locale = locale};
    int code = regcomp(&slot->regex, slot->pattern, REG_EXTENDED | REG_NOSUB);
    if (code == 0)
        return &slot->regex;
    regerror(code, &slot->regex, why, sizeof why);
    error_fill(error, STATUS_ATTENTION, "not a regular expression: %s", why);
    free(slot->pattern);
    slot->pattern = NULL;
    return NULL;
}

bool unicode_search(struct span text, struct span pattern, struct arena *arena, bool *matches,
                    struct error *error)
{
    locale_t before = pattern_check(pattern, error) ? begin_matching(text, pattern, error) : NULL;

    if (!before)
        return false;
    const regex_t *regex = compile(pattern, error);
    *matches = regex && regexec(regex, arena_text(arena, text), 0, NULL, 0) == 0;
    uselocale(before);
    return regex != NULL;
}
