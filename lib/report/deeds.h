/* The list of what an operator's command has changed, or would change. */
#pragma once

#include "repair/repair.h"
#include "report/table.h"

struct deeds {
    const struct mandate *mandate;
    struct table table;
    struct arena arena;
};

/* Makes the mandate tell `deeds`, which must stay where it is until deeds_end. */
void deeds_begin(struct deeds *deeds, struct mandate *mandate, struct screen *screen);
void deeds_end(struct deeds *deeds);
