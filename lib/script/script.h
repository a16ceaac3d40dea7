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
    const char *shell;
    struct words creates;
    bool may_fail;
    bool secret;
    bool again;
    int64_t every;
};

extern const struct option_row script_options[];

struct script_call {
    const char *name;
    struct words command;
    struct words line; /* the whole command line, which includes `name` and `command` */
    size_t own_words;  /* how many of the command's first words only start the shell for --shell */
    const char *directory;
    struct script_options options;
    struct policy policy;
    bool fast_forward;
    bool trusts;
    bool quiet;

    /* How it ended. */
    int status;
    int signal; /* the signal by which its command died, or 0 */
};

static inline bool script_recurs(const struct script_call *call)
{
    return call->options.again || call->options.every != UNSET;
}

/* Fails only if scope-run itself cannot go on. How the command ended is in call->status. */
bool script_run(struct journal *journal, struct script_call *call, struct error *error);

/* Stops the script that this process runs in, if any, since one of its steps was called wrongly. */
void script_refuse_call(struct journal *journal, const char *why);

/* Has a shell check the syntax of an option's text, without running it. A NULL text passes. */
bool script_parse(const char *shell, const char *option, const char *text, struct error *error);

/* Replaces the text of the undos that are stored for the scopes of that name. */
bool script_set_undo(struct journal *journal, int64_t ref, const char *scope, const char *text,
                     struct error *error);

/* Given the ref 0, it compensates or plans for the scope that this process runs in. */
extern const struct instance_type script_instance_type;
