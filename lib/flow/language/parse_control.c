/* Scopes, faults, conditions and loops. */
#include "flow/language/parse.h"

static const char *const scope_kinds[] = {
    [SCOPE_ATOMIC] = "atomic",
    [SCOPE_LONG_RUNNING] = "long-running",
};

static const struct option_row for_options[] = {
    {"jobs", 'j', OPTION_POSITIVE, .offset = offsetof(struct statement, jobs)},
    {0},
};

bool parse_scope_kind(struct parser *parser, struct node *node)
{
    if (!parse_policy(parser, node))
        return false;
    struct guess guess = {.written = lex_peek_word(&parser->lexer)};

    if (guess.written.size == 0)
        return true;
    for (enum scope_kind kind = SCOPE_ATOMIC; kind <= SCOPE_LONG_RUNNING; kind++) {
        if (lex_take_keyword(&parser->lexer, scope_kinds[kind])) {
            node->statement.scope_kind = kind;
            return parse_policy(parser, node);
        }
        diagnose_guess(&guess, scope_kinds[kind]);
    }
    return parse_fail(parser, parser->lexer.at, "'%.*s' is not a kind of scope; %s",
                      SPAN_ARGS(guess.written),
                      diagnose_guess_remedy(&guess, "", "write 'atomic', 'long-running' or nothing",
                                            parser->arena));
}

bool parse_scope(struct parser *parser, struct node *node)
{
    struct span name = lex_peek_word(&parser->lexer);

    if (span_is(name, scope_kinds[SCOPE_ATOMIC]) || span_is(name, scope_kinds[SCOPE_LONG_RUNNING]))
        return parse_fail(parser, parser->lexer.at,
                          "a scope's name comes before its kind; write 'scope NAME %.*s'",
                          SPAN_ARGS(name));
    node->statement.name = parse_name(parser, MENTION_SCOPE);
    return node->statement.name && parse_scope_kind(parser, node);
}

bool parse_catch(struct parser *parser, struct node *node)
{
    /* A slot of its own, so that a catch within it, or beside it, leaves its fault alone. */
    node->statement.variable = parse_new_slot(parser, "error");
    while (!lex_at_line_end(&parser->lexer)) {
        const char *fault = parse_name(parser, MENTION_FAULT);
        if (!fault)
            return false;
        words_add(&node->statement.faults, fault, parser->arena);
    }
    return true;
}

bool parse_compensate(struct parser *parser, struct node *node)
{
    size_t at = lex_skip(&parser->lexer);

    if (lex_at_line_end(&parser->lexer))
        return true;
    /* Not parse_name, because a step's label can be any file's name. */
    node->statement.name = parse_text(parser, WORD_LITERAL, "a scope's name");
    if (node->statement.name)
        parse_mention(parser, MENTION_SCOPE, node->statement.name, at);
    return node->statement.name != NULL;
}

bool parse_set(struct parser *parser, struct node *node)
{
    return parse_assignment(parser, node) && parse_value(parser, node);
}

bool parse_if(struct parser *parser, struct node *node)
{
    return parse_value(parser, parse_add_clause(parser, STATEMENT_ARM, node->statement.kind));
}

bool parse_for(struct parser *parser, struct node *node)
{
    const struct option_group groups[] = {{for_options, &node->statement}, {0}};

    return parse_options(parser, groups) && parse_variable(parser, node) &&
           parse_keyword(parser, "in") && parse_value(parser, node);
}

bool parse_return(struct parser *parser, struct node *node)
{
    return lex_at_line_end(&parser->lexer) || parse_value(parser, node);
}

bool parse_throw(struct parser *parser, struct node *node)
{
    if (lex_at_line_end(&parser->lexer))
        return true;
    if (lex_is_one_of(lex_peek(&parser->lexer), "'\""))
        return parse_expected(parser, "a fault's name");
    node->statement.name = parse_name(parser, MENTION_FAULT);
    return node->statement.name && (lex_at_line_end(&parser->lexer) || parse_value(parser, node));
}
