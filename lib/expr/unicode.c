#include "expr/unicode.h"

#include "base/memory.h"
#include "expr/pattern.h"
#include "value/utf8.h"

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
