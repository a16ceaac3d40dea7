/* A parsed expression: what the parser makes and the evaluator walks. Private to this layer. */
#pragma once

#include "expr/expression.h"

enum expression_kind {
    EXPRESSION_LITERAL,  /* `value` */
    EXPRESSION_SUBJECT,  /* . */
    EXPRESSION_VARIABLE, /* `slot` */
    EXPRESSION_PATH,     /* its first operand is where it starts, and the rest are steps */
    EXPRESSION_ARRAY,
    EXPRESSION_OBJECT, /* each operand has a `name` */
    EXPRESSION_CALL,   /* `function` */
    EXPRESSION_NOT,
    EXPRESSION_NEGATE,
    EXPRESSION_BINARY, /* `operation` */

    /* The steps of a path. */
    EXPRESSION_FIELD,    /* .name, with the name as `value` */
    EXPRESSION_PROPERTY, /* @name, likewise */
    EXPRESSION_BUILT_IN, /* the same without quotes, so that it may be @id and the like */
    EXPRESSION_INDEX,    /* [operand] */
    EXPRESSION_EACH,     /* [] */
};

struct expression {
    enum expression_kind kind;
    int height; /* of the tree from here down, which bounds the evaluator's recursion */
    struct span source;
    struct expression *operands; /* the first; the others follow by `next` */
    struct expression *next;
    struct span name;
    union {
        struct value value;
        size_t slot;
        const struct function *function;
        const struct operation *operation;
    };
};

/* Evaluates a path. */
bool path_evaluate(const struct expression *path, const struct evaluation *evaluation,
                   struct value *result, struct error *error);

/* An array's item, counted from the end if `index` is negative; or null. */
struct value path_item_at(struct value array, int64_t index, struct arena *arena);

/*
 * Takes the steps into a document all at once, so that nothing on the way is written out and parsed
 * again; or one step from several elements. Leaves *step on the last that it took.
 */
bool path_step_into_xml(const struct expression *path, const struct expression **step,
                        const struct evaluation *evaluation, struct value *value,
                        struct error *error);

/* Evaluates an expression, and opens the result. */
bool expression_open(const struct expression *expression, const struct evaluation *evaluation,
                     struct value *result, struct error *error);

/* Puts an expression's text in front of the error. False. */
bool expression_blame(const struct expression *expression, struct error *error);

/* For an operand that must not be null and is: the result is null in a filter, else a fault. */
bool expression_missing(const struct expression *operand, const struct evaluation *evaluation,
                        struct value *result, struct error *error);

/* Puts a whole source, and the column of an offset in it, in front of the error. */
void expression_locate(struct span source, size_t offset, struct error *error);

/* The error for what stands at `offset`, after an expression, in place of `expected`. */
void expression_unexpected(struct span source, size_t offset, const char *expected,
                           struct error *error);

/*
 * Parses an expression about one message, in which a newline is space, and then a } if `braced`
 * or else the end of the source. An error is located.
 */
const struct expression *expression_parse_enclosed(struct span source, size_t *offset, bool braced,
                                                   struct arena *arena, struct error *error);
