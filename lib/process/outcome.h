/* How an attempt ended, whatever it was an attempt at. */
#pragma once

#include "base/spill.h"
#include "value/message.h"

enum outcome_kind {
    OUTCOME_OK,
    OUTCOME_BAD,     /* the message is at fault, and a retry would not help */
    OUTCOME_LATER,   /* the other side is unavailable */
    OUTCOME_FAILED,  /* it did not happen */
    OUTCOME_UNKNOWN, /* it may have happened */
    OUTCOME_STALLED, /* the command cannot be started */
    OUTCOME_STOPPED, /* this process cut it short, so it may have happened */
    OUTCOME_UNTRIED, /* it was recorded, but never started */
    OUTCOME_DRAFTED, /* it will happen exactly once, when that has been recorded */
};

enum { OUTCOME_MOST_STDERR = 4096 };

struct outcome {
    enum outcome_kind kind;
    int status; /* as a shell would show it, or 0 */
    bool timed_out;
    bool worker_died;
    bool short_of_room;
    bool keyed;            /* a repeat finds out what happened, so a refusal clears any doubt */
    bool once;             /* it is OUTCOME_UNKNOWN, and must not be repeated whatever the policy */
    bool doubtful;         /* it is OUTCOME_LATER, but may have happened */
    int64_t retry_after;   /* how long the other side has asked to be left alone, or 0 */
    enum status fatal;     /* the run cannot go on, and ends with this */
    int64_t max_in_flight; /* how many messages shared the attempt, or 0 if just one */
    struct span reason;
    struct span stderr_tail;
    struct body output;
    struct span props; /* the output's, as a JSON object; a refusal with these has output too */
    struct span draft; /* a draft to finish, as draft.h packs it; kept unless this is empty */
};

/* What a command's exit status, or a worker's `status`, means. */
enum outcome_kind outcome_of_status(int status);
/*
 * Applies --unavailable-on and --unknown-on to an outcome that was decided by its exit status. If
 * either option lists the status, this changes the outcome and gives the standard status for that
 * meaning, 75 or 76. Otherwise it gives 0.
 */
int outcome_translate(struct outcome *outcome, const char *unavailable_on, const char *unknown_on);

/* Makes the captured bytes the outcome's output, which is valid as long as the spill is. */
bool outcome_take_output(struct outcome *outcome, struct spill *captured, struct error *error);
