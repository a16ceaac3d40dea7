/* A statement's first word, and what one that is no keyword may have meant. */
#include "flow/language/parse.h"

#include "base/memory.h"

/* What other languages call them. */
static const struct {
    const char *foreign;
    const char *keyword;
} habits[] = {
    {"fi", "end"},    {"done", "end"},     {"endif", "end"},   {"elseif", "elif"},
    {"try", "scope"}, {"except", "catch"}, {"raise", "throw"}, {"foreach", "for"},
    {"let", "set"},   {"sleep", "delay"},  {"wait", "delay"},  {"echo", "log"},
    {"print", "log"}, {"exec", "run"},     {"sh", "shell"},    {"exit", "return"},
};

static const struct form *guess_form(struct span written)
{
    struct guess guess = {.written = written};

    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if (span_is(written, habits[i].foreign))
            return form_find(span_of(habits[i].keyword));
    for (const struct form *form = forms; form->keyword; form++)
        diagnose_guess(&guess, form->keyword);
    return form_find(span_of(guess.best));
}

/* Reading on as if the guess were right keeps blocks paired and variables set. */
static const struct form *take_unknown(struct parser *parser, struct span name)
{
    struct span word = lex_peek_word(&parser->lexer);
    const char *after = name.data + name.size + strspn(name.data + name.size, " \t");
    bool assigns = name.size > 0 && *after == '=';
    const struct form *form = assigns ? NULL : guess_form(word);
    bool path = span_has(word, '/');
    const char *remedy = "sagabox-flow(5) lists the statements, and 'run' starts a command";

    if (form)
        remedy = arena_printf(parser->arena, "did you mean '%s'?", form->keyword);
    else if (assigns)
        remedy = arena_printf(parser->arena, "write 'set %.*s = ...'", SPAN_ARGS(name));
    else if (path)
        remedy = arena_printf(parser->arena, "write 'run %.*s'", SPAN_ARGS(word));
    if (form || parser->block)
        parse_fail(parser, parser->start, "unknown statement '%.*s'; %s", SPAN_ARGS(word), remedy);
    parser->lexer.at += word.size;
    parser->guessed = true;
    parser->skipped |= !assigns && !path;
    return form;
}

const struct form *parse_take_form(struct parser *parser)
{
    struct span name = lex_peek_name(&parser->lexer);
    const struct form *form = form_find(name);

    if (!form)
        return take_unknown(parser, name);
    parser->lexer.at += name.size;
    return form;
}
