/* The tree that the parser hands to the checker, and what it must satisfy beyond its grammar. */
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

/* Every statement is the start of a node. Offsets here are into the lex_source's text. */
struct parse_node {
    struct statement statement;
    const char *keyword;
    size_t at;
    const struct mention *mentions; /* in the order of the text */
    bool broken; /* an error left it incomplete, so no more errors are reported for it */
    struct parse_node *following; /* the next node in the text, whatever the nesting */
};

struct parse_tree {
    struct flow *flow;
    struct parse_node *nodes;
    struct arena *arena;
    struct diagnosis diagnosis;
    struct buffer unread; /* the text of the statements that could not be parsed */
};

static inline struct parse_node *parse_node_of(const struct statement *statement)
{
    return (struct parse_node *)statement;
}

/* Gives the node's first mention of this kind, with this name unless that is NULL; or NULL. */
const struct mention *parse_find_mention(const struct parse_node *node, enum mention_kind kind,
                                         const char *name);

/* These give NULL if the flow has no such line. */
struct port_line *parse_find_port(const struct flow *flow, const char *name);
const struct worker_line *parse_find_worker(const struct flow *flow, const char *name);
const struct database_line *parse_find_database(const struct flow *flow, const char *name);

/* Checks a flow and completes its tree: the opening, `awaited`, and what `compensate` names. */
void check_flow(struct parse_tree *tree);

/* The innermost statements of each kind that govern another. Each is NULL if there is none. */
struct enclosing {
    const struct statement *scope; /* whose body it is in; a catch is in its scope's surroundings */
    const struct statement *atomic;
    const struct statement *catch;
    const struct statement *compensation;
    const struct statement *handler;    /* the inner of those two */
    const struct statement *concurrent; /* a branch, or a `for -j` */
};

struct enclosing check_enclosing(const struct statement *statement);

/*
 * Whether the name occurs in a statement that could not be parsed. It may be declared there, so it
 * is not reported as unknown.
 */
bool check_is_excused(const struct parse_tree *tree, const char *name);

/* Finds the receives that start the flow. Call it before check_receive and check_reply. */
void check_opening(struct parse_tree *tree);
void check_receive(struct parse_tree *tree, struct parse_node *node);
void check_reply(struct parse_tree *tree, const struct parse_node *node);

/* Checks that a statement, which is not broken, may stand where it does. */
void check_nesting(struct parse_tree *tree, const struct parse_node *node);

/* Reports the variables that are read where no path can have set them. */
void check_variables(struct parse_tree *tree);

/* The statement after `at`, in the text, if it is still within `block`; else NULL. */
const struct statement *check_next_within(const struct statement *block,
                                          const struct statement *at);
