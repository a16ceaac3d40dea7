/* The paths of expressions, on a tree. */
#include "module.h"

#include "base/memory.h"
#include "tree.h"
#include "write.h"

#include <stdlib.h>

struct nodes {
    xmlNode **items;
    size_t count;
};

static void add_named(struct nodes *to, xmlNode *first, xmlElementType type, struct span name)
{
    for (xmlNode *node = first; node; node = node->next)
        if (node->type == type && span_equal(write_span(node->name), name))
            *APPEND(to->items, to->count) = node;
}

static struct nodes step_by_name(struct nodes from, struct span name)
{
    struct nodes to = {0};

    for (size_t i = 0; i < from.count; i++) {
        size_t before = to.count;
        if (from.items[i]->type != XML_ELEMENT_NODE)
            continue;
        add_named(&to, from.items[i]->children, XML_ELEMENT_NODE, name);
        if (to.count == before)
            add_named(&to, (xmlNode *)from.items[i]->properties, XML_ATTRIBUTE_NODE, name);
    }
    return to;
}

static struct nodes step_by_position(struct nodes from, int64_t position)
{
    struct nodes to = {0};

    if (position < 0)
        position += (int64_t)from.count;
    if (position >= 0 && (size_t)position < from.count)
        *APPEND(to.items, to.count) = from.items[position];
    return to;
}

bool select_steps(const struct xml_document *document, const struct xml_step *steps, size_t count,
                  struct xml_found *found, struct error *error)
{
    const xmlDoc *tree = tree_of(document, error);
    struct nodes nodes = {0};
    bool ok = true;

    if (!tree)
        return false;
    *APPEND(nodes.items, nodes.count) = xmlDocGetRootElement(tree);
    for (const struct xml_step *step = steps; step < steps + count; step++) {
        struct nodes next = step->name.data ? step_by_name(nodes, step->name)
                                            : step_by_position(nodes, step->position);
        free(nodes.items);
        nodes = next;
    }
    for (size_t i = 0; ok && i < nodes.count; i++)
        ok = tree_add_node(found, nodes.items[i], error);
    free(nodes.items);
    return ok;
}
