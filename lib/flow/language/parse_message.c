/* Statements that hand messages on, or wait for them. */
#include "flow/language/parse.h"

static bool read_type(struct parser *parser, struct node *node)
{
    size_t at = lex_skip(&parser->lexer);

    if (lex_is_one_of(lex_peek(&parser->lexer), "${"))
        return parse_expected(parser, "a message's type");
    node->statement.name = parse_text(parser, WORD_LITERAL, "a message's type");
    return node->statement.name &&
           (*node->statement.name || parse_fail(parser, at, "this type is empty; name one"));
}

static bool read_correlation(struct parser *parser, struct node *node)
{
    if (node->statement.key || !lex_take_keyword(&parser->lexer, "by"))
        return true;
    return parse_expression(parser, EXPRESSION_KEY, &node->statement.key) &&
           (!lex_take_byte(&parser->lexer, '=') || parse_value(parser, node));
}

static bool read_filter(struct parser *parser, struct node *node)
{
    const struct mention *const *first_mention = parser->next_mention;

    if (!lex_take_keyword(&parser->lexer, "where"))
        return true;
    if (!parse_expression(parser, EXPRESSION_WHERE, &node->statement.where))
        return false;
    node->statement.where_has_variables = *first_mention != NULL;
    return true;
}

bool parse_receive(struct parser *parser, struct node *node)
{
    if (!parse_variable(parser, node))
        return false;
    if (lex_at_line_end(&parser->lexer))
        return true;
    if (!lex_take_byte(&parser->lexer, '='))
        return parse_expected(parser, "'='");
    return read_type(parser, node) && read_correlation(parser, node) && read_filter(parser, node) &&
           read_correlation(parser, node);
}

bool parse_with(struct parser *parser, struct node *node)
{
    return !lex_take_keyword(&parser->lexer, "with") ||
           parse_expression(parser, EXPRESSION_VALUE, &node->statement.with);
}

/* EXPR to PORT */
static bool read_addressed(struct parser *parser, struct node *node)
{
    if (!parse_value(parser, node) || !parse_keyword(parser, "to"))
        return false;
    node->statement.label = node->statement.name = parse_name(parser, MENTION_PORT);
    return node->statement.name != NULL;
}

bool parse_send(struct parser *parser, struct node *node)
{
    struct statement *send = &node->statement;

    if (!read_addressed(parser, node))
        return false;
    send->acked = lex_take_keyword(&parser->lexer, "acked");
    if (!parse_with(parser, node))
        return false;
    send->acked = send->acked || lex_take_keyword(&parser->lexer, "acked");
    return true;
}

bool parse_ask(struct parser *parser, struct node *node)
{
    return parse_assignment(parser, node) && read_addressed(parser, node) &&
           parse_with(parser, node);
}

bool parse_publish(struct parser *parser, struct node *node)
{
    return read_type(parser, node) && parse_value(parser, node) && parse_with(parser, node);
}

bool parse_start(struct parser *parser, struct node *node)
{
    node->statement.name = parse_name(parser, MENTION_FLOW);
    return node->statement.name && parse_value(parser, node);
}

bool parse_call(struct parser *parser, struct node *node)
{
    if (!parse_optional_assignment(parser, node) || !parse_start(parser, node))
        return false;
    node->statement.label = node->statement.name;
    return true;
}

bool parse_delay(struct parser *parser, struct node *node)
{
    node->statement.until = lex_take_keyword(&parser->lexer, "until");
    return parse_value(parser, node);
}

bool parse_on(struct parser *parser, struct node *node)
{
    const struct form *form = form_find(lex_peek_name(&parser->lexer));

    if (!form || (form->parse != parse_receive && form->parse != parse_delay))
        return parse_expected(parser, "'receive' or 'delay'");
    parser->form = parse_take_form(parser);
    parse_set_form(node, form);
    return form->parse(parser, node);
}
