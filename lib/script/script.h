/* Scopes in shell scripts: `scope-run NAME -- COMMAND`. sagabox-script(7) has the rules. */
#pragma once

#include "publish/settings.h"
#include "undo/instance_type.h"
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

/* Given the ref 0, it compensates or plans for the scope that this process runs in. */
extern const struct instance_type script_instance_type;
