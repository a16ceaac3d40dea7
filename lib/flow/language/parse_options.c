/* Options, by the same tables as on a command line. */
#include "flow/language/parse.h"

/* The row for "--name" or "-n", as a group of its own. It has no row if there is none. */
static struct option_group find_option(const struct option_group *groups, struct span written)
{
    for (; groups->rows; groups++)
        for (const struct option_row *row = groups->rows; row->name; row++)
            if (written.data[1] == '-' ? span_is(span_after(written, 2), row->name)
                                       : written.size == 2 && written.data[1] == row->letter)
                return (struct option_group){row, groups->values};
    return (struct option_group){0};
}

static bool report_unknown(struct parser *parser, const struct option_group *groups,
                           struct span written)
{
    struct guess guess = {.written = span_after(written, strspn(written.data, "-"))};
    const char *known = "its options are";

    for (; groups->rows; groups++) {
        for (const struct option_row *row = groups->rows; row->name; row++) {
            diagnose_guess(&guess, row->name);
            known = arena_printf(parser->arena, "%s --%s", known, row->name);
        }
    }
    return parse_fail(parser, parser->lexer.at, "'%s' has no option '%.*s'; %s",
                      parser->form->keyword, SPAN_ARGS(written),
                      diagnose_guess_remedy(&guess, "--", known, parser->arena));
}

static bool read_option(struct parser *parser, const struct option_group *groups)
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

bool parse_options(struct parser *parser, const struct option_group *groups)
{
    while (lex_peek(&parser->lexer) == '-')
        if (!read_option(parser, groups))
            return false;
    return true;
}

bool parse_policy(struct parser *parser, struct node *node)
{
    const struct option_group groups[] = {{policy_options, &node->statement.policy}, {0}};

    return parse_options(parser, groups);
}
