/*
 * A commit for each would cost as much as a quick command or request does. So once a long run of
 * them has been quick, attempts are recorded ahead of their turn, and their outcomes share commits.
 * The price is that a crash then repeats more of them, which at-least-once allows and --once does
 * not.
 */
#pragma once

#include "process/outcome.h"

/* The longest that an outcome waits for others to share its commit. */
enum { LOOKAHEAD_COMMIT_DELAY = 50 };

/* Zero it. */
struct lookahead {
    int64_t quick; /* a score: quick commands add to it, and slow ones take more away */
};

/* Call it as each attempt ends. False if the attempts that wait had better be given back. */
bool lookahead_note(struct lookahead *lookahead, const struct outcome *outcome, int64_t began);

/* How many attempts may be recorded beyond those that can run at once. */
int64_t lookahead_count(const struct lookahead *lookahead);
