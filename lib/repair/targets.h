/* The findings that one commit acts on. */
#pragma once

#include "repair/mend.h"

/* Zero it, and name the mending. */
struct targets {
    struct mending *mending;
    struct target *items;
    size_t count;
    int64_t first_commit; /* its time, or 0 */
    struct arena arena;
};

/*
 * Prepares a finding that the action fits, and commits if that fills the batch. An input that is
 * refused again is told to stderr, and is a failure only for --replace.
 */
bool targets_take(struct targets *batch, const struct finding *finding, struct error *error);
bool targets_commit(struct targets *batch, struct error *error);
void targets_release(struct targets *batch);

/* Tells stderr of something that is left undone, and lets the run go on. */
void mandate_complain(struct mandate *mandate, const struct error *error);
