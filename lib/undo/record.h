/*
 * The records of committed scopes, and which undo is next. Flows and scripts share this.
 *
 * A scope that commits leaves a record under its parent, if it has anything to undo: its own
 * compensation, or else children with records. Undoing it deletes the record. A step whose outcome
 * is unknown has not committed, so its record is under UNDO_DOUBT until a person decides.
 */
#pragma once

#include "journal/undo.h"

struct undo_record {
    int64_t ref;
    int64_t parent;
    int64_t seq;
    int64_t scope;
    struct span name;
    int64_t home;      /* the parent that a step in doubt would have had */
    struct span doubt; /* why its outcome is unknown, or empty */
    /* The instance's own description of the undo; if empty, its children are undone. */
    struct span how;
};

void record_insert(struct journal *journal, const struct undo_record *record);
void record_delete(struct journal *journal, const struct undo_record *record);
bool record_find(struct journal *journal, int64_t ref, int64_t parent, int64_t seq,
                 struct undo_record *record, struct arena *arena);

/*
 * Moves through all of an instance's records, in no useful order. Set record->parent to -1 before
 * the first call.
 */
bool record_after(struct journal *journal, struct undo_record *record, struct arena *arena);

/* The numbers of some scopes. Zero it, and free the items. */
struct scopes {
    int64_t *items;
    size_t count;
};

struct scopes scopes_of(int64_t scope);
void scopes_add(struct scopes *scopes, int64_t scope);

/*
 * With `nested`, adds the scopes within these, at any depth, that are undone by undoing their
 * children. With `in_doubt`, adds the one that holds the steps in doubt.
 */
void scopes_widen(struct journal *journal, int64_t ref, struct scopes *scopes, bool nested,
                  bool in_doubt);

/*
 * In a transaction: moves the children of the scope `from` to the scope `to`. Each keeps its place
 * in the order of undoing.
 */
void record_adopt(struct journal *journal, int64_t ref, int64_t from, int64_t to);

/* Which records to undo: the children of some scopes, last committed first. */
struct unwinding {
    int64_t ref;
    const int64_t *scopes;
    size_t scope_count;
    struct span name; /* only children with this name, unless it is empty */
    int64_t before;   /* only those that committed before this seq; INT64_MAX at first */
    int64_t hold;     /* nothing that began before this seq is undone */
};

static inline struct unwinding unwinding_of(int64_t ref, struct scopes scopes, const char *name,
                                            int64_t hold)
{
    return (struct unwinding){ref, scopes.items, scopes.count, span_of(name), INT64_MAX, hold};
}

/* The unwinding of a record's children. The record must outlive it. */
static inline struct unwinding unwinding_within(const struct undo_record *record, int64_t hold)
{
    return (struct unwinding){record->ref, &record->scope, 1, {0}, INT64_MAX, hold};
}

/*
 * Finds the next record, and sets unwinding->before to its seq. If the record has no undo of its
 * own, or the hold (the point of no return) lies within its scope, its `how` is returned empty. The
 * caller then unwinds its children, and deletes it if record_is_spent.
 */
bool record_next(struct journal *journal, struct unwinding *unwinding, struct undo_record *record,
                 struct arena *arena);

/* Whether a record whose children have been unwound is done with, and so is to be deleted. */
static inline bool record_is_spent(const struct undo_record *record, int64_t hold)
{
    return record->scope > hold;
}

/* Whether an unwinding would undo anything. */
bool record_any(struct journal *journal, struct unwinding unwinding);

/* Moves to an instance's next step in doubt, last first. record->seq starts at INT64_MAX. */
bool doubt_next(struct journal *journal, int64_t ref, struct undo_record *record,
                struct arena *arena);

/*
 * In a transaction: a person says that the step did happen, so it counts as committed. Its record
 * moves under its `home` if an unwinding of the scopes in `open` could reach that, and otherwise
 * under UNDO_OUTSIDE. This adds the nested scopes to `open`.
 */
void doubt_confirm(struct journal *journal, const struct undo_record *record, struct scopes *open);
