#include "expr/function.h"
#include "expr/parser.h"
#include "expr/token.h"
#include "value/scan.h"

static struct expression *literal(struct parser *parser, size_t start, struct value value)
{
    struct expression *node = parser_node(parser, EXPRESSION_LITERAL, start, NULL);

    if (node)
        node->value = value;
    return node;
}

static struct expression *parse_literal(struct parser *parser)
{
    struct span rest = parser_rest(parser);
    struct value value = {.kind = VALUE_TEXT};
    size_t start = parser->at, size;
    bool ok = token_is_quote(rest)
                  ? token_string(rest, parser->arena, &size, &value.text, parser->error)
                  : token_number(rest, &size, &value, parser->error);

    parser->at += size;
    return ok ? literal(parser, start, value) : NULL;
}

static struct expression *parse_variable(struct parser *parser, size_t start)
{
    const struct expression_syntax *syntax = parser->syntax;
    struct span name = token_name(parser_rest(parser));
    size_t slot;

    if (!syntax->variable)
        return parser_fail(parser, start,
                           "there are no variables here; write .name for a field, or "
                           "env(\"NAME\")");
    if (name.size == 0)
        return parser_fail(parser, start, "expected a variable's name after '$'");
    if (!syntax->variable(syntax->context, name, start, &slot, parser->error)) {
        parser->at = start;
        return NULL;
    }
    parser->at += name.size;
    struct expression *node = parser_node(parser, EXPRESSION_VARIABLE, start, NULL);
    if (node)
        node->slot = slot;
    return node;
}

static struct expression *parse_member(struct parser *parser, const struct expression *earlier)
{
    size_t start = parser->at;
    struct span name;

    if (!parser_name(parser, "a member's name", &name))
        return NULL;
    for (; earlier; earlier = earlier->next)
        if (span_equal(earlier->name, name))
            return parser_fail(parser, start, "this name is given twice; remove one");
    parser_skip_space(parser);
    if (!parser_take(parser, ':')) {
        expression_unexpected(parser->source, parser->at, "':'", parser->error);
        return NULL;
    }
    struct expression *member = parser_expression(parser);
    if (member)
        member->name = name;
    return member;
}

/* What follows an opening bracket: items with commas between, and perhaps after, and its end. */
static struct expression *parse_list(struct parser *parser, enum expression_kind kind, size_t start,
                                     char bracket)
{
    struct expression *first = NULL, **link = &first;
    char expected[] = "',' or '?'";

    parser->brackets++;
    do {
        parser_skip_space(parser);
        if (span_starts(parser_rest(parser), (struct span){&bracket, 1}))
            break;
        *link = kind == EXPRESSION_OBJECT ? parse_member(parser, first) : parser_expression(parser);
        if (!*link)
            return NULL;
        link = &(*link)->next;
        parser_skip_space(parser);
    } while (parser_take(parser, ','));
    *strchr(expected, '?') = bracket;
    return parser_close(parser, bracket, expected) ? parser_node(parser, kind, start, first) : NULL;
}

/* One made of literals is built now, and not again for each message. */
static struct expression *parse_container(struct parser *parser, enum expression_kind kind,
                                          size_t start, char bracket)
{
    struct expression *node = parse_list(parser, kind, start, bracket);
    struct evaluation evaluation = {.arena = parser->arena};
    struct value value;

    if (!node)
        return NULL;
    for (const struct expression *item = node->operands; item; item = item->next)
        if (item->kind != EXPRESSION_LITERAL)
            return node;
    if (!expression_evaluate(node, &evaluation, &value, parser->error))
        return node;
    return literal(parser, start, value);
}

static struct expression *check_call(struct parser *parser, struct expression *node, size_t start)
{
    const struct function *function = node->function;
    const struct expression *last = NULL;
    struct function_call call = {.arena = parser->arena};
    struct value ignored;
    size_t count = 0;

    for (const struct expression *operand = node->operands; operand; operand = operand->next) {
        last = operand;
        count++;
    }
    if (count < function->required || count > FUNCTION_MOST_ARGUMENTS ||
        (count > 0 && function->parameters[count - 1] == PARAMETER_NONE))
        return parser_fail(parser, start, "wrong number of arguments; write %s(%s)", function->name,
                           function->usage);
    if (last && function->parameters[count - 1] == PARAMETER_FILE &&
        (last->kind != EXPRESSION_LITERAL || last->value.kind != VALUE_TEXT))
        return parser_fail(parser, (size_t)(last->source.data - parser->source.data),
                           "write the file's name in quotes; a message may not choose a file");
    if (!function->try_early || !last || last->kind != EXPRESSION_LITERAL)
        return node;
    call.arguments[count - 1] = last->value;
    if (function->apply(&call, &ignored, parser->error))
        return node;
    return parser_fail(parser, (size_t)(last->source.data - parser->source.data), "%s",
                       parser->error->text);
}

static struct expression *parse_call(struct parser *parser, struct span name, size_t start)
{
    const struct function *function = function_named(name);

    if (!function) {
        struct buffer names = {0};
        function_add_names(&names);
        parser_fill_error(parser, start, "no function is called %.*s; there are %s",
                          SPAN_ARGS(name), buffer_text(&names));
        buffer_release(&names);
        return NULL;
    }
    if (span_is(name, "delivered") && !parser->syntax->delivered)
        return parser_fail(parser, start, "delivered() belongs in a compensation block");
    struct expression *node = parse_list(parser, EXPRESSION_CALL, start, ')');
    if (!node)
        return NULL;
    node->function = function;
    return check_call(parser, node, start);
}

static struct expression *parse_word(struct parser *parser, struct span word)
{
    const struct function *function = function_named(word);
    size_t start = parser->at;

    parser->at += word.size;
    if (span_is(word, "true") || span_is(word, "false") || span_is(word, "null"))
        return literal(parser, start, value_of_json(word, parser->arena));
    if (function)
        parser_skip_space(parser);
    if (parser_take(parser, '('))
        return parse_call(parser, word, start);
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

static struct expression *parse_group(struct parser *parser, size_t start)
{
    parser->brackets++;
    struct expression *inner = parser_expression(parser);
    if (!inner || !parser_close(parser, ')', "')'"))
        return NULL;
    inner->source = (struct span){parser->source.data + start, parser->at - start};
    return inner;
}

struct expression *parser_term(struct parser *parser)
{
    struct span rest = parser_rest(parser), word = token_name(rest);
    size_t start = parser->at;
    char byte = (char)(rest.size > 0 ? rest.data[0] : '\0');

    if (token_is_quote(rest) || scan_is_digit(byte) || byte == '-')
        return parse_literal(parser);
    if (word.size > 0)
        return parse_word(parser, word);
    if ((byte == '.' || byte == '@') && !parser->syntax->subject)
        return parser_fail(parser, start,
                           "there is no message at hand here; name a variable, as in $order%s",
                           byte == '.' ? ".total" : "@file");
    if (byte == '.' || byte == '@')
        return parser_node(parser, EXPRESSION_SUBJECT, start, NULL);
    if (parser_take(parser, '$'))
        return parse_variable(parser, start);
    if (parser_take(parser, '('))
        return parse_group(parser, start);
    if (parser_take(parser, '['))
        return parse_container(parser, EXPRESSION_ARRAY, start, ']');
    if (parser_take(parser, '{'))
        return parse_container(parser, EXPRESSION_OBJECT, start, '}');
    expression_unexpected(parser->source, start, "a value", parser->error);
    return NULL;
}
