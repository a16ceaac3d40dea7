/* The table of statements, and the grammar of those that are neither steps nor declarations. */
#include "flow/language/parse.h"

static const char *const scope_kinds[] = {
    [SCOPE_ATOMIC] = "atomic",
    [SCOPE_LONG_RUNNING] = "long-running",
};

static const struct option_row for_options[] = {
    {"jobs", 'j', OPTION_POSITIVE, .offset = offsetof(struct statement, jobs)},
    {0},
};

static const char *const isolation_levels[] = {
    [SQL_ISOLATION_READ_COMMITTED] = "read-committed",
    [SQL_ISOLATION_REPEATABLE_READ] = "repeatable-read",
    [SQL_ISOLATION_SERIALIZABLE] = "serializable",
};

static bool parse_scope_options(struct flow_parser *parser, struct parse_node *node)
{
    static const struct option_row rows[] = {{.name = "isolation", .kind = OPTION_TEXT}, {0}};
    const char *level = NULL;
    const struct option_group groups[] = {
        {policy_options, &node->statement.policy},
        {rows, (void *)&level},
        {node->statement.parent ? NULL : max_instances_options, &parser->tree.flow->max_instances},
        {0}};

    if (!parse_options(parser, groups))
        return false;
    if (!level)
        return true;
    for (enum sql_isolation each = SQL_ISOLATION_READ_COMMITTED; each <= SQL_ISOLATION_SERIALIZABLE;
         each++) {
        if (strcmp(level, isolation_levels[each]) == 0) {
            node->statement.isolation = each;
            return true;
        }
    }
    return parse_fail(parser, parse_find_mention(node, MENTION_OPTION, "isolation")->at,
                      "'%s' is not a level of isolation; write serializable, repeatable-read or "
                      "read-committed",
                      level);
}

bool parse_scope_kind(struct flow_parser *parser, struct parse_node *node)
{
    if (!parse_scope_options(parser, node))
        return false;
    struct guess guess = {.written = lex_peek_word(&parser->lexer)};

    if (guess.written.size == 0)
        return true;
    for (enum scope_kind kind = SCOPE_ATOMIC; kind <= SCOPE_LONG_RUNNING; kind++) {
        if (lex_take_keyword(&parser->lexer, scope_kinds[kind])) {
            node->statement.scope_kind = kind;
            return parse_scope_options(parser, node);
        }
        diagnose_guess(&guess, scope_kinds[kind]);
    }
    return parse_fail(parser, parser->lexer.at, "'%.*s' is not a kind of scope; %s",
                      SPAN_ARGS(guess.written),
                      diagnose_guess_remedy(&guess, "", "write 'atomic', 'long-running' or nothing",
                                            parser->arena));
}

static bool parse_scope(struct flow_parser *parser, struct parse_node *node)
{
    struct span name = lex_peek_word(&parser->lexer);

    if (span_is(name, scope_kinds[SCOPE_ATOMIC]) || span_is(name, scope_kinds[SCOPE_LONG_RUNNING]))
        return parse_fail(parser, parser->lexer.at,
                          "a scope's name comes before its kind; write 'scope NAME %.*s'",
                          SPAN_ARGS(name));
    node->statement.name = parse_name(parser, MENTION_SCOPE);
    return node->statement.name && parse_scope_kind(parser, node);
}

static bool parse_catch(struct flow_parser *parser, struct parse_node *node)
{
    /*
     * Each catch has its own slot for $error, so that a catch within or beside it does not
     * overwrite its fault.
     */
    node->statement.variable = parse_new_slot(parser, "error");
    while (!lex_at_line_end(&parser->lexer)) {
        const char *fault = parse_name(parser, MENTION_FAULT);
        if (!fault)
            return false;
        words_add(&node->statement.faults, fault, parser->arena);
    }
    return true;
}

static bool parse_compensate(struct flow_parser *parser, struct parse_node *node)
{
    size_t at = lex_skip(&parser->lexer);

    if (lex_at_line_end(&parser->lexer))
        return true;
    /* parse_name would be too strict, because a step's label can be any file's name. */
    node->statement.name = parse_text(parser, WORD_LITERAL, "a scope's name");
    if (node->statement.name)
        parse_mention(parser, MENTION_SCOPE, node->statement.name, at);
    return node->statement.name != NULL;
}

static bool parse_set(struct flow_parser *parser, struct parse_node *node)
{
    return parse_assignment(parser, node) && parse_value(parser, node);
}

static bool parse_if(struct flow_parser *parser, struct parse_node *node)
{
    return parse_value(parser, parse_add_clause(parser, STATEMENT_ARM, node->statement.kind));
}

static bool parse_for(struct flow_parser *parser, struct parse_node *node)
{
    const struct option_group groups[] = {{for_options, &node->statement}, {0}};

    return parse_options(parser, groups) && parse_variable(parser, node) &&
           parse_keyword(parser, "in") && parse_value(parser, node);
}

static bool parse_return(struct flow_parser *parser, struct parse_node *node)
{
    return lex_at_line_end(&parser->lexer) || parse_value(parser, node);
}

static bool parse_throw(struct flow_parser *parser, struct parse_node *node)
{
    if (lex_at_line_end(&parser->lexer))
        return true;
    if (lex_is_one_of(lex_peek(&parser->lexer), "'\""))
        return parse_expected(parser, "a fault's name");
    node->statement.name = parse_name(parser, MENTION_FAULT);
    return node->statement.name && (lex_at_line_end(&parser->lexer) || parse_value(parser, node));
}

static bool read_type(struct flow_parser *parser, struct parse_node *node)
{
    size_t at = lex_skip(&parser->lexer);

    if (lex_is_one_of(lex_peek(&parser->lexer), "${"))
        return parse_expected(parser, "a message's type");
    node->statement.name = parse_text(parser, WORD_LITERAL, "a message's type");
    return node->statement.name &&
           (*node->statement.name || parse_fail(parser, at, "this type is empty; name one"));
}

static bool read_correlation(struct flow_parser *parser, struct parse_node *node)
{
    if (node->statement.key || !lex_take_keyword(&parser->lexer, "by"))
        return true;
    return parse_expression(parser, EXPRESSION_KEY, &node->statement.key) &&
           (!lex_take_byte(&parser->lexer, '=') || parse_value(parser, node));
}

static bool read_filter(struct flow_parser *parser, struct parse_node *node)
{
    const struct mention *const *first_mention = parser->next_mention;

    if (!lex_take_keyword(&parser->lexer, "where"))
        return true;
    if (!parse_expression(parser, EXPRESSION_WHERE, &node->statement.where))
        return false;
    node->statement.where_has_variables = *first_mention != NULL;
    return true;
}

static bool parse_receive(struct flow_parser *parser, struct parse_node *node)
{
    static const struct option_row rows[] = {
        {.name = "fresh", .kind = OPTION_FLAG, .offset = offsetof(struct statement, fresh)}, {0}};
    const struct option_group groups[] = {{rows, &node->statement}, {0}};

    if (!parse_options(parser, groups) || !parse_variable(parser, node))
        return false;
    if (lex_at_line_end(&parser->lexer))
        return true;
    if (!lex_take_byte(&parser->lexer, '='))
        return parse_expected(parser, "'='");
    return read_type(parser, node) && read_correlation(parser, node) && read_filter(parser, node) &&
           read_correlation(parser, node);
}

bool parse_with(struct flow_parser *parser, struct parse_node *node)
{
    return !lex_take_keyword(&parser->lexer, "with") ||
           parse_expression(parser, EXPRESSION_VALUE, &node->statement.with);
}

/* EXPR to PORT */
static bool read_addressed(struct flow_parser *parser, struct parse_node *node)
{
    if (!parse_value(parser, node) || !parse_keyword(parser, "to"))
        return false;
    node->statement.label = node->statement.name = parse_name(parser, MENTION_PORT);
    return node->statement.name != NULL;
}

static bool parse_send(struct flow_parser *parser, struct parse_node *node)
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

static bool parse_ask(struct flow_parser *parser, struct parse_node *node)
{
    return parse_assignment(parser, node) && read_addressed(parser, node) &&
           parse_with(parser, node);
}

static bool parse_publish(struct flow_parser *parser, struct parse_node *node)
{
    return read_type(parser, node) && parse_value(parser, node) && parse_with(parser, node);
}

static bool parse_reply(struct flow_parser *parser, struct parse_node *node)
{
    struct span next = lex_peek_word(&parser->lexer);
    bool is_bare = lex_at_line_end(&parser->lexer) || span_is(next, "to") || span_is(next, "with");

    return (is_bare || parse_value(parser, node)) &&
           (!lex_take_keyword(&parser->lexer, "to") ||
            parse_expression(parser, EXPRESSION_VALUE, &node->statement.question)) &&
           parse_with(parser, node);
}

static bool parse_start(struct flow_parser *parser, struct parse_node *node)
{
    node->statement.name = parse_name(parser, MENTION_FLOW);
    return node->statement.name && parse_value(parser, node);
}

static bool parse_call(struct flow_parser *parser, struct parse_node *node)
{
    if (!parse_optional_assignment(parser, node) || !parse_start(parser, node))
        return false;
    node->statement.label = node->statement.name;
    return true;
}

static bool parse_delay(struct flow_parser *parser, struct parse_node *node)
{
    node->statement.until = lex_take_keyword(&parser->lexer, "until");
    return parse_value(parser, node);
}

static bool parse_on(struct flow_parser *parser, struct parse_node *node)
{
    const struct statement_type *type = statement_type_find(lex_peek_name(&parser->lexer));

    if (!type || (type->parse != parse_receive && type->parse != parse_delay))
        return parse_expected(parser, "'receive' or 'delay'");
    parser->type = parse_take_keyword(parser);
    parse_set_type(node, type);
    return type->parse(parser, node);
}

#define BLOCK(name) .kind = STATEMENT_##name, .role = ROLE_BLOCK
#define CLAUSE(name, of) .kind = STATEMENT_##name, .role = ROLE_CLAUSE, .owner = STATEMENT_##of
#define STEP(name) .kind = STATEMENT_##name, .is_step = true
#define WAITS .not_atomic = "it waits; move it out, or make the atomic scope long-running"

const struct statement_type statement_types[] = {
    {"flow", "flow NAME [atomic] [--timeout D]", parse_flow, .kind = STATEMENT_SCOPE,
     .role = ROLE_SPECIAL},
    {"port", "port NAME [DESTINATION] [options]", parse_port, .role = ROLE_DECLARATION},
    {"worker", "worker NAME COMMAND...", parse_worker, .role = ROLE_DECLARATION},
    {"database", "database NAME URL", parse_database, .role = ROLE_DECLARATION},
    {"end", "end", parse_end, .role = ROLE_SPECIAL},

    {"set", "set VAR = EXPR", parse_set, .kind = STATEMENT_SET},
    {"run", "run [options] [VAR =] COMMAND ARG... [< $VAR]", parse_run, STEP(RUN)},
    {"shell", "shell [options] [VAR =] 'SCRIPT' ARG... [< $VAR]", parse_shell, STEP(RUN)},
    {"sql", "sql [options] [VAR =] DATABASE 'STATEMENT' [with OBJECT]", parse_sql, STEP(SQL)},
    {"undo", "undo [--in-doubt] [options] COMMAND ARG...", parse_undo,
     .kind = STATEMENT_COMPENSATION, .role = ROLE_SPECIAL,
     .not_atomic = "it makes its step a long-running scope; undo the step in the atomic scope's "
                   "'compensation' block instead"},

    {"receive", "receive [--fresh] VAR = TYPE [by KEY [= VALUE]] [where EXPR]", parse_receive,
     .kind = STATEMENT_RECEIVE, .style = STYLE_WAIT, WAITS},
    {"send", "send EXPR to PORT [acked] [with OBJECT]", parse_send, STEP(SEND),
     .style = STYLE_MESSAGE},
    {"ask", "ask VAR = EXPR to PORT [with OBJECT]", parse_ask, STEP(ASK), .style = STYLE_MESSAGE,
     WAITS},
    {"publish", "publish TYPE EXPR [with OBJECT]", parse_publish, .kind = STATEMENT_PUBLISH,
     .style = STYLE_MESSAGE},
    {"reply", "reply [EXPR] [to $VAR] [with OBJECT]", parse_reply, .kind = STATEMENT_REPLY,
     .style = STYLE_MESSAGE},
    {"call", "call [VAR =] FLOW EXPR", parse_call, .kind = STATEMENT_CALL, .style = STYLE_FLOW,
     .not_atomic = "the other flow is a transactional scope; move the call out, or use 'start'"},
    {"start", "start FLOW EXPR", parse_start, .kind = STATEMENT_START, .style = STYLE_FLOW},
    {"delay", "delay DURATION, or delay until EXPR", parse_delay, .kind = STATEMENT_DELAY,
     .style = STYLE_WAIT, WAITS},
    {"listen", "listen", NULL, BLOCK(LISTEN), .style = STYLE_CHOICE, WAITS},
    {"on", "on receive ..., or on delay ...", parse_on, CLAUSE(RECEIVE, LISTEN)},

    {"scope", "scope NAME [atomic | long-running] [options]", parse_scope, BLOCK(SCOPE)},
    {"catch", "catch [FAULT...]", parse_catch, CLAUSE(CATCH, SCOPE), .style = STYLE_FAULT},
    {"compensation", "compensation", CLAUSE(COMPENSATION, SCOPE), .style = STYLE_UNDO},
    {"compensate", "compensate [NAME]", parse_compensate, .kind = STATEMENT_COMPENSATE,
     .style = STYLE_UNDO},
    {"hold", "hold", NULL, .kind = STATEMENT_HOLD, .style = STYLE_UNDO,
     .not_atomic = "an atomic scope can always roll back; move it after the scope"},
    {"throw", "throw [NAME [EXPR]]", parse_throw, .kind = STATEMENT_THROW, .style = STYLE_FAULT},

    {"if", "if EXPR", parse_if, BLOCK(IF), .style = STYLE_CHOICE},
    {"elif", "elif EXPR", parse_value, CLAUSE(ARM, IF), .style = STYLE_CHOICE},
    {"else", "else, or elif EXPR", CLAUSE(ARM, IF)},
    {"while", "while EXPR", parse_value, BLOCK(WHILE), .style = STYLE_CHOICE},
    {"for", "for [-j N] VAR in EXPR", parse_for, BLOCK(FOR), .style = STYLE_CHOICE},
    {"parallel", "parallel", NULL, BLOCK(PARALLEL), .style = STYLE_CHOICE},
    {"branch", "branch", CLAUSE(BRANCH, PARALLEL)},

    {"return", "return [EXPR]", parse_return, .kind = STATEMENT_RETURN},
    {"suspend", "suspend EXPR", parse_value, .kind = STATEMENT_SUSPEND, .style = STYLE_WAIT, WAITS},
    {"terminate", "terminate EXPR", parse_value, .kind = STATEMENT_TERMINATE, .style = STYLE_FAULT},
    {"log", "log EXPR", parse_value, .kind = STATEMENT_LOG},
    {0},
};

const struct statement_type *statement_type_find(struct span keyword)
{
    const struct statement_type *type = statement_types;

    while (type->keyword && !span_is(keyword, type->keyword))
        type++;
    return type->keyword ? type : NULL;
}
