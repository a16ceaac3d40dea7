/* What poison-check lists. */
#pragma once

#include "repair/cause.h"
#include "report/remedy.h"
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

enum { GROUP_MOST_MEMBERS = 10, GROUP_MOST_WAYS = 1 + REMEDY_MOST_WAYS };

/*
 * Takes a finding, and the label of its first message, which may be NULL. Only the last of a
 * group's first GROUP_MOST_MEMBERS, or a later one, may be about more than one message.
 */
void groups_add(struct groups *groups, const struct finding *finding, const char *label);

/* The same for one that was reported before, which keeps its whole group from being printed. */
void groups_add_known(struct groups *groups, const struct finding *finding);

/* Whether there is anything to print. */
bool groups_have_news(const struct groups *groups);

/* A group as a page shows it, with no stderr and no script's command line. */
struct group_summary {
    int64_t count;
    const char *what; /* "deliveries are suspended in" */
    const char *in;
    struct span reason; /* masked */
    const char *first;  /* the label of one of them, or NULL */
    int64_t since;      /* for that one, or 0 */
    struct suggestion {
        const char *when;
        struct span command;
    } ways[GROUP_MOST_WAYS];
    size_t way_count;
};

/* Puts the largest first. */
void groups_sort(struct groups *groups);

/* The result lasts until the groups are released. */
struct group_summary groups_summarize(struct groups *groups, size_t index);
void groups_release(struct groups *groups);

/* Prints them, and releases them. */
void groups_end(struct groups *groups, struct screen *screen);
