/* The two ends of a delivery. Call them in a transaction; both tell an instance that waits. */
#pragma once

#include "publish/suspend.h"

void settle_delivered(struct journal *journal, struct work *work, struct span detail,
                      struct span response);

/*
 * Gives up, for work->reason. The delivery is suspended; or, if an instance waits for it, closed,
 * so that nobody can resume it after the flow has compensated.
 */
void settle_failed(struct journal *journal, struct work *work, struct alerts *alerts);
