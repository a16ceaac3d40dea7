#include "flow/language/diagnose_guess.h"

#include "base/memory.h"

#include <ctype.h>

enum { LONGEST_GUESSED = 48 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static size_t edit_distance(struct span a, struct span b)
{
    size_t cost[LONGEST_GUESSED + 1][LONGEST_GUESSED + 1];

    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t changed = cost[i - 1][j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]);

            cost[i][j] = MIN(changed, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a.size][b.size];
}

void diagnose_guess(struct guess *guess, const char *known)
{
    struct span name = span_of(known);
    size_t longer = MAX(name.size, guess->written.size);

    if (longer > LONGEST_GUESSED)
        return;
    size_t distance = edit_distance(guess->written, name);

    if (distance <= longer / 3 && (!guess->best || distance < guess->distance)) {
        guess->best = known;
        guess->distance = distance;
    }
}

const char *diagnose_guess_remedy(const struct guess *guess, const char *prefix,
                                  const char *otherwise, struct arena *arena)
{
    return guess->best ? arena_printf(arena, "did you mean '%s%s'?", prefix, guess->best)
                       : otherwise;
}
