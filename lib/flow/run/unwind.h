/* Undoing committed scopes, last first. */
#pragma once

#include "flow/run/instance.h"

/* The thread's new frame owns the scopes. */
void unwind_begin(struct thread *thread, const struct statement *statement, struct scopes scopes,
                  enum sequel sequel);
void unwind_execute(struct thread *thread);  /* `compensate` */
bool unwind_continue(struct thread *thread); /* false if it must wait */
void undo_finish(struct thread *thread);     /* at the end of a compensation */

/* What a record's `how` holds. */
struct undo_plan {
    const struct statement *block;
    uint64_t step_key;
    struct variables *variables; /* the caller's to free */
};

/* Fails if the record, or what it refers to, is damaged. */
bool undo_unpack(struct instance *instance, const struct record *record, struct undo_plan *plan,
                 struct error *error);

/* The scopes that compensate(1) would unwind. The caller frees their items. */
struct scopes unwind_all_scopes(struct instance *instance);

/* Makes those the scopes to look in, for an order that names a scope or takes in doubts. */
void unwind_widen(struct instance *instance, struct scopes *scopes, bool named, bool with_doubt);
