/* Documents as trees, their nodes as values, and the writing of XML. */
#include "module.h"

#include "base/pack.h"

#include <libxml/SAX2.h>

/* What a node counts for against the limit `parsed`: <a/> takes 30 times its size in a tree. */
enum { NODE_WEIGHT = 16 };

static bool weigh(void *parser, int nodes)
{
    struct parse *parse = parse_event(parser);

    if (!parse)
        return false;
    int64_t *weight = parse->owner;
    *weight += nodes * NODE_WEIGHT;
    return parse_check(parse, limit_check(LIMIT_PARSED, *weight, parse->complaint.error) ||
                                  error_context(parse->complaint.error, "it has too many nodes"));
}

static void start_element(void *parser, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *space, int declared, const xmlChar **declarations,
                          int count, int defaulted, const xmlChar **attributes)
{
    if (weigh(parser, 1 + declared + count))
        xmlSAX2StartElementNs(parser, name, prefix, space, declared, declarations, count, defaulted,
                              attributes);
}

static void add_text(void *parser, const xmlChar *text, int size)
{
    if (parse_event(parser))
        xmlSAX2Characters(parser, text, size);
}

static void add_comment(void *parser, const xmlChar *text)
{
    if (weigh(parser, 1) && !xmlCtxtIsInSubset((xmlParserCtxt *)parser))
        xmlSAX2Comment(parser, text);
}

static void add_instruction(void *parser, const xmlChar *target, const xmlChar *text)
{
    if (weigh(parser, 1) && !xmlCtxtIsInSubset((xmlParserCtxt *)parser))
        xmlSAX2ProcessingInstruction(parser, target, text);
}

xmlDoc *tree_parse(const struct xml_document *document, struct error *error)
{
    struct parse parse = {.unread = document->bytes,
                          .is_utf8 = document->is_utf8,
                          .handlers = {.startDocument = xmlSAX2StartDocument,
                                       .startElementNs = start_element,
                                       .endElementNs = xmlSAX2EndElementNs,
                                       .characters = add_text,
                                       .cdataBlock = add_text,
                                       .comment = add_comment,
                                       .processingInstruction = add_instruction},
                          .owner = &(int64_t){0}};
    xmlDoc *tree = NULL;

    if (!parse_run(&parse, &tree, error))
        return NULL;
    /* Without an encoding, attributes would be written with character references. */
    xmlFree((xmlChar *)tree->encoding);
    tree->encoding = xmlCharStrdup("UTF-8");
    return tree;
}

xmlDoc *tree_of(const struct xml_document *document, struct error *error)
{
    static struct kept {
        struct buffer bytes;
        bool is_utf8;
        xmlDoc *tree;
    } body, part;
    struct kept *kept = document->is_body ? &body : &part;

    if (kept->tree && kept->is_utf8 == document->is_utf8 &&
        span_equal(buffer_span(&kept->bytes), document->bytes))
        return kept->tree;
    xmlFreeDoc(kept->tree);
    buffer_release(&kept->bytes);
    kept->is_utf8 = document->is_utf8;
    if ((kept->tree = tree_parse(document, error)))
        buffer_add(&kept->bytes, document->bytes);
    return kept->tree;
}

static int add_output(void *to, const char *bytes, int size)
{
    buffer_add(to, (struct span){bytes, (size_t)size});
    return size;
}

/* libxml2 leaves out the namespaces that an element inherits, so they go in after its name. */
static void add_document(struct buffer *to, xmlNode *element)
{
    SCOPED_BUFFER dump = {0};
    xmlOutputBuffer *output = xmlOutputBufferCreateIO(add_output, NULL, &dump, NULL);

    xmlNodeDumpOutput(output, element->doc, element, 0, 0, "UTF-8");
    xmlOutputBufferClose(output);
    struct span start = {dump.data, strcspn(buffer_text(&dump), " />")};
    buffer_add(to, start);
    for (const xmlNode *above = element->parent; above->type == XML_ELEMENT_NODE;
         above = above->parent)
        for (const xmlNs *space = above->nsDef; space; space = space->next)
            if (xmlSearchNs(element->doc, element, space->prefix) == space)
                write_namespace(to, space->prefix, space->href);
    buffer_add(to, span_after(buffer_span(&dump), start.size));
}

/* The space around an element's text is layout. */
static void add_content(struct buffer *to, const xmlNode *node)
{
    xmlChar *content = xmlNodeGetContent(node);
    struct span text = write_span(content);

    if (content && node->type == XML_ELEMENT_NODE) {
        text = span_after(text, strspn(text.data, " \t\r\n"));
        while (text.size > 0 && strchr(" \t\r\n", text.data[text.size - 1]))
            text.size--;
    }
    buffer_add(to, text);
    xmlFree(content);
}

static bool is_nil(const xmlNode *element)
{
    xmlChar *nil = xmlGetNsProp(element, (const xmlChar *)"nil",
                                (const xmlChar *)"http://www.w3.org/2001/XMLSchema-instance");
    struct span word = write_span(nil);

    word = nil ? span_after(word, strspn(word.data, " ")) : word;
    word = span_cut(&word, ' ');
    bool found = span_is(word, "true") || span_is(word, "1");
    xmlFree(nil);
    return found;
}

bool tree_add_node(struct xml_found *found, xmlNode *node, struct error *error)
{
    SCOPED_BUFFER form = {0};

    if (node->type == XML_DOCUMENT_NODE)
        node = xmlDocGetRootElement(node->doc);
    if (node->type != XML_ELEMENT_NODE) {
        add_content(&form, node);
    } else if (node->properties && is_nil(node)) {
        buffer_add(&form, XML_NIL);
    } else if (xmlFirstElementChild(node)) {
        add_document(&form, node);
        buffer_add_byte(&form, '\0');
    } else {
        add_content(&form, node);
        buffer_add_byte(&form, '\0');
        if (form.size == 1 && !node->properties)
            buffer_add_byte(&form, ' ');
        add_document(&form, node);
    }
    pack_span(&found->bytes, buffer_span(&form));
    found->count++;
    return limit_check(LIMIT_PARSED, (int64_t)found->bytes.size, error);
}

unsigned long tree_most_steps(const struct xml_document *document)
{
    return 10000000 + 100 * document->bytes.size;
}

/* Line ends and tabs are escaped where a parser would otherwise change them. */
static const char *const in_text[256] = {
    ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['\r'] = "&#13;"};
static const char *const in_value[256] = {
    ['<'] = "&lt;", ['"'] = "&quot;", ['\r'] = "&#13;", ['\n'] = "&#10;", ['\t'] = "&#9;"};

static void add_escaped(struct buffer *to, struct span text, const char *const *escapes)
{
    size_t plain = 0;

    for (size_t i = 0; i < text.size; i++) {
        const char *escape = escapes[(unsigned char)text.data[i]];
        if (!escape)
            continue;
        buffer_add(to, (struct span){text.data + plain, i - plain});
        buffer_add_text(to, escape);
        plain = i + 1;
    }
    buffer_add(to, span_after(text, plain));
}

void write_name(struct buffer *to, const xmlChar *prefix, const xmlChar *name)
{
    if (prefix) {
        buffer_add(to, write_span(prefix));
        buffer_add_byte(to, ':');
    }
    buffer_add(to, write_span(name));
}

void write_text(struct buffer *to, struct span text)
{
    add_escaped(to, text, in_text);
}

void write_attribute(struct buffer *to, const xmlChar *prefix, const xmlChar *name,
                     struct span value)
{
    buffer_add_byte(to, ' ');
    write_name(to, prefix, name);
    buffer_add(to, SPAN("=\""));
    add_escaped(to, value, in_value);
    buffer_add_byte(to, '"');
}

void write_namespace(struct buffer *to, const xmlChar *prefix, const xmlChar *space)
{
    const xmlChar *xmlns = (const xmlChar *)"xmlns";
    SCOPED_BUFFER value = {0};

    for (const char *at = space ? (const char *)space : ""; *at; at++) {
        buffer_add_byte(&value, *at);
        if (*at == '&' && !ESCAPES_NAMESPACES)
            buffer_add_text(&value, "#38;");
    }
    write_attribute(to, prefix ? xmlns : NULL, prefix ? prefix : xmlns, buffer_span(&value));
}
