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
    struct script_context around; /* the scope around this process, if it is nested */
    int64_t ref;
    const char *label;
    uint64_t nonce;
    int64_t created;
    struct script_state state;
    struct script_entry entry;
    int64_t completed; /* when the instance completed, if it has */
    bool fast_forward;
    bool inherits; /* its stdin is that of the whole job */
    /* It has dropped large or secret data, which script_release clears from the disk. */
    bool has_freed;
    int signal; /* the signal that has asked this process to stop, or 0 */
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

/*
 * When this run first started, however often it has been resumed. script_export_start passes that
 * to commands, as SAGABOX_STARTED.
 */
int64_t script_started(const struct script *script);
void script_export_start(const struct script *script);

/* Whether the run that this process is nested in still goes on. */
bool script_run_lives(struct script *script);

/* In a transaction: fails unless the instance that this process is nested in still runs. */
bool script_check_around(struct script *script, struct error *error);

/*
 * In a transaction: makes this process the instance's runner. Fails if the instance already has
 * one.
 */
bool script_claim(struct script *script, struct work *work, struct error *error);

/*
 * Stops the instance at script->entry, which is a --once step in doubt, until a person has looked.
 */
void script_stick(struct script *script, struct span why);

struct script_ending {
    enum work_status status;
    enum cause cause;
    struct span reason;
    struct span stderr_tail;
};

/* In a transaction: stops being the instance's runner, and leaves it as `ending` says. */
void script_let_go(struct script *script, struct script_ending ending);
void script_complete(struct script *script);
struct script_ending script_stuck_ending(const struct script *script);

/*
 * Outside a transaction: deals with the uncommitted scopes under `scope`. If a scope's process has
 * died, its commands are stopped, and it is put in doubt. If one is still running, this waits for
 * it with `waits`, and fails without. Appends the uncommitted scopes to *open.
 */
bool script_stop_scopes(struct script *script, int64_t scope, bool waits, struct scopes *open,
                        struct error *error);

/* Like script_stop_scopes, but ignores the scopes that are still running. */
bool script_stop_dead_scopes(struct script *script, int64_t scope, struct error *error);

/* Like script_stop_scopes, for one scope whose owner is dead, and the scopes within it. */
bool script_stop_scope(struct script *script, const struct script_entry *entry,
                       struct error *error);

/* In a transaction: deletes a record that has been undone, and frees its scope's name. */
void script_forget_record(struct script *script, const struct undo_record *record);

/* In a transaction, or for a plan: appends the scopes under `scope` that have not committed. */
void script_list_open(struct script *script, int64_t scope, struct scopes *open);

/*
 * Like script_list_open, but leaves out the scopes that still have a process, and all within them.
 */
void script_list_stopped(struct script *script, int64_t scope, struct scopes *stopped);

enum undone { UNDONE_ALL, UNDONE_STUCK, UNDONE_INTERRUPTED };

/*
 * Outside a transaction: runs the undos of the children of some scopes, last first. If an undo
 * fails for good, the script's state becomes stuck. If one is stopped or cannot start, `error` says
 * why.
 */
bool script_unwind(struct script *script, struct unwinding unwinding, enum undone *undone,
                   struct error *error);

/*
 * What to do on entering a scope: run its command, replay its recorded result, or stop for a
 * person.
 */
enum entrance { ENTRANCE_RUN, ENTRANCE_REPLAY, ENTRANCE_STUCK };

/*
 * Finds out whether a call is a step of a script or a job of its own, and sets the label to match.
 * Fails as script_check_periodic does.
 */
bool script_locate(struct script *script, const struct script_call *call, struct error *error);

/*
 * For a call with --every. Fails if the call is made for a message: by its handler, by a worker,
 * or by a job that one of those has started.
 */
bool script_check_periodic(struct script *script, const struct script_call *call,
                           struct error *error);

bool script_enter(struct script *script, const struct script_call *call, enum entrance *entrance,
                  struct error *error);

/* skip.c */

struct feed;

uint64_t script_command_digest(const struct script_call *call);
uint64_t script_directory_digest(const struct script_call *call);

/* The first file of --creates that is not there, or NULL. */
const char *script_missing_file(const struct script_call *call);

/* Whether a scope that has committed is to run again all the same. */
bool script_must_redo(const struct script_call *call, const struct script_entry *entry);

/*
 * Replays the result of an entry that has committed, in place of running its command. Fails if the
 * call differs from the one that committed.
 */
bool script_skip(struct script *script, const struct script_call *call, struct feed *feed,
                 struct error *error);

/* correct.c */

struct words script_undo_variables(const struct script_call *call, struct arena *arena);

/* Finds the record of the entry, if it has committed with an undo. */
bool script_find_undo(struct script *script, struct undo_record *record,
                      struct script_undo *undoing);

/*
 * For a call that is skipped: stores its --undo in place of the one that the entry committed with.
 */
bool script_renew_undo(struct script *script, const struct script_call *call, struct error *error);

/*
 * failure.c. A `run` parameter is the `run` in the script_context that the entry's command was
 * given. A refusal is a failure of one of our tools, as opposed to a failure of a step's command.
 */

/*
 * Records for the enclosing scope that this process has refused to go on, if the box can still be
 * written. With `halts`, no more steps run.
 */
void script_note_refusal(struct script *script, struct span why, bool halts);

/* Whether a refusal within the entry's scope keeps it from committing. */
bool script_is_halted(const struct script *script, int64_t run);

/*
 * If the entry's command may have failed only because of a refusal or an interrupted step within
 * it, returns that reason. Otherwise the result is empty.
 */
struct span script_interruption_within(struct script *script, int64_t run);

/* Gives `reason`, followed by the name of the step within the entry that failed last, if any. */
struct span script_name_failed_step(struct script *script, int64_t run, struct span reason);

void entry_fail(struct script_entry *entry, struct span why, bool interrupted);

/* In the transaction that commits the entry: records the failed steps that it went past. */
void script_list_failures(struct script *script);

/*
 * Records that the scope around this process has dealt with those of its steps that have failed so
 * far.
 */
bool script_catch_failures(struct script *script, struct error *error);

/* output.c */

/* Puts a command's stdout in the entry, or else adds it to the parcel as one message. */
bool output_add(struct script *script, const struct body *output, struct parcel *parcel,
                struct error *error);
bool output_is_kept(struct journal *journal, const struct script_entry *entry);

/* Where our stdout would next be written, if it is a file that is appended to; else UNSET. */
int64_t output_append_offset(void);

/*
 * Returns how many bytes of an output the file on our stdout already holds at `offset`. That is all
 * of it, or a first part if the file ends there, or else 0.
 */
int64_t output_count_held(const struct body *output, int64_t offset);

/* If our stdout is a file, makes what was printed durable, since the box may drop its copy next. */
bool output_sync(struct error *error);

/* Writes an output, starting at the byte `from`. A reader that has gone is no error. */
bool output_print(const struct body *output, int64_t from, int fd, struct error *error);

/*
 * In a transaction, once no step will be skipped again: drops the recorded outputs that need not
 * wait for a purge.
 */
void script_drop_outputs(struct script *script, bool may_be_printed);

/* recur.c */

/*
 * Whether the call should begin a new run, instead of going on with `work`, the name's latest run.
 */
bool script_run_is_over(struct script *script, const struct script_call *call,
                        const struct work *work);

/* In a transaction: frees the name of a run for a new one. Nothing that the run did is undone. */
void script_set_aside(struct script *script, struct work *work);

/* In the transaction that completes a run: if the job recurs, this is its last success. */
void script_note_success(struct script *script);
