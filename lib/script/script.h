/* Scopes in shell scripts: `scope-run NAME -- COMMAND`. sagabox-script(7) has the rules. */
#pragma once

#include "journal/settings.h"
#include "undo/order.h"
#include "undo/record.h"

struct script_options {
    const char *undo;
    bool atomic;
    bool hold;
    bool undo_in_doubt;
    struct words variables;
};

extern const struct option_row script_options[];

struct script_call {
    const char *name;
    struct words command;
    struct words line; /* the whole command line, of which those two are part */
    struct script_options options;
    struct policy policy;
    bool fast_forward;
    bool trusts;
    bool quiet;

    /* How it ended. */
    int status;
    int signal; /* by which its command died, or 0 */
};

/* Fails only for a reason of its own. What becomes of the command is in call->status. */
bool script_run(struct journal *journal, struct script_call *call, struct error *error);

/*
 * compensate(1) for a script's instance; or, if `ref` is 0, for the scope that this process runs
 * in. With a `plan`, that is appended to and nothing is undone.
 */
bool script_compensate(struct journal *journal, int64_t ref, const struct order *order,
                       struct buffer *plan, struct error *error);

/* As in flow/run/control.h. A script goes on only when it is run again, which these make possible.
 */
bool script_resume(struct journal *journal, struct work *work, bool skip, bool dry,
                   struct error *error);
void script_confirm(struct journal *journal, const struct undo_record *record);
bool script_restart(struct journal *journal, struct work *work, bool dry, struct error *error);
bool script_terminate(struct journal *journal, struct work *work, struct span reason, bool dry);

/* Whether a script that has stopped would go on from this step in doubt. */
bool script_has_stopped_at(struct journal *journal, const struct undo_record *record);

/* The shell command that goes on with a script's instance. */
static inline struct span script_command(const struct work *work)
{
    return work->state;
}
