/*
 * Moving an instance that is not running to a newer version of a flow. Every part of the instance
 * that runs an older version moves: its own frames, those of a call, and its records of what to
 * undo. Nothing is run, and nothing is written until every part is known to have a counterpart. So
 * an instance moves whole, in its caller's commit, or not at all.
 */
#pragma once

#include "flow/language/counterpart.h"
#include "flow/run/execute.h"

/* An older version, and how it maps onto the newest. */
struct predecessor {
    const struct program *program;
    struct counterparts map;
    struct predecessor *next;
};

/* Zero it, and call migration_init. One migration serves any number of instances. */
struct migration {
    struct engine engine;
    struct program *target; /* the caller sets it with migration_aim */
    bool dry;
    const char *signature; /* who asked, for the trail */
    struct predecessor *predecessors;
    void *claimed_keys; /* a tree of the convoy keys that a dry run would have given out */
    struct arena arena;

    /* These concern the instance at hand, and last until the next. */
    struct instance *instance;
    int64_t from;       /* the version that it leaves; 0 if it has nothing to move */
    const char *story;  /* from which line to which it moves, or NULL */
    const char *reason; /* why it cannot move, in words that fit all instances like it; or NULL */
    bool waits_anew;    /* some wait or time-out of it has changed */
};

void migration_init(struct migration *migration, struct journal *journal, bool dry,
                    const char *note);
void migration_aim(struct migration *migration, struct program *target);
void migration_release(struct migration *migration);

enum migration_result {
    MIGRATION_NEEDLESS, /* no part of the instance runs an older version */
    MIGRATION_MOVED,    /* or would be, in a dry run */
    MIGRATION_LEFT,
    MIGRATION_BUSY, /* a runner has it, alive or dead */
};

/*
 * Call it in a transaction, unless the migration is dry, with work that was read in that
 * transaction.
 */
enum migration_result migration_move(struct migration *migration, struct work *work);

/* The rest is for the migrate*.c files. A function that returns false or NULL has set `reason`. */

PRINTF(2, 3) bool migration_refuse(struct migration *migration, const char *format, ...);

/*
 * Returns the older version that these variables belong to. Returns NULL, and sets no reason, if
 * they do not belong to an older version of the flow.
 */
const struct predecessor *migration_predecessor(struct migration *migration,
                                                const struct variables *variables);

/*
 * Returns a statement's counterpart. `what` begins the reason if there is none, as in "it stands
 * at".
 */
const struct statement *migration_counterpart(struct migration *migration,
                                              const struct predecessor *old,
                                              const struct statement *statement, const char *what);

/* Checks that whatever may follow the place in the new version has the variables that it reads. */
bool migration_check_variables(struct migration *migration, const struct predecessor *old,
                               const struct variables *variables, struct place place);

/*
 * Checks that a new compensation does not ask delivered() about sends that the old version did not
 * record.
 */
bool migration_check_delivered(struct migration *migration, const struct predecessor *old,
                               const struct statement *scope);

/* Frees the old variables, and gives the same values in the new version's slots. */
struct variables *migration_variables(struct migration *migration, const struct predecessor *old,
                                      struct variables *variables);

/*
 * migrate_keys.c: lets each step that may be tried again keep its key. Call it before the threads
 * are moved.
 */
bool migrate_keys(struct migration *migration);

/* migrate_threads.c */
bool migrate_threads(struct migration *migration, const struct work *work);
