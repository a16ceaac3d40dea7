/*
 * Finding the messages that a `where` may accept, without trying it on each.
 *
 * A condition such as `.n == $i and ...` is false, and cannot fault, for a message whose `.n`
 * differs from `$i`. So each side gets a tag, which equal values share. A tag only rules messages
 * out: the condition must still be tried on those whose tag agrees.
 */
#pragma once

#include "expr/expression.h"

/* Neither side calls a function, so its value does not depend on when it is worked out. */
struct equality {
    const struct expression *field;  /* reads the message, and no variable */
    const struct expression *wanted; /* reads variables, and not the message */
};

/* Finds the equality that a condition is, or begins with. The condition may be NULL. */
bool equality_find(const struct expression *condition, struct equality *equality);

enum {
    TAG_OF_NULL = 0,
    TAG_UNKNOWN = 1, /* the side faults, or is no number, text or boolean; so try the condition */
};

/* Evaluates one side as a filter would. A fault gives TAG_UNKNOWN, and nothing else. */
int64_t equality_tag(const struct expression *side, const struct evaluation *evaluation);

/* Appends the part of a correlation key that is for one tag of a field. */
void equality_add_key(struct buffer *to, struct span key, struct span field, int64_t tag);
