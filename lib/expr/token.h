/*
 * The words of an expression. Each function looks at the start of a text, and fails with
 * STATUS_MALFORMED. Private to this layer.
 */
#pragma once

#include "expr/value.h"

/* The size of the space before the next token. Newlines and comments count only in brackets. */
size_t token_space(struct span text, bool in_brackets);

/* Letters, digits and _, with any character past ASCII counting as a letter. It may be empty. */
struct span token_name(struct span text);

bool token_is_quote(struct span text);

/* A string in either kind of quotes. *size is its length in the source, or where it is wrong. */
bool token_string(struct span text, struct arena *arena, size_t *size, struct span *characters,
                  struct error *error);

/* A number or a duration, which begins with a digit or a minus. */
bool token_number(struct span text, size_t *size, struct value *value, struct error *error);
