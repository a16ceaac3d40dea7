/* The binary operators. Private to this layer. */
#pragma once

#include "expr/operand.h"

/* Loosest first. */
enum precedence {
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_NOT,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_DEFAULT,
    PRECEDENCE_UNARY,
};

/* Both are opened, and neither is null unless the operation takes that. */
struct operation_input {
    struct value left;
    struct value right;
    bool quoted; /* one of them is a text that is written in the expression */
    struct arena *arena;
};

/* A failure is a fault. */
typedef bool operation_apply(const struct operation_input *input, struct value *result,
                             struct error *error);

struct operation {
    const char *symbol;
    enum precedence precedence;
    bool takes_null;        /* outside a filter, or beside a literal null */
    operation_apply *apply; /* NULL for those that may skip their right side: or, and, // */
};

/* The operator that a text begins with, or NULL. */
const struct operation *operation_at(struct span text);

operation_apply compare_equal, compare_unequal, compare_less, compare_at_most, compare_greater,
    compare_at_least, compare_in, compare_glob;
operation_apply compute_add, compute_subtract, compute_multiply, compute_divide, compute_remainder,
    compute_join;
