#include "loop/lookahead.h"

#include "base/clock.h"

enum {
    QUICK = 20,    /* milliseconds */
    WARM_UP = 100, /* a shorter run has nothing to gain */
    MOST_AHEAD = 128,
};

bool lookahead_note(struct lookahead *lookahead, const struct outcome *outcome, int64_t began)
{
    enum outcome_kind kind = outcome->kind;
    bool answered = kind == OUTCOME_OK || kind == OUTCOME_FAILED || kind == OUTCOME_BAD;

    if (!answered)
        lookahead->quick = 0;
    else if (clock_steady() - began > QUICK)
        lookahead->quick = MAX(lookahead->quick - MOST_AHEAD / 2, 0);
    else
        lookahead->quick = MIN(lookahead->quick + 1, WARM_UP + MOST_AHEAD);
    return answered;
}

int64_t lookahead_count(const struct lookahead *lookahead)
{
    return MAX(lookahead->quick - WARM_UP, 0);
}
