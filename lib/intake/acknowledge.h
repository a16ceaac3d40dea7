/* Settling what went down a pipe, by its receipts. */
#pragma once

#include "base/options.h"
#include "publish/settle.h"

struct acknowledgement {
    struct journal *journal;
    enum settlement settlement;
    struct span reason;
    /* Raised by each receipt that had no effect, which is also reported on stderr. */
    enum status status;
};

bool acknowledge_receipts(struct acknowledgement *acknowledgement, struct words receipts,
                          struct error *error);

/* Reads envelopes from stdin, and commits whenever it would otherwise wait. */
bool acknowledge_stdin(struct acknowledgement *acknowledgement, struct error *error);
