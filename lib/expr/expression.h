/* The expression language of flows, filters and templates. sagabox-expression(7) defines it. */
#pragma once

#include "expr/value.h"

struct expression;

/* What may stand in the expression that is being parsed. */
struct expression_syntax {
    bool subject;   /* .field and @property: there is a message at hand */
    bool delivered; /* delivered("PORT") */
    bool sequence;  /* sequence("NAME"); only where the value is stored */
    /* Gives the slot of the $name at `offset`, or fails. NULL where there are no variables. */
    bool (*variable)(void *context, struct span name, size_t offset, size_t *slot,
                     struct error *error);
    void *context;
};

/*
 * Parses from *offset up to the first token that cannot continue the expression, and leaves
 * *offset just after its last token; or, on an error (STATUS_MALFORMED), at the culprit. A newline
 * ends it, unless a bracket is open or a backslash precedes it; inside brackets, a # that starts a
 * word begins a comment. The result lives in the arena and may point into `source`.
 */
const struct expression *expression_parse(struct span source, size_t *offset,
                                          const struct expression_syntax *syntax,
                                          struct arena *arena, struct error *error);

/* Parses all of a text about one message, such as an option's. An error quotes it, by column. */
const struct expression *expression_compile(struct span source, struct arena *arena,
                                            struct error *error);

/*
 * The same for an expression whose value is stored and never worked out again, so that it may call
 * sequence().
 */
const struct expression *expression_compile_stored(struct span source, struct arena *arena,
                                                   struct error *error);

/*
 * For an expression that will be stored: checks the stylesheets that *source names, and makes their
 * paths absolute, against `directory` or else the current one. *source may be NULL.
 */
bool expression_fix_files(const char **source, const char *directory, struct arena *arena,
                          struct error *error);

/* Whether a byte may stand in the name of a variable or a field. */
bool expression_is_name_byte(char byte);

/* Gives the text that an expression was parsed from. */
struct span expression_source(const struct expression *expression);

/* If the expression is `$x ++ ...`, where x has this slot, gives that first $x. Else gives NULL. */
const struct expression *expression_appends_to(const struct expression *expression, size_t slot);

/* Whether an expression looks into the body of the message at hand, as .field and .[0] do. */
bool expression_reads_fields(const struct expression *expression);

/* Whether a path can go into a message's body. In a filter, any field of another body is null. */
bool expression_finds_fields(const struct message *message);

/* Whether an expression only picks out and groups values, so that it costs no more than a copy. */
bool expression_only_picks(const struct expression *expression);

struct evaluation {
    struct arena *arena; /* for results, which may also point into the subject or a variable */
    const struct message *subject;
    bool filter;           /* a comparison with null does not match, instead of being a fault */
    const char *directory; /* what a file's relative name is relative to */
    bool (*variable)(void *context, size_t slot, struct value *value, struct error *error);
    bool (*delivered)(void *context, struct span port);
    bool (*sequence)(void *context, struct span name, int64_t first, int64_t *number,
                     struct error *error);
    void *context;
    const struct local_variable *locals; /* the evaluator's own */
    const struct expression *replaced;   /* one use of a variable, or NULL */
    struct value replacement;            /* the value that `replaced` gives instead */

    /*
     * Evaluate as release 0.1.0 did, because a person has let an instance from that release go on.
     * Dates and amounts are ordered by their characters, a text body's fields are null, and [\s] is
     * two characters.
     */
    bool lenient;
};

/* A fault fails with STATUS_ATTENTION. Any other status means that a body could not be read. */
bool expression_evaluate(const struct expression *expression, const struct evaluation *evaluation,
                         struct value *result, struct error *error);

/* Evaluates a filter on one message. */
bool expression_matches(const struct expression *filter, const struct message *message,
                        struct arena *arena, bool *matches, struct error *error);

/* Evaluates an expression on one message, and gives the result as value_to_key does. */
bool expression_key(const struct expression *expression, const struct message *message,
                    struct arena *arena, struct span *key, struct error *error);

/*
 * A template is text with {EXPR} in it, about one message; {{ and }} are the braces themselves.
 * Each piece is literal text and the expression after it, which is NULL in the last piece.
 */
struct template_piece {
    struct span text;
    const struct expression *expression;
    const struct template_piece *next;
};

/* The pieces are in the arena. The caller fills them in, as only it knows what to escape. */
const struct template_piece *template_compile(struct span source, struct arena *arena,
                                              struct error *error);
