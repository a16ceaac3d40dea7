/* Steps (run, shell, sql and undo) and options, which use the tables of the command line. */
#include "flow/language/parse.h"

/*
 * Finds the row for "--name" or "-n", as a group of its own. Its `rows` is NULL if there is none.
 */
static struct option_group find_option(const struct option_group *groups, struct span written)
{
    for (; groups->rows; groups++)
        for (const struct option_row *row = groups->rows; row->name; row++)
            if (written.data[1] == '-' ? span_is(span_after(written, 2), row->name)
                                       : written.size == 2 && written.data[1] == row->letter)
                return (struct option_group){row, groups->values};
    return (struct option_group){0};
}

static bool report_unknown(struct flow_parser *parser, const struct option_group *groups,
                           struct span written)
{
    struct guess guess = {.written = span_after(written, strspn(written.data, "-"))};
    const char *known = "its options are";

    if (parse_explain_option(parser, parser->lexer.at))
        return false;
    for (; groups->rows; groups++) {
        for (const struct option_row *row = groups->rows; row->name; row++) {
            diagnose_guess(&guess, row->name);
            known = arena_printf(parser->arena, "%s --%s", known, row->name);
        }
    }
    return parse_fail(parser, parser->lexer.at, "'%s' has no option '%.*s'; %s",
                      parser->type->keyword, SPAN_ARGS(written),
                      diagnose_guess_remedy(&guess, "--", known, parser->arena));
}

static bool read_option(struct flow_parser *parser, const struct option_group *groups)
{
    struct lexer *lexer = &parser->lexer;
    struct span written = lex_peek_name(lexer);
    size_t at = lexer->at;
    const char *argument = NULL;
    struct error error;

    /* As in -j4. */
    if (written.size > 2 && written.data[1] != '-' &&
        find_option(groups, (struct span){written.data, 2}).rows)
        written.size = 2;
    struct option_group option = find_option(groups, written);

    if (!option.rows)
        return report_unknown(parser, groups, written);
    parse_mention(parser, MENTION_OPTION, option.rows->name, at);
    lexer->at += written.size;
    if (option.rows->kind == OPTION_FLAG) {
        if (!lex_ends_word(lexer->text[lexer->at]))
            return parse_fail(parser, lexer->at, "%.*s takes no value; write it alone",
                              SPAN_ARGS(written));
    } else {
        lexer->at += lexer->text[lexer->at] == '=';
        at = lex_skip(lexer);
        argument = parse_text(parser, WORD_SETTING,
                              arena_printf(parser->arena, "a value for %.*s", SPAN_ARGS(written)));
        if (!argument)
            return false;
    }
    return options_set(option.rows, option.values, argument, parser->arena, &error) ||
           parse_fail(parser, at, "%s", error.text);
}

bool parse_options(struct flow_parser *parser, const struct option_group *groups)
{
    while (lex_peek(&parser->lexer) == '-')
        if (!read_option(parser, groups))
            return false;
    return true;
}

static bool read_step_options(struct flow_parser *parser, struct parse_node *node)
{
    const struct option_group groups[] = {{policy_options, &node->statement.policy},
                                          {throttle_options, &node->statement.throttle},
                                          {0}};

    return parse_options(parser, groups);
}

static const struct option_row undo_options[] = {
    {.name = "in-doubt", .kind = OPTION_FLAG, .offset = offsetof(struct statement, in_doubt)},
    {0},
};

/* [options] [VAR =], with options after the variable too: they are still before the command. */
static bool read_head(struct flow_parser *parser, struct parse_node *node)
{
    return read_step_options(parser, node) && parse_optional_assignment(parser, node) &&
           read_step_options(parser, node);
}

static bool read_input(struct flow_parser *parser, struct parse_node *node)
{
    size_t at = lex_skip(&parser->lexer);

    if (node->statement.value)
        return parse_fail(parser, at, "a command has one input; remove one '<'");
    const struct word *word = parse_word(parser, WORD_ARGUMENT, "a variable");

    if (!word)
        return false;
    if (!word->pieces || !word->pieces->expression || word->pieces->next)
        return parse_fail(parser, at,
                          "'<' takes a variable, as in '< $order'; to read a file, use shell "
                          "'COMMAND < FILE'");
    node->statement.value = word->pieces->expression;
    return true;
}

static bool read_arguments(struct flow_parser *parser, struct parse_node *node, struct word *last)
{
    while (!lex_at_line_end(&parser->lexer)) {
        if (lex_take_byte(&parser->lexer, '<')) {
            if (!read_input(parser, node))
                return false;
            continue;
        }
        struct word *word = parse_word(parser, WORD_ARGUMENT, "an argument");

        if (!word)
            return false;
        last->next = word;
        last = word;
    }
    return true;
}

bool parse_run(struct flow_parser *parser, struct parse_node *node)
{
    if (!read_head(parser, node))
        return false;
    size_t at = lex_skip(&parser->lexer);
    struct word *command = parse_word(parser, WORD_ARGUMENT, "a command");

    if (!command)
        return false;
    if (!command->pieces)
        return parse_fail(parser, at, "this command's name is empty; name a program or a worker");
    node->statement.words = command;
    return read_arguments(parser, node, command);
}

bool parse_shell(struct flow_parser *parser, struct parse_node *node)
{
    if (!read_head(parser, node))
        return false;
    size_t at = lex_skip(&parser->lexer);
    bool quoted = lex_is_one_of(lex_peek(&parser->lexer), "'\"");
    struct word *script = parse_word(parser, WORD_SCRIPT, "a script in single quotes");

    if (!script)
        return false;
    if (!quoted && !lex_at_line_end(&parser->lexer) && lex_peek(&parser->lexer) != '<')
        return parse_fail(parser, at,
                          "only this first word would be the script; put all of the script in "
                          "single quotes");
    struct word *shell = parse_word_of(parser, "sh"), *flags = parse_word_of(parser, "-ec");
    struct word *zeroth = parse_word_of(parser, "sh");

    node->statement.words = shell;
    node->statement.label = "shell";
    shell->next = flags;
    flags->next = script;
    script->next = zeroth;
    return read_arguments(parser, node, zeroth);
}

bool parse_sql(struct flow_parser *parser, struct parse_node *node)
{
    struct statement *sql = &node->statement;

    if (!read_head(parser, node))
        return false;
    sql->label = sql->name = parse_name(parser, MENTION_DATABASE);
    if (!sql->name)
        return false;
    if (!lex_is_one_of(lex_peek(&parser->lexer), "'\""))
        return parse_expected(parser, "a statement in quotes");
    sql->text = parse_text(parser, WORD_LITERAL, "a statement");
    return sql->text && parse_with(parser, node);
}

/* Why an undo cannot follow this statement, or NULL. */
static const char *objection_to_undo(const struct parse_node *node)
{
    const struct statement *step = node ? &node->statement : NULL;

    if (step && step->kind == STATEMENT_SEND && !step->acked)
        return "a plain 'send' has no outcome to undo; add 'acked' to it";
    if (!step || !step->type->is_step)
        return "'undo' must come right after a run, shell, ask, sql or acked send; move it there, "
               "or give a long-running scope a 'compensation' block";
    if (step->compensation)
        return "this step already has an 'undo'; for several, put the step in a long-running "
               "scope with a 'compensation' block";
    return NULL;
}

/* What follows an undo's options: a statement that can be an undo, or else a command. */
static bool read_undo_step(struct flow_parser *parser, struct parse_node *node)
{
    static const char *const keywords[] = {"run", "shell", "send", "sql", NULL};

    for (const char *const *keyword = keywords; *keyword; keyword++) {
        if (!lex_take_keyword(&parser->lexer, *keyword))
            continue;
        parser->type = statement_type_find(span_of(*keyword));
        node->keyword = *keyword;
        parse_set_type(node, parser->type);
        return parser->type->parse(parser, node);
    }
    return parse_run(parser, node);
}

bool parse_undo(struct flow_parser *parser, struct parse_node *node)
{
    struct parse_node *step = parser->block->last;
    const char *objection = objection_to_undo(step);

    /* Report nothing if the step before the undo may be a line that could not be read. */
    if (objection && (parser->skipped || (step && step->broken)))
        return false;
    if (objection)
        return parse_fail(parser, parser->start, "%s", objection);
    node = parse_new_node(parser, STATEMENT_COMPENSATION, step);

    struct parse_node *body = parse_new_node(parser, STATEMENT_RUN, node);
    const struct option_group groups[] = {{undo_options, &node->statement},
                                          {policy_options, &body->statement.policy},
                                          {throttle_options, &body->statement.throttle},
                                          {0}};

    parse_set_type(body, statement_type_find(SPAN("run")));
    step->statement.compensation = &node->statement;
    node->statement.body = &body->statement;
    return parse_options(parser, groups) && read_undo_step(parser, body);
}

static const char *base_name(const struct word *command)
{
    const struct word_piece *last = command->pieces;

    while (last->next)
        last = last->next;
    if (last->expression)
        return "run";
    const char *slash = strrchr(last->text.data, '/');

    return slash && slash[1] ? slash + 1 : last->text.data;
}

static void resolve_command(struct flow_parser *parser, struct parse_node *node)
{
    struct statement *run = &node->statement;
    const char *command = parse_word_text(run->words);

    run->worker = command ? parse_find_worker(parser->tree.flow, command) : NULL;
    if (run->worker) {
        run->words = run->words->next;
        run->label = run->words ? parse_word_text(run->words) : NULL;
        if (!run->label || !*run->label)
            run->label = run->worker->name;
        return;
    }
    run->label = base_name(run->words);
    if (span_is(span_of(node->keyword), "undo") && statement_type_find(span_of(command)))
        diagnose_error(&parser->tree.diagnosis, node->at,
                       "an undo is a command, 'shell', 'send' or 'sql', not '%s'; put that in a "
                       "scope's 'compensation' block, or write 'undo run %s' for such a command",
                       command, command);
}

void parse_finish_step(struct flow_parser *parser, struct parse_node *node)
{
    struct statement *step = &node->statement;

    if (step->words && !step->label)
        resolve_command(parser, node);
    if (step->label && step->variable != NO_VARIABLE)
        step->label = parser->tree.flow->variables.items[step->variable];
}
