/* compensate(1), for an instance of a flow. */
#pragma once

#include "loop/loop.h"
#include "undo/order.h"

/* Appends what would be undone, a line each, in order. It rehearses, and rolls that back. */
bool flow_plan_compensation(struct journal *journal, const struct work *work,
                            const struct order *order, struct buffer *plan, struct error *error);

/*
 * Has the instance undo its work, and runs it in the loop, whose journal and mode are set, until it
 * has done so, or is suspended, or waits for something other than a retry or a delivery.
 */
bool flow_compensate(struct loop *loop, const struct work *work, const struct order *order,
                     struct error *error);
