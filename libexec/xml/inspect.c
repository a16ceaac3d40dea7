/*
 * Goes through a stylesheet before libxslt compiles it. libxslt passes over what it does not know
 * in silence, so that is refused here. And libxml2 writes large and small numbers with an exponent,
 * which XPath forbids, so each place where a number becomes text is made to call numbers.c.
 */
#include <ctype.h>
#include <libexslt/exslt.h>
#include <libxslt/extensions.h>
#include <libxslt/functions.h>
#include <libxslt/xslt.h>

#include "module.h"

/* The elements of XSLT 1.0, each with its attributes. */
static const char *const instructions[] = {
    "apply-imports ",
    "apply-templates select mode ",
    "attribute name namespace ",
    "attribute-set name use-attribute-sets ",
    "call-template name ",
    "choose ",
    "comment ",
    "copy use-attribute-sets ",
    "copy-of select ",
    ("decimal-format name decimal-separator grouping-separator infinity minus-sign NaN percent "
     "per-mille zero-digit digit pattern-separator "),
    "element name namespace use-attribute-sets ",
    "fallback ",
    "for-each select ",
    "if test ",
    "import href ",
    "include href ",
    "key name match use ",
    "message terminate ",
    "namespace-alias stylesheet-prefix result-prefix ",
    "number level count from value format lang letter-value grouping-separator grouping-size ",
    "otherwise ",
    ("output method version encoding omit-xml-declaration standalone doctype-public "
     "doctype-system cdata-section-elements indent media-type "),
    "param name select ",
    "preserve-space elements ",
    "processing-instruction name ",
    "sort select lang data-type order case-order ",
    "strip-space elements ",
    "stylesheet id extension-element-prefixes exclude-result-prefixes version ",
    "template match name priority mode ",
    "text disable-output-escaping ",
    "transform id extension-element-prefixes exclude-result-prefixes version ",
    "value-of select disable-output-escaping ",
    "variable name select ",
    "when test ",
    "with-param name select "};

static bool lists(const char *words, struct span word)
{
    for (struct span rest = span_of(words); rest.size > 0;)
        if (span_equal(span_cut(&rest, ' '), word))
            return true;
    return false;
}

static bool is_in(const xmlNode *element, const xmlChar *space)
{
    return element->ns && xmlStrEqual(element->ns->href, space);
}

static bool is_instruction(const xmlNode *element, const char *names)
{
    return is_in(element, XSLT_NAMESPACE) && lists(names, write_span(element->name));
}

static void describe(struct buffer *to, const xmlNode *element, const char *what, struct span name)
{
    files_add_path(to, (const char *)element->doc->URL);
    buffer_printf(to,
                  ": line %ld: %s%.*s is not in XSLT 1.0 or EXSLT, which are all that can be run",
                  xmlGetLineNo(element), what, SPAN_ARGS(name));
}

static void refuse(const xmlNode *element, const char *what, struct span name)
{
    SCOPED_BUFFER text = {0};

    describe(&text, element, what, name);
    complaint_make("%s", buffer_text(&text));
}

static struct span local_part(struct span name)
{
    struct span prefix = span_cut(&name, ':');

    return name.size > 0 ? name : prefix;
}

static void note_name(struct buffer *names, struct span name)
{
    buffer_add(names, name);
    buffer_add_byte(names, ' ');
}

/* One that is not built in may be defined in a file that is read later. */
static void check_function(struct inspection *inspection, xmlNode *element, struct span name)
{
    SCOPED_BUFFER text = {0};
    struct span local = name, prefix = span_cut(&local, ':');

    buffer_add(&text, prefix);
    const xmlNs *space =
        local.size ? xmlSearchNs(element->doc, element, (xmlChar *)buffer_text(&text)) : NULL;
    text.size = 0;
    buffer_add(&text, local_part(name));
    const xmlChar *bare = (xmlChar *)buffer_text(&text);
    if (space ? xsltExtModuleFunctionLookup(bare, space->href) != NULL
              : local.size == 0 &&
                    (xmlXPathFunctionLookup(inspection->xpath, bare) ||
                     lists("node text comment processing-instruction and or div mod", name)))
        return;
    buffer_printf(&inspection->unknown, "%s ", bare);
    describe(&inspection->unknown, element, "the function ", name);
    buffer_add_byte(&inspection->unknown, '\0');
}

static void ignore_error(void *context, xml_problem *problem)
{
    (void)context;
    (void)problem;
}

/* libxslt would refuse the syntax of XPath 2.0 too, but would not say which expression or where. */
static void check_syntax(struct inspection *inspection, const xmlNode *element, const char *source)
{
    xmlXPathCompExpr *compiled = xmlXPathCtxtCompile(inspection->xpath, (const xmlChar *)source);

    if (!compiled)
        refuse(element, "the expression ", span_of(source));
    xmlXPathFreeCompExpr(compiled);
}

static void add_expression(struct inspection *inspection, xmlNode *element, struct span source,
                           struct buffer *to)
{
    SCOPED_BUFFER text = {0};

    buffer_add(&text, source);
    check_syntax(inspection, element, buffer_text(&text));
    for (const char *at = buffer_text(&text); *at;) {
        const char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        struct span token = {at, closing ? (size_t)(closing + 1 - at) : xpath_name_size(at)};
        if (!closing && token.size > 0 && at[token.size] == ':' && at[token.size + 1] != ':')
            token.size += 1 + xpath_name_size(at + token.size + 1);
        const char *next = at + token.size + strspn(at + token.size, " \t\r\n");
        if (!closing && token.size > 0 && *next == '(') {
            check_function(inspection, element, token);
            numbers_add_prefix(to, token);
            next += 1 + strspn(next + 1, " \t\r\n");
            /* A stylesheet that asks whether a function is there has a way to do without it. */
            if (span_is(token, "function-available") && *next)
                note_name(&inspection->functions,
                          local_part((struct span){next + 1, strcspn(next + 1, "'\"")}));
        }
        token.size = MAX(token.size, 1);
        buffer_add(to, token);
        at += token.size;
    }
}

/* An attribute of the result, in which {EXPRESSION} stands for its text. */
static void add_template(struct inspection *inspection, xmlNode *element, const char *at,
                         struct buffer *to)
{
    while (*at) {
        size_t size = at[0] == '{' && at[1] == '{' ? 2 : 1;
        buffer_add(to, (struct span){at, size});
        at += size;
        if (size == 2 || at[-1] != '{')
            continue;
        const char *end = at;
        while (*(end += strcspn(end, "}'\"")) && *end != '}')
            end = strchr(end + 1, *end) ? strchr(end + 1, *end) + 1 : end + 1;
        buffer_add_text(to, inspection->is_newer ? NUMBERS_ONLY_ONE "(" : NUMBERS_PLAIN "(");
        add_expression(inspection, element, (struct span){at, (size_t)(end - at)}, to);
        buffer_add_byte(to, ')');
        at = end;
    }
}

static void inspect_attribute(struct inspection *inspection, xmlNode *element, xmlAttr *attribute,
                              const char *allowed)
{
    struct span name = write_span(attribute->name);
    xmlChar *value = xmlNodeGetContent((xmlNode *)attribute);
    bool is_special = attribute->ns && xmlStrEqual(attribute->ns->href, XSLT_NAMESPACE);
    SCOPED_BUFFER text = {0};

    if (allowed ? !attribute->ns && !lists(allowed, name)
                : is_special && !lists("version exclude-result-prefixes extension-element-prefixes "
                                       "use-attribute-sets",
                                       name)) {
        refuse(element, "the attribute ", name);
    } else if (!allowed && !is_special) {
        add_template(inspection, element, (char *)value, &text);
    } else if (allowed && !attribute->ns && lists("select test use value match count from", name)) {
        bool one = inspection->is_newer && is_instruction(element, "value-of");
        bool is_text = is_instruction(element, "value-of copy-of");
        buffer_add_text(&text, one ? NUMBERS_ONLY_ONE "(" : is_text ? NUMBERS_PLAIN "(" : "");
        add_expression(inspection, element, write_span(value), &text);
        buffer_add_text(&text, is_text ? ")" : "");
    }
    if (text.size > 0 && !span_equal(buffer_span(&text), write_span(value)))
        xmlSetNsProp(element, attribute->ns, attribute->name, (xmlChar *)buffer_text(&text));
    xmlFree(value);
}

/* The attributes that it may have; or NULL if it is no instruction of XSLT 1.0. */
static const char *attributes_of(const xmlNode *element)
{
    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        struct span rest = span_of(instructions[i]);
        if (span_equal(span_cut(&rest, ' '), write_span(element->name)))
            return rest.size > 0 ? rest.data : "";
    }
    return NULL;
}

static void note_name_of(struct buffer *names, const xmlNode *element)
{
    xmlChar *name = xmlGetNoNsProp(element, (const xmlChar *)"name");

    note_name(names, local_part(write_span(name)));
    xmlFree(name);
}

static void inspect(struct inspection *inspection, xmlNode *element)
{
    bool is_top = element->parent->type == XML_ELEMENT_NODE &&
                  is_instruction(element->parent, "stylesheet transform");
    bool is_function = is_in(element, EXSLT_FUNCTIONS_NAMESPACE);
    const char *allowed = is_function                      ? "name select "
                          : is_in(element, XSLT_NAMESPACE) ? attributes_of(element)
                                                           : NULL;

    if (!allowed && is_in(element, XSLT_NAMESPACE)) {
        const xmlNode *child = xmlFirstElementChild(element);
        while (child && !is_instruction(child, "fallback"))
            child = xmlNextElementSibling((xmlNode *)child);
        if (!child)
            refuse(element, "xsl:", write_span(element->name));
        return;
    }
    if (is_top && !allowed) /* the stylesheet's own data */
        return;
    if (is_top && (is_function || is_instruction(element, "param")))
        note_name_of(is_function ? &inspection->functions : &inspection->parameters, element);
    for (xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
        inspect_attribute(inspection, element, attribute, allowed);
    for (xmlNode *child = xmlFirstElementChild(element); child;
         child = xmlNextElementSibling(child))
        inspect(inspection, child);
}

void inspection_add(struct inspection *inspection, xmlNode *root)
{
    xmlChar *version = is_in(root, XSLT_NAMESPACE)
                           ? xmlGetNoNsProp(root, (const xmlChar *)"version")
                           : xmlGetNsProp(root, (const xmlChar *)"version", XSLT_NAMESPACE);

    inspection->is_newer = version && *version > '1';
    xmlFree(version);
    inspection->xpath = xmlXPathNewContext(root->doc);
    inspection->xpath->error = ignore_error;
    xsltRegisterAllFunctions(inspection->xpath);
    inspect(inspection, root);
    xmlXPathFreeContext(inspection->xpath);
}

void inspection_finish(struct inspection *inspection)
{
    for (struct span rest = buffer_span(&inspection->unknown); rest.size > 0;) {
        struct span reason = span_cut(&rest, '\0');
        if (!lists(buffer_text(&inspection->functions), span_cut(&reason, ' ')))
            complaint_make("%.*s", SPAN_ARGS(reason));
    }
}

bool inspection_has_parameter(struct inspection *inspection, struct span name)
{
    return lists(buffer_text(&inspection->parameters), name);
}

void inspection_release(struct inspection *inspection)
{
    buffer_release(&inspection->functions);
    buffer_release(&inspection->parameters);
    buffer_release(&inspection->unknown);
}
