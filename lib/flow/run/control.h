/*
 * What people do to instances, of flows and of scripts. Call these in a transaction, with work that
 * was read in it; the caller logs who did it. One that fails has changed nothing, and says what to
 * do instead. With `dry`, they only say whether they would fail.
 */
#pragma once

#include "flow/run/instance.h"
#include "journal/work.h"
#include "loop/loop.h"
#include "undo/order.h"
#include "undo/record.h"

/*
 * Makes a suspended instance due again, from where it stopped. With `skip`, the step, send or undo
 * that it stopped at counts as done.
 */
bool instance_resume(struct journal *journal, struct work *work, bool skip, bool dry,
                     struct error *error);

/* Says that a step in doubt did happen, so that it is undone like any other. */
bool instance_confirm(struct journal *journal, const struct work *work,
                      const struct undo_record *record, struct error *error);

/* Begins a suspended or compensated instance anew, with new keys, on the newest version. */
bool instance_restart(struct journal *journal, struct work *work, bool dry, struct error *error);

/* Ends an instance that is not running, with no compensation. */
bool instance_terminate(struct journal *journal, struct work *work, struct span reason, bool dry,
                        struct error *error);

/* running, waiting, interrupted, suspended, completed, compensated or terminated. */
const char *instance_state_name(struct journal *journal, const struct work *work);

/* compensate(1), for an instance of a flow. */

/* Appends what would be undone, a line each, in order. It rehearses, and rolls that back. */
bool flow_plan_compensation(struct journal *journal, const struct work *work,
                            const struct order *order, struct buffer *plan, struct error *error);

/*
 * Has the instance undo its work, and runs it in the loop, whose journal and mode are set, until it
 * has done so, or is suspended, or waits for something other than a retry or a delivery.
 */
bool flow_compensate(struct loop *loop, const struct work *work, const struct order *order,
                     struct error *error);

/* An instance that is read from its row to be looked at or changed, but not run. */

struct stored_instance {
    struct engine engine;
    struct instance *instance;
    const char *damage; /* why its state cannot be read, or NULL */
};

/* Whether this succeeds or not, the caller calls stored_close. */
bool stored_open(struct stored_instance *stored, struct journal *journal, const struct work *work,
                 struct error *error);

/* In a transaction: stores the work, with the instance's state. */
void stored_close(struct stored_instance *stored);

/* In a transaction: makes it ready, to undo everything. `flags` are WORK_WITH_ ones. */
void instance_ask_to_compensate(struct stored_instance *stored, struct work *work, unsigned flags);
