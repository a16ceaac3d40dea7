/*
 * Owners and their attempts.
 *
 * A process that claims work is an owner for as long as it lives: it holds a token, which the
 * kernel takes back. Each command that it starts writes its process id into the token before it
 * runs, and until then shares the lock on it. So once an owner is seen to be dead, every command
 * that it ever started can be found, and stopped before its work is tried again.
 *
 * With a box on a server it holds a second token there, for as long as its connection lasts. Its
 * own host goes by the first, and other hosts, which cannot reach its commands, by the second.
 */
#pragma once

#include "journal/journal.h"

/* Makes this process an owner, if it is not one yet. */
bool owner_enrol(struct journal *journal, struct error *error);
int64_t owner_id(const struct journal *journal);
bool owner_lives(struct journal *journal, int64_t owner);

/* Whether a dead owner left its token behind, as one that gave up on an error does not. */
bool owner_was_killed(struct journal *journal, int64_t owner);

/* Whether a command of a dead owner still runs. */
bool owner_has_orphans(struct journal *journal, int64_t owner);

/*
 * Stops a dead owner's commands, which it has known of since `noticed` by clock_steady: TERM, then
 * KILL. Call it again until it is true, when none is left.
 */
bool owner_stop_orphans(struct journal *journal, int64_t owner, int64_t noticed, bool *warned);

/* Clears away what dead owners have left, once none of their work or commands still runs. */
void owners_sweep(struct journal *journal);

/* How long a command has between TERM and KILL, and to finish by itself when its runner stops. */
#define ATTEMPT_KILL_DELAY INT64_C(2000)
#define ATTEMPT_GRACE INT64_C(10000)

struct attempt_id {
    int64_t owner;
    int64_t slot;
    int64_t serial;
};

struct attempt_slot {
    struct attempt_id id;
    int token;
    bool once; /* it is not to be repeated, so as an orphan it is given time to finish */
    bool
        family; /* it is not a process group, but a family (process/family.h) marked by its owner */
};

void attempt_open(struct journal *journal, struct attempt_slot *attempt);

/* For a process_plan's `before`, with the attempt_slot as its context. */
bool attempt_record(const void *context);
void attempt_close(struct journal *journal, const struct attempt_slot *attempt);
bool attempt_is_open(struct journal *journal, const struct attempt_id *id);

/* Appends the path of the folder where an attempt's puts are staged. */
void attempt_add_folder(struct journal *journal, const struct attempt_id *id, struct buffer *to);
