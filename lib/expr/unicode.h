/*
 * Letter case in UTF-8, whatever the user's locale. The C.UTF-8 locale is loaded when
 * the first character that is not ASCII needs it. Failures are faults (STATUS_ATTENTION).
 */
#pragma once

#include "base/error.h"

/* Appends a text in upper or in lower case, one character for one. */
bool unicode_add_in_case(struct buffer *to, struct span text, bool upper, struct error *error);

bool unicode_equal_in_any_case(struct span a, struct span b);
