/*
 * What the files of the expression parser share. A function that gives NULL or false has filled in
 * the error, and has left `at` on the culprit.
 */
#pragma once

#include "expr/tree.h"

/* The variables of the `for`s that the parser is within, innermost first. */
struct local_name {
    struct span name;
    const struct local_name *outer;
};

struct expr_parser {
    struct span source;
    size_t at;    /* just after the last token that was taken */
    int brackets; /* that are open */
    int nesting;  /* of the parser's own calls */
    const struct expression_syntax *syntax;
    struct arena *arena;
    struct error *error;
    const struct local_name *locals;
};

static inline struct span parser_rest(const struct expr_parser *parser)
{
    return span_after(parser->source, parser->at);
}

#define parser_fail(parser, offset, ...)                                                           \
    (error_fill((parser)->error, STATUS_MALFORMED, __VA_ARGS__), (parser)->at = (offset), NULL)

/* Takes a byte if it is the very next. */
static inline bool parser_take(struct expr_parser *parser, char byte)
{
    bool there = span_starts(parser_rest(parser), (struct span){&byte, 1});

    parser->at += there;
    return there;
}

static inline size_t next_token(const struct expr_parser *parser)
{
    return parser->at + token_space(parser_rest(parser), parser->brackets > 0);
}

/* Moves on to the next token. Call it only where another token must follow. */
static inline void parser_skip_space(struct expr_parser *parser)
{
    parser->at = next_token(parser);
}

/* Takes the bracket that closes the innermost open one. `expected` is for the error. */
bool parser_close(struct expr_parser *parser, char bracket, const char *expected);

/* A node whose text runs from `start` to `at`. NULL if the tree has grown too high. */
struct expression *parser_node(struct expr_parser *parser, enum expression_kind kind, size_t start,
                               struct expression *operands);
struct expression *parser_literal(struct expr_parser *parser, size_t start, struct value value);

/* A bare or a quoted name, or an error that says `expected`. */
bool parser_name(struct expr_parser *parser, const char *expected, struct span *name);

struct expression *parser_expression(struct expr_parser *parser);

/* These two begin just after their opening bracket, and take the closing one. */
struct expression *parser_container(struct expr_parser *parser, enum expression_kind kind,
                                    size_t start, char bracket);
struct expression *parser_call(struct expr_parser *parser, struct span name, size_t start);
