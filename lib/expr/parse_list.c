/* The parser of what stands in brackets: arrays, objects, `for`, and the arguments of calls. */
#include "expr/parse.h"

static struct expression *parse_member(struct expr_parser *parser, const struct expression *earlier)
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

/*
 * Parses from just after an opening bracket to the closing one. Items have commas between them, and
 * the last may have one after it.
 */
static struct expression *parse_list(struct expr_parser *parser, enum expression_kind kind,
                                     size_t start, char bracket)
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

/* Where `for` stands in the array that has just been opened, or 0 if it has none after one item. */
static size_t find_for(const struct expr_parser *parser)
{
    struct expr_parser ahead = *parser;
    struct span text;

    ahead.brackets = 1;
    while (ahead.brackets > 0 && ahead.at < ahead.source.size) {
        bool follows_space = next_token(&ahead) > ahead.at;
        parser_skip_space(&ahead);
        struct span rest = parser_rest(&ahead), word = token_name(rest);
        if (rest.size == 0 || (ahead.brackets == 1 && *rest.data == ','))
            break;
        if (ahead.brackets == 1 && follows_space && span_is(word, "for"))
            return ahead.at;
        ahead.brackets += span_has(SPAN("([{"), *rest.data) - span_has(SPAN(")]}"), *rest.data);
        size_t size = MAX(word.size, 1);
        if (token_is_quote(rest) && !token_string(rest, ahead.arena, &size, &text, ahead.error))
            break;
        ahead.at += size;
    }
    return 0;
}

static struct span take_word(struct expr_parser *parser)
{
    parser_skip_space(parser);
    struct span word = token_name(parser_rest(parser));
    parser->at += word.size;
    return word;
}

/* What follows `for` is read first, since it names the variables that the item uses. */
static struct expression *parse_for(struct expr_parser *parser, size_t start, size_t keyword)
{
    struct local_name value = {.outer = parser->locals}, position = {.outer = &value};
    size_t first = parser->at;

    parser->brackets++;
    parser->at = keyword + strlen("for");
    value.name = take_word(parser);
    parser_skip_space(parser);
    if (parser_take(parser, ','))
        position.name = take_word(parser);
    if (value.name.size == 0 || !span_is(take_word(parser), "in"))
        return parser_fail(parser, keyword,
                           "write [ITEM for NAME in ARRAY], with no $ before NAME");
    struct expression *array = parser_expression(parser), *item = NULL;
    if (!array)
        return NULL;
    parser->locals = &position;
    parser_skip_space(parser);
    bool filters = span_is(token_name(parser_rest(parser)), "if");
    parser->at += filters ? strlen("if") : 0;
    if (!filters || (array->next = parser_expression(parser))) {
        size_t last = parser->at;
        parser->at = first;
        if ((item = parser_expression(parser)) && next_token(parser) != keyword) {
            expression_unexpected(parser->source, parser->at = next_token(parser), "'for'",
                                  parser->error);
            item = NULL;
        }
        parser->at = item ? last : parser->at;
    }
    parser->locals = value.outer;
    if (!item || !parser_close(parser, ']', filters ? "']'" : "'if' or ']'"))
        return NULL;
    item->next = array;
    return parser_node(parser, EXPRESSION_FOR, start, item);
}

/* A container whose items are all literals is built now, and not again for each message. */
struct expression *parser_container(struct expr_parser *parser, enum expression_kind kind,
                                    size_t start, char bracket)
{
    size_t keyword = kind == EXPRESSION_ARRAY ? find_for(parser) : 0;

    if (keyword)
        return parse_for(parser, start, keyword);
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
    return parser_literal(parser, start, value);
}

static struct expression *check_call(struct expr_parser *parser, struct expression *node,
                                     size_t start)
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
    size_t index = 0;
    for (const struct expression *operand = node->operands; operand; operand = operand->next)
        if (function->parameters[index++] == PARAMETER_FILE &&
            (operand->kind != EXPRESSION_LITERAL || operand->value.kind != VALUE_TEXT))
            return parser_fail(parser, (size_t)(operand->source.data - parser->source.data),
                               "write the file's name in quotes; a message may not choose a file");
    if (!function->try_early || !function->apply || !last || last->kind != EXPRESSION_LITERAL)
        return node;
    call.arguments[count - 1] = last->value;
    if (function->apply(&call, &ignored, parser->error))
        return node;
    return parser_fail(parser, (size_t)(last->source.data - parser->source.data), "%s",
                       parser->error->text);
}

struct expression *parser_call(struct expr_parser *parser, struct span name, size_t start)
{
    const struct function *function = function_named(name);

    if (!function) {
        struct buffer names = {0};
        function_add_names(&names);
        error_fill(parser->error, STATUS_MALFORMED, "no function is called %.*s; there are %s",
                   SPAN_ARGS(name), buffer_text(&names));
        parser->at = start;
        buffer_release(&names);
        return NULL;
    }
    if (span_is(name, "delivered") && !parser->syntax->delivered)
        return parser_fail(parser, start, "delivered() belongs in a compensation block");
    if (span_is(name, "sequence") && !parser->syntax->sequence)
        return parser_fail(
            parser, start,
            "sequence() belongs where its value is stored: in a flow's set, send or "
            "publish, outside any atomic scope, or in the --map or --promote of --gather");
    struct expression *node = parse_list(parser, EXPRESSION_CALL, start, ')');
    if (!node)
        return NULL;
    node->function = function;
    node->kind = function->apply ? EXPRESSION_CALL : EXPRESSION_IF;
    return check_call(parser, node, start);
}
