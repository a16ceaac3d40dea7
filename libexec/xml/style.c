/*
 * xslt(): XSLT 1.0 with EXSLT. A stylesheet writes no file. It reads only those that it spells out,
 * as in document('codes.xml'), since a computed name could come from the message.
 */

#include <errno.h>
#include <iconv.h>
#include <libexslt/exslt.h>
#include <libxml/uri.h>
#include <libxslt/documents.h>
#include <libxslt/imports.h>
#include <libxslt/security.h>
#include <libxslt/transform.h>
#include <libxslt/variables.h>
#include <libxslt/xsltutils.h>
#include <stdlib.h>

#include "base/memory.h"
#include "module.h"

struct style {
    xsltStylesheet *sheet;
    const char *text_encoding; /* if it writes plain text, and names one */
    xmlChar **readable;        /* URIs */
    size_t readable_count;
    struct inspection inspection;
};

static struct style *at_work;
static xsltDocLoaderFunc load_document;

static void note_calls(const char *text, const xmlChar *base)
{
    static const char call[] = "document(";

    while ((text = strstr(text, call))) {
        text += strlen(call);
        text += strspn(text, " \t\r\n");
        const char *end = *text == '\'' || *text == '"' ? strchr(text + 1, *text) : NULL;
        if (!end)
            continue;
        xmlChar *name = xmlCharStrndup(text + 1, (int)(end - text - 1));
        *APPEND(at_work->readable, at_work->readable_count) = xmlBuildURI(name, base);
        xmlFree(name);
    }
}

static void note_readable(xmlNode *element)
{
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
        if (attribute->children && attribute->children->content)
            note_calls((const char *)attribute->children->content, element->doc->URL);
    for (xmlNode *child = xmlFirstElementChild(element); child;
         child = xmlNextElementSibling(child))
        note_readable(child);
}

static bool check_readable(const xmlChar *uri)
{
    SCOPED_BUFFER path = {0};

    for (size_t i = 0; i < at_work->readable_count; i++)
        if (xmlStrEqual(at_work->readable[i], uri))
            return true;
    files_add_path(&path, (const char *)uri);
    complaint_make("document() of %s is refused: the stylesheet must spell the name out, as in "
                   "document('codes.xml')",
                   buffer_text(&path));
    return false;
}

/* libxslt's own options would also load DTDs. */
static xmlDoc *load(const xmlChar *uri, xmlDict *dictionary, int options, void *context,
                    xsltLoadType type)
{
    if (type == XSLT_LOAD_DOCUMENT && !check_readable(uri))
        return NULL;
    options &= ~(XML_PARSE_DTDLOAD | XML_PARSE_DTDATTR);
    bool before = files_allow(true);
    xmlDoc *tree = load_document(uri, dictionary, options | XML_PARSE_NONET, context, type);
    files_allow(before);
    if (tree && type != XSLT_LOAD_DOCUMENT) {
        note_readable(xmlDocGetRootElement(tree));
        inspection_add(&at_work->inspection, xmlDocGetRootElement(tree));
    }
    return tree;
}

static int refuse_write(xsltSecurityPrefs *rules, xsltTransformContext *context, const char *uri)
{
    (void)rules, (void)context;
    complaint_make("writing %s is refused: a stylesheet's only output is its result", uri);
    return 0;
}

static int refuse_fetch(xsltSecurityPrefs *rules, xsltTransformContext *context, const char *uri)
{
    (void)rules, (void)context;
    return files_check_local(uri);
}

void style_start(void)
{
    xsltSecurityPrefs *rules = xsltNewSecurityPrefs();

    xsltSetSecurityPrefs(rules, XSLT_SECPREF_WRITE_FILE, refuse_write);
    xsltSetSecurityPrefs(rules, XSLT_SECPREF_CREATE_DIRECTORY, refuse_write);
    xsltSetSecurityPrefs(rules, XSLT_SECPREF_WRITE_NETWORK, refuse_write);
    xsltSetSecurityPrefs(rules, XSLT_SECPREF_READ_NETWORK, refuse_fetch);
    xsltSetDefaultSecurityPrefs(rules);
    load_document = xsltDocDefaultLoader;
    xsltSetLoaderFunc(load);
    exsltRegisterAll();
}

static void release(void *compiled)
{
    struct style *style = compiled;

    xsltFreeStylesheet(style->sheet);
    for (size_t i = 0; i < style->readable_count; i++)
        xmlFree(style->readable[i]);
    free(style->readable);
    inspection_release(&style->inspection);
    free(style);
}

/* libxslt would write UTF-8 under the name of an encoding that it does not know. */
static bool read_encoding(struct style *style)
{
    const xmlChar *method, *name;

    XSLT_GET_IMPORT_PTR(method, style->sheet, method)
    XSLT_GET_IMPORT_PTR(name, style->sheet, encoding)
    if (!name)
        return true;
    xmlCharEncodingHandler *handler = xmlFindCharEncodingHandler((const char *)name);
    if (!handler) {
        complaint_make("xsl:output: %s: no such encoding", name);
        return false;
    }
    xmlCharEncCloseFunc(handler);
    if (xmlStrEqual(method, (const xmlChar *)"text"))
        style->text_encoding = (const char *)name;
    return true;
}

/* libxml2 writes a character that an encoding lacks as &#8364;, even where that means nothing. */
static bool check_text(const xmlDoc *result, const char *encoding)
{
    iconv_t converter = iconv_open(encoding, "UTF-8");
    xmlChar *text = xmlNodeGetContent((const xmlNode *)result);
    char *from = (char *)text, scratch[4096];
    size_t left = span_of(from).size;
    bool ok = (intptr_t)converter != -1;

    while (ok && left > 0)
        ok = iconv(converter, &from, &left, &(char *){scratch}, &(size_t){sizeof scratch}) !=
                 (size_t)-1 ||
             errno == E2BIG;
    if (!ok)
        complaint_make("the result has a character that %s cannot hold", encoding);
    if ((intptr_t)converter != -1)
        iconv_close(converter);
    xmlFree(text);
    return ok;
}

static void *compile(const char *uri)
{
    at_work = memory_new(sizeof *at_work);
    at_work->sheet = xsltParseStylesheetFile((const xmlChar *)uri);
    inspection_finish(&at_work->inspection);
    if (at_work->sheet && at_work->sheet->errors == 0 && read_encoding(at_work))
        return at_work;
    release(at_work);
    return NULL;
}

/* A value is never parsed as XPath, unless it is one of our own two for a boolean. */
static bool set_parameter(xsltTransformContext *context, const struct xml_parameter *parameter)
{
    const xmlChar *name = (const xmlChar *)parameter->name;

    if (!inspection_has_parameter(&at_work->inspection, span_of(parameter->name))) {
        complaint_make("the stylesheet has no xsl:param named %s", name);
        return false;
    }
    if (parameter->kind == VALUE_BOOL)
        return xsltEvalOneUserParam(
                   context, name,
                   (const xmlChar *)(*parameter->text == 't' ? "true()" : "false()")) == 0;
    return parameter->kind == VALUE_NULL ||
           xsltQuoteOneUserParam(context, name, (const xmlChar *)parameter->text) == 0;
}

static bool apply(xsltStylesheet *sheet, xmlDoc *tree, struct xml_parameters parameters,
                  unsigned long most_steps, struct buffer *to)
{
    xsltTransformContext *context = xsltNewTransformContext(sheet, tree);
    xmlChar *bytes = NULL;
    int size = 0;

    if (!context)
        return false;
    context->opLimit = context->xpathCtxt->opLimit = most_steps;
    numbers_register(context->xpathCtxt);
    size_t set = 0;
    while (set < parameters.count && set_parameter(context, &parameters.items[set]))
        set++;
    xmlDoc *result = set == parameters.count
                         ? xsltApplyStylesheetUser(sheet, tree, NULL, NULL, NULL, context)
                         : NULL;
    bool ok = result && context->state == XSLT_STATE_OK &&
              (!at_work->text_encoding || check_text(result, at_work->text_encoding)) &&
              xsltSaveResultToString(&bytes, &size, result, sheet) == 0;
    buffer_add(to, (struct span){(const char *)bytes, (size_t)size});
    xmlFree(bytes);
    xmlFreeDoc(result);
    xsltFreeTransformContext(context);
    return ok;
}

bool style_transform(const struct xml_document *document, const char *path,
                     struct xml_parameters parameters, struct buffer *to, struct error *error)
{
    static const struct file_kind kind = {compile, release};
    struct complaint complaint;

    at_work = files_compiled(&kind, path, error);
    if (!at_work || !document)
        return at_work != NULL;
    /* Not the tree that is kept, since xsl:strip-space and xsl:key change it. */
    xmlDoc *tree = tree_parse(document, error);
    if (!tree)
        return false;
    complaint_begin(&complaint, error);
    bool ok = complaint_end(&complaint,
                            apply(at_work->sheet, tree, parameters, tree_most_steps(document), to));
    xmlFreeDoc(tree);
    return ok;
}
