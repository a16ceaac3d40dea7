/* What a flow must satisfy beyond its grammar. Findings go to the draft's diagnosis. */
#pragma once

#include "flow/language/parse_draft.h"

/* Also completes the tree: the activation, ports' `awaited`, and what `compensate` names. */
void check_flow(struct flow_draft *draft);

/* The innermost statements of each kind that govern another. Each is NULL if there is none. */
struct place {
    const struct statement *scope; /* whose body it is in; a catch is in its scope's surroundings */
    const struct statement *atomic;
    const struct statement *catch;
    const struct statement *compensation;
    const struct statement *handler;    /* the inner of those two */
    const struct statement *concurrent; /* a branch, or a `for -j` */
};

struct place check_place_of(const struct statement *statement);

/* Whether a statement that could not be parsed may be where this name is given. */
bool check_is_excused(const struct flow_draft *draft, const char *name);

/* The checks of one statement, which is not broken. */
void check_place(struct flow_draft *draft, const struct node *node);
void check_receive(struct flow_draft *draft, struct node *node);
void check_names(struct flow_draft *draft, const struct node *node);
void check_catch(struct flow_draft *draft, const struct node *node);
void check_compensate(struct flow_draft *draft, struct node *node);
void check_siblings(struct flow_draft *draft, const struct node *node);

/* After check_compensate has seen every statement. */
void check_undone(struct flow_draft *draft, const struct node *node);

/* The checks of the whole flow. */
void check_activation(struct flow_draft *draft);
void check_variables(struct flow_draft *draft);

/* The statement after `at`, in the text, if it is still within `block`; else NULL. */
const struct statement *check_next_within(const struct statement *block,
                                          const struct statement *at);
