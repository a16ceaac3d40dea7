/* The receive that activates a flow, and those that wait later. */
#include "flow/language/check.h"

void check_activation(struct flow_draft *draft)
{
    struct node *first = draft->nodes, *receive = draft->nodes;

    while (first->statement.kind == STATEMENT_SCOPE && first->statement.body)
        first = parse_node_of(first->statement.body);
    while (receive && receive->statement.kind != STATEMENT_RECEIVE)
        receive = receive->following;
    /* Even out of place it is the activation, or it would be faulted as a later one too. */
    draft->flow->activation = receive ? &receive->statement : NULL;
    if (first == receive || first->broken || (!receive && draft->unread.size > 0))
        return;
    if (receive)
        diagnose_error(&draft->diagnosis, first->at,
                       "a flow's first action must be the 'receive' that activates it; put one "
                       "above this line, outside any loop, branch or condition");
    else
        diagnose_error(&draft->diagnosis, first->at,
                       "nothing activates this flow; make 'receive VAR = TYPE' its first action");
    first->broken = true;
}

static void check_first(struct flow_draft *draft, struct node *node)
{
    const struct statement *receive = &node->statement;

    if (receive->parent->kind == STATEMENT_LISTEN)
        return;
    if (receive->value)
        diagnose_error(&draft->diagnosis, node->at,
                       "the first 'receive' starts an instance, so it has no value to wait for; "
                       "write 'by KEY' alone for a convoy, or 'where' for a filter");
    else if (receive->where_has_variables)
        diagnose_error(&draft->diagnosis, parse_find_mention(node, MENTION_VARIABLE, NULL)->at,
                       "no variable is set before the first 'receive'; write .field or @property "
                       "for the arriving message");
    node->broken = receive->value || receive->where_has_variables;
}

void check_receive(struct flow_draft *draft, struct node *node)
{
    const struct statement *receive = &node->statement, *activation = draft->flow->activation;
    const char *objection = NULL;

    if (receive == activation)
        check_first(draft, node);
    else if (!receive->name)
        objection = "only a flow's first 'receive' may be bare; write 'receive VAR = TYPE by KEY = "
                    "VALUE'";
    else if (!receive->key)
        objection = "a later 'receive' must say which message is this instance's; add 'by KEY = "
                    "VALUE', as in 'by .order = $order.id'";
    else if (!receive->value && !activation->key && !parse_node_of(activation)->broken)
        objection = "'by KEY' alone follows a convoy, and this flow is not one; add '= VALUE' "
                    "here, or 'by KEY' to the first 'receive'";
    if (objection)
        diagnose_error(&draft->diagnosis, node->at, "%s", objection);
}
