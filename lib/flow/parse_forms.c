/* The statements of the language, and what a first word that is none of them may have meant. */
#include "flow/parse.h"

#include "base/memory.h"

#define STATEMENT(name) .shape = SHAPE_STATEMENT, .kind = STATEMENT_##name
#define BLOCK(name) .shape = SHAPE_BLOCK, .kind = STATEMENT_##name
#define CLAUSE(name, of) .shape = SHAPE_CLAUSE, .kind = STATEMENT_##name, .owner = STATEMENT_##of

static const struct form forms[] = {
    {"flow", "flow NAME [atomic] [--timeout D]", parse_flow, .shape = SHAPE_SPECIAL},
    {"port", "port NAME [DESTINATION] [options]", parse_port, .shape = SHAPE_DECLARATION},
    {"worker", "worker NAME COMMAND...", parse_worker, .shape = SHAPE_DECLARATION},
    {"database", "database NAME URL", parse_database, .shape = SHAPE_DECLARATION},
    {"end", "end", parse_end, .shape = SHAPE_SPECIAL},

    {"set", "set VAR = EXPR", parse_set, STATEMENT(SET)},
    {"run", "run [options] [VAR =] COMMAND ARG... [< $VAR]", parse_run, STATEMENT(RUN)},
    {"shell", "shell [options] [VAR =] 'SCRIPT' ARG... [< $VAR]", parse_shell, STATEMENT(RUN)},
    {"sql", "sql [options] [VAR =] DATABASE 'STATEMENT' [with OBJECT]", parse_sql, STATEMENT(SQL)},
    {"undo", "undo [--in-doubt] [options] COMMAND ARG...", parse_undo, .shape = SHAPE_SPECIAL},

    {"receive", "receive VAR = TYPE [by KEY [= VALUE]] [where EXPR]", parse_receive,
     STATEMENT(RECEIVE)},
    {"send", "send EXPR to PORT [acked] [with OBJECT]", parse_send, STATEMENT(SEND)},
    {"ask", "ask VAR = EXPR to PORT [with OBJECT]", parse_ask, STATEMENT(ASK)},
    {"publish", "publish TYPE EXPR [with OBJECT]", parse_publish, STATEMENT(PUBLISH)},
    {"call", "call [VAR =] FLOW EXPR", parse_call, STATEMENT(CALL)},
    {"start", "start FLOW EXPR", parse_start, STATEMENT(START)},
    {"delay", "delay DURATION, or delay until EXPR", parse_delay, STATEMENT(DELAY)},
    {"listen", "listen", NULL, BLOCK(LISTEN)},
    {"on", "on receive ..., or on delay ...", parse_on, CLAUSE(RECEIVE, LISTEN)},

    {"scope", "scope NAME [atomic | long-running] [options]", parse_scope, BLOCK(SCOPE)},
    {"catch", "catch [FAULT...]", parse_catch, CLAUSE(CATCH, SCOPE)},
    {"compensation", "compensation", NULL, CLAUSE(COMPENSATION, SCOPE)},
    {"compensate", "compensate [NAME]", parse_compensate, STATEMENT(COMPENSATE)},
    {"hold", "hold", NULL, STATEMENT(HOLD)},
    {"throw", "throw [NAME [EXPR]]", parse_throw, STATEMENT(THROW)},

    {"if", "if EXPR", parse_if, BLOCK(IF)},
    {"elif", "elif EXPR", parse_value, CLAUSE(ARM, IF)},
    {"else", "else, or elif EXPR", NULL, CLAUSE(ARM, IF)},
    {"while", "while EXPR", parse_value, BLOCK(WHILE)},
    {"for", "for [-j N] VAR in EXPR", parse_for, BLOCK(FOR)},
    {"parallel", "parallel", NULL, BLOCK(PARALLEL)},
    {"branch", "branch", NULL, CLAUSE(BRANCH, PARALLEL)},

    {"return", "return [EXPR]", parse_return, STATEMENT(RETURN)},
    {"suspend", "suspend EXPR", parse_value, STATEMENT(SUSPEND)},
    {"terminate", "terminate EXPR", parse_value, STATEMENT(TERMINATE)},
    {"log", "log EXPR", parse_value, STATEMENT(LOG)},
};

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

const struct form *parse_find_form(struct span keyword)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (span_is(keyword, forms[i].keyword))
            return &forms[i];
    return NULL;
}

static const struct form *guess_form(struct span written)
{
    struct guess guess = {.written = written};

    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if (span_is(written, habits[i].foreign))
            return parse_find_form(span_of(habits[i].keyword));
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        diagnose_guess(&guess, forms[i].keyword);
    return parse_find_form(span_of(guess.best));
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
    const struct form *form = parse_find_form(name);

    if (!form)
        return take_unknown(parser, name);
    parser->lexer.at += name.size;
    return form;
}
