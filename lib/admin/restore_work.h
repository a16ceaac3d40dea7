/* What becomes of the work in a box that has been restored. */
#pragma once

#include "publish/suspend.h"

/*
 * In the transaction that loaded it: pauses every queue, gives back what was running or leased,
 * and puts in doubt what must not happen twice, since it may have happened after the backup.
 */
void restore_work(struct journal *journal, struct alerts *alerts);
