/* Reading a flow line by line, reporting what is wrong, and finding the next line after that. */
#include "flow/language/parse.h"

#include <assert.h>

bool parse_expected(struct flow_parser *parser, const char *what)
{
    struct lexer *lexer = &parser->lexer;
    struct span found = lex_peek_word(lexer);
    const char *usage = parser->type->usage;

    if (found.size == 0)
        return parse_fail(parser, lex_taken_end(lexer),
                          "expected %s before the line ends; the form is: %s", what, usage);
    if (lex_continuation_size(found.data))
        return parse_fail(parser, lexer->at,
                          "blanks follow this backslash; remove them, so that the line continues");
    if (parse_explain_option(parser, lexer->at))
        return false;
    return parse_fail(parser, lexer->at, "expected %s, found '%.*s'; the form is: %s", what,
                      SPAN_ARGS(found), usage);
}

bool parse_unclosed(struct flow_parser *parser, size_t at)
{
    static const char pairs[] = "()[]{}";

    /*
     * A stray quote pairs with the next one, lines away, and leaves the last quote unpaired. So
     * blame the first quote that spans lines.
     */
    if (parser->long_quote)
        at = parser->long_quote;
    char opener = parser->source.text[at];
    const char *pair = strchr(pairs, opener);

    return parse_fail(parser, at, "this %c is never closed; add the %c that ends it", opener,
                      pair ? pair[1] : opener);
}

static bool at_keyword(struct lexer *lexer)
{
    return statement_type_find(lex_peek_word(lexer));
}

static void parse_recover(struct flow_parser *parser)
{
    struct lexer *lexer = &parser->lexer;

    lexer->at = parser->start;
    if (!lex_pass_statement(lexer) || parser->long_quote) {
        /*
         * There is no telling where the statement was meant to end, so go on at the next known
         * keyword.
         */
        lexer->at = parser->start;
        do
            lexer->at += strcspn(lexer->text + lexer->at, "\n");
        while (lex_skip_lines(lexer) && !at_keyword(lexer));
        parser->skipped = true;
    }
    buffer_add(&parser->tree.unread,
               (struct span){lexer->text + parser->start, lexer->at - parser->start});
}

/* People write these words of other languages in place of our keywords. */
static const struct {
    const char *foreign;
    const char *keyword;
} synonyms[] = {
    {"fi", "end"},    {"done", "end"},     {"endif", "end"},   {"elseif", "elif"},
    {"try", "scope"}, {"except", "catch"}, {"raise", "throw"}, {"foreach", "for"},
    {"let", "set"},   {"sleep", "delay"},  {"wait", "delay"},  {"echo", "log"},
    {"print", "log"}, {"exec", "run"},     {"sh", "shell"},    {"exit", "return"},
};

static const struct statement_type *guess_type(struct span written)
{
    struct guess guess = {.written = written};

    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (span_is(written, synonyms[i].foreign))
            return statement_type_find(span_of(synonyms[i].keyword));
    for (const struct statement_type *type = statement_types; type->keyword; type++)
        diagnose_guess(&guess, type->keyword);
    return statement_type_find(span_of(guess.best));
}

/*
 * Reports an unknown keyword, and returns a guess at what was meant, or NULL. Reading on as if the
 * guess were right keeps blocks paired and variables set.
 */
static const struct statement_type *take_unknown(struct flow_parser *parser, struct span name)
{
    struct span word = lex_peek_word(&parser->lexer);
    const char *after = name.data + name.size + strspn(name.data + name.size, " \t");
    bool assigns = name.size > 0 && *after == '=';
    const struct statement_type *type = assigns ? NULL : guess_type(word);
    bool path = span_has(word, '/');
    const char *remedy = "sagabox-flow(5) lists the statements, and 'run' starts a command";

    if (type)
        remedy = arena_printf(parser->arena, "did you mean '%s'?", type->keyword);
    else if (assigns)
        remedy = arena_printf(parser->arena, "write 'set %.*s = ...'", SPAN_ARGS(name));
    else if (path)
        remedy = arena_printf(parser->arena, "write 'run %.*s'", SPAN_ARGS(word));
    if (type || parser->block)
        parse_fail(parser, parser->start, "unknown statement '%.*s'; %s", SPAN_ARGS(word), remedy);
    parser->lexer.at += word.size;
    parser->guessed = true;
    parser->skipped |= !assigns && !path;
    return type;
}

const struct statement_type *parse_take_keyword(struct flow_parser *parser)
{
    struct span name = lex_peek_name(&parser->lexer);
    const struct statement_type *type = statement_type_find(name);

    if (!type)
        return take_unknown(parser, name);
    parser->lexer.at += name.size;
    return type;
}

/* Gives the statement its place in the tree, and reads what follows its keyword. */
static bool read_line(struct flow_parser *parser, const struct statement_type *type)
{
    struct parse_node *node = NULL;

    switch (type->role) {
    case ROLE_STATEMENT:
    case ROLE_BLOCK:
        node = parse_add_statement(parser, type->kind);
        if (type->role == ROLE_BLOCK && !parse_open_block(parser, node))
            return false;
        break;
    case ROLE_CLAUSE:
        node = parse_add_clause(parser, type->kind, type->owner);
        if (!node)
            return false;
        break;
    case ROLE_DECLARATION:
        assert(parser->block);
        if (parser->block->outer)
            parse_fail(parser, parser->start,
                       "a '%s' line cannot stand in a block; move it out of the '%s' of line %zu",
                       type->keyword, parser->block->owner->keyword,
                       parser->block->owner->statement.line);
        break;
    case ROLE_SPECIAL:
        break;
    }
    if (type->parse && !type->parse(parser, node))
        return false;
    return lex_at_line_end(&parser->lexer) || parse_expected(parser, "the end of the line");
}

/*
 * Reports a missing `flow` line. If the text starts with a known statement, a root is made up so
 * that the rest can still be checked.
 */
static void supply_flow_line(struct flow_parser *parser)
{
    diagnose_error(&parser->tree.diagnosis, parser->start,
                   "a flow begins with its name; write 'flow NAME' as the first line");
    parser->abandoned = !parser->type;
    if (parser->abandoned)
        return;
    struct parse_node *root = parse_new_node(parser, STATEMENT_SCOPE, NULL);

    parse_set_type(root, statement_type_find(SPAN("flow")));
    root->statement.scope_kind = SCOPE_LONG_RUNNING;
    root->broken = true;
    parse_open_block(parser, root);
}

static void read_statement(struct flow_parser *parser)
{
    parser->start = parser->lexer.at;
    parser->next_mention = NULL;
    parser->long_quote = 0;
    parser->guessed = false;
    parser->type = parse_take_keyword(parser);
    if (!parser->block && (!parser->type || parser->type->parse != parse_flow))
        supply_flow_line(parser);

    struct parse_node *before = parser->newest;
    bool whole = parser->type && read_line(parser, parser->type);

    if (!whole)
        parse_recover(parser);
    for (struct parse_node *node = before ? before->following : parser->tree.nodes; node;
         node = node->following) {
        node->broken |= !whole || parser->guessed;
        node->statement.end =
            lex_source_saved_offset(&parser->source, lex_taken_end(&parser->lexer));
    }
}

static void read_flow(struct flow_parser *parser)
{
    struct flow *flow = parser->tree.flow;

    flow->statement_count = 2 * parser->source.line_count + 2;
    flow->statements = arena_new(parser->arena, flow->statement_count * sizeof *flow->statements);
    while (lex_skip_lines(&parser->lexer)) {
        read_statement(parser);
        if (parser->abandoned || diagnose_is_full(&parser->tree.diagnosis))
            return;
    }
    if (!parser->block) {
        diagnose_error(&parser->tree.diagnosis, 0,
                       "there is no flow here; write 'flow NAME', then 'receive VAR = TYPE'");
        return;
    }
    parse_close_all(parser);
    for (struct parse_node *node = parser->tree.nodes; node; node = node->following)
        parse_finish_step(parser, node);
    if (!parser->tangled)
        check_flow(&parser->tree);
}

const struct flow *flow_parse(const char *file, struct span source, struct arena *arena,
                              struct buffer *diagnostics)
{
    struct flow_parser parser = {.arena = arena};
    struct parse_tree *tree = &parser.tree;
    size_t at;

    lex_source_load(&parser.source, source, arena);
    parser.lexer.text = parser.source.text;
    *tree = (struct parse_tree){.flow = arena_new(arena, sizeof *tree->flow),
                                .arena = arena,
                                .diagnosis = {.file = file, .source = &parser.source}};

    const char *defect = lex_source_defect(&parser.source, &at);

    if (defect)
        diagnose_error(&tree->diagnosis, at, "%s", defect);
    else
        read_flow(&parser);
    diagnose_finish(&tree->diagnosis, diagnostics);
    buffer_release(&tree->unread);
    return tree->diagnosis.errors ? NULL : tree->flow;
}
