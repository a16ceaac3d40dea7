/* "Did you mean": the known name that is nearest to a misspelt one. */
#pragma once

#include "base/memory.h"

/* Starts zeroed but for `written`. */
struct guess {
    struct span written;
    const char *best; /* NULL while nothing is near enough */
    size_t distance;
};

/* The guess keeps the pointer. */
void diagnose_guess(struct guess *guess, const char *known);

/* "did you mean 'PREFIXbest'?" in the arena, or `otherwise` if nothing was near enough. */
const char *diagnose_guess_remedy(const struct guess *guess, const char *prefix,
                                  const char *otherwise, struct arena *arena);
