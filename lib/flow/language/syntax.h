/*
 * A flow, parsed and checked: a tree of statements. `shell` has become `run sh -ec`, and an `undo`
 * the compensation of the statement before it. Nothing here changes once it is parsed.
 */
#pragma once

#include "client/transaction.h"
#include "expr/expression.h"
#include "publish/settings.h"

/* The comment beside each kind lists the fields of a statement that it uses. */
enum statement_kind {
    STATEMENT_NONE,         /* a declaration or an `end`, which is not in the tree */
    STATEMENT_SET,          /* variable, value */
    STATEMENT_RUN,          /* [variable], words, [value: <], [worker], policy, [compensation] */
    STATEMENT_SEND,         /* value, name: port, [with], acked, [compensation] */
    STATEMENT_ASK,          /* variable, value, name: port, [with], [compensation] */
    STATEMENT_PUBLISH,      /* name: type, value, [with] */
    STATEMENT_REPLY,        /* [value], [question], [with] */
    STATEMENT_SQL,          /* [variable], name: database, text, [with], policy, [compensation] */
    STATEMENT_RECEIVE,      /* variable, name: type, [key, [value]], [where], fresh, [body] */
    STATEMENT_DELAY,        /* value: a duration or, with `until`, an instant; in a listen, body */
    STATEMENT_LISTEN,       /* body: receives and delays */
    STATEMENT_SCOPE,        /* name, scope_kind, policy, body, [catches], [compensation] */
    STATEMENT_CATCH,        /* faults (none: any), variable: $error, body */
    STATEMENT_COMPENSATION, /* in_doubt, body */
    STATEMENT_COMPENSATE,   /* [name: a child; NULL for the scope's own name too] */
    STATEMENT_IF,           /* body: arms */
    STATEMENT_ARM,          /* [value: none for else], body */
    STATEMENT_WHILE,        /* value, body */
    STATEMENT_FOR,          /* variable, value, jobs (0 without -j), body */
    STATEMENT_PARALLEL,     /* body: branches */
    STATEMENT_BRANCH,       /* body */
    STATEMENT_CALL,         /* [variable], name: flow, value */
    STATEMENT_START,        /* name: flow, value */
    STATEMENT_RETURN,       /* [value] */
    STATEMENT_THROW,        /* [name: fault, [value]]; with no name it rethrows */
    STATEMENT_HOLD,         /* none */
    STATEMENT_SUSPEND,      /* value */
    STATEMENT_TERMINATE,    /* value */
    STATEMENT_LOG,          /* value */
};

struct parse_node;
struct flow_parser;

/* What a line does to the tree of blocks. */
enum line_role {
    ROLE_STATEMENT,   /* joins the open block */
    ROLE_BLOCK,       /* joins the open block, and is itself open until its `end` */
    ROLE_CLAUSE,      /* begins the next part of the open block, which is an `owner` */
    ROLE_DECLARATION, /* stands at the top level, and its function gets no node */
    ROLE_SPECIAL,     /* its function gets no node, and changes the tree itself */
};

/* How a statement is drawn. No edge leads on from a statement that is a STYLE_FAULT. */
enum draw_style {
    STYLE_PLAIN,
    STYLE_WAIT,
    STYLE_MESSAGE,
    STYLE_CHOICE,
    STYLE_FLOW,
    STYLE_FAULT,
    STYLE_UNDO
};

/* A row of the table in statements.c says how a statement is read, checked and drawn. */
struct statement_type {
    const char *keyword;
    const char *usage;
    bool (*parse)(struct flow_parser *parser,
                  struct parse_node *node); /* what follows the keyword */
    enum statement_kind kind;
    enum line_role role;
    enum statement_kind owner;
    enum draw_style style;
    bool is_step;           /* an `undo` may follow it, and a person may say that it did happen */
    const char *not_atomic; /* why an atomic scope cannot hold it, and the remedy */
};

extern const struct statement_type statement_types[]; /* up to one with no keyword */

/* Gives NULL if no statement has this keyword. */
const struct statement_type *statement_type_find(struct span keyword);

enum scope_kind { SCOPE_PLAIN, SCOPE_ATOMIC, SCOPE_LONG_RUNNING };

#define NO_VARIABLE SIZE_MAX

/* A word of a command is its pieces, joined. Each is an expression, or else literal text. */
struct word_piece {
    struct span text;
    const struct expression *expression;
    const struct word_piece *next;
};

struct word {
    const struct word_piece *pieces; /* NULL for "" */
    const struct word *next;
};

struct worker_line {
    const char *name;
    struct words command; /* with a NULL after it */
    const struct worker_line *next;
};

struct port_line {
    const char *name;
    struct settings settings; /* as written: no path is resolved, and no directory set */
    size_t line;
    bool awaited; /* an `ask` or an `acked` send uses it */
    const struct port_line *next;
};

struct database_line {
    const char *name;
    const char *url;
    const struct database_line *next;
};

struct statement {
    const struct statement_type *type;
    enum statement_kind kind;
    /* Saved states hold this, so it depends only on the text: 2 * line, plus 1 for the second
     * statement that a line makes (the first arm of an `if`, the body of an `undo`). */
    size_t id;
    size_t line;
    size_t offset;                  /* of its first word in the source */
    size_t end;                     /* just after its last word; a block's body is not counted */
    const struct statement *parent; /* whose body, catches or compensation it is in */
    const struct statement *next;
    const struct statement *body;
    const struct statement *catches;
    const struct statement *compensation;
    const struct statement *next_opener; /* the next receive that `opens` */

    const char *name;
    /* What the audit trail and `compensate NAME` call a run, send, ask, sql or call: its variable,
     * else its command's base name (a worker's first argument), port, database or flow. */
    const char *label;
    size_t variable; /* a slot, or NO_VARIABLE */
    const struct expression *value;
    const struct expression *with;
    const struct expression *question;
    const struct expression *key;
    const struct expression *where;
    const struct word *words; /* for a worker, just its arguments */
    const struct worker_line *worker;
    const char *text;
    const struct query *query; /* `query` and `database` are set by the checker */
    const struct database_line *database;
    struct words faults;
    struct policy policy;     /* as written: what is not given is UNSET */
    struct throttle throttle; /* as written, for a run or an sql */
    enum scope_kind scope_kind;
    enum sql_isolation isolation; /* an atomic scope's */
    int64_t jobs;
    bool acked;
    bool until;
    bool fresh;
    bool opens; /* a receive whose message may start an instance */
    bool in_doubt;
    bool where_has_variables;
};

struct flow {
    const char *name;
    const struct statement *root; /* a scope, named as the flow is */
    /* Its first action: a `receive`, a `listen` for any of several, or a `parallel` of them all. */
    const struct statement *opening;
    /*
     * The first `receive` of the opening. Its `name` is NULL if it is bare. Either all the opening
     * receives have a key, or none has.
     */
    const struct statement *activation;
    int64_t max_instances; /* or UNSET */
    const struct port_line *ports;
    const struct worker_line *workers;
    const struct database_line *databases;
    struct words variables;              /* their names, by slot; each catch has its own $error */
    const struct statement **statements; /* by id; most are NULL */
    size_t statement_count;
};

/* Whether the flow is a parallel convoy. */
static inline bool flow_starts_from_all(const struct flow *flow)
{
    return flow->opening && flow->opening->kind == STATEMENT_PARALLEL;
}

/* Whether a statement is a receive that an instance may wait at. */
static inline bool statement_may_wait(const struct statement *statement)
{
    return statement->kind == STATEMENT_RECEIVE &&
           (!statement->opens || statement->parent->kind == STATEMENT_BRANCH);
}

/* Whether a run or an sql has a --rate or a --concurrency. */
static inline bool statement_is_throttled(const struct statement *step)
{
    return step->throttle.rate || step->throttle.concurrency != UNSET;
}

/*
 * Parses and checks a flow; `file` is its name in diagnostics. Errors and warnings are appended to
 * `diagnostics`, each as file:line:column, the line and a caret. NULL if there is an error. The
 * flow lives in the arena.
 */
const struct flow *flow_parse(const char *file, struct span source, struct arena *arena,
                              struct buffer *diagnostics);

/* What one instance has done in a flow. */
struct drawn_path {
    const struct visits *visits;
    struct span caption;
    bool has_completed;
};

/* Appends Graphviz source. `path` is NULL for the flow alone. */
void flow_draw(const struct flow *flow, struct span source, const struct drawn_path *path,
               struct buffer *to);
