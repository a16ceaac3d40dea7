/* Explaining an option that stands where the statement takes none, or takes only others. */
#include "flow/language/parse.h"

#include <ctype.h>

static const char *timeout_remedy(enum statement_kind kind)
{
    switch (kind) {
    case STATEMENT_RECEIVE:
    case STATEMENT_LISTEN:
        return "to limit a wait, put it in a 'scope NAME long-running --timeout 2d' block, or in a "
               "'listen' with an 'on delay 2d'; the flow's first 'receive' needs no limit";
    case STATEMENT_SEND:
    case STATEMENT_ASK:
        return "give it to the 'port' line to limit each attempt, or to a 'scope' around this "
               "statement to limit the whole wait";
    case STATEMENT_CALL:
        return "to limit the call, put it in a 'scope NAME long-running --timeout 2d' block";
    default:
        return NULL;
    }
}

/* Gives NULL if there is no more to say than the statement's form. */
static const char *remedy_for(enum statement_kind kind, struct span option)
{
    bool sends = kind == STATEMENT_SEND || kind == STATEMENT_ASK;

    if (span_is(option, "--timeout"))
        return timeout_remedy(kind);
    if (sends && (span_starts(option, SPAN("--retry")) || span_is(option, "--once")))
        return "give it to the 'port' line";
    return NULL;
}

bool parse_explain_option(struct flow_parser *parser, size_t at)
{
    const char *text = parser->lexer.text + at;
    enum statement_kind kind = parser->type->kind;

    if (strncmp(text, "--", 2) != 0 || !isalpha((unsigned char)text[2]))
        return false;
    struct span option = {text, strspn(text, "-abcdefghijklmnopqrstuvwxyz")};
    const char *remedy = remedy_for(kind, option);

    if (kind == STATEMENT_RECEIVE && span_is(option, "--fresh"))
        parse_fail(parser, at, "--fresh is in the wrong place; write it right after 'receive'");
    else if (remedy)
        parse_fail(parser, at, "'%s' has no option '%.*s'; %s", parser->type->keyword,
                   SPAN_ARGS(option), remedy);
    else
        return false;
    return true;
}
