/* One scope of a script, as this process runs it. For script.c and leave.c. */
#pragma once

#include "publish/stage.h"
#include "script/foreground.h"
#include "script/session.h"

struct run {
    struct session session;
    struct script_call *call;
    struct policy policy;
    struct foreground foreground;
    struct staged staged;
    int64_t cause; /* of what it publishes */
    int64_t hops;
};

/* Writes what the command printed, unless -q is given. A reader that has gone is no error. */
bool run_print(const struct run *run, const struct body *body, int fd, struct error *error);

/* The four ways out of a scope. */
bool run_commit(struct run *run, struct error *error);
bool run_fail(struct run *run, struct error *error);
bool run_replay(struct run *run, struct error *error);
bool run_stay_stuck(struct run *run, struct error *error);
