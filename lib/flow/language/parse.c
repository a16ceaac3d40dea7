#include "flow/language/parse.h"

#include "flow/language/check.h"

#include <assert.h>

/* Gives the statement its place in the tree, and reads what follows its keyword. */
static bool read_form(struct parser *parser, const struct form *form)
{
    struct node *node = NULL;

    switch (form->shape) {
    case SHAPE_STATEMENT:
    case SHAPE_BLOCK:
        node = parse_add_statement(parser, form->kind);
        if (form->shape == SHAPE_BLOCK && !parse_open_block(parser, node))
            return false;
        break;
    case SHAPE_CLAUSE:
        node = parse_add_clause(parser, form->kind, form->owner);
        if (!node)
            return false;
        break;
    case SHAPE_DECLARATION:
        assert(parser->block);
        if (parser->block->outer)
            parse_fail(parser, parser->start,
                       "a '%s' line cannot stand in a block; move it out of the '%s' of line %zu",
                       form->keyword, parser->block->owner->keyword,
                       parser->block->owner->statement.line);
        break;
    case SHAPE_SPECIAL:
        break;
    }
    if (form->parse && !form->parse(parser, node))
        return false;
    return lex_at_line_end(&parser->lexer) || parse_expected(parser, "the end of the line");
}

/* Without its `flow` line, a text that starts with a statement is still worth reading on. */
static void supply_flow_line(struct parser *parser)
{
    diagnose_error(&parser->draft.diagnosis, parser->start,
                   "a flow begins with its name; write 'flow NAME' as the first line");
    parser->abandoned = !parser->form;
    if (parser->abandoned)
        return;
    struct node *root = parse_new_node(parser, STATEMENT_SCOPE, NULL);

    parse_set_form(root, form_find(SPAN("flow")));
    root->statement.scope_kind = SCOPE_LONG_RUNNING;
    root->broken = true;
    parse_open_block(parser, root);
}

static void read_statement(struct parser *parser)
{
    parser->start = parser->lexer.at;
    parser->next_mention = NULL;
    parser->long_quote = 0;
    parser->guessed = false;
    parser->form = parse_take_form(parser);
    if (!parser->block && (!parser->form || parser->form->parse != parse_flow))
        supply_flow_line(parser);

    struct node *before = parser->newest;
    bool whole = parser->form && read_form(parser, parser->form);

    if (!whole)
        parse_recover(parser);
    for (struct node *node = before ? before->following : parser->draft.nodes; node;
         node = node->following) {
        node->broken |= !whole || parser->guessed;
        node->statement.end =
            lex_source_saved_offset(&parser->source, lex_taken_end(&parser->lexer));
    }
}

static void read_flow(struct parser *parser)
{
    struct flow *flow = parser->draft.flow;

    flow->statement_count = 2 * parser->source.line_count + 2;
    flow->statements = arena_new(parser->arena, flow->statement_count * sizeof *flow->statements);
    while (lex_skip_lines(&parser->lexer)) {
        read_statement(parser);
        if (parser->abandoned || diagnose_is_full(&parser->draft.diagnosis))
            return;
    }
    if (!parser->block) {
        diagnose_error(&parser->draft.diagnosis, 0,
                       "there is no flow here; write 'flow NAME', then 'receive VAR = TYPE'");
        return;
    }
    parse_close_all(parser);
    for (struct node *node = parser->draft.nodes; node; node = node->following)
        parse_finish_step(parser, node);
    if (!parser->tangled)
        check_flow(&parser->draft);
}

const struct flow *flow_parse(const char *file, struct span source, struct arena *arena,
                              struct buffer *diagnostics)
{
    struct parser parser = {.arena = arena};
    struct flow_draft *draft = &parser.draft;
    size_t at;

    lex_source_load(&parser.source, source, arena);
    parser.lexer.text = parser.source.text;
    *draft = (struct flow_draft){.flow = arena_new(arena, sizeof *draft->flow),
                                 .arena = arena,
                                 .diagnosis = {.file = file, .source = &parser.source}};

    const char *defect = lex_source_defect(&parser.source, &at);

    if (defect)
        diagnose_error(&draft->diagnosis, at, "%s", defect);
    else
        read_flow(&parser);
    diagnose_finish(&draft->diagnosis, diagnostics);
    buffer_release(&draft->unread);
    return draft->diagnosis.errors ? NULL : draft->flow;
}
