/*
 * Variables that are read where no path can have set them. The walk keeps, for each variable, how
 * many statements may have set it by then: unlike a set, counts can be taken back at a block's end.
 */
#include "flow/language/check.h"

struct variable_walk {
    struct parse_tree *tree;
    int64_t *setters; /* by slot */
};

static void count_own(struct variable_walk *walk, const struct statement *statement, int change)
{
    if (statement->variable != NO_VARIABLE)
        walk->setters[statement->variable] += change;
}

static void count_list(struct variable_walk *walk, const struct statement *first, int change);

/* Counts what a statement may leave set. A compensation or a `for -j` works on a copy. */
static void count_statement(struct variable_walk *walk, const struct statement *statement,
                            int change)
{
    if (statement->jobs > 0)
        return;
    count_own(walk, statement, change);
    count_list(walk, statement->body, change);
    count_list(walk, statement->catches, change);
}

static void count_list(struct variable_walk *walk, const struct statement *first, int change)
{
    for (const struct statement *statement = first; statement; statement = statement->next)
        count_statement(walk, statement, change);
}

/* Why a statement that sets the variable does not help, and the remedy. */
static const char *explain_setter(const struct statement *setter, const struct statement *reader)
{
    for (const struct statement *around = setter; around; around = around->parent) {
        const struct statement *shared = reader;

        while (shared && shared != around)
            shared = shared->parent;
        if (shared)
            break;
        if (around->kind == STATEMENT_COMPENSATION)
            return "what a compensation sets is forgotten, so set it outside";
        if (around->jobs > 0)
            return "each pass of 'for -j' has its own copy, so use it inside the loop";
    }
    return check_enclosing(reader).compensation
               ? "a compensation sees only what was set when its scope committed"
               : "set it before it is used";
}

static const char *remedy_for(const struct variable_walk *walk, const struct parse_node *reader,
                              const struct mention *use)
{
    struct parse_tree *tree = walk->tree;
    struct guess guess = {.written = span_of(use->name)};
    bool capitals = !strpbrk(use->name, "abcdefghijklmnopqrstuvwxyz");

    for (const struct parse_node *node = tree->nodes; node; node = node->following)
        if (node->statement.variable == use->slot)
            return arena_printf(tree->arena, "line %zu sets it, but not on the way here: %s",
                                node->statement.line,
                                explain_setter(&node->statement, &reader->statement));
    for (size_t slot = 0; slot < tree->flow->variables.count; slot++)
        if (walk->setters[slot] > 0)
            diagnose_guess(&guess, tree->flow->variables.items[slot]);
    return diagnose_guess_remedy(&guess, "$",
                                 arena_printf(tree->arena,
                                              capitals ? "the environment is read with env(\"%s\")"
                                                       : "set it first: set %s = ...",
                                              use->name),
                                 tree->arena);
}

static void check_uses(struct variable_walk *walk, const struct parse_node *node)
{
    const struct statement *undo = node->statement.parent;
    struct parse_tree *tree = walk->tree;

    for (const struct mention *use = node->mentions; use && !node->broken; use = use->next) {
        if (use->kind != MENTION_VARIABLE || diagnose_is_full(&tree->diagnosis))
            continue;
        if (undo->in_doubt && undo->parent->variable == use->slot) {
            diagnose_error(&tree->diagnosis, use->at,
                           "'undo --in-doubt' cannot use $%s, which a step in doubt has not set; "
                           "use what the step was given, or drop --in-doubt",
                           use->name);
        } else if (walk->setters[use->slot] == 0 && !check_is_excused(tree, use->name)) {
            diagnose_error(&tree->diagnosis, use->at, "$%s is not set here; %s", use->name,
                           remedy_for(walk, node, use));
            /* Count the variable as set, so that its later uses are not reported too. */
            walk->setters[use->slot]++;
        }
    }
}

static void walk_statement(struct variable_walk *walk, const struct statement *statement);

static void walk_sequence(struct variable_walk *walk, const struct statement *first)
{
    for (const struct statement *statement = first; statement; statement = statement->next) {
        walk_statement(walk, statement);
        count_statement(walk, statement, 1);
    }
    count_list(walk, first, -1);
}

static void walk_alternatives(struct variable_walk *walk, const struct statement *first)
{
    for (const struct statement *statement = first; statement; statement = statement->next)
        walk_statement(walk, statement);
}

/* A branch may see whatever the others set. */
static void walk_branches(struct variable_walk *walk, const struct statement *first)
{
    count_list(walk, first, 1);
    for (const struct statement *branch = first; branch; branch = branch->next) {
        count_statement(walk, branch, -1);
        walk_statement(walk, branch);
        count_statement(walk, branch, 1);
    }
    count_list(walk, first, -1);
}

/* Leaves the counts as it found them. */
static void walk_statement(struct variable_walk *walk, const struct statement *statement)
{
    const struct parse_node *node = parse_node_of(statement);
    enum statement_kind kind = statement->kind;
    bool repeats = kind == STATEMENT_WHILE || (kind == STATEMENT_FOR && statement->jobs == 0);

    /* A `while` tests its condition again after its body, but a `for` takes its items once. */
    if (kind != STATEMENT_WHILE)
        check_uses(walk, node);
    count_own(walk, statement, 1);
    if (repeats)
        count_list(walk, statement->body, 1);
    if (kind == STATEMENT_WHILE)
        check_uses(walk, node);
    if (kind == STATEMENT_IF || kind == STATEMENT_LISTEN)
        walk_alternatives(walk, statement->body);
    else if (kind == STATEMENT_PARALLEL)
        walk_branches(walk, statement->body);
    else
        walk_sequence(walk, statement->body);
    if (!repeats)
        count_list(walk, statement->body, 1);
    walk_alternatives(walk, statement->catches);
    walk_alternatives(walk, statement->compensation);
    count_list(walk, statement->body, -1);
    count_own(walk, statement, -1);
}

void check_variables(struct parse_tree *tree)
{
    size_t count = tree->flow->variables.count;
    struct variable_walk walk = {tree, arena_new(tree->arena, count * sizeof *walk.setters)};

    walk_statement(&walk, tree->flow->root);
}
