/* The parser of expressions: terms, paths and operators. */
#include "expr/parse.h"

#include "value/scan.h"

/* These bound the recursion of the parser and of the evaluator. */
enum { DEEPEST_NESTING = 256, HIGHEST_TREE = 1000 };

bool parser_close(struct expr_parser *parser, char bracket, const char *expected)
{
    parser_skip_space(parser);
    parser->brackets--;
    if (parser_take(parser, bracket))
        return true;
    expression_unexpected(parser->source, parser->at, expected, parser->error);
    return false;
}

struct expression *parser_node(struct expr_parser *parser, enum expression_kind kind, size_t start,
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

bool parser_name(struct expr_parser *parser, const char *expected, struct span *name)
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

struct expression *parser_literal(struct expr_parser *parser, size_t start, struct value value)
{
    struct expression *node = parser_node(parser, EXPRESSION_LITERAL, start, NULL);

    if (node)
        node->value = value;
    return node;
}

static struct expression *parse_literal(struct expr_parser *parser)
{
    struct span rest = parser_rest(parser);
    struct value value = {.kind = VALUE_TEXT};
    size_t start = parser->at, size;
    bool ok = token_is_quote(rest)
                  ? token_string(rest, parser->arena, &size, &value.text, parser->error)
                  : token_number(rest, &size, &value, parser->error);

    parser->at += size;
    return ok ? parser_literal(parser, start, value) : NULL;
}

static struct expression *parse_variable(struct expr_parser *parser, size_t start)
{
    const struct expression_syntax *syntax = parser->syntax;
    struct span name = token_name(parser_rest(parser));
    size_t slot = 0;
    const struct local_name *local = parser->locals;

    for (; local && (name.size == 0 || !span_equal(local->name, name)); local = local->outer)
        slot++;
    if (!local && !syntax->variable)
        return parser_fail(parser, start,
                           "there are no variables here; write .name for a field, or "
                           "env(\"NAME\")");
    if (name.size == 0)
        return parser_fail(parser, start, "expected a variable's name after '$'");
    if (!local && !syntax->variable(syntax->context, name, start, &slot, parser->error)) {
        parser->at = start;
        return NULL;
    }
    parser->at += name.size;
    struct expression *node =
        parser_node(parser, local ? EXPRESSION_LOCAL : EXPRESSION_VARIABLE, start, NULL);
    if (node)
        node->slot = slot;
    return node;
}

static struct expression *parse_word(struct expr_parser *parser, struct span word)
{
    const struct function *function = function_named(word);
    size_t start = parser->at;

    parser->at += word.size;
    if (span_is(word, "true") || span_is(word, "false") || span_is(word, "null"))
        return parser_literal(parser, start, value_of_json(word, parser->arena));
    if (function)
        parser_skip_space(parser);
    if (parser_take(parser, '('))
        return parser_call(parser, word, start);
    if (function)
        return parser_fail(parser, start, "%s is a function; write %s(%s)%s%s", function->name,
                           function->name, function->usage,
                           parser->syntax->subject ? ", or for the field ." : "",
                           parser->syntax->subject ? function->name : "");
    return parser_fail(parser, start,
                       "unknown word %.*s; write \"%.*s\" for text, or %s%.*s for a %s",
                       SPAN_ARGS(word), SPAN_ARGS(word), parser->syntax->subject ? "." : "$",
                       SPAN_ARGS(word), parser->syntax->subject ? "field" : "variable");
}

static struct expression *parse_group(struct expr_parser *parser, size_t start)
{
    parser->brackets++;
    struct expression *inner = parser_expression(parser);
    if (!inner || !parser_close(parser, ')', "')'"))
        return NULL;
    inner->source = (struct span){parser->source.data + start, parser->at - start};
    return inner;
}

/* A literal, a variable, a call, something in brackets, or the message at hand. */
static struct expression *parser_term(struct expr_parser *parser)
{
    struct span rest = parser_rest(parser), word = token_name(rest);
    size_t start = parser->at;
    char byte = (char)(rest.size > 0 ? rest.data[0] : '\0');

    if (token_is_quote(rest) || scan_is_digit(byte) || byte == '-')
        return parse_literal(parser);
    if (word.size > 0)
        return parse_word(parser, word);
    if ((byte == '.' || byte == '@') && !parser->syntax->subject)
        return parser_fail(
            parser, start,
            "there is no message here for '.' or '@' to refer to; name a variable, as in $order%s",
            byte == '.' ? ".total" : "@file");
    if (byte == '.' || byte == '@')
        return parser_node(parser, EXPRESSION_SUBJECT, start, NULL);
    if (parser_take(parser, '$'))
        return parse_variable(parser, start);
    if (parser_take(parser, '('))
        return parse_group(parser, start);
    if (parser_take(parser, '['))
        return parser_container(parser, EXPRESSION_ARRAY, start, ']');
    if (parser_take(parser, '{'))
        return parser_container(parser, EXPRESSION_OBJECT, start, '}');
    expression_unexpected(parser->source, start, "a value", parser->error);
    return NULL;
}

static bool at_step(const struct expr_parser *parser)
{
    struct span rest = parser_rest(parser);

    if (span_starts(rest, SPAN(".")))
        return token_name(span_after(rest, 1)).size > 0 || token_is_quote(span_after(rest, 1));
    return span_starts(rest, SPAN("[")) || span_starts(rest, SPAN("@"));
}

static struct expression *parse_index(struct expr_parser *parser, size_t start)
{
    struct expression *index = NULL;

    parser->brackets++;
    if (!span_starts(parser_rest(parser), SPAN("]")) && !(index = parser_expression(parser)))
        return NULL;
    if (!parser_close(parser, ']', "']'"))
        return NULL;
    return parser_node(parser, index ? EXPRESSION_INDEX : EXPRESSION_EACH, start, index);
}

/* A field may be a number, as in EDI, except straight after the message at hand. */
static struct expression *parse_step(struct expr_parser *parser, bool may_be_number)
{
    size_t start = parser->at;
    enum expression_kind kind = EXPRESSION_FIELD;
    struct span name;

    if (parser_take(parser, '['))
        return parse_index(parser, start);
    if (!parser_take(parser, '.') && parser_take(parser, '@'))
        kind = token_is_quote(parser_rest(parser)) ? EXPRESSION_PROPERTY : EXPRESSION_BUILT_IN;
    if (kind == EXPRESSION_FIELD && !may_be_number &&
        scan_is_digit(parser->source.data[parser->at]))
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

static struct expression *parse_path(struct expr_parser *parser)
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
        last = last->next = parse_step(parser, last->kind != EXPRESSION_SUBJECT &&
                                                   last->kind != EXPRESSION_LITERAL);
    return last && last != first ? parser_node(parser, EXPRESSION_PATH, start, first) : last;
}

static struct expression *parse_from(struct expr_parser *parser, enum precedence loosest);

static struct expression *parse_unary(struct expr_parser *parser, enum precedence loosest)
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
static struct expression *parse_from(struct expr_parser *parser, enum precedence loosest)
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

struct expression *parser_expression(struct expr_parser *parser)
{
    return parse_from(parser, PRECEDENCE_OR);
}

const struct expression *expression_parse(struct span source, size_t *offset,
                                          const struct expression_syntax *syntax,
                                          struct arena *arena, struct error *error)
{
    struct expr_parser parser = {source, *offset, .syntax = syntax, .arena = arena, .error = error};
    const struct expression *expression = parser_expression(&parser);

    *offset = parser.at;
    return expression;
}

const struct expression *expression_parse_enclosed(struct span source, size_t *offset,
                                                   enum enclosure enclosure, struct arena *arena,
                                                   struct error *error)
{
    const struct expression_syntax syntax = {.subject = true,
                                             .sequence = enclosure == ENCLOSED_STORED};
    struct expr_parser parser = {source,         *offset,       1, .syntax = &syntax,
                                 .arena = arena, .error = error};
    const struct expression *expression = parser_expression(&parser);

    if (expression) {
        bool braced = enclosure == ENCLOSED_BRACES;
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
