/* What people do to the instances of flows. Other folders use only the first two here. */
#pragma once

#include "flow/run/instance.h"

extern const struct instance_type flow_instance_type;

/*
 * An instance that has not ended, and whose version declares this port or which is in a call of
 * this flow; or 0. It reads every such instance, so call it outside a transaction.
 */
int64_t flow_find_user(struct journal *journal, const struct queue *queue);

/* It rehearses what the instance would do before it unwinds, and rolls that back. */
bool flow_plan_compensation(struct journal *journal, int64_t ref, const struct order *order,
                            struct buffer *plan, struct error *error);

/* Runs the instance until it is undone, is suspended, or waits for more than a retry or delivery.
 */
bool flow_compensate(struct loop *loop, int64_t ref, const struct order *order,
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
void stored_close(struct stored_instance *stored);

/* In a transaction: makes it ready, to undo everything. `flags` are WORK_WITH_ ones. */
void instance_ask_to_compensate(struct stored_instance *stored, struct work *work, unsigned flags);
