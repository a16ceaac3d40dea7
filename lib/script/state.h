/*
 * What the box remembers of a script. Each of its scopes is a process of its own, so they share
 * nothing but this: one state for the instance, and an entry for each name that a scope has used.
 * Read and write them in a transaction.
 */
#pragma once

#include "base/options.h"
#include "journal/log.h"
#include "journal/name.h"
#include "undo/record.h"
#include "value/message.h"

struct script_state {
    int64_t ref;
    int64_t epoch;   /* changes when it starts anew, so that its keys do too */
    int64_t counter; /* of scopes and records */
    int64_t point;
    int64_t hold;
    int64_t undone;
    int64_t undoer; /* the owner that is running undos, or 0 */
    bool began;     /* it has begun to compensate, so it cannot be resumed */
    /* Why nothing more may be run or undone until a person has looked; or empty. */
    struct span stuck;
    int64_t stuck_at;   /* the seq of the record that it is stuck at */
    bool stuck_undoing; /* true if that record's undo has failed, false if its step is in doubt */
    int64_t pid;        /* of its runner */
    int64_t started;    /* when it last started anew; 0 if it has not since it was made */
    /* Why one of our tools refused in this run; after that, a failure undoes nothing. */
    struct span refusal;
    /* The packed `run` of each scope that the refusal has ended. No more steps run. */
    struct span halted;
    /* The name of a committed scope that was called again with different work. */
    struct span changed;
    int64_t changed_parent;
    bool has_secret;
    bool recurs;
    bool abandoned; /* it was set aside without having undone what it could */
};

void script_state_read(struct journal *journal, int64_t ref, struct script_state *state,
                       struct arena *arena);
void script_state_write(struct journal *journal, const struct script_state *state);

/* Forgets all that the script has done, but for its steps in doubt. */
void script_state_reset(struct journal *journal, struct script_state *state);

/*
 * A command's stdout. A small one is in `bytes`, and a large one is the body of a message that is
 * not routed.
 */
struct script_output {
    struct span bytes;
    int64_t message;
};

/* What a command read from its stdin. */
struct script_input {
    int64_t size;
    struct span digest; /* empty if it read nothing, or if that is not known */
    bool to_end;        /* there was no more to read */
    bool in_place;      /* it is a file, whose position the command left alone */
};

struct script_entry {
    int64_t ref;
    int64_t parent;
    struct span name;
    int64_t at;

    int64_t scope;
    enum entry_state state;
    int64_t owner;
    int64_t pid;
    int64_t run; /* the run of its parent that used it last */
    int64_t attempts;
    uint64_t command; /* a digest of its words */
    uint64_t key;
    int64_t doubt; /* the seq of the record that stands for it while it is in doubt */
    bool once;
    bool undo_in_doubt;
    struct span undo; /* a packed `struct script_undo`, but for its output; or empty */
    struct script_output output;
    uint64_t directory; /* a digest of its path, or 0 */
    struct script_input input;
    int64_t appended_at; /* where its output stands in a file that it was appended to; or UNSET */
    enum entry_ruling ruling;
    /* Why its last attempt failed; empty once the script has dealt with that. */
    struct span failure;
    bool interrupted; /* that failure was an interruption, and not the fault of the work */
    bool may_fail;
    bool secret;
    bool output_is_gone;
};

/* Finds the entry with entry->ref, parent and name. */
bool entry_find(struct journal *journal, struct script_entry *entry, struct arena *arena);

enum { ENTRY_ANY_PARENT = -1 };

/* Goes through the entries under a scope, by name. Set the first three members, and zero the rest.
 */
struct entry_scan {
    struct journal *journal;
    int64_t ref;
    int64_t parent; /* or ENTRY_ANY_PARENT */
    bool keeps;     /* keep every entry valid until the release, not just until the next */
    struct name page[NAME_PAGE];
    size_t count, next;
    struct arena arena;
};

bool entry_scan_next(struct entry_scan *scan, struct script_entry *entry);
void entry_scan_release(struct entry_scan *scan);

#define SCOPED_ENTRY_SCAN __attribute__((cleanup(entry_scan_release))) struct entry_scan

bool entry_has_children(struct journal *journal, const struct script_entry *entry);
void entry_write(struct journal *journal, const struct script_entry *entry);
void entry_delete(struct journal *journal, const struct script_entry *entry);

/*
 * Commits an entry, or puts it in doubt, and adds the undo record that it needs. The caller then
 * writes both the entry and the state.
 */
void entry_commit(struct journal *journal, struct script_state *state, struct script_entry *entry);
void entry_doubt(struct journal *journal, struct script_state *state, struct script_entry *entry,
                 struct span why);

void entry_log(struct journal *journal, const struct script_entry *entry, struct event event);

/* All that an undo needs, days later and with no script. */
struct script_undo {
    const char *text;
    const char *directory;
    struct words command;
    struct words variables; /* NAME=VALUE */
    int64_t retry_delay;
    const char *unavailable_on, *unknown_on;
    bool secret;
    uint64_t step_key;
    struct script_output output;
};

/* A record's `how` is this head, and then the packed undo. */
void script_undo_pack_head(struct buffer *to, uint64_t step_key,
                           const struct script_output *output);
struct span script_undo_pack(const struct script_undo *undoing, struct arena *arena);

/* From a record's `how`. Its `text` is NULL if there is nothing to run. */
void script_undo_unpack(struct journal *journal, struct span how, struct script_undo *undoing,
                        struct arena *arena);

bool output_body(struct journal *journal, const struct script_output *output, struct body *body,
                 struct arena *arena, struct error *error);
