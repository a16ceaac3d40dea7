/* Words, quoted as in sh. What a shell would act on is refused, never quietly taken as text. */
#include "flow/language/parse.h"

struct reading {
    struct parser *parser;
    struct lexer *lexer;
    enum word_role role;
    size_t start;
    struct buffer text; /* since the last expression */
    const struct word_piece **next_piece;
};

static void add_piece(struct reading *reading, struct word_piece piece)
{
    struct word_piece *copy = arena_take(reading->parser->arena, sizeof *copy);

    *copy = piece;
    *reading->next_piece = copy;
    reading->next_piece = &copy->next;
}

static void end_text(struct reading *reading)
{
    if (reading->text.size > 0)
        add_piece(reading, (struct word_piece){.text = arena_copy(reading->parser->arena,
                                                                  buffer_span(&reading->text))});
    reading->text.size = 0;
}

static bool take_text(struct reading *reading, size_t skipped, size_t size)
{
    struct lexer *lexer = reading->lexer;

    buffer_add(&reading->text, (struct span){lexer->text + lexer->at + skipped, size});
    lexer->at += skipped + size;
    return true;
}

static bool ends_word(const struct reading *reading, char byte)
{
    return lex_ends_word(byte) || (reading->role != WORD_SETTING && lex_is_one_of(byte, "|;&<>"));
}

static bool take_expression(struct reading *reading, size_t limit)
{
    const struct expression *expression =
        parse_expression_before(reading->parser, EXPRESSION_VALUE, limit);

    end_text(reading);
    add_piece(reading, (struct word_piece){.expression = expression});
    return expression != NULL;
}

/* ${EXPR} */
static bool take_braced(struct reading *reading)
{
    struct lexer *lexer = reading->lexer;
    size_t brace = lexer->at + 1, size = lex_group_size(lexer->text + brace);

    if (size == 0)
        return parse_unclosed(reading->parser, brace);
    lexer->at = brace + 1;
    lex_skip_lines(lexer);
    if (!take_expression(reading, brace + size))
        return false;
    lex_skip_lines(lexer);
    return lex_take_byte(lexer, '}') || parse_expected(reading->parser, "'}'");
}

/* $a.b, which must be all of its word: where it would end in a longer one is anybody's guess. */
static bool take_path(struct reading *reading, bool quoted)
{
    struct lexer *lexer = reading->lexer;
    size_t at = lexer->at;
    struct span path = {lexer->text + at, lex_path_size(lexer->text + at, quoted)};
    const char *after = path.data + path.size;

    if (at != reading->start + quoted || (quoted && *after != '"') ||
        !ends_word(reading, after[quoted]))
        return parse_fail(reading->parser, at,
                          "%.*s is only part of this word; write ${%.*s} to expand it here, or "
                          "\\$ for a dollar sign",
                          SPAN_ARGS(path), SPAN_ARGS(path));
    return take_expression(reading, at + path.size) &&
           (lexer->at == at + path.size || parse_expected(reading->parser, "the end of the word"));
}

static bool refuse_shell(const struct reading *reading, const char *what)
{
    return parse_fail(reading->parser, reading->lexer->at, "%s means nothing here; %s", what,
                      reading->role == WORD_ARGUMENT
                          ? "use shell 'SCRIPT' for that, or put it in single quotes"
                          : "put the whole word in single quotes");
}

/* A character that is special both in double quotes and outside them, or else a plain one. */
static bool take_character(struct reading *reading, bool quoted)
{
    const char *next = reading->lexer->text + reading->lexer->at;

    if (*next == '`' || (*next == '$' && next[1] == '('))
        return refuse_shell(reading, "a shell's command substitution");
    if (*next == '\\' && next[1] == '\n')
        return take_text(reading, 2, 0);
    if (!quoted && lex_continuation_size(next))
        return parse_expected(reading->parser, "a word");
    if (*next == '\\' && next[1] && (!quoted || lex_is_one_of(next[1], "$`\"\\")))
        return take_text(reading, 1, 1);
    if (*next != '$' || (next[1] != '{' && lex_identifier_size(next + 1) == 0))
        return take_text(reading, 0, 1);
    if (reading->role == WORD_ARGUMENT)
        return next[1] == '{' ? take_braced(reading) : take_path(reading, quoted);
    return parse_fail(reading->parser, reading->lexer->at, "%s",
                      reading->role == WORD_SCRIPT
                          ? "data is never pasted into a script; put the script in single "
                            "quotes, and pass values after it, to be read as \"$1\", \"$2\""
                          : "variables do not expand here; put a dollar sign in single quotes");
}

static bool take_quoted(struct reading *reading)
{
    struct lexer *lexer = reading->lexer;
    size_t open = lexer->at++;
    char quote = lexer->text[open];

    while (lexer->text[lexer->at] != quote) {
        if (lexer->text[lexer->at] == '\0')
            return parse_unclosed(reading->parser, open);
        if (lexer->text[lexer->at] == '\n' && !reading->parser->long_quote)
            reading->parser->long_quote = open;
        if (!(quote == '\'' ? take_text(reading, 0, 1) : take_character(reading, true)))
            return false;
    }
    lexer->at++;
    return true;
}

static bool take_part(struct reading *reading)
{
    const char *next = reading->lexer->text + reading->lexer->at;

    if (lex_is_one_of(*next, "'\""))
        return take_quoted(reading);
    if (reading->role != WORD_SETTING || *next != '{')
        return take_character(reading, false);
    size_t size = next[1] == '{' ? 2 : lex_group_size(next);

    return size ? take_text(reading, 0, size) : parse_unclosed(reading->parser, reading->lexer->at);
}

struct word *parse_word(struct parser *parser, enum word_role role, const char *what)
{
    struct lexer *lexer = &parser->lexer;
    struct word *word = arena_new(parser->arena, sizeof *word);
    struct reading reading = {parser, lexer, role, lex_skip(lexer), .next_piece = &word->pieces};
    char first = lexer->text[lexer->at];
    bool good = true;

    if (lex_is_one_of(first, "|;&>"))
        good = refuse_shell(&reading, arena_printf(parser->arena, "an unquoted '%c'", first));
    else if (ends_word(&reading, first))
        good = parse_expected(parser, what);
    while (good && !ends_word(&reading, lexer->text[lexer->at]))
        good = take_part(&reading);
    end_text(&reading);
    buffer_release(&reading.text);
    return good ? word : NULL;
}

const char *parse_word_text(const struct word *word)
{
    if (!word->pieces)
        return "";
    return word->pieces->next ? NULL : word->pieces->text.data;
}

const char *parse_text(struct parser *parser, enum word_role role, const char *what)
{
    const struct word *word = parse_word(parser, role, what);

    return word ? parse_word_text(word) : NULL;
}

struct word *parse_word_of(struct parser *parser, const char *text)
{
    struct word *word = arena_new(parser->arena, sizeof *word);
    struct word_piece *piece = arena_new(parser->arena, sizeof *piece);

    piece->text = span_of(text);
    word->pieces = piece;
    return word;
}
