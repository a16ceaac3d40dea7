/*
 * Globs, and the bracket expressions that they share with regular expressions. Both work on the
 * characters of UTF-8, whatever the user's locale. A byte that is not UTF-8 is one character.
 */
#pragma once

#include "base/buffer.h"

enum glob_style {
    GLOB_ESCAPES, /* a backslash makes the next character stand for itself */
    GLOB_NO_ESCAPES,
};

/* Whether all of a text matches a pattern of glob(7), in which / and . are not special. */
bool glob_matches(struct span pattern, struct span text, enum glob_style style);

/* One member of a bracket expression: a class such as [:alpha:], or else a range of characters. */
struct bracket_item {
    struct span class_name;
    int32_t first, last;
};

/* Takes a member from *rest. Gives false if none is there, or if it is malformed. */
bool bracket_take(struct span *rest, enum glob_style style, struct bracket_item *item);
