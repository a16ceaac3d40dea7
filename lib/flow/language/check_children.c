/* A scope's children, and whether its catch and compensation blocks undo them. */
#include "flow/language/check.h"

#include "flow/language/diagnose_guess.h"

/* What `compensate NAME` calls it, or NULL if it does not commit as a scope. */
static const char *child_name(const struct statement *statement)
{
    if (statement->kind == STATEMENT_SCOPE)
        return statement->name;
    return statement->compensation || statement->kind == STATEMENT_CALL ? statement->label : NULL;
}

/* The scope or compensation block that gets what this commits. Its own catches' work passes out. */
static const struct statement *owner_of(const struct statement *statement)
{
    struct place place = check_place_of(statement);

    return place.scope ? place.scope : place.compensation;
}

/* The owner's child after `at`, which is the owner itself at first. NULL after the last. */
static const struct statement *next_child(const struct statement *owner, const struct statement *at)
{
    do
        at = check_next_within(owner, at);
    while (at && (!child_name(at) || owner_of(at) != owner));
    return at;
}

void check_siblings(struct flow_draft *draft, const struct node *node)
{
    const struct statement *owner = &node->statement;
    struct words names = {0};

    for (const struct statement *child = owner; (child = next_child(owner, child));) {
        if (child->kind != STATEMENT_SCOPE)
            continue;
        for (size_t i = 0; i < names.count; i++)
            if (strcmp(names.items[i], child->name) == 0)
                diagnose_error(&draft->diagnosis, parse_node_of(child)->mentions->at,
                               "an earlier scope beside this one is named '%s' too; rename one, so "
                               "that 'compensate' and the audit trail can tell them apart",
                               child->name);
        words_add(&names, child->name, draft->arena);
    }
}

void check_compensate(struct flow_draft *draft, struct node *node)
{
    const struct statement *handler = check_place_of(&node->statement).handler;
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
    if (!check_is_excused(draft, node->statement.name))
        diagnose_error(&draft->diagnosis, node->mentions->at, "'%s' has no child named '%s'; %s",
                       scope->name, node->statement.name,
                       diagnose_guess_remedy(&guess, "",
                                             "name a scope, a call or a step with an 'undo' that "
                                             "is directly in it, or write 'compensate' alone",
                                             draft->arena));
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
        if (at->kind == STATEMENT_COMPENSATE && check_place_of(at).handler == handler &&
            (!at->name || strcmp(at->name, name) == 0))
            return true;
    return false;
}

void check_undone(struct flow_draft *draft, const struct node *node)
{
    const struct statement *handler = &node->statement, *scope = handler->parent;

    if (handler->kind != STATEMENT_CATCH && handler->kind != STATEMENT_COMPENSATION)
        return;
    for (const struct statement *child = scope; (child = next_child(scope, child));) {
        if (!has_something_to_undo(child) || compensates(handler, child_name(child)))
            continue;
        diagnose_warning(&draft->diagnosis, node->at,
                         "this '%s' block leaves '%s' (line %zu) uncompensated; it replaces the "
                         "default, so add 'compensate' to it if that work should be undone",
                         node->keyword, child_name(child), child->line);
        return;
    }
}
