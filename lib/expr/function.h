/* The functions of expressions. To add one, write it and give it a row. Private to this layer. */
#pragma once

#include "expr/expression.h"
#include "expr/operand.h"

enum { FUNCTION_MOST_ARGUMENTS = 3 };

/* No argument is null, and each is as the function's row asks. One that was left out is zeroed. */
struct function_call {
    struct value arguments[FUNCTION_MOST_ARGUMENTS];
    const struct evaluation *evaluation;
    struct arena *arena;
};

/* Fails as expression_evaluate does. */
typedef bool function_apply(const struct function_call *call, struct value *result,
                            struct error *error);

enum parameter {
    PARAMETER_NONE,
    PARAMETER_TEXT,    /* text, or the spelling of a number, a boolean or a duration */
    PARAMETER_VALUE,   /* anything, opened */
    PARAMETER_MESSAGE, /* anything, a message or an XML element being left unopened */
    PARAMETER_FILE,    /* text that is written in the expression, so that no message chooses it */
};

struct function {
    const char *name;
    const char *usage; /* its parameters, for errors */
    function_apply *apply;
    size_t required;
    enum parameter parameters[FUNCTION_MOST_ARGUMENTS];
    /*
     * Its last argument has a syntax of its own. Where that is a literal, the parser tries the
     * function on it, with empty text for any others, so that a mistake shows at once.
     */
    bool try_early;
};

/* NULL if there is none of that name. */
const struct function *function_named(struct span name);

/* Appends every function's name, with commas between. */
void function_add_names(struct buffer *to);

function_apply function_lower, function_upper, function_trim, function_text, function_split,
    function_join, function_replace, function_matches, function_sha256, function_xpath,
    function_xslt;
