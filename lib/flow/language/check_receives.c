/* Checking receives: those that a flow opens with, which start its instances, and the later ones.
 */
#include "flow/language/check.h"

#include "journal/queue.h"

static bool is_receive(const struct statement *statement)
{
    return statement && statement->kind == STATEMENT_RECEIVE;
}

/* What a way of a `listen`, or a branch of a `parallel`, begins with; or else the empty branch. */
static struct parse_node *start_of(const struct statement *way)
{
    return parse_node_of(way->kind == STATEMENT_BRANCH && way->body ? way->body : way);
}

/*
 * Makes a `listen` or a `parallel` the flow's opening. Returns false if the statement is not such a
 * block, or has no way that begins with a receive, and so was not meant as an opening.
 */
static bool open_with_block(struct parse_tree *tree, const struct statement *block)
{
    const struct statement **link = &tree->flow->activation;

    if (block->kind != STATEMENT_LISTEN && block->kind != STATEMENT_PARALLEL)
        return false;
    for (const struct statement *way = block->body; way; way = way->next) {
        struct statement *receive = &start_of(way)->statement;
        if (!is_receive(receive))
            continue;
        receive->opens = true;
        *link = receive;
        link = &receive->next_opener;
    }
    if (!tree->flow->activation)
        return false;
    tree->flow->opening = block;
    for (const struct statement *way = block->body; way; way = way->next) {
        struct parse_node *start = start_of(way);
        if (start->statement.opens || start->broken)
            continue;
        diagnose_error(
            &tree->diagnosis, start->at, "%s",
            block->kind == STATEMENT_LISTEN
                ? "a 'listen' that starts the flow has no 'on delay', as there is no "
                  "instance to wait yet; remove it"
                : "each branch of a 'parallel' that starts the flow begins with a "
                  "'receive'; move this, or give the flow a --timeout to limit the wait");
        start->broken = true;
    }
    return true;
}

void check_opening(struct parse_tree *tree)
{
    struct parse_node *first = tree->nodes, *receive = tree->nodes;

    while (first->statement.kind == STATEMENT_SCOPE && first->statement.body)
        first = parse_node_of(first->statement.body);
    if (open_with_block(tree, &first->statement))
        return;
    while (receive && !is_receive(&receive->statement))
        receive = receive->following;
    /* A misplaced first receive is still the opening, or it would get a second error. */
    if (receive) {
        tree->flow->opening = tree->flow->activation = &receive->statement;
        receive->statement.opens = true;
    }
    if (first == receive || first->broken || (!receive && tree->unread.size > 0))
        return;
    if (receive)
        diagnose_error(&tree->diagnosis, first->at,
                       "a flow's first action must be the 'receive' that activates it; put one "
                       "above this line, outside any loop, branch or condition");
    else
        diagnose_error(&tree->diagnosis, first->at,
                       "nothing activates this flow; make 'receive VAR = TYPE' its first action");
    first->broken = true;
}

/* Two globs are taken to overlap unless their literal beginnings differ. */
static bool types_overlap(const char *a, const char *b)
{
    size_t a_size = strcspn(a, "*?[\\"), b_size = strcspn(b, "*?[\\");

    if (!a[a_size])
        return type_matches(b, a);
    return b[b_size] ? strncmp(a, b, MIN(a_size, b_size)) == 0 : type_matches(a, b);
}

/* Why one of several opening receives cannot stand beside an earlier one; or NULL. */
static const char *objection_of_earlier(const struct statement *receive,
                                        const struct statement *earlier)
{
    if (!receive->key != !earlier->key)
        return "only one of them has 'by KEY'; give it to all, for a convoy, or to none";
    if (receive->parent->kind == STATEMENT_LISTEN && !earlier->where &&
        strcmp(earlier->name, receive->name) == 0)
        return "that one takes every message of this type; put the narrower one first, or remove "
               "this one";
    /*
     * A message stands in only one convoy's line, so its type alone must decide which key applies.
     */
    if (receive->key && types_overlap(earlier->name, receive->name) &&
        !span_equal(expression_source(earlier->key), expression_source(receive->key)))
        return "a message may have a type that both take; give them the same 'by KEY'";
    return NULL;
}

static bool check_one_of_several(struct parse_tree *tree, const struct parse_node *node)
{
    const struct statement *receive = &node->statement;
    const char *objection = NULL;

    if (!receive->name)
        objection =
            "this 'receive' needs a type, since several start the flow; write 'receive VAR = TYPE'";
    else if (!receive->key && flow_starts_from_all(tree->flow))
        objection = "a 'parallel' that starts the flow must say which messages belong together; "
                    "add 'by KEY', as in 'by .order'";
    if (objection) {
        diagnose_error(&tree->diagnosis, node->at, "%s", objection);
        return false;
    }
    for (const struct statement *earlier = tree->flow->activation; earlier != receive;
         earlier = earlier->next_opener) {
        if (parse_node_of(earlier)->broken || !(objection = objection_of_earlier(receive, earlier)))
            continue;
        diagnose_error(&tree->diagnosis, node->at,
                       "this 'receive' and the one on line %zu both start the flow, but %s",
                       earlier->line, objection);
        return false;
    }
    return true;
}

static bool check_opener(struct parse_tree *tree, const struct parse_node *node)
{
    const struct statement *receive = &node->statement;
    bool is_lone = receive == tree->flow->opening;

    /* Such a listen is misplaced, which has been reported. */
    if (is_lone && receive->parent->kind == STATEMENT_LISTEN)
        return true;
    if (receive->value)
        diagnose_error(&tree->diagnosis, node->at,
                       "the first 'receive' starts an instance, so it has no value to wait for; "
                       "write 'by KEY' alone for a convoy, or 'where' for a filter");
    else if (receive->where_has_variables)
        diagnose_error(&tree->diagnosis, parse_find_mention(node, MENTION_VARIABLE, NULL)->at,
                       "no variable is set before the first 'receive'; write .field or @property "
                       "for the arriving message");
    else if (receive->fresh)
        diagnose_error(&tree->diagnosis, parse_find_mention(node, MENTION_OPTION, "fresh")->at,
                       "--fresh does not apply to a 'receive' that starts the flow; give it to a "
                       "later one");
    else
        return is_lone || check_one_of_several(tree, node);
    return false;
}

void check_receive(struct parse_tree *tree, struct parse_node *node)
{
    const struct statement *receive = &node->statement, *activation = tree->flow->activation;
    const char *objection = NULL;

    if (receive->opens)
        node->broken = !check_opener(tree, node);
    else if (!receive->name)
        objection = "only a flow's first 'receive' may leave out its type; write 'receive VAR = "
                    "TYPE by KEY = "
                    "VALUE'";
    else if (!receive->key)
        objection = "a later 'receive' must say which message is this instance's; add 'by KEY = "
                    "VALUE', as in 'by .order = $order.id'";
    else if (!receive->value && !activation->key && !parse_node_of(activation)->broken)
        objection = "'by KEY' alone waits for the key of the first 'receive', which has none; add "
                    "'= VALUE' here, or 'by KEY' to the first 'receive'";
    if (objection)
        diagnose_error(&tree->diagnosis, node->at, "%s", objection);
}

void check_reply(struct parse_tree *tree, const struct parse_node *node)
{
    if (!node->statement.question && flow_starts_from_all(tree->flow))
        diagnose_error(&tree->diagnosis, node->at,
                       "any of several messages may start this flow, so 'reply' must say which it "
                       "answers; add 'to $VAR'");
}
