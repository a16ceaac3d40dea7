/* What the parser hands to the checker: the tree, and where each name in it was written. */
#pragma once

#include "flow/language/diagnose.h"
#include "flow/language/syntax.h"

enum mention_kind {
    MENTION_VARIABLE, /* one that is read */
    MENTION_PORT,
    MENTION_DATABASE,
    MENTION_WORKER,
    MENTION_FLOW,
    MENTION_SCOPE,
    MENTION_FAULT,
    MENTION_OPTION,
};

struct mention {
    enum mention_kind kind;
    const char *name;
    size_t at;
    size_t slot; /* a variable's */
    const struct mention *next;
};

/* Every statement is the start of one of these. Offsets here are into the lex_source's text. */
struct node {
    struct statement statement;
    const char *keyword;
    size_t at;
    const struct mention *mentions; /* in the order of the text */
    bool broken;                    /* an error left it incomplete, so no more is said of it */
    struct node *following;         /* in the text, whatever the nesting */
};

struct flow_draft {
    struct flow *flow;
    struct node *nodes;
    struct arena *arena;
    struct diagnosis diagnosis;
    struct buffer unread; /* the text of the statements that could not be parsed */
};

static inline struct node *parse_node_of(const struct statement *statement)
{
    return (struct node *)statement;
}

/* The first of this kind, with this name unless that is NULL; or NULL. */
const struct mention *parse_find_mention(const struct node *node, enum mention_kind kind,
                                         const char *name);

/* NULL if there is no such line. */
struct port_line *parse_find_port(const struct flow *flow, const char *name);
const struct worker_line *parse_find_worker(const struct flow *flow, const char *name);
const struct database_line *parse_find_database(const struct flow *flow, const char *name);
