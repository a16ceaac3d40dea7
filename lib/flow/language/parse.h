/*
 * The parser's parts. A statement is a row of the table in form.c, and a function that reads
 * what follows its keyword. A function that gives false or NULL has reported why, and the rest of
 * that statement is passed over. All that they make is in the draft's arena.
 */
#pragma once

#include "flow/language/diagnose_guess.h"
#include "flow/language/form.h"
#include "flow/language/lex.h"
#include "flow/language/parse_draft.h"

/* A statement whose `end` is still to come. The outermost is the flow. */
struct block {
    struct node *owner;
    struct node *part; /* gets the next statement: the owner, or its latest clause */
    struct node *last; /* the latest statement of that part */
    struct node *last_clause;
    int64_t depth;
    struct block *outer;
};

struct parser {
    struct flow_draft draft;
    struct arena *arena;
    struct lex_source source;
    struct lexer lexer;
    struct block *block;
    struct node *newest;

    /* About the statement that is being read. */
    const struct form *form;
    size_t start;
    const struct mention **next_mention;
    size_t long_quote; /* where its first quote that spans lines opens, or 0 */
    bool guessed;      /* its keyword is a guess, so further errors in it may be false */

    const struct node *misclosed; /* by its indentation, this block took an outer one's `end` */
    bool skipped;                 /* a line of unknown meaning may have opened or closed a block */
    bool tangled;                 /* the nesting is in doubt, so checks would mislead */
    bool ended;                   /* the flow's own compensation block has had its `end` */
    bool abandoned;
};

/* parse_report.c. Those that give a bool give false. */
PRINTF(3, 4) bool parse_fail(struct parser *parser, size_t at, const char *format, ...);
bool parse_expected(struct parser *parser, const char *what);
bool parse_unclosed(struct parser *parser, size_t at);
void parse_recover(struct parser *parser);

/* parse_keyword.c */
const struct form *parse_take_form(struct parser *parser);

/* parse_tree.c */
struct node *parse_new_node(struct parser *parser, enum statement_kind kind,
                            const struct node *parent);
void parse_set_form(struct node *node, const struct form *form); /* once its line has told more */
struct mention *parse_mention(struct parser *parser, enum mention_kind kind, const char *name,
                              size_t at);
struct node *parse_add_statement(struct parser *parser, enum statement_kind kind);
bool parse_open_block(struct parser *parser, struct node *owner);
struct node *parse_add_clause(struct parser *parser, enum statement_kind kind,
                              enum statement_kind owner);
void parse_close_all(struct parser *parser);

/* parse_value.c */
enum expression_role {
    EXPRESSION_VALUE, /* about variables */
    EXPRESSION_KEY,   /* about the message at hand */
    EXPRESSION_WHERE, /* about both */
};

/* From the cursor, and not past `limit`. */
const struct expression *parse_expression_before(struct parser *parser, enum expression_role role,
                                                 size_t limit);
bool parse_expression(struct parser *parser, enum expression_role role,
                      const struct expression **expression);
bool parse_value(struct parser *parser, struct node *node);
bool parse_keyword(struct parser *parser, const char *keyword);
bool parse_variable(struct parser *parser, struct node *node);
bool parse_assignment(struct parser *parser, struct node *node);          /* VAR = */
bool parse_optional_assignment(struct parser *parser, struct node *node); /* [VAR =] */
size_t parse_new_slot(struct parser *parser, const char *name);

/* parse_word.c */
enum word_role {
    WORD_ARGUMENT, /* expands */
    WORD_LITERAL,
    WORD_SCRIPT,  /* literal too, with its own advice */
    WORD_SETTING, /* literal, and {…} is kept as it is written */
};

/* `what` names it where it is missing. */
struct word *parse_word(struct parser *parser, enum word_role role, const char *what);
const char *parse_text(struct parser *parser, enum word_role role, const char *what);
struct word *parse_word_of(struct parser *parser, const char *text); /* which is not empty */
const char *parse_word_text(const struct word *word);                /* NULL if it expands */

/* parse_declare.c. The name becomes a mention. */
const char *parse_name(struct parser *parser, enum mention_kind kind);

/* parse_options.c. Each option becomes a mention. */
bool parse_options(struct parser *parser, const struct option_group *groups);
bool parse_policy(struct parser *parser, struct node *node);

/* parse_step.c: gives steps their workers and labels, once every line has been read. */
void parse_finish_step(struct parser *parser, struct node *node);

/* The table's functions. */
typedef bool parse_function(struct parser *parser, struct node *node);
parse_function parse_flow, parse_port, parse_worker, parse_database; /* parse_declare.c */
parse_function parse_run, parse_shell, parse_sql, parse_undo;        /* parse_step.c */
parse_function parse_receive, parse_send, parse_ask, parse_publish;  /* parse_message.c */
parse_function parse_with, parse_call, parse_start, parse_delay, parse_on;
parse_function parse_scope, parse_scope_kind, parse_catch, parse_compensate; /* parse_control.c */
parse_function parse_set, parse_if, parse_for, parse_return, parse_throw;
parse_function parse_end; /* parse_tree.c */
