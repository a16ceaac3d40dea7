/* The parser's errors, and how it finds its feet after one. */
#include "flow/language/parse.h"

bool parse_fail(struct parser *parser, size_t at, const char *format, ...)
{
    va_list arguments;

    if (parser->guessed)
        return false;
    va_start(arguments, format);
    diagnose_verror(&parser->draft.diagnosis, at, format, arguments);
    va_end(arguments);
    return false;
}

bool parse_expected(struct parser *parser, const char *what)
{
    struct lexer *lexer = &parser->lexer;
    struct span found = lex_peek_word(lexer);
    const char *usage = parser->form->usage;

    if (found.size == 0)
        return parse_fail(parser, lex_taken_end(lexer),
                          "expected %s before the line ends; the form is: %s", what, usage);
    if (lex_continuation_size(found.data))
        return parse_fail(parser, lexer->at,
                          "blanks follow this backslash; remove them, so that the line continues");
    return parse_fail(parser, lexer->at, "expected %s, found '%.*s'; the form is: %s", what,
                      SPAN_ARGS(found), usage);
}

bool parse_unclosed(struct parser *parser, size_t at)
{
    static const char pairs[] = "()[]{}";

    /* A stray quote pairs with the next one, lines away, and leaves the last of all unpaired. */
    if (parser->long_quote)
        at = parser->long_quote;
    char opener = parser->source.text[at];
    const char *pair = strchr(pairs, opener);

    return parse_fail(parser, at, "this %c is never closed; add the %c that ends it", opener,
                      pair ? pair[1] : opener);
}

static bool at_keyword(struct lexer *lexer)
{
    return form_find(lex_peek_word(lexer));
}

void parse_recover(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;

    lexer->at = parser->start;
    if (!lex_pass_statement(lexer) || parser->long_quote) {
        /* There is no telling where it was meant to end, so go on at the next known statement. */
        lexer->at = parser->start;
        do
            lexer->at += strcspn(lexer->text + lexer->at, "\n");
        while (lex_skip_lines(lexer) && !at_keyword(lexer));
        parser->skipped = true;
    }
    buffer_add(&parser->draft.unread,
               (struct span){lexer->text + parser->start, lexer->at - parser->start});
}
