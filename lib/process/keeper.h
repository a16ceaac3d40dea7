/*
 * A tool that has a box open starts a committer when short-lived tools knock (ask for one), and
 * ends it when the tool itself ends. db/sqlite/committer.h says what a committer does. Nothing here
 * can fail, since those tools do just as well without one, only more slowly.
 */
#pragma once

#include "process/command.h"

/* Zero it. It stays where it is until keeper_end. */
struct keeper {
    struct supervisor *supervisor;
    struct watch knocks;
    bool is_listening;
    int64_t next_try; /* when to try listening again, by clock_steady */
    int knock_count;
    struct command committer;
    int lifeline; /* the committer's stdin, while it runs */
};

/*
 * Listens for knocks in the supervisor's waits, unless another process does. Call it again now and
 * then, to take over from one that has ended.
 */
void keeper_listen(struct keeper *keeper, struct supervisor *supervisor);

/*
 * Call it before supervisor_finish. A committer that several processes are using goes on for up to
 * a quarter of a second, and so does one that is started now for knocks that were not yet heard.
 * That lets many lone puts that run at the same time share their commits.
 */
void keeper_end(struct keeper *keeper);
