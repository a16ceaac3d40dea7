/*
 * What people do to instances, of flows and of scripts. Call these in a transaction, with work that
 * was read in it; the caller logs who did it. One that fails has changed nothing, and says what to
 * do instead. With `dry`, they only say whether they would fail.
 */
#pragma once

#include "journal/work.h"
#include "undo/record.h"

/*
 * Makes a suspended instance due again, from where it stopped. With `skip`, the step, send or undo
 * that it stopped at counts as done.
 */
bool instance_resume(struct journal *journal, struct work *work, bool skip, bool dry,
                     struct error *error);

/* Says that a step in doubt did happen, so that it is undone like any other. */
bool instance_confirm(struct journal *journal, const struct work *work, const struct record *record,
                      struct error *error);

/* Begins a suspended or compensated instance anew, with new keys, on the newest version. */
bool instance_restart(struct journal *journal, struct work *work, bool dry, struct error *error);

/* Ends an instance that is not running, with no compensation. */
bool instance_terminate(struct journal *journal, struct work *work, struct span reason, bool dry,
                        struct error *error);

/* running, waiting, interrupted, suspended, completed, compensated or terminated. */
const char *instance_state_name(struct journal *journal, const struct work *work);
