#include "expr/unicode.h"

#include "value/utf8.h"

#include <wctype.h>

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

/* Folds by way of upper case, so that both of Greek's small sigmas end as the same letter. */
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
