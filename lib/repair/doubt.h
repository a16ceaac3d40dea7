/* What can be told of outcomes that are unknown: of deliveries, and of an instance's steps. */
#pragma once

#include "journal/work.h"
#include "undo/record.h"

/* Whether a delivery that is not settled may have reached its destination all the same. */
bool doubt_surrounds(const struct work *delivery);

/* Finds the step in doubt at which an instance has stopped, and from which it would go on. */
bool doubt_find_stop(struct journal *journal, const struct work *work, struct record *record,
                     struct arena *arena);

/* When one of its steps last came into doubt. */
int64_t doubt_since(struct journal *journal, const struct work *work);
