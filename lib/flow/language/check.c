/* Checking what statements refer to: declared names, faults and scopes' children. */
#include "flow/language/check.h"

#include "client/database.h"

static const char *const built_in_faults[] = {"failed", "timeout", "delivery", "expression", "sql"};

static void report_undeclared(struct parse_tree *tree, const struct mention *mention,
                              const struct guess *guess, const char *keyword, const char *rest)
{
    const char *remedy =
        arena_printf(tree->arena, "declare it: %s %s %s", keyword, mention->name, rest);

    if (!check_is_excused(tree, arena_printf(tree->arena, "%s %s", keyword, mention->name)))
        diagnose_error(&tree->diagnosis, mention->at, "unknown %s '%s'; %s", keyword, mention->name,
                       diagnose_guess_remedy(guess, "", remedy, tree->arena));
}

static void check_port(struct parse_tree *tree, const struct statement *user,
                       const struct mention *mention)
{
    struct port_line *port = parse_find_port(tree->flow, mention->name);
    struct guess guess = {.written = span_of(mention->name)};

    if (port) {
        /* The statement may mention other ports, in delivered(). */
        if ((user->acked || user->kind == STATEMENT_ASK) && strcmp(user->name, port->name) == 0)
            port->awaited = true;
        return;
    }
    for (const struct port_line *known = tree->flow->ports; known; known = known->next)
        diagnose_guess(&guess, known->name);
    report_undeclared(tree, mention, &guess, "port", "[DESTINATION]");
}

/*
 * The SQL is compiled here and not by the parser, since its dialect depends on its database, which
 * may be declared later in the flow.
 */
static void check_query(struct parse_tree *tree, struct statement *sql, size_t at)
{
    struct database database;
    struct error error;

    if (sql->text && sql->database->url &&
        database_open(&database, sql->database->url, "/", tree->arena, &error) &&
        !(sql->query = query_compile(sql->text, database.dialect, tree->arena, &error)))
        diagnose_error(&tree->diagnosis, at, "%s", error.text);
}

static void check_database(struct parse_tree *tree, struct statement *sql,
                           const struct mention *mention)
{
    struct guess guess = {.written = span_of(mention->name)};

    if ((sql->database = parse_find_database(tree->flow, mention->name))) {
        check_query(tree, sql, mention->at);
        return;
    }
    for (const struct database_line *known = tree->flow->databases; known; known = known->next)
        diagnose_guess(&guess, known->name);
    report_undeclared(tree, mention, &guess, "database", "URL");
}

static void check_names(struct parse_tree *tree, const struct parse_node *node)
{
    for (const struct mention *mention = node->mentions; mention; mention = mention->next) {
        if (mention->kind == MENTION_PORT)
            check_port(tree, &node->statement, mention);
        else if (mention->kind == MENTION_DATABASE)
            check_database(tree, (struct statement *)&node->statement, mention);
        else if (mention->kind == MENTION_FLOW && parse_find_port(tree->flow, mention->name))
            diagnose_error(&tree->diagnosis, mention->at,
                           "'%s' is a port, not a flow; reach it with 'send' or 'ask'",
                           mention->name);
    }
}

/*
 * Whether the catch's scope could raise the fault guess->written. The names that the scope could
 * raise are offered to the guess.
 */
static bool can_be_raised(const struct statement *catch, struct guess *guess)
{
    const struct statement *scope = catch->parent;

    for (size_t i = 0; i < COUNT_OF(built_in_faults); i++) {
        if (span_is(guess->written, built_in_faults[i]))
            return true;
        diagnose_guess(guess, built_in_faults[i]);
    }
    for (const struct statement *at = scope; at != scope->catches;
         at = check_next_within(scope, at)) {
        bool throws = at->kind == STATEMENT_THROW;

        if (at->kind == STATEMENT_CALL || (throws && !at->name && check_enclosing(at).catch &&
                                           check_enclosing(at).catch->id < scope->id))
            return true;
        if (throws && at->name && span_is(guess->written, at->name))
            return true;
        if (throws && at->name)
            diagnose_guess(guess, at->name);
    }
    return false;
}

/* The earlier catch that takes this fault, or every fault if that is NULL; or NULL. */
static const struct statement *earlier_catch(const struct statement *catch, const char *fault)
{
    for (const struct statement *at = catch->parent->catches; at != catch; at = at->next) {
        const struct parse_node *node = parse_node_of(at);
        if (!node->broken &&
            (at->faults.count == 0 || (fault && parse_find_mention(node, MENTION_FAULT, fault))))
            return at;
    }
    return NULL;
}

static void check_catch(struct parse_tree *tree, const struct parse_node *node)
{
    const struct statement *catch = &node->statement, *earlier = earlier_catch(catch, NULL);

    for (size_t i = 0; i < catch->faults.count && (i == 0 || earlier); i++)
        earlier = earlier_catch(catch, catch->faults.items[i]);
    if (earlier)
        diagnose_error(&tree->diagnosis, node->at,
                       "this 'catch' can never run, as the one on line %zu matches first; put the "
                       "narrower one first, or remove this one",
                       earlier->line);
    for (const struct mention *fault = node->mentions; fault; fault = fault->next) {
        struct guess guess = {.written = span_of(fault->name)};

        if (!can_be_raised(catch, &guess) && !check_is_excused(tree, fault->name))
            diagnose_warning(&tree->diagnosis, fault->at, "nothing in this scope raises '%s'; %s",
                             fault->name,
                             diagnose_guess_remedy(&guess, "",
                                                   "the faults are failed, timeout, delivery, "
                                                   "expression, sql, and what 'throw' names",
                                                   tree->arena));
    }
}

/* Gives the name by which `compensate` knows a statement, or NULL if it is no child scope. */
static const char *child_name(const struct statement *statement)
{
    if (statement->kind == STATEMENT_SCOPE)
        return statement->name;
    return statement->compensation || statement->kind == STATEMENT_CALL ? statement->label : NULL;
}

/*
 * The scope or compensation block under which this statement's work is recorded. Work in a scope's
 * catch belongs to whatever is around that scope.
 */
static const struct statement *owner_of(const struct statement *statement)
{
    struct enclosing around = check_enclosing(statement);

    return around.scope ? around.scope : around.compensation;
}

/* The owner's child after `at`, which is the owner itself at first. NULL after the last. */
static const struct statement *next_child(const struct statement *owner, const struct statement *at)
{
    do
        at = check_next_within(owner, at);
    while (at && (!child_name(at) || owner_of(at) != owner));
    return at;
}

static void check_siblings(struct parse_tree *tree, const struct parse_node *node)
{
    const struct statement *owner = &node->statement;
    struct words names = {0};

    for (const struct statement *child = owner; (child = next_child(owner, child));) {
        if (child->kind != STATEMENT_SCOPE)
            continue;
        for (size_t i = 0; i < names.count; i++)
            if (strcmp(names.items[i], child->name) == 0)
                diagnose_error(&tree->diagnosis, parse_node_of(child)->mentions->at,
                               "an earlier scope beside this one is named '%s' too; rename one, so "
                               "that 'compensate' and the audit trail can tell them apart",
                               child->name);
        words_add(&names, child->name, tree->arena);
    }
}

static void check_compensate(struct parse_tree *tree, struct parse_node *node)
{
    const struct statement *handler = check_enclosing(&node->statement).handler;
    struct guess guess = {.written = span_of(node->statement.name)};

    if (!handler || !node->statement.name || !handler->parent->name)
        return;
    const struct statement *scope = handler->parent;

    if (span_is(guess.written, scope->name)) {
        node->statement.name = NULL;
        return;
    }
    diagnose_guess(&guess, scope->name);
    for (const struct statement *child = scope; (child = next_child(scope, child));) {
        if (span_is(guess.written, child_name(child)))
            return;
        diagnose_guess(&guess, child_name(child));
    }
    if (!check_is_excused(tree, node->statement.name))
        diagnose_error(&tree->diagnosis, node->mentions->at, "'%s' has no child named '%s'; %s",
                       scope->name, node->statement.name,
                       diagnose_guess_remedy(&guess, "",
                                             "name a scope, a call or a step with an 'undo' that "
                                             "is directly in it, or write 'compensate' alone",
                                             tree->arena));
}

/* A call does not count, since what the other flow would undo is not known here. */
static bool has_something_to_undo(const struct statement *statement)
{
    if (statement->compensation)
        return statement->compensation->body != NULL;
    for (const struct statement *child = statement; (child = next_child(statement, child));)
        if (has_something_to_undo(child))
            return true;
    return false;
}

static bool compensates(const struct statement *handler, const char *name)
{
    for (const struct statement *at = handler; at; at = check_next_within(handler, at))
        if (at->kind == STATEMENT_COMPENSATE && check_enclosing(at).handler == handler &&
            (!at->name || strcmp(at->name, name) == 0))
            return true;
    return false;
}

/* This needs check_compensate to have seen every statement. */
static void check_undone(struct parse_tree *tree, const struct parse_node *node)
{
    const struct statement *handler = &node->statement, *scope = handler->parent;

    if (handler->kind != STATEMENT_CATCH && handler->kind != STATEMENT_COMPENSATION)
        return;
    for (const struct statement *child = scope; (child = next_child(scope, child));) {
        if (!has_something_to_undo(child) || compensates(handler, child_name(child)))
            continue;
        diagnose_warning(&tree->diagnosis, node->at,
                         "this '%s' block leaves '%s' (line %zu) uncompensated; it replaces the "
                         "default, so add 'compensate' to it if that work should be undone",
                         node->keyword, child_name(child), child->line);
        return;
    }
}

bool check_is_excused(const struct parse_tree *tree, const char *name)
{
    return tree->unread.size > 0 &&
           memmem(tree->unread.data, tree->unread.size, name, strlen(name));
}

const struct statement *check_next_within(const struct statement *block, const struct statement *at)
{
    const struct parse_node *next = parse_node_of(at)->following;

    /*
     * A block's statements are consecutive, so the first one past the block has a parent that
     * begins before the block does.
     */
    return next && next->statement.parent->id >= block->id ? &next->statement : NULL;
}

static void check_statement(struct parse_tree *tree, struct parse_node *node)
{
    check_nesting(tree, node);
    check_names(tree, node);
    switch (node->statement.kind) {
    case STATEMENT_RECEIVE:
        check_receive(tree, node);
        break;
    case STATEMENT_REPLY:
        check_reply(tree, node);
        break;
    case STATEMENT_CATCH:
        check_catch(tree, node);
        break;
    case STATEMENT_COMPENSATE:
        check_compensate(tree, node);
        break;
    case STATEMENT_SCOPE:
    case STATEMENT_COMPENSATION:
        check_siblings(tree, node);
        break;
    default:
        break;
    }
}

void check_flow(struct parse_tree *tree)
{
    check_opening(tree);
    for (struct parse_node *node = tree->nodes; node; node = node->following)
        if (!node->broken)
            check_statement(tree, node);
    check_variables(tree);
    /*
     * Warn of a missing `compensate` only if there are no errors, since an error may have left that
     * very `compensate` out of the tree.
     */
    if (tree->diagnosis.errors == 0)
        for (const struct parse_node *node = tree->nodes; node; node = node->following)
            check_undone(tree, node);
}
