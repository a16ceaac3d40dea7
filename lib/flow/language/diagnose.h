/* Errors and warnings about one flow: collected in any order, and shown in its text's. */
#pragma once

#include "flow/language/lex_source.h"

/* Zeroed but for `file` and `source`, it is empty. */
struct diagnosis {
    const char *file;
    const struct lex_source *source;
    struct diagnostic *items;
    size_t count;
    size_t errors;
};

/* The text reads "cause; remedy". Only the first error at an offset is kept. */
PRINTF(3, 4) void diagnose_error(struct diagnosis *diagnosis, size_t at, const char *format, ...);
PRINTF(3, 4) void diagnose_warning(struct diagnosis *diagnosis, size_t at, const char *format, ...);
PRINTF(3, 0)
void diagnose_verror(struct diagnosis *diagnosis, size_t at, const char *format, va_list arguments);

/* Whether there are so many errors that no more are kept. */
bool diagnose_is_full(const struct diagnosis *diagnosis);

/* Appends them all, and frees them. */
void diagnose_finish(struct diagnosis *diagnosis, struct buffer *to);
