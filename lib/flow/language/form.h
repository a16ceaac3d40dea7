/*
 * The statements of the language. A row of the table in form.c says how one is read, checked, drawn
 * and run; a new statement needs that row and the function that runs it.
 */
#pragma once

#include "flow/language/syntax.h"

struct node;
struct parser;
struct thread;

enum shape {
    SHAPE_STATEMENT,   /* joins the open block */
    SHAPE_BLOCK,       /* the same, and is open until its `end` */
    SHAPE_CLAUSE,      /* begins the next part of the open block, which is an `owner` */
    SHAPE_DECLARATION, /* stands at the top level, and its function gets no node */
    SHAPE_SPECIAL,     /* its function gets no node, and changes the tree itself */
};

/* How it is drawn. No edge leads on from a statement that is a LOOK_FAULT. */
enum look { LOOK_PLAIN, LOOK_WAIT, LOOK_MESSAGE, LOOK_CHOICE, LOOK_FLOW, LOOK_FAULT, LOOK_UNDO };

/* All but the first two may be left out. */
struct form {
    const char *keyword;
    const char *usage;
    bool (*parse)(struct parser *parser, struct node *node); /* what follows the keyword */
    void (*execute)(struct thread *thread);                  /* it moves the thread on, or faults */
    enum statement_kind kind;
    enum shape shape;
    enum statement_kind owner;
    enum look look;
    bool is_step;           /* an `undo` may follow it, and a person may say that it did happen */
    const char *not_atomic; /* why an atomic scope cannot hold it, and the remedy */
};

extern const struct form forms[]; /* up to one with no keyword */

/* NULL if there is none. */
const struct form *form_find(struct span keyword);
