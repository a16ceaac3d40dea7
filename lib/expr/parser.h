/*
 * What the parser's two halves share: parse.c has operators and paths, parse_term.c what they
 * join. A function that gives NULL or false has filled in the error and left `at` on the culprit.
 * Private to this layer.
 */
#pragma once

#include "expr/tree.h"

struct parser {
    struct span source;
    size_t at;    /* just after the last token that was taken */
    int brackets; /* that are open */
    int nesting;  /* of the parser's own calls */
    const struct expression_syntax *syntax;
    struct arena *arena;
    struct error *error;
};

static inline struct span parser_rest(const struct parser *parser)
{
    return span_after(parser->source, parser->at);
}

/* Takes a byte if it is the very next. */
bool parser_take(struct parser *parser, char byte);

/* Moves on to the next token, which is only right where one must follow. */
void parser_skip_space(struct parser *parser);

/* Takes the bracket that closes the innermost open one. `expected` is for the error. */
bool parser_close(struct parser *parser, char bracket, const char *expected);

PRINTF(3, 4) void parser_fill_error(struct parser *parser, size_t at, const char *format, ...);
#define parser_fail(...) (parser_fill_error(__VA_ARGS__), NULL)

/* A node whose text runs from `start` to `at`. NULL if the tree has grown too high. */
struct expression *parser_node(struct parser *parser, enum expression_kind kind, size_t start,
                               struct expression *operands);

/* A bare or a quoted name, or an error that says `expected`. */
bool parser_name(struct parser *parser, const char *expected, struct span *name);

struct expression *parser_expression(struct parser *parser);

/* A literal, a variable, a call, something in brackets, or the message at hand. */
struct expression *parser_term(struct parser *parser);
