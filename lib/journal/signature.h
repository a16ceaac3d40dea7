/* Who did something, for the audit trail. */
#pragma once

#include "base/buffer.h"

/* Appends "by USER", and the note if it is not NULL. */
void signature_add(struct buffer *to, const char *note);
