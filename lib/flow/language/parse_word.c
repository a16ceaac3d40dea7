/*
 * What statements are made of: expressions, variables, and words that are quoted as in sh. What a
 * shell would act on in a word is refused, and never quietly taken as text.
 */
#include "flow/language/parse.h"

size_t parse_new_slot(struct flow_parser *parser, const char *name)
{
    struct words *variables = &parser->tree.flow->variables;

    words_add(variables, name, parser->arena);
    return variables->count - 1;
}

static size_t slot_of(struct flow_parser *parser, struct span name)
{
    const struct words *variables = &parser->tree.flow->variables;

    for (size_t slot = 0; slot < variables->count; slot++)
        if (span_is(name, variables->items[slot]))
            return slot;
    return parse_new_slot(parser, arena_text(parser->arena, name));
}

static bool read_variable(void *context, struct span name, size_t offset, size_t *slot,
                          struct error *error)
{
    struct flow_parser *parser = context;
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
    parse_mention(parser, MENTION_VARIABLE, parser->tree.flow->variables.items[*slot], offset)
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
static void mention_delivered(struct flow_parser *parser, size_t at)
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

/* An expression reads ` --timeout` as two minus signs, and then fails at the word after them. */
static bool is_option_name(const struct flow_parser *parser, size_t at)
{
    const char *text = parser->lexer.text;

    return at >= 3 && strncmp(text + at - 3, " --", 3) == 0 && text[at] >= 'a' && text[at] <= 'z';
}

/*
 * A bracket that is left open makes the expression fail on some later line, so the bracket is
 * reported instead of that line.
 */
static void report_expression(struct flow_parser *parser, size_t start, const struct error *error)
{
    struct lexer scan = {.text = parser->lexer.text, .at = start};
    size_t at = parser->lexer.at;

    if (!lex_pass_statement(&scan) &&
        lex_source_line(&parser->source, scan.at) < lex_source_line(&parser->source, at))
        parse_unclosed(parser, scan.at);
    else if (!is_option_name(parser, at))
        parse_fail(parser, at, "%s", error->text);
    else if (!parse_explain_option(parser, at - 2))
        parse_fail(parser, at - 2,
                   "an option cannot stand in or after an expression; the form is: %s",
                   parser->type->usage);
}

/* Parses an expression from the cursor, and not past `limit`. */
static const struct expression *parse_expression_before(struct flow_parser *parser,
                                                        enum expression_role role, size_t limit)
{
    enum statement_kind kind = parser->newest->statement.kind;
    const struct expression_syntax syntax = {
        .sequence =
            (kind == STATEMENT_SET || kind == STATEMENT_SEND || kind == STATEMENT_PUBLISH) &&
            role == EXPRESSION_VALUE && !check_enclosing(&parser->newest->statement).atomic,
        .subject = role != EXPRESSION_VALUE,
        .delivered = role == EXPRESSION_VALUE &&
                     check_enclosing(&parser->newest->statement).compensation != NULL,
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

bool parse_expression(struct flow_parser *parser, enum expression_role role,
                      const struct expression **expression)
{
    if (lex_at_line_end(&parser->lexer))
        return parse_expected(parser, "an expression");
    *expression = parse_expression_before(parser, role, parser->source.size);
    if (*expression && role != EXPRESSION_KEY && lex_peek(&parser->lexer) == '=')
        return parse_fail(parser, parser->lexer.at, "'=' does not compare; write '=='");
    return *expression != NULL;
}

bool parse_value(struct flow_parser *parser, struct parse_node *node)
{
    return parse_expression(parser, EXPRESSION_VALUE, &node->statement.value);
}

bool parse_keyword(struct flow_parser *parser, const char *keyword)
{
    return lex_take_keyword(&parser->lexer, keyword) ||
           parse_expected(parser, arena_printf(parser->arena, "'%s'", keyword));
}

bool parse_variable(struct flow_parser *parser, struct parse_node *node)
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

bool parse_assignment(struct flow_parser *parser, struct parse_node *node)
{
    return parse_variable(parser, node) &&
           (lex_take_byte(&parser->lexer, '=') || parse_expected(parser, "'='"));
}

bool parse_optional_assignment(struct flow_parser *parser, struct parse_node *node)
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

struct word_reader {
    struct flow_parser *parser;
    struct lexer *lexer;
    enum word_role role;
    size_t start;
    struct buffer text; /* since the last expression */
    const struct word_piece **next_piece;
};

static void add_piece(struct word_reader *reader, struct word_piece piece)
{
    struct word_piece *copy = arena_take(reader->parser->arena, sizeof *copy);

    *copy = piece;
    *reader->next_piece = copy;
    reader->next_piece = &copy->next;
}

static void end_text(struct word_reader *reader)
{
    if (reader->text.size > 0)
        add_piece(reader, (struct word_piece){.text = arena_copy(reader->parser->arena,
                                                                 buffer_span(&reader->text))});
    reader->text.size = 0;
}

static bool take_text(struct word_reader *reader, size_t skipped, size_t size)
{
    struct lexer *lexer = reader->lexer;

    buffer_add(&reader->text, (struct span){lexer->text + lexer->at + skipped, size});
    lexer->at += skipped + size;
    return true;
}

static bool ends_word(const struct word_reader *reader, char byte)
{
    return lex_ends_word(byte) || (reader->role != WORD_SETTING && lex_is_one_of(byte, "|;&<>"));
}

static bool take_expression(struct word_reader *reader, size_t limit)
{
    const struct expression *expression =
        parse_expression_before(reader->parser, EXPRESSION_VALUE, limit);

    end_text(reader);
    add_piece(reader, (struct word_piece){.expression = expression});
    return expression != NULL;
}

/* ${EXPR} */
static bool take_braced(struct word_reader *reader)
{
    struct lexer *lexer = reader->lexer;
    size_t brace = lexer->at + 1, size = lex_group_size(lexer->text + brace);

    if (size == 0)
        return parse_unclosed(reader->parser, brace);
    lexer->at = brace + 1;
    lex_skip_lines(lexer);
    if (!take_expression(reader, brace + size))
        return false;
    lex_skip_lines(lexer);
    return lex_take_byte(lexer, '}') || parse_expected(reader->parser, "'}'");
}

/*
 * Takes a path such as $a.b. It must be the whole word, since inside a longer word it would be
 * unclear where the path ends.
 */
static bool take_path(struct word_reader *reader, bool quoted)
{
    struct lexer *lexer = reader->lexer;
    size_t at = lexer->at;
    struct span path = {lexer->text + at, lex_path_size(lexer->text + at, quoted)};
    const char *after = path.data + path.size;

    if (at != reader->start + quoted || (quoted && *after != '"') ||
        !ends_word(reader, after[quoted]))
        return parse_fail(reader->parser, at,
                          "%.*s is only part of this word; write ${%.*s} to expand it here, or "
                          "\\$ for a dollar sign",
                          SPAN_ARGS(path), SPAN_ARGS(path));
    return take_expression(reader, at + path.size) &&
           (lexer->at == at + path.size || parse_expected(reader->parser, "the end of the word"));
}

static bool refuse_shell(const struct word_reader *reader, const char *what)
{
    return parse_fail(reader->parser, reader->lexer->at, "%s means nothing here; %s", what,
                      reader->role == WORD_ARGUMENT
                          ? "use shell 'SCRIPT' for that, or put it in single quotes"
                          : "put the whole word in single quotes");
}

/* A character that is special both in double quotes and outside them, or else a plain one. */
static bool take_character(struct word_reader *reader, bool quoted)
{
    const char *next = reader->lexer->text + reader->lexer->at;

    if (*next == '`' || (*next == '$' && next[1] == '('))
        return refuse_shell(reader, "a shell's command substitution");
    if (*next == '\\' && next[1] == '\n')
        return take_text(reader, 2, 0);
    if (!quoted && lex_continuation_size(next))
        return parse_expected(reader->parser, "a word");
    if (*next == '\\' && next[1] && (!quoted || lex_is_one_of(next[1], "$`\"\\")))
        return take_text(reader, 1, 1);
    if (*next != '$' || (next[1] != '{' && lex_identifier_size(next + 1) == 0))
        return take_text(reader, 0, 1);
    if (reader->role == WORD_ARGUMENT)
        return next[1] == '{' ? take_braced(reader) : take_path(reader, quoted);
    return parse_fail(reader->parser, reader->lexer->at, "%s",
                      reader->role == WORD_SCRIPT
                          ? "data is never pasted into a script; put the script in single "
                            "quotes, and pass values after it, to be read as \"$1\", \"$2\""
                          : "variables do not expand here; put a dollar sign in single quotes");
}

static bool take_quoted(struct word_reader *reader)
{
    struct lexer *lexer = reader->lexer;
    size_t open = lexer->at++;
    char quote = lexer->text[open];

    while (lexer->text[lexer->at] != quote) {
        if (lexer->text[lexer->at] == '\0')
            return parse_unclosed(reader->parser, open);
        if (lexer->text[lexer->at] == '\n' && !reader->parser->long_quote)
            reader->parser->long_quote = open;
        if (!(quote == '\'' ? take_text(reader, 0, 1) : take_character(reader, true)))
            return false;
    }
    lexer->at++;
    return true;
}

static bool take_part(struct word_reader *reader)
{
    const char *next = reader->lexer->text + reader->lexer->at;

    if (lex_is_one_of(*next, "'\""))
        return take_quoted(reader);
    if (reader->role != WORD_SETTING || *next != '{')
        return take_character(reader, false);
    size_t size = next[1] == '{' ? 2 : lex_group_size(next);

    return size ? take_text(reader, 0, size) : parse_unclosed(reader->parser, reader->lexer->at);
}

struct word *parse_word(struct flow_parser *parser, enum word_role role, const char *what)
{
    struct lexer *lexer = &parser->lexer;
    struct word *word = arena_new(parser->arena, sizeof *word);
    struct word_reader reader = {parser, lexer, role, lex_skip(lexer), .next_piece = &word->pieces};
    char first = lexer->text[lexer->at];
    bool good = true;

    if (lex_is_one_of(first, "|;&>"))
        good = refuse_shell(&reader, arena_printf(parser->arena, "an unquoted '%c'", first));
    else if (ends_word(&reader, first))
        good = parse_expected(parser, what);
    while (good && !ends_word(&reader, lexer->text[lexer->at]))
        good = take_part(&reader);
    end_text(&reader);
    buffer_release(&reader.text);
    return good ? word : NULL;
}

const char *parse_word_text(const struct word *word)
{
    if (!word->pieces)
        return "";
    return word->pieces->next ? NULL : word->pieces->text.data;
}

const char *parse_text(struct flow_parser *parser, enum word_role role, const char *what)
{
    const struct word *word = parse_word(parser, role, what);

    return word ? parse_word_text(word) : NULL;
}

struct word *parse_word_of(struct flow_parser *parser, const char *text)
{
    struct word *word = arena_new(parser->arena, sizeof *word);
    struct word_piece *piece = arena_new(parser->arena, sizeof *piece);

    piece->text = span_of(text);
    word->pieces = piece;
    return word;
}
