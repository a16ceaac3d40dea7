#include "base/memory.h"
#include "expr/operation.h"
#include "expr/parser.h"
#include "expr/token.h"
#include "value/scan.h"

/* These bound the recursion of the parser and of the evaluator. */
enum { DEEPEST_NESTING = 256, HIGHEST_TREE = 1000 };

bool parser_take(struct parser *parser, char byte)
{
    bool there = span_starts(parser_rest(parser), (struct span){&byte, 1});

    parser->at += there;
    return there;
}

static size_t next_token(const struct parser *parser)
{
    return parser->at + token_space(parser_rest(parser), parser->brackets > 0);
}

void parser_skip_space(struct parser *parser)
{
    parser->at = next_token(parser);
}

bool parser_close(struct parser *parser, char bracket, const char *expected)
{
    parser_skip_space(parser);
    parser->brackets--;
    if (parser_take(parser, bracket))
        return true;
    expression_unexpected(parser->source, parser->at, expected, parser->error);
    return false;
}

void parser_fill_error(struct parser *parser, size_t at, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    error_fill(parser->error, STATUS_MALFORMED, "%s", buffer_text(&text));
    buffer_release(&text);
    parser->at = at;
}

struct expression *parser_node(struct parser *parser, enum expression_kind kind, size_t start,
                               struct expression *operands)
{
    struct expression *node = arena_new(parser->arena, sizeof *node);
    int each = 0; /* a [] makes the steps after it one call deeper */

    node->kind = kind;
    node->source = (struct span){parser->source.data + start, parser->at - start};
    node->operands = operands;
    for (; operands; operands = operands->next) {
        each += operands->kind == EXPRESSION_EACH;
        node->height = MAX(node->height, operands->height + each + 1);
    }
    if (node->height > HIGHEST_TREE)
        return parser_fail(parser, start,
                           "more than %d operators in a row; 'in [...]' tests for many values",
                           HIGHEST_TREE);
    return node;
}

bool parser_name(struct parser *parser, const char *expected, struct span *name)
{
    struct span rest = parser_rest(parser);
    bool ok;
    size_t size;

    if (token_is_quote(rest)) {
        ok = token_string(rest, parser->arena, &size, name, parser->error);
    } else {
        *name = token_name(rest);
        ok = (size = name->size) > 0;
        if (!ok)
            expression_unexpected(parser->source, parser->at, expected, parser->error);
    }
    parser->at += size;
    return ok;
}

static bool at_step(const struct parser *parser)
{
    struct span rest = parser_rest(parser);

    if (span_starts(rest, SPAN(".")))
        return token_name(span_after(rest, 1)).size > 0 || token_is_quote(span_after(rest, 1));
    return span_starts(rest, SPAN("[")) || span_starts(rest, SPAN("@"));
}

static struct expression *parse_index(struct parser *parser, size_t start)
{
    struct expression *index = NULL;

    parser->brackets++;
    if (!span_starts(parser_rest(parser), SPAN("]")) && !(index = parser_expression(parser)))
        return NULL;
    if (!parser_close(parser, ']', "']'"))
        return NULL;
    return parser_node(parser, index ? EXPRESSION_INDEX : EXPRESSION_EACH, start, index);
}

static struct expression *parse_step(struct parser *parser)
{
    size_t start = parser->at;
    enum expression_kind kind = EXPRESSION_FIELD;
    struct span name;

    if (parser_take(parser, '['))
        return parse_index(parser, start);
    if (!parser_take(parser, '.') && parser_take(parser, '@'))
        kind = token_is_quote(parser_rest(parser)) ? EXPRESSION_PROPERTY : EXPRESSION_BUILT_IN;
    if (kind == EXPRESSION_FIELD && scan_is_digit(parser->source.data[parser->at]))
        return parser_fail(parser, start,
                           "a digit after '.'; write 0.5 for a number, [0] for an element, or "
                           ".\"1st\" for a name");
    if (!parser_name(parser, "a property's name", &name))
        return NULL;
    struct expression *step = parser_node(parser, kind, start, NULL);
    if (step)
        step->value = value_of_text(name);
    return step;
}

static struct expression *parse_path(struct parser *parser)
{
    size_t start = parser->at;
    struct expression *first = parser_term(parser), *last = first;

    /* The dot of .name belongs to the step, and a dot with no name is the message itself. */
    if (first && first->kind == EXPRESSION_SUBJECT && parser->at == start && !at_step(parser)) {
        first->source.size = 1;
        parser->at++;
        if (span_starts(parser_rest(parser), SPAN(".")))
            return parser_fail(parser, parser->at, "two dots; a field is written .name");
    }
    while (last && at_step(parser))
        last = last->next = parse_step(parser);
    return last && last != first ? parser_node(parser, EXPRESSION_PATH, start, first) : last;
}

static struct expression *parse_from(struct parser *parser, enum precedence loosest);

static struct expression *parse_unary(struct parser *parser, enum precedence loosest)
{
    struct span rest = parser_rest(parser);
    size_t start = parser->at;
    bool is_not = span_is(token_name(rest), "not");
    bool is_minus = span_starts(rest, SPAN("-")) && !(rest.size > 1 && scan_is_digit(rest.data[1]));

    if (!is_not && !is_minus)
        return parse_path(parser);
    if (is_not && loosest > PRECEDENCE_NOT)
        return parser_fail(parser, start, "'not' cannot follow this operator; write (not ...)");
    parser->at += is_not ? strlen("not") : 1;
    struct expression *operand = parse_from(parser, is_not ? PRECEDENCE_NOT : PRECEDENCE_UNARY);
    if (!operand)
        return NULL;
    return parser_node(parser, is_not ? EXPRESSION_NOT : EXPRESSION_NEGATE, start, operand);
}

/* Parses operands and the operators between them that bind at least as tightly as `loosest`. */
static struct expression *parse_from(struct parser *parser, enum precedence loosest)
{
    parser_skip_space(parser);
    size_t start = parser->at;
    if (++parser->nesting > DEEPEST_NESTING)
        return parser_fail(parser, start, "nested more than %d deep; simplify it", DEEPEST_NESTING);
    struct expression *left = parse_unary(parser, loosest);

    for (bool compared = false; left;) {
        size_t at = next_token(parser);
        const struct operation *operation = operation_at(span_after(parser->source, at));
        if (!operation || operation->precedence < loosest)
            break;
        if (compared && operation->precedence == PRECEDENCE_COMPARISON)
            return parser_fail(parser, at, "comparisons do not chain; join them with 'and'");
        compared = operation->precedence == PRECEDENCE_COMPARISON;
        parser->at = at + strlen(operation->symbol);
        left->next = parse_from(parser, operation->precedence + 1);
        left = left->next ? parser_node(parser, EXPRESSION_BINARY, start, left) : NULL;
        if (left)
            left->operation = operation;
    }
    parser->nesting--;
    return left;
}

struct expression *parser_expression(struct parser *parser)
{
    return parse_from(parser, PRECEDENCE_OR);
}
