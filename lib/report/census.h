/* How much work a queue has, by where it stands. */
#pragma once

#include "report/standing.h"
#include "report/table.h"

enum stage {
    STAGE_READY,  /* also behind a key, stalled, unrouted, or left by a process that is gone */
    STAGE_LEASED, /* or running */
    STAGE_RETRYING,
    STAGE_DELAYED, /* also a reply that waits for its instance */
    STAGE_SUSPENDED,
    STAGES,
};

struct census {
    int64_t messages[STAGES];
    int64_t instances[STATES];
    int64_t oldest; /* since when anything unsettled has stood, or 0 */
};

const char *stage_name(enum stage stage);

struct census census_take(struct journal *journal, int64_t queue);
