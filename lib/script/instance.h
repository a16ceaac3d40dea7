/* One process's part in a script's instance. For the files of this folder. */
#pragma once

#include "publish/settle.h"
#include "publish/stage.h"
#include "script/script.h"
#include "script/state.h"

struct script {
    struct journal *journal;
    struct arena arena;
    bool nested;
    struct script_context around; /* if it is nested */
    int64_t ref;
    const char *label;
    uint64_t nonce;
    struct script_state state;
    struct script_entry entry;
    int64_t completed; /* when the instance did, if it has */
    bool fast_forward;
    int signal; /* that has asked this process to stop, or 0 */
    struct alerts alerts;
};

/* Begins a transaction, and reads the state. */
void script_begin(struct script *script);

/* Writes the state and commits, if `ok`; or else rolls back. */
bool script_end(struct script *script, bool ok, struct error *error);
void script_release(struct script *script);

/* Reads the label and the nonce of the instance `ref`. */
void script_identify(struct script *script, int64_t ref);
const char *script_key(struct script *script, uint64_t key);

/* In a transaction: fails unless the instance that this process is nested in still runs. */
bool script_check_around(struct script *script, struct error *error);

/* In a transaction: makes this process the instance's runner, or fails if it has one. */
bool script_claim(struct script *script, struct work *work, struct error *error);

/* Stops the instance at its entry, a --once step in doubt, until a person has looked. */
void script_stick(struct script *script, struct span why);

struct script_ending {
    enum work_status status;
    enum cause cause;
    struct span reason;
    struct span stderr_tail;
};

/* In a transaction: gives the instance up. */
void script_let_go(struct script *script, struct script_ending ending);
struct script_ending script_stuck_ending(const struct script *script);

/*
 * Outside a transaction: waits for or stops the commands of the scopes under `scope` that have not
 * committed, and puts in doubt those that were cut short. Appends those scopes to *open.
 */
bool script_stop_scopes(struct script *script, int64_t scope, bool waits, struct scopes *open,
                        struct error *error);

/* The same for only those whose processes have died. */
bool script_stop_dead_scopes(struct script *script, int64_t scope, struct error *error);

/* The same for one scope, whose owner is dead. */
bool script_stop_scope(struct script *script, const struct script_entry *entry,
                       struct error *error);

/* In a transaction: deletes a record that has been undone, and frees its scope's name. */
void script_forget_record(struct script *script, const struct undo_record *record);

/* In a transaction, or for a plan: appends the scopes under `scope` that have not committed. */
void script_list_open(struct script *script, int64_t scope, struct scopes *open);

/* The same, less those that still have a process, and all within them. */
void script_list_stopped(struct script *script, int64_t scope, struct scopes *stopped);

enum undone { UNDONE_ALL, UNDONE_STUCK, UNDONE_INTERRUPTED };

/*
 * Outside a transaction: runs the undos of the children of some scopes, last first. If one fails
 * for good the state is stuck; if it is stopped or cannot start, `error` says why.
 */
bool script_unwind(struct script *script, struct unwinding unwinding, enum undone *undone,
                   struct error *error);

/* What entering a scope comes to. */
enum entrance { ENTRANCE_RUN, ENTRANCE_REPLAY, ENTRANCE_STUCK };

bool script_enter(struct script *script, const struct script_call *call, enum entrance *entrance,
                  struct error *error);
