/* A parsed expression: what the parser makes and the evaluator walks. Private to this layer. */
#pragma once

#include "expr/expression.h"
#include "expr/operand.h"

enum expression_kind {
    EXPRESSION_LITERAL,  /* `value` */
    EXPRESSION_SUBJECT,  /* . */
    EXPRESSION_VARIABLE, /* `slot` */
    EXPRESSION_LOCAL,    /* the variable of a `for`: `slot` counts those that were bound after it */
    EXPRESSION_FOR, /* [ITEM for x, i in ARRAY if CONDITION], with its operands in that order */
    EXPRESSION_IF,
    EXPRESSION_PATH, /* its first operand is where it starts, and the rest are steps */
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

bool path_evaluate(const struct expression *path, const struct evaluation *evaluation,
                   struct value *result, struct error *error);

/* Evaluates an expression, and opens the result. */
bool expression_open(const struct expression *expression, const struct evaluation *evaluation,
                     struct value *result, struct error *error);

/* Puts an expression's text in front of the error, and gives false. */
bool expression_blame(const struct expression *expression, struct error *error);

/*
 * Call it when an operand that must not be null is null. In a filter the result is null, and
 * elsewhere it is a fault.
 */
bool expression_missing(const struct expression *operand, const struct evaluation *evaluation,
                        struct value *result, struct error *error);

/* Puts a whole source, and the column of an offset in it, in front of the error. */
void expression_locate(struct span source, size_t offset, struct error *error);

/* The error for what stands at `offset`, after an expression, in place of `expected`. */
void expression_unexpected(struct span source, size_t offset, const char *expected,
                           struct error *error);

enum enclosure {
    ENCLOSED_WHOLE,  /* it ends with its source */
    ENCLOSED_STORED, /* the same, and its value is stored, so it may call sequence() */
    ENCLOSED_BRACES, /* it ends with a } */
};

/*
 * Parses an expression about one message. A newline counts as space, and an error gives the column.
 */
const struct expression *expression_parse_enclosed(struct span source, size_t *offset,
                                                   enum enclosure enclosure, struct arena *arena,
                                                   struct error *error);

/* The precedences of operators are listed with the loosest first. */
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

enum { ORDER_BEFORE = 1, ORDER_SAME = 2, ORDER_AFTER = 4 };

/* Both operands are opened, and neither is null unless the operation takes null. */
struct operation_input {
    struct value left;
    struct value right;
    bool left_quoted; /* it is a text that is written in the expression */
    bool right_quoted;
    bool lenient;       /* as the evaluation is */
    unsigned true_when; /* the operation's */
    struct arena *arena;
};

/* Any failure of an operator is a fault. */
typedef bool operation_apply(const struct operation_input *input, struct value *result,
                             struct error *error);

struct operation {
    const char *symbol;
    enum precedence precedence;
    bool takes_null;        /* outside a filter, or beside a literal null */
    operation_apply *apply; /* NULL for those that may skip their right side: or, and, // */
    unsigned true_when;     /* the ORDER_ bits for which a comparison holds */
};

/* The operator that a text begins with, or NULL. */
const struct operation *operation_at(struct span text);

/* Sets *order as strcmp would, or faults if the operands have no certain order. */
bool order_find(const struct operation_input *input, int *order, struct error *error);

/* The evaluator negates a value with this. */
operation_apply compute_multiply;

enum { FUNCTION_MOST_ARGUMENTS = 3 };

/* No argument is null, and each is as the function's row asks. One that was left out is zeroed. */
struct function_call {
    struct value arguments[FUNCTION_MOST_ARGUMENTS];
    const struct evaluation *evaluation;
    struct arena *arena;
};

/* A function fails as expression_evaluate does. */
typedef bool function_apply(const struct function_call *call, struct value *result,
                            struct error *error);

/* These are in function_time.c. */
function_apply function_date, function_format_date, function_next, function_now;

enum parameter {
    PARAMETER_NONE,
    PARAMETER_TEXT,    /* text, or the spelling of a number, a boolean or a duration */
    PARAMETER_VALUE,   /* anything, opened */
    PARAMETER_MESSAGE, /* anything, a message or an XML element being left unopened */
    PARAMETER_FILE,    /* text that is written in the expression, so that no message chooses it */
};

struct function {
    const char *name;
    const char *usage;     /* its parameters, for errors */
    function_apply *apply; /* NULL for if(), which evaluates only one side */
    size_t required;
    enum parameter parameters[FUNCTION_MOST_ARGUMENTS];
    /*
     * The function's last argument has a syntax of its own. Where that is a literal, the parser
     * tries the function on it, with empty text for any others, so that a mistake shows at once.
     */
    bool try_early;
    bool (*check_file)(const char *path, struct error *error); /* if it has a PARAMETER_FILE */
};

/* Gives NULL if no function has that name. */
const struct function *function_named(struct span name);

/* Appends every function's name, with commas between. */
void function_add_names(struct buffer *to);

/* Each token_ function reads the start of a text, and fails with STATUS_MALFORMED. */

/* The size of the space before the next token. Newlines and comments count only in brackets. */
size_t token_space(struct span text, bool in_brackets);

/* Letters, digits and _, with any character past ASCII counting as a letter. It may be empty. */
struct span token_name(struct span text);

bool token_is_quote(struct span text);

/* A string in either kind of quotes. *size is its length in the source, or where it is wrong. */
bool token_string(struct span text, struct arena *arena, size_t *size, struct span *characters,
                  struct error *error);

/* A number or a duration, which begins with a digit or a minus. */
bool token_number(struct span text, size_t *size, struct value *value, struct error *error);
