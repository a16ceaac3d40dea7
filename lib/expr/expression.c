#include "expr/expression.h"

#include "base/memory.h"
#include "expr/parser.h"
#include "expr/token.h"
#include "value/utf8.h"

enum { LONGEST_QUOTED = 200 };

/* What people bring from other languages. */
static const struct {
    const char *token;
    const char *remedy;
} mistakes[] = {
    {"=~", "write ~ for a glob, or matches(TEXT, REGEX)"},
    {"=", "write == to compare"},
    {"&&", "write 'and'"},
    {"||", "write 'or'"},
    {"!", "write 'not'"},
    {"not", "write it first, as in: not .a in [1, 2]"},
};

void expression_unexpected(struct span source, size_t offset, const char *expected,
                           struct error *error)
{
    struct span rest = span_after(source, offset), word = token_name(rest), token = rest;

    if (rest.size == 0 || rest.data[0] == '\n') {
        error_fill(error, STATUS_MALFORMED, "expected %s, but %s ends", expected,
                   rest.size == 0 ? "the text" : "the line");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct span known = span_of(mistakes[i].token);
        if (word.size > 0 ? span_equal(word, known) : span_starts(rest, known)) {
            error_fill(error, STATUS_MALFORMED, "expected %s, not '%s'; %s", expected,
                       mistakes[i].token, mistakes[i].remedy);
            return;
        }
    }
    token.size = MAX(word.size, 1);
    error_fill(error, STATUS_MALFORMED, "expected %s, not '%.*s'", expected,
               SPAN_ARGS(utf8_prefix(token, LONGEST_QUOTED)));
}

/* Shortened, so that the cause still fits in the error. */
static void add_source(struct span source, struct error *error)
{
    struct span start = utf8_prefix(source, LONGEST_QUOTED);

    error_add_context(error, "%.*s%s", SPAN_ARGS(start), start.size < source.size ? "..." : "");
}

bool expression_blame(const struct expression *expression, struct error *error)
{
    add_source(expression->source, error);
    return false;
}

void expression_locate(struct span source, size_t offset, struct error *error)
{
    size_t column = 1;

    for (struct span before = {source.data, offset}; before.size > 0; column++)
        utf8_take(&before);
    error_add_context(error, "column %zu", column);
    if (source.size > 0)
        add_source(source, error);
}

const struct expression *expression_parse(struct span source, size_t *offset,
                                          const struct expression_syntax *syntax,
                                          struct arena *arena, struct error *error)
{
    struct parser parser = {source, *offset, .syntax = syntax, .arena = arena, .error = error};
    const struct expression *expression = parser_expression(&parser);

    *offset = parser.at;
    return expression;
}

const struct expression *expression_parse_enclosed(struct span source, size_t *offset, bool braced,
                                                   struct arena *arena, struct error *error)
{
    static const struct expression_syntax syntax = {.subject = true};
    struct parser parser = {source, *offset, 1, .syntax = &syntax, .arena = arena, .error = error};
    const struct expression *expression = parser_expression(&parser);

    if (expression) {
        parser_skip_space(&parser);
        if (braced ? parser_take(&parser, '}') : parser.at == source.size) {
            *offset = parser.at;
            return expression;
        }
        expression_unexpected(source, parser.at, braced ? "an operator or '}'" : "an operator",
                              error);
    }
    expression_locate(source, parser.at, error);
    return NULL;
}

const struct expression *expression_compile(struct span source, struct arena *arena,
                                            struct error *error)
{
    size_t offset = 0;

    return expression_parse_enclosed(arena_copy(arena, source), &offset, false, arena, error);
}

struct span expression_source(const struct expression *expression)
{
    return expression->source;
}
