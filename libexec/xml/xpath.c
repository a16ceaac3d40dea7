/* xpath(): XPath 1.0, from the root element, with the document's own prefixes. */
#include "module.h"

#include "base/memory.h"

#include <ctype.h>
#include <libxml/xpath.h>
#include <libxml/xpathInternals.h>
#include <math.h>
#include <stdlib.h>

size_t xpath_name_size(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t size = 0;

    while (bytes[size] >= 0x80 || isalpha(bytes[size]) || bytes[size] == '_' ||
           (size > 0 && (isdigit(bytes[size]) || bytes[size] == '-' || bytes[size] == '.')))
        size++;
    return size;
}

/* Copies a name and gives its size. XPath 1.0, 3.7, says how to tell what kind of name it is. */
static size_t add_name(struct buffer *to, const char *at, bool *after_operand)
{
    size_t size = xpath_name_size(at);
    const char *next = at + size + strspn(at + size, " \t\r\n");
    bool has_prefix = at[size] == ':' && at[size + 1] != ':';
    bool is_test = !*after_operand && *next != '(' && strncmp(next, "::", 2) != 0;

    if (has_prefix)
        size += 1 + (at[size + 1] == '*' ? 1 : xpath_name_size(at + size + 1));
    if (*next == '(' && !has_prefix)
        numbers_add_prefix(to, (struct span){at, size});
    buffer_printf(to, is_test && !has_prefix ? "*[local-name()='%.*s']" : "%.*s", (int)size, at);
    *after_operand = is_test;
    return size;
}

/*
 * To XPath a name with no prefix is in no namespace, so //Ntry would silently find nothing in a
 * document that has a default one. Here it is a local name, as it is in paths.
 */
static void add_query(struct buffer *to, const char *query)
{
    bool after_operand = false;

    for (const char *at = query; *at;) {
        if (xpath_name_size(at) > 0) {
            at += add_name(to, at, &after_operand);
            continue;
        }
        const char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        size_t size = closing ? (size_t)(closing + 1 - at) : 1;
        if (*at == '*')
            after_operand = !after_operand;
        else if (!isspace((unsigned char)*at))
            after_operand = closing || strchr("0123456789.)]", *at);
        buffer_add(to, (struct span){at, size});
        at += size;
    }
}

/* A prefix means what its first declaration says. */
static void register_prefixes(xmlXPathContext *context, xmlNode *element)
{
    for (const xmlNs *space = element->nsDef; space; space = space->next)
        if (space->prefix && !xmlXPathNsLookup(context, space->prefix))
            xmlXPathRegisterNs(context, space->prefix, space->href);
    for (xmlNode *child = xmlFirstElementChild(element); child;
         child = xmlNextElementSibling(child))
        register_prefixes(context, child);
}

/* XPath computes in binary floating point, which is good for 15 digits. */
static bool add_number(struct xml_found *found, double number, struct error *error)
{
    if (!isfinite(number))
        return error_set(error, STATUS_MALFORMED, "the result is not a number");
    if (number >= 1e15 || number <= -1e15)
        return error_set(error, STATUS_MALFORMED,
                         "XPath's numbers have only 15 digits; select the nodes, and compute "
                         "outside xpath()");
    found->kind = VALUE_NUMBER;
    numbers_add(&found->bytes, number);
    return true;
}

static bool add_result(struct xml_found *found, const xmlXPathObject *result, struct error *error)
{
    switch (result->type) {
    case XPATH_NUMBER:
        return add_number(found, result->floatval, error);
    case XPATH_BOOLEAN:
        found->kind = VALUE_BOOL;
        buffer_add_text(&found->bytes, result->boolval ? "true" : "false");
        return true;
    case XPATH_STRING:
        found->kind = VALUE_TEXT;
        buffer_add(&found->bytes, write_span(result->stringval));
        return true;
    default:
        for (int i = 0; i < xmlXPathNodeSetGetLength(result->nodesetval); i++)
            if (!tree_add_node(found, result->nodesetval->nodeTab[i], error))
                return false;
        return true;
    }
}

static xmlXPathCompExpr *compile(xmlXPathContext *context, const char *query)
{
    SCOPED_BUFFER local = {0};

    add_query(&local, query);
    xmlXPathCompExpr *compiled = xmlXPathCtxtCompile(context, (xmlChar *)buffer_text(&local));
    return compiled;
}

bool xpath_evaluate(const struct xml_document *document, const char *query, struct xml_found *found,
                    struct error *error)
{
    xmlDoc *tree = document ? tree_of(document, error) : NULL;
    xmlXPathObject *result = NULL;
    struct complaint complaint;

    if (document && !tree)
        return false;
    complaint_begin(&complaint, error);
    xmlXPathContext *context = xmlXPathNewContext(tree);
    xmlXPathCompExpr *compiled = context ? compile(context, query) : NULL;
    if (compiled && tree) {
        xmlXPathSetContextNode(xmlDocGetRootElement(tree), context);
        context->opLimit = tree_most_steps(document);
        xmlXPathOrderDocElems(tree);
        numbers_register(context);
        if (strchr(query, ':'))
            register_prefixes(context, xmlDocGetRootElement(tree));
        result = xmlXPathCompiledEval(compiled, context);
    }
    bool ok = (complaint_end(&complaint, tree ? result != NULL : compiled != NULL) ||
               error_context(error, "XPath")) &&
              (!result || add_result(found, result, error));
    xmlXPathFreeObject(result);
    xmlXPathFreeCompExpr(compiled);
    xmlXPathFreeContext(context);
    return ok;
}

/* The paths of expressions, on a tree. */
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
