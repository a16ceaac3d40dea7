/*
 * The C library's fnmatch is not used, since it also tries to match byte by byte, and has no ranges
 * past ASCII.
 */
#include "value/glob.h"

#include "value/utf8.h"

#include <stdio.h>
#include <wctype.h>

enum { FIRST_BAD_BYTE = 0x110000 };

/* Bad bytes are numbered after all characters, so that each matches only itself. */
static int32_t take_character(struct span *text)
{
    unsigned char byte = (unsigned char)text->data[0];

    if (byte < 0x80) {
        *text = span_after(*text, 1);
        return byte;
    }
    int32_t character = utf8_take(text);
    return character < 0 ? FIRST_BAD_BYTE + byte : character;
}

static bool take_literal(struct span *rest, enum glob_style style, int32_t *character)
{
    if (style == GLOB_ESCAPES)
        span_take(rest, SPAN("\\"));
    if (rest->size == 0)
        return false;
    *character = take_character(rest);
    return true;
}

/* A character in brackets may also be written as [.-.] or [=a=]. */
static bool take_endpoint(struct span *rest, enum glob_style style, int32_t *character)
{
    if (span_take(rest, SPAN("[.")))
        return take_literal(rest, GLOB_NO_ESCAPES, character) && span_take(rest, SPAN(".]"));
    if (span_take(rest, SPAN("[=")))
        return take_literal(rest, GLOB_NO_ESCAPES, character) && span_take(rest, SPAN("=]"));
    return take_literal(rest, style, character);
}

bool bracket_take(struct span *rest, enum glob_style style, struct bracket_item *item)
{
    *item = (struct bracket_item){0};
    if (span_take(rest, SPAN("[:"))) {
        item->class_name = span_cut(rest, ':');
        return item->class_name.size > 0 && span_take(rest, SPAN("]"));
    }
    if (!take_endpoint(rest, style, &item->first))
        return false;
    item->last = item->first;
    return span_starts(*rest, SPAN("-]")) || !span_take(rest, SPAN("-")) ||
           take_endpoint(rest, style, &item->last);
}

static bool item_has(const struct bracket_item *item, int32_t character)
{
    char name[16];

    if (item->class_name.size == 0)
        return character >= item->first && character <= item->last;
    snprintf(name, sizeof name, "%.*s", SPAN_ARGS(item->class_name));
    if (character < 0x80 || !utf8_locale())
        return iswctype((wint_t)character, wctype(name));
    return iswctype_l((wint_t)character, wctype_l(name, utf8_locale()), utf8_locale());
}

/*
 * Takes a bracket expression, and says whether the character fits it. *pattern is just past the [,
 * which stands for itself if no bracket expression follows.
 */
static bool take_brackets(struct span *pattern, enum glob_style style, int32_t character)
{
    struct span rest = *pattern;
    bool negated = span_take(&rest, SPAN("!")) || span_take(&rest, SPAN("^")), found = false;
    struct bracket_item item;

    do {
        if (!bracket_take(&rest, style, &item))
            return character == '[';
        found = found || item_has(&item, character);
    } while (!span_take(&rest, SPAN("]")));
    *pattern = rest;
    return found != negated;
}

/* Takes the part of a pattern that stands for one character, and says whether this one fits. */
static bool take_one(struct span *pattern, enum glob_style style, int32_t character)
{
    int32_t wanted;

    if (span_take(pattern, SPAN("?")))
        return true;
    if (span_take(pattern, SPAN("[")))
        return take_brackets(pattern, style, character);
    return take_literal(pattern, style, &wanted) && wanted == character;
}

/*
 * After a mismatch, only the latest star is made to take one more character. Going back to an
 * earlier star would gain nothing, since the latest can take all that it could.
 */
bool glob_matches(struct span pattern, struct span text, enum glob_style style)
{
    struct span after_star = {0}, untaken = {0};

    for (;;) {
        if (span_take(&pattern, SPAN("*"))) {
            if (pattern.size == 0)
                return true;
            after_star = pattern;
            untaken = text;
        } else if (text.size == 0) {
            return pattern.size == 0;
        } else if (!take_one(&pattern, style, take_character(&text))) {
            if (untaken.size == 0)
                return false;
            take_character(&untaken);
            pattern = after_star;
            text = untaken;
        }
    }
}
