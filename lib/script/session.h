/* One process's part in a script's instance. For the files of this folder. */
#pragma once

#include "publish/script_context.h"
#include "publish/suspend.h"
#include "script/entry.h"
#include "script/script.h"

struct session {
    struct journal *journal;
    struct arena arena;
    bool nested;
    struct script_context around; /* if it is nested */
    int64_t ref;
    const char *label;
    uint64_t nonce;
    struct ledger ledger;
    struct entry entry;
    int64_t completed; /* when the instance did, if it has */
    bool fast_forward;
    int signal; /* that has asked this process to stop, or 0 */
    struct alerts alerts;
};

/* Begins a transaction, and reads the ledger. */
void session_begin(struct session *session);

/* Writes the ledger and commits, if `ok`; or else rolls back. */
bool session_end(struct session *session, bool ok, struct error *error);
void session_release(struct session *session);

/* Reads the label and the nonce of the instance `ref`. */
void session_identify(struct session *session, int64_t ref);
const char *session_key(struct session *session, uint64_t key);

/* In a transaction: fails unless the instance that this process is nested in still runs. */
bool session_check_around(struct session *session, struct error *error);

/* Outside a transaction: if the instance's runner has died, stops its commands and takes note. */
bool session_reap(struct session *session, struct error *error);

/* In a transaction: makes this process the instance's runner, or fails if it has one. */
bool session_claim(struct session *session, struct work *work, struct error *error);

/* Stops the instance at its entry, a --once step in doubt, until a person has looked. */
void session_stick(struct session *session, struct span why);

/* In a transaction: gives the instance up. */
void session_let_go(struct session *session, enum work_status status, struct span reason,
                    struct span stderr_tail);

/*
 * Outside a transaction: waits for or stops the commands of the scopes under `scope` that have not
 * committed, and puts in doubt those that were cut short. Appends those scopes to *open.
 */
bool session_quieten(struct session *session, int64_t scope, bool waits, struct scopes *open,
                     struct error *error);

/* The same for only those whose processes have died. */
bool session_quieten_dead(struct session *session, int64_t scope, struct error *error);

/* The same for one scope, whose owner is dead. */
bool session_quieten_entry(struct session *session, const struct entry *entry, struct error *error);

/* In a transaction: deletes a record that has been undone, and frees its scope's name. */
void session_forget_record(struct session *session, const struct record *record);

/* In a transaction, or for a plan: appends the scopes under `scope` that have not committed. */
void session_list_open(struct session *session, int64_t scope, struct scopes *open);

/* The same, less those that still have a process, and all within them. */
void session_list_stopped(struct session *session, int64_t scope, struct scopes *stopped);

enum undone { UNDONE_ALL, UNDONE_STUCK, UNDONE_INTERRUPTED };

/*
 * Outside a transaction: runs the undos of the children of some scopes, last first. If one fails
 * for good the ledger is stuck; if it is stopped or cannot start, `error` says why.
 */
bool session_unwind(struct session *session, struct unwinding unwinding, enum undone *undone,
                    struct error *error);

/* What entering a scope comes to. */
enum entrance { ENTRANCE_RUN, ENTRANCE_REPLAY, ENTRANCE_STUCK };

bool session_enter(struct session *session, const struct script_call *call, enum entrance *entrance,
                   struct error *error);
