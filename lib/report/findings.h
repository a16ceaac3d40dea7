/* What poison-check lists. */
#pragma once

#include "repair/cause.h"
#include "report/screen.h"

struct findings_query {
    const struct criteria *criteria;
    const char *box; /* for the commands that it suggests, if -b named it */
    bool only_new;
    int64_t count; /* the result: not 0 if there were any */
    bool by_cause; /* only a new cause is new, and JSON has a line for each cause */
};

bool findings_print(struct journal *journal, struct findings_query *query, struct screen *screen,
                    struct error *error);

/*
 * Findings for people: grouped by cause, with a few of each and the commands that mend them. Past a
 * number of causes, findings are only counted. Zero it, and set the first two members.
 */
struct groups {
    struct chunk_cache *chunk_cache;
    const char *box; /* for the commands, if -b named it */
    struct group *items;
    size_t count;
    int64_t ungrouped;
    struct finding_cause cause;
    struct arena arena;
};

/* Takes a finding about one message, and its label, which may be NULL. */
void groups_add(struct groups *groups, const struct finding *finding, const char *label);

/* The same for one that was reported before, which keeps its whole group from being printed. */
void groups_add_known(struct groups *groups, const struct finding *finding);

/* Whether there is anything to print. */
bool groups_have_news(const struct groups *groups);

/* Prints them, and releases them. */
void groups_end(struct groups *groups, struct screen *screen);
