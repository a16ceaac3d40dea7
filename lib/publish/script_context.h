/* The scope of a script that this process runs in, as its environment tells. */
#pragma once

#include "journal/journal.h"

struct script_context {
    int64_t ref;    /* of the instance */
    int64_t runner; /* the owner that runs the instance */
    int64_t scope;
    int64_t run; /* tells this attempt at the scope from every other */
    int64_t key; /* the same for every attempt */
    bool atomic;
    int64_t hops; /* of what it publishes */
};

/* False unless it runs in a scope of this box. */
bool script_context_read(struct journal *journal, struct script_context *script_context);

/* Appends the environment's entry, as NAME=VALUE. */
void script_context_add_variable(struct journal *journal,
                                 const struct script_context *script_context, struct buffer *to);

/*
 * In a transaction: counts a message that the scope publishes, which `identity` describes. If an
 * earlier run had published that many like it, gives the first one's id; else 0.
 */
int64_t script_context_count_put(struct journal *journal,
                                 const struct script_context *script_context, struct span identity,
                                 int64_t id);
