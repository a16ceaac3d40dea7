/* Text with {EXPR} in it, about one message. {{ and }} are the braces themselves. */
#pragma once

#include "expr/expression.h"

/* Literal text and the expression after it, which is NULL in the last piece. */
struct template_piece {
    struct span text;
    const struct expression *expression;
    const struct template_piece *next;
};

/* Its pieces, in the arena. The caller fills them in, as only it knows what must be escaped. */
const struct template_piece *template_compile(struct span source, struct arena *arena,
                                              struct error *error);
