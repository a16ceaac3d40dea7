/* Messages' ids, of which those that follow each other are kept as one range. Zero it. */
#pragma once

#include "base/memory.h"

struct ranges {
    struct range {
        int64_t first, end;
    } * items; /* which the owner frees */
    size_t count;
};

static inline void ranges_add(struct ranges *ranges, int64_t id)
{
    if (ranges->count > 0 && ranges->items[ranges->count - 1].end == id)
        ranges->items[ranges->count - 1].end++;
    else
        *APPEND(ranges->items, ranges->count) = (struct range){id, id + 1};
}
