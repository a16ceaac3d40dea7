/*
 * The parts of the page that mbox-ls --html writes. The page is made to be passed around, so it has
 * no body, property, variable, stderr, destination, or argument of a command.
 */
#pragma once

#include "report/html.h"
#include "report/snapshot.h"

enum { SHARES = 4 };

/* One of the four parts of a `struct overview`. Its name is also its CSS class. */
struct overview_share {
    const char *name;
    const char *meaning;
    int64_t count;
};

struct overview_share overview_share(struct overview all, size_t index);

/* dashboard_charts.c */
void dashboard_add_arrivals(struct screen *screen, const struct box_snapshot *snapshot);
void dashboard_add_ages(struct screen *screen, const struct box_snapshot *snapshot);

/* A bar with a part for each share. The bar has its full width if they add up to `most`. */
void dashboard_add_bar(struct screen *screen, struct overview all, int64_t most);

/* A small chart of a queue's ages, with the oldest on the right. */
void dashboard_add_age_strip(struct screen *screen, const int64_t *ages);

/* dashboard_flows.c */
void dashboard_add_flows(struct journal *journal, struct screen *screen,
                         const struct box_snapshot *snapshot);
