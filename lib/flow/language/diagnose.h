/* A flow's errors and warnings: collected in any order, and shown in the order of its text. */
#pragma once

#include "flow/language/lex.h"

/* A diagnosis starts zeroed but for `file` and `source`. */
struct diagnosis {
    const char *file;
    const struct lex_source *source;
    struct diagnostic *items;
    size_t count;
    size_t errors;
};

/* The text reads "cause; remedy". Only the first error at an offset is kept. */
PRINTF(4, 5)
void diagnose_add(struct diagnosis *diagnosis, bool error, size_t at, const char *format, ...);
#define diagnose_error(diagnosis, ...) diagnose_add(diagnosis, true, __VA_ARGS__)
#define diagnose_warning(diagnosis, ...) diagnose_add(diagnosis, false, __VA_ARGS__)

/* Whether there are so many errors that no more are kept. */
bool diagnose_is_full(const struct diagnosis *diagnosis);

/* Appends every error and warning, and frees them. */
void diagnose_finish(struct diagnosis *diagnosis, struct buffer *to);

/* A guess finds the known name nearest to a misspelt one. It starts zeroed but for `written`. */
struct guess {
    struct span written;
    const char *best; /* NULL while nothing is near enough */
    size_t distance;
};

/* Offers a known name to the guess, which keeps the pointer. */
void diagnose_guess(struct guess *guess, const char *known);

/* "did you mean 'PREFIXbest'?" in the arena, or `otherwise` if nothing was near enough. */
const char *diagnose_guess_remedy(const struct guess *guess, const char *prefix,
                                  const char *otherwise, struct arena *arena);
