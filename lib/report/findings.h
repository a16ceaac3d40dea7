/* What poison-check lists. */
#pragma once

#include "repair/search.h"
#include "report/screen.h"

struct inquiry {
    const struct criteria *criteria;
    const char *box; /* for the commands that it suggests, if -b named it */
    bool only_new;
    int64_t count; /* the result: how many there were */
};

bool findings_print(struct journal *journal, struct inquiry *inquiry, struct screen *screen,
                    struct error *error);
