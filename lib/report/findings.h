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
    /* only a finding with a new cause counts as new, and JSON has a line for each cause */
    bool by_cause;
};

bool findings_print(struct journal *journal, struct findings_query *query, struct screen *screen,
                    struct error *error);

/*
 * Findings as people read them: grouped by cause, with a few examples of each and the commands that
 * mend them. Once there are too many causes, further findings are only counted. Zero it, and set
 * `chunk_cache` and `box`.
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
 * Adds a finding, with the label of its first message, which may be NULL. A group names its first
 * GROUP_MOST_MEMBERS findings, and each of those but the last must be about just one message.
 */
void groups_add(struct groups *groups, const struct finding *finding, const char *label);

/* Adds a finding that was reported before. Its whole group is then not printed. */
void groups_add_known(struct groups *groups, const struct finding *finding);

/* Whether there is anything to print. */
bool groups_have_news(const struct groups *groups);

/* A group as an HTML page shows it, without any stderr or script's command line. */
struct group_summary {
    int64_t count;
    const char *what; /* "deliveries are suspended in" */
    const char *in;
    struct span reason; /* masked */
    const char *first;  /* the label of one of them, or NULL */
    int64_t since;      /* the time of that finding, or 0 */
    struct suggestion {
        const char *when;
        struct span command;
    } ways[GROUP_MOST_WAYS];
    size_t way_count;
};

/* Puts the largest group first. */
void groups_sort(struct groups *groups);

/* The result lasts until the groups are released. */
struct group_summary groups_summarize(struct groups *groups, size_t index);
void groups_release(struct groups *groups);

/* Prints them, and releases them. */
void groups_end(struct groups *groups, struct screen *screen);
