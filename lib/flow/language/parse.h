/*
 * The parser's parts. A statement is a row of the table in statements.c, and a function that reads
 * what follows its keyword. A function that gives false or NULL has reported why, and the rest of
 * that statement is passed over. All that they make is in the tree's arena.
 */
#pragma once

#include "flow/language/check.h"

/* A statement whose `end` is still to come. The outermost is the flow. */
struct open_block {
    struct parse_node *owner;
    struct parse_node *part; /* gets the next statement: the owner, or its latest clause */
    struct parse_node *last; /* the latest statement of that part */
    struct parse_node *last_clause;
    int64_t depth;
    struct open_block *outer;
};

struct flow_parser {
    struct parse_tree tree;
    struct arena *arena;
    struct lex_source source;
    struct lexer lexer;
    struct open_block *block;
    struct parse_node *newest;

    /* About the statement that is being read. */
    const struct statement_type *type;
    size_t start;
    const struct mention **next_mention;
    size_t long_quote; /* where its first quote that spans lines opens, or 0 */
    bool guessed;      /* its keyword is a guess, so further errors in it may be false */

    const struct parse_node
        *misclosed; /* by its indentation, this block took an outer one's `end` */
    bool skipped;   /* a line of unknown meaning may have opened or closed a block */
    bool tangled;   /* the nesting is in doubt, so checks would mislead */
    bool ended;     /* the flow's own compensation block has had its `end` */
    bool abandoned;
};

/* parse.c. The first three report an error, and give false. */
#define parse_fail(parser, ...)                                                                    \
    ((parser)->guessed ? (void)0 : diagnose_error(&(parser)->tree.diagnosis, __VA_ARGS__),         \
     error_result())
bool parse_expected(struct flow_parser *parser, const char *what);
bool parse_unclosed(struct flow_parser *parser, size_t at);
const struct statement_type *parse_take_keyword(struct flow_parser *parser);

/* parse_tree.c */
struct parse_node *parse_new_node(struct flow_parser *parser, enum statement_kind kind,
                                  const struct parse_node *parent);
void parse_set_type(struct parse_node *node,
                    const struct statement_type *type); /* once more of its line has been read */
struct mention *parse_mention(struct flow_parser *parser, enum mention_kind kind, const char *name,
                              size_t at);
struct parse_node *parse_add_statement(struct flow_parser *parser, enum statement_kind kind);
bool parse_open_block(struct flow_parser *parser, struct parse_node *owner);
struct parse_node *parse_add_clause(struct flow_parser *parser, enum statement_kind kind,
                                    enum statement_kind owner);
void parse_close_all(struct flow_parser *parser);

/* parse_word.c */
enum expression_role {
    EXPRESSION_VALUE, /* may read variables */
    EXPRESSION_KEY,   /* may read the message at hand */
    EXPRESSION_WHERE, /* may read both */
};

bool parse_expression(struct flow_parser *parser, enum expression_role role,
                      const struct expression **expression);
bool parse_value(struct flow_parser *parser, struct parse_node *node);
bool parse_keyword(struct flow_parser *parser, const char *keyword);
bool parse_variable(struct flow_parser *parser, struct parse_node *node);
bool parse_assignment(struct flow_parser *parser, struct parse_node *node);          /* VAR = */
bool parse_optional_assignment(struct flow_parser *parser, struct parse_node *node); /* [VAR =] */
size_t parse_new_slot(struct flow_parser *parser, const char *name);

enum word_role {
    WORD_ARGUMENT, /* expands */
    WORD_LITERAL,
    WORD_SCRIPT,  /* literal too, but errors give advice for scripts */
    WORD_SETTING, /* literal, and {…} is kept as it is written */
};

/* `what` names the word in the error for a missing one. */
struct word *parse_word(struct flow_parser *parser, enum word_role role, const char *what);
const char *parse_text(struct flow_parser *parser, enum word_role role, const char *what);
struct word *parse_word_of(struct flow_parser *parser, const char *text); /* which is not empty */
const char *parse_word_text(const struct word *word);                     /* NULL if it expands */

/* parse_declare.c. The name becomes a mention. */
const char *parse_name(struct flow_parser *parser, enum mention_kind kind);

/*
 * parse_option.c. If an option stands at `at` that is known to belong elsewhere, reports where it
 * belongs, and gives true.
 */
bool parse_explain_option(struct flow_parser *parser, size_t at);

/* parse_step.c. Each option becomes a mention. */
bool parse_options(struct flow_parser *parser, const struct option_group *groups);

/* parse_step.c: gives steps their workers and labels, once every line has been read. */
void parse_finish_step(struct flow_parser *parser, struct parse_node *node);

/* The table's functions. */
typedef bool parse_function(struct flow_parser *parser, struct parse_node *node);
parse_function parse_flow, parse_port, parse_worker, parse_database; /* parse_declare.c */
parse_function parse_run, parse_shell, parse_sql, parse_undo;        /* parse_step.c */
parse_function parse_with, parse_scope_kind;                         /* statements.c */
parse_function parse_end;                                            /* parse_tree.c */
