/* Steps: run, shell and sql, and the undo that may follow one. */
#include "flow/language/parse.h"

static const struct option_row undo_options[] = {
    {.name = "in-doubt", .kind = OPTION_FLAG, .offset = offsetof(struct statement, in_doubt)},
    {0},
};

/* [options] [VAR =], with options after the variable too: they are still before the command. */
static bool read_head(struct parser *parser, struct node *node)
{
    return parse_policy(parser, node) && parse_optional_assignment(parser, node) &&
           parse_policy(parser, node);
}

static bool read_input(struct parser *parser, struct node *node)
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

static bool read_arguments(struct parser *parser, struct node *node, struct word *last)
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

bool parse_run(struct parser *parser, struct node *node)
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

bool parse_shell(struct parser *parser, struct node *node)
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

bool parse_sql(struct parser *parser, struct node *node)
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
static const char *objection_to_undo(const struct node *node)
{
    const struct statement *step = node ? &node->statement : NULL;

    if (step && step->kind == STATEMENT_SEND && !step->acked)
        return "a plain 'send' has no outcome to undo; add 'acked' to it";
    if (!step || !step->form->is_step)
        return "'undo' must come right after a run, shell, ask, sql or acked send; move it there, "
               "or give a long-running scope a 'compensation' block";
    if (step->compensation)
        return "this step already has an 'undo'; for several, put the step in a long-running "
               "scope with a 'compensation' block";
    return NULL;
}

/* What follows an undo's options: a statement that can be an undo, or else a command. */
static bool read_undo_step(struct parser *parser, struct node *node)
{
    static const char *const keywords[] = {"run", "shell", "send", "sql", NULL};

    for (const char *const *keyword = keywords; *keyword; keyword++) {
        if (!lex_take_keyword(&parser->lexer, *keyword))
            continue;
        parser->form = form_find(span_of(*keyword));
        node->keyword = *keyword;
        parse_set_form(node, parser->form);
        return parser->form->parse(parser, node);
    }
    return parse_run(parser, node);
}

bool parse_undo(struct parser *parser, struct node *node)
{
    struct node *step = parser->block->last;
    const char *objection = objection_to_undo(step);

    /* What it follows may be a line that could not be read. */
    if (objection && (parser->skipped || (step && step->broken)))
        return false;
    if (objection)
        return parse_fail(parser, parser->start, "%s", objection);
    node = parse_new_node(parser, STATEMENT_COMPENSATION, step);

    struct node *body = parse_new_node(parser, STATEMENT_RUN, node);
    const struct option_group groups[] = {
        {undo_options, &node->statement}, {policy_options, &body->statement.policy}, {0}};

    parse_set_form(body, form_find(SPAN("run")));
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

static void resolve_command(struct parser *parser, struct node *node)
{
    struct statement *run = &node->statement;
    const char *command = parse_word_text(run->words);

    run->worker = command ? parse_find_worker(parser->draft.flow, command) : NULL;
    if (run->worker) {
        run->words = run->words->next;
        run->label = run->words ? parse_word_text(run->words) : NULL;
        if (!run->label || !*run->label)
            run->label = run->worker->name;
        return;
    }
    run->label = base_name(run->words);
    if (span_is(span_of(node->keyword), "undo") && form_find(span_of(command)))
        diagnose_error(&parser->draft.diagnosis, node->at,
                       "an undo is a command, 'shell', 'send' or 'sql', not '%s'; put that in a "
                       "scope's 'compensation' block, or write 'undo run %s' for such a command",
                       command, command);
}

void parse_finish_step(struct parser *parser, struct node *node)
{
    struct statement *step = &node->statement;

    if (step->words && !step->label)
        resolve_command(parser, node);
    if (step->label && step->variable != NO_VARIABLE)
        step->label = parser->draft.flow->variables.items[step->variable];
}
