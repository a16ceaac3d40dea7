/*
 * The path that an instance has taken through its own flow, as counts for each statement that it
 * has come to. Its size is bounded by the flow's, however long the instance runs.
 */
#pragma once

#include "flow/language/syntax.h"

struct visit {
    size_t id;       /* of the statement */
    int64_t reached; /* how often a thread came to it from what stands before it */
    int64_t entered; /* how often a thread began its body */
    int64_t failed;  /* how many faults were raised at it */
    bool is_here;    /* a thread stands at it; not stored */
};

/* A zeroed one is empty. Its owner frees `items`, which are in the order of their ids. */
struct visits {
    struct visit *items;
    size_t count;
    size_t capacity;
    size_t last_failed; /* the id at which the last fault was raised, or 0 */
};

/* Adds the statement if it is missing. The result lasts until another is added. */
struct visit *visits_at(struct visits *visits, size_t id);

/* The counts are zero for a statement that the instance never came to. */
struct visit visits_get(const struct visits *visits, size_t id);

/*
 * Moves the counts to a new version's statements. `counterparts` is indexed by old id, and the
 * counts of a statement that has no counterpart are dropped.
 */
void visits_migrate(struct visits *visits, const struct statement *const *counterparts,
                    size_t old_count);
