/* Settling what went down a pipe, by its receipts. */
#pragma once

#include "base/options.h"
#include "publish/settle.h"

struct acknowledgement {
    struct journal *journal;
    enum settlement settlement;
    struct span reason;
    enum status status; /* raised by each receipt that did nothing, which stderr is told of */
};

bool acknowledge_receipts(struct acknowledgement *acknowledgement, struct words receipts,
                          struct error *error);

/* Reads envelopes from stdin, and commits whenever it would otherwise wait. */
bool acknowledge_stdin(struct acknowledgement *acknowledgement, struct error *error);
