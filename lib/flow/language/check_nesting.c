/* What may stand where: the table of scopes, and the statements that need a certain block. */
#include "flow/language/check.h"
#include "loop/admission.h"

static struct enclosing enclosing_inside(const struct statement *block)
{
    if (!block)
        return (struct enclosing){0};
    if (block->kind == STATEMENT_COMPENSATION)
        return (struct enclosing){.compensation = block, .handler = block};
    struct enclosing around =
        check_enclosing(block->kind == STATEMENT_CATCH ? block->parent : block);

    if (block->kind == STATEMENT_CATCH) {
        around.catch = around.handler = block;
    } else if (block->kind == STATEMENT_SCOPE) {
        around.scope = block;
        if (block->scope_kind != SCOPE_PLAIN)
            around.atomic = block->scope_kind == SCOPE_ATOMIC ? block : NULL;
    } else if (block->kind == STATEMENT_BRANCH || block->jobs > 0) {
        around.concurrent = block;
    }
    return around;
}

struct enclosing check_enclosing(const struct statement *statement)
{
    return enclosing_inside(statement->parent);
}

static bool is_undo(const struct statement *statement)
{
    return statement->kind == STATEMENT_COMPENSATION && statement->parent->kind != STATEMENT_SCOPE;
}

static bool is_transactional(const struct statement *statement)
{
    return statement->kind == STATEMENT_SCOPE && statement->scope_kind != SCOPE_PLAIN;
}

static const char *describe(struct parse_tree *tree, const struct statement *scope)
{
    return arena_printf(tree->arena, "%s '%s'", scope->parent ? "scope" : "flow",
                        scope->name ? scope->name : "");
}

static bool is_read(const struct statement *statement)
{
    return statement->kind == STATEMENT_SQL && statement->variable != NO_VARIABLE;
}

/* Why an atomic scope cannot hold this, and the remedy; or NULL. */
static const char *objection_of_atomic(const struct parse_tree *tree,
                                       const struct statement *statement, struct enclosing around)
{
    if (statement->opens || statement == tree->flow->opening)
        return statement->key ? "with 'by' it may have to wait for other messages; move it above "
                                "the atomic scope, in a "
                                "long-running flow"
                              : NULL;
    /* The `listen` itself gets the error, so its ways get none. */
    if (statement->parent->kind == STATEMENT_LISTEN)
        return NULL;
    switch (statement->kind) {
    case STATEMENT_SCOPE:
        return is_transactional(statement) ? "transactions do not nest there; make this scope "
                                             "plain, or the outer one long-running"
                                           : NULL;
    case STATEMENT_COMPENSATE:
        return around.handler && around.handler->id < around.atomic->id
                   ? "what it undoes cannot be rolled back; move it out"
                   : NULL;
    case STATEMENT_SQL:
        return is_read(statement) && around.concurrent && around.concurrent->id > around.atomic->id
                   ? "a transaction reads one thing at a time; move it out of the parallel branch "
                     "or 'for -j'"
                   : NULL;
    default:
        return statement->type->not_atomic;
    }
}

static void check_one_database(struct parse_tree *tree, const struct parse_node *node,
                               const struct statement *atomic)
{
    const struct statement *first = atomic;

    while (first->kind != STATEMENT_SQL || !first->name || check_enclosing(first).atomic != atomic)
        first = check_next_within(atomic, first);
    if (strcmp(first->name, node->statement.name) != 0)
        diagnose_error(&tree->diagnosis, parse_find_mention(node, MENTION_DATABASE, NULL)->at,
                       "atomic %s already uses database '%s', on line %zu, and one transaction "
                       "cannot span two; give each database an atomic scope of its own",
                       describe(tree, atomic), first->name, first->line);
}

/* The child of `block` that is, or holds, a statement; or NULL if the statement is elsewhere. */
static const struct statement *child_towards(const struct statement *block,
                                             const struct statement *statement)
{
    while (statement && statement->parent != block)
        statement = statement->parent;
    return statement;
}

/* Whether one statement can run after another, in the same attempt at their atomic scope. */
static bool may_follow(const struct statement *later, const struct statement *earlier,
                       const struct statement *atomic)
{
    const struct statement *common = later->parent;

    while (!child_towards(common, earlier))
        common = common->parent;
    for (const struct statement *block = common; block != atomic; block = block->parent)
        if (block->kind == STATEMENT_WHILE || block->kind == STATEMENT_FOR)
            return true;
    return common->kind != STATEMENT_IF && later->id > earlier->id;
}

/*
 * Refuses a command that could run after a read in its atomic scope. The database's locks would be
 * held for as long as the command ran.
 */
static void check_no_read_before(struct parse_tree *tree, const struct parse_node *node,
                                 const struct statement *atomic)
{
    for (const struct statement *read = atomic; read; read = check_next_within(atomic, read)) {
        if (!is_read(read) || check_enclosing(read).atomic != atomic ||
            !may_follow(&node->statement, read, atomic))
            continue;
        diagnose_error(&tree->diagnosis, node->at,
                       "this '%s' could run while atomic %s has a transaction open, from the 'sql' "
                       "on line %zu to the scope's end; move it before that read, or out of the "
                       "scope",
                       node->keyword, describe(tree, atomic), read->line);
        return;
    }
}

static void check_in_atomic(struct parse_tree *tree, const struct parse_node *node,
                            struct enclosing around)
{
    const char *objection = objection_of_atomic(tree, &node->statement, around);
    const struct mention *once = parse_find_mention(node, MENTION_OPTION, "once");

    if (objection)
        diagnose_error(&tree->diagnosis, node->at, "this '%s' cannot stand in atomic %s: %s",
                       node->keyword, describe(tree, around.atomic), objection);
    if (once && node->statement.kind == STATEMENT_RUN)
        diagnose_error(&tree->diagnosis, once->at,
                       "--once cannot stand in atomic %s, which runs again from its start after "
                       "a crash; move the step out",
                       describe(tree, around.atomic));
    if (node->statement.kind == STATEMENT_SQL)
        check_one_database(tree, node, around.atomic);
    if (node->statement.kind == STATEMENT_RUN)
        check_no_read_before(tree, node, around.atomic);
}

/* Why this statement or clause has no meaning here, and the remedy; or NULL. */
static const char *objection_of_blocks(const struct statement *statement, struct enclosing around)
{
    const struct statement *parent = statement->parent;

    switch (statement->kind) {
    case STATEMENT_CATCH:
        if (!parent->parent)
            return "a flow has no 'catch'; put its statements in 'scope NAME long-running', and "
                   "give that the catch";
        return parent->scope_kind == SCOPE_ATOMIC
                   ? "an atomic scope has no 'catch'; put the scope in a long-running one, and "
                     "give that the catch"
                   : NULL;
    case STATEMENT_COMPENSATION:
        return !is_undo(statement) && !is_transactional(parent) && !parse_node_of(parent)->broken
                   ? "a plain scope has no 'compensation', as it commits nothing; make the scope "
                     "long-running or atomic"
                   : NULL;
    case STATEMENT_COMPENSATE:
        return around.handler ? NULL
                              : "'compensate' stands only in a 'catch' or 'compensation' block; "
                                "move it there, or 'throw' a fault to have the work undone";
    case STATEMENT_THROW:
        return statement->name || around.catch
                   ? NULL
                   : "a bare 'throw' stands only in a 'catch' block; name a fault: throw NAME";
    case STATEMENT_RETURN:
        if (around.compensation)
            return "'return' cannot stand in a 'compensation' block; use 'if' to pass over the "
                   "rest of the block";
        return around.concurrent ? "'return' cannot stand in a parallel branch or a 'for -j'; "
                                   "return after its 'end'"
                                 : NULL;
    default:
        return NULL;
    }
}

static void check_option(struct parse_tree *tree, const struct parse_node *node,
                         const struct mention *option)
{
    const struct statement *statement = &node->statement;
    struct span name = span_of(option->name);
    bool throttles = span_is(name, "rate") || span_is(name, "concurrency");
    const char *objection = NULL;
    struct error error;

    if (span_is(name, "rate") && !rate_parse(statement->throttle.rate, &(struct rate){0}, &error))
        diagnose_error(&tree->diagnosis, option->at, "%s", error.text);
    else if (throttles && statement->kind == STATEMENT_SEND)
        objection = "a send; give it on the 'port' line";
    else if (throttles && check_enclosing(statement).atomic)
        objection = "a step in an atomic scope, which cannot wait for its turn; move the step out "
                    "of the scope";
    else if (statement->kind != STATEMENT_RUN &&
             (span_is(name, "unavailable-on") || span_is(name, "unknown-on")))
        objection =
            "a statement that has no exit status; give it to a command's step, or on a 'port' line";
    else if (statement->kind == STATEMENT_SCOPE &&
             (span_is(name, "once") || span_is(name, "retry-for")))
        objection = "a scope; give it to a step";
    else if (span_is(name, "isolation") && statement->scope_kind != SCOPE_ATOMIC)
        objection = "a scope that is not atomic, as it is no transaction; make the scope atomic";
    else if (statement->kind == STATEMENT_SCOPE && statement->scope_kind != SCOPE_ATOMIC &&
             !span_is(name, "timeout") && !span_is(name, "max-instances"))
        objection = "a scope that is not atomic, as nothing rolls it back; make the scope atomic, "
                    "or give the option to its steps";
    else if (statement->kind == STATEMENT_SQL && span_is(name, "once"))
        objection = "'sql', which happens exactly once; remove it";
    else if (statement->kind == STATEMENT_SQL && check_enclosing(statement).atomic)
        objection = "'sql' in an atomic scope, which is part of that scope's transaction; give it "
                    "to the scope";
    else if (statement->kind == STATEMENT_SEND && !span_is(name, "in-doubt"))
        diagnose_warning(&tree->diagnosis, option->at,
                         "--%s does not change how a message is delivered; give it on the 'port' "
                         "line",
                         option->name);
    if (objection)
        diagnose_error(&tree->diagnosis, option->at, "--%s does not apply to %s", option->name,
                       objection);
}

void check_nesting(struct parse_tree *tree, const struct parse_node *node)
{
    const struct statement *statement = &node->statement;
    struct enclosing around = check_enclosing(statement);
    const char *objection = objection_of_blocks(statement, around);

    if (objection)
        diagnose_error(&tree->diagnosis, node->at, "%s", objection);
    else if (around.atomic)
        check_in_atomic(tree, node, around);
    else if ((is_transactional(statement) || is_undo(statement)) && around.scope &&
             around.scope->scope_kind == SCOPE_PLAIN && !parse_node_of(around.scope)->broken)
        diagnose_error(&tree->diagnosis, node->at,
                       "%s cannot stand in plain %s, which keeps nothing to undo; write 'scope %s "
                       "long-running' on line %zu",
                       is_undo(statement) ? "an 'undo'" : "a transactional scope",
                       describe(tree, around.scope), around.scope->name, around.scope->line);
    for (const struct mention *mention = node->mentions; mention; mention = mention->next)
        if (mention->kind == MENTION_OPTION)
            check_option(tree, node, mention);
}
