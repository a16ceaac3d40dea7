/*
 * Owners and their attempts.
 *
 * A process that claims work is an owner for as long as it lives: it holds a token, which the
 * kernel takes back. Each command that it starts writes its process id into the token before it
 * runs, and until then shares the lock on it. So once an owner is seen to be dead, every command
 * that it ever started can be found, and stopped before its work is tried again.
 *
 * If the box is on a server, an owner holds a second token there, for as long as its connection
 * lasts. Its own host checks the first token. Other hosts, which cannot reach its commands, check
 * the second.
 */
#pragma once

#include "journal/journal.h"

#include <sys/types.h>

/* Makes this process an owner, if it is not one yet. */
bool owner_enrol(struct journal *journal, struct error *error);
int64_t owner_id(const struct journal *journal);
bool owner_lives(struct journal *journal, int64_t owner);

/* Whether a dead owner left its token behind. An owner that stops on an error removes its token. */
bool owner_was_killed(struct journal *journal, int64_t owner);

/* Makes the new file `name` in the box's folder, and the `directory` that it is in; or gives -1. */
int owner_create_file(struct journal *journal, const char *directory, const char *name);

/* A number for this boot and PID namespace. A process id means something only within one realm. */
uint64_t owner_realm(void);

/* A token's file holds an array of these. Serial 0 marks a free place. */
struct recorded_attempt {
    int64_t serial;
    uint64_t realm;
    int64_t born;
    int32_t once, in_foreground;
    pid_t pid, session;
};

/* Steps through the commands of an owner that may still run here. *slot starts at 0. */
bool owner_next_attempt(struct journal *journal, int64_t owner, int64_t *slot,
                        struct recorded_attempt *attempt);

/*
 * Clears away what dead owners have left, once none of their work or commands still runs. Only
 * process/orphans.h can tell whether commands still run, so if `have_ended` is NULL, an owner that
 * has recorded a command is left alone.
 */
typedef bool orphans_check(struct journal *journal, int64_t owner, bool kill_first);
void owners_clear_dead(struct journal *journal, orphans_check *have_ended);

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
    bool once;          /* it is not to be repeated, so as an orphan it is given time to finish */
    bool in_foreground; /* it is not a process group, so it is known by its owner's mark */
};

void attempt_open(struct journal *journal, struct attempt_slot *attempt);

/* The command's own process calls this, just before its program starts. */
bool attempt_record(const struct attempt_slot *attempt);
void attempt_close(struct journal *journal, const struct attempt_slot *attempt);
bool attempt_is_open(struct journal *journal, const struct attempt_id *id);

/* Appends the path of the folder where an attempt's puts are staged. */
void attempt_add_folder(struct journal *journal, const struct attempt_id *id, struct buffer *to);
