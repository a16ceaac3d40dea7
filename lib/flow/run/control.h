/*
 * What people do to the instances of flows. Other folders use only flow_instance_type and
 * flow_find_user.
 */
#pragma once

#include "flow/run/instance.h"

extern const struct instance_type flow_instance_type;

/*
 * Returns the ref of an instance that has not ended and still needs this queue, or 0. Such an
 * instance runs a version that declares this port, or is in a call of this flow. This reads every
 * instance that has not ended, so call it outside a transaction.
 */
int64_t flow_find_user(struct journal *journal, const struct queue *queue);

/*
 * Appends what an order would undo. To find out, it rehearses what the instance would do before it
 * unwinds, and then rolls that back.
 */
bool flow_plan_compensation(struct journal *journal, int64_t ref, const struct order *order,
                            struct buffer *plan, struct error *error);

/*
 * Runs the instance until it is undone or suspended, or waits for something other than a retry or a
 * delivery.
 */
bool flow_compensate(struct loop *loop, int64_t ref, const struct order *order,
                     struct error *error);

/* The accept_correction of flow_instance_type. */
bool flow_accept_correction(struct journal *journal, struct work *work, struct arena *arena,
                            struct error *error);

/* The refs of the replies that an instance has received since it last started. */
struct received {
    int64_t *refs;
    size_t count;
};

/* Fills a zeroed list, whose refs the caller frees. */
void received_list(struct journal *journal, const struct work *work, struct received *received);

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

/*
 * In a transaction: makes the instance ready, with an order to compensate. `flags` may have
 * WORK_WITH_DOUBT and WORK_WITH_FORCE.
 */
void instance_ask_to_compensate(struct stored_instance *stored, struct work *work, unsigned flags);
