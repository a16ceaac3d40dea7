#include "flow/language/check.h"

bool check_is_excused(const struct flow_draft *draft, const char *name)
{
    return draft->unread.size > 0 &&
           memmem(draft->unread.data, draft->unread.size, name, strlen(name));
}

const struct statement *check_next_within(const struct statement *block, const struct statement *at)
{
    const struct node *next = parse_node_of(at)->following;

    /* A block's statements are consecutive, so the first that is not in it has an older parent. */
    return next && next->statement.parent->id >= block->id ? &next->statement : NULL;
}

static void check_statement(struct flow_draft *draft, struct node *node)
{
    check_place(draft, node);
    check_names(draft, node);
    switch (node->statement.kind) {
    case STATEMENT_RECEIVE:
        check_receive(draft, node);
        break;
    case STATEMENT_CATCH:
        check_catch(draft, node);
        break;
    case STATEMENT_COMPENSATE:
        check_compensate(draft, node);
        break;
    case STATEMENT_SCOPE:
    case STATEMENT_COMPENSATION:
        check_siblings(draft, node);
        break;
    default:
        break;
    }
}

void check_flow(struct flow_draft *draft)
{
    check_activation(draft);
    for (struct node *node = draft->nodes; node; node = node->following)
        if (!node->broken)
            check_statement(draft, node);
    check_variables(draft);
    /* What an error has left out of the tree could be the very `compensate` that is missed. */
    if (draft->diagnosis.errors == 0)
        for (const struct node *node = draft->nodes; node; node = node->following)
            check_undone(draft, node);
}
