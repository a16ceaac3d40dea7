/* Expressions, and the variables that they read and that statements set. */
#include "flow/language/parse.h"

#include "flow/language/check.h"

size_t parse_new_slot(struct parser *parser, const char *name)
{
    struct words *variables = &parser->draft.flow->variables;

    words_add(variables, name, parser->arena);
    return variables->count - 1;
}

static size_t slot_of(struct parser *parser, struct span name)
{
    const struct words *variables = &parser->draft.flow->variables;

    for (size_t slot = 0; slot < variables->count; slot++)
        if (span_is(name, variables->items[slot]))
            return slot;
    return parse_new_slot(parser, arena_text(parser->arena, name));
}

static bool read_variable(void *context, struct span name, size_t offset, size_t *slot,
                          struct error *error)
{
    struct parser *parser = context;
    const struct statement *around = &parser->newest->statement;

    if (span_is(name, "error")) {
        while (around && around->kind != STATEMENT_CATCH)
            around = around->parent;
        if (!around)
            return error_set(error, STATUS_MALFORMED,
                             "$error is known only in a 'catch' block; to use it later, copy it "
                             "there: set fault = $error");
        *slot = around->variable;
    } else {
        *slot = slot_of(parser, name);
    }
    parse_mention(parser, MENTION_VARIABLE, parser->draft.flow->variables.items[*slot], offset)
        ->slot = *slot;
    return true;
}

static bool refuse_variable(void *context, struct span name, size_t offset, size_t *slot,
                            struct error *error)
{
    (void)context;
    (void)offset;
    *slot = NO_VARIABLE;
    return error_set(error, STATUS_MALFORMED,
                     "a key is about the arriving message alone, so it cannot use $%.*s; write "
                     "'by .field = $%.*s.field'",
                     SPAN_ARGS(name), SPAN_ARGS(name));
}

/* Finds each delivered("PORT") in the expression that starts at `at` and ends at the cursor. */
static void mention_delivered(struct parser *parser, size_t at)
{
    struct lexer scan = {.text = parser->lexer.text, .at = at};

    while (lex_skip(&scan) < parser->lexer.at) {
        bool port = lex_take_keyword(&scan, "delivered") && lex_take_byte(&scan, '(');
        bool quote = lex_is_one_of(lex_peek(&scan), "'\"");
        const char *next = scan.text + scan.at;
        size_t start = scan.at, size = quote ? lex_group_size(next) : lex_identifier_size(next);

        scan.at += size ? size : *next != '\0';
        if (port && quote && size && lex_peek(&scan) == ')')
            parse_mention(parser, MENTION_PORT,
                          arena_text(parser->arena, (struct span){next + 1, size - 2}), start);
    }
}

/* A bracket that is left open makes the expression fail in some later, innocent line. */
static void report_expression(struct parser *parser, size_t start, const struct error *error)
{
    struct lexer scan = {.text = parser->lexer.text, .at = start};
    size_t at = parser->lexer.at;

    if (!lex_pass_statement(&scan) &&
        lex_source_line(&parser->source, scan.at) < lex_source_line(&parser->source, at))
        parse_unclosed(parser, scan.at);
    else
        parse_fail(parser, at, "%s", error->text);
}

const struct expression *parse_expression_before(struct parser *parser, enum expression_role role,
                                                 size_t limit)
{
    const struct expression_syntax syntax = {
        .subject = role != EXPRESSION_VALUE,
        .delivered = role == EXPRESSION_VALUE &&
                     check_place_of(&parser->newest->statement).compensation != NULL,
        .variable = role == EXPRESSION_KEY ? refuse_variable : read_variable,
        .context = parser,
    };
    size_t start = parser->lexer.at;
    struct error error;
    const struct expression *expression =
        expression_parse((struct span){parser->source.text, limit}, &parser->lexer.at, &syntax,
                         parser->arena, &error);

    if (!expression)
        report_expression(parser, start, &error);
    else if (syntax.delivered)
        mention_delivered(parser, start);
    return expression;
}

bool parse_expression(struct parser *parser, enum expression_role role,
                      const struct expression **expression)
{
    if (lex_at_line_end(&parser->lexer))
        return parse_expected(parser, "an expression");
    *expression = parse_expression_before(parser, role, parser->source.size);
    if (*expression && role != EXPRESSION_KEY && lex_peek(&parser->lexer) == '=')
        return parse_fail(parser, parser->lexer.at, "'=' does not compare; write '=='");
    return *expression != NULL;
}

bool parse_value(struct parser *parser, struct node *node)
{
    return parse_expression(parser, EXPRESSION_VALUE, &node->statement.value);
}

bool parse_keyword(struct parser *parser, const char *keyword)
{
    return lex_take_keyword(&parser->lexer, keyword) ||
           parse_expected(parser, arena_printf(parser->arena, "'%s'", keyword));
}

bool parse_variable(struct parser *parser, struct node *node)
{
    struct lexer *lexer = &parser->lexer;
    size_t at = lex_skip(lexer);
    bool dollar = lexer->text[at] == '$';
    struct span name = {lexer->text + at + dollar, lex_identifier_size(lexer->text + at + dollar)};

    if (name.size == 0)
        return parse_expected(parser, "a variable's name");
    if (dollar)
        return parse_fail(parser, at, "a variable has no $ where it is set; write '%.*s'",
                          SPAN_ARGS(name));
    if (span_is(name, "error"))
        return parse_fail(parser, at, "only a 'catch' sets $error; choose another name");
    if (lex_is_one_of(name.data[name.size], "-.[@"))
        return parse_fail(parser, at + name.size,
                          "only a whole variable can be set; name it with letters, digits and _");
    lexer->at += name.size;
    node->statement.variable = slot_of(parser, name);
    return true;
}

bool parse_assignment(struct parser *parser, struct node *node)
{
    return parse_variable(parser, node) &&
           (lex_take_byte(&parser->lexer, '=') || parse_expected(parser, "'='"));
}

bool parse_optional_assignment(struct parser *parser, struct node *node)
{
    struct lexer ahead = parser->lexer;

    lex_take_byte(&ahead, '$');
    struct span name = lex_peek_name(&ahead);

    ahead.at += name.size;
    if (name.size == 0 || !lex_take_byte(&ahead, '='))
        return true;
    if (node->statement.kind == STATEMENT_RUN && name.data[name.size] == '=' &&
        !lex_ends_word(name.data[name.size + 1]))
        return parse_fail(parser, lex_skip(&parser->lexer),
                          "'%.*s=' could mean two things; write '%.*s = COMMAND' to keep the "
                          "output, or 'run env %.*s=VALUE COMMAND' to set the environment",
                          SPAN_ARGS(name), SPAN_ARGS(name), SPAN_ARGS(name));
    return parse_assignment(parser, node);
}
