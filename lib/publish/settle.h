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

/* Closes it for work->reason: whoever waits for it will act on that, so nobody may resume it. */
void settle_nacked(struct journal *journal, struct work *work);
