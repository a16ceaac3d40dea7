/*
 * Catches what libxml2 and libxslt would print. They report through global handlers, and often
 * carry on as if all were well; so any work fails if there was a complaint, and the first one is
 * its error. Work may nest, as when an element that was just split off is validated.
 */
#pragma once

#include "base/error.h"

struct complaint {
    struct error *error;
    bool failed;

    /* The rest is its own. */
    struct buffer remarks; /* libxslt's, which do not say whether they are errors */
    struct complaint *outer;
};

void complaint_start(void);

void complaint_begin(struct complaint *complaint, struct error *error);

/* Whether the work succeeded: `ok` is the library's own verdict. */
bool complaint_end(struct complaint *complaint, bool ok);

/* Fails the innermost work, as STATUS_MALFORMED. */
PRINTF(1, 2) void complaint_make(const char *format, ...);
