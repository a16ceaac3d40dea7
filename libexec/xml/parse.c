/* The one way in which a message's XML is parsed. */
#include "module.h"

#include "base/limit.h"
#include "base/memory.h"
#include "value/utf8.h"

#include <libxml/SAX2.h>
#include <libxml/parserInternals.h>
#include <libxml/xinclude.h>
#include <stdlib.h>

/* libxml2's time grows with the square of each of these. */
enum { MOST_ATTRIBUTES = 2000, MOST_NAMESPACES = 1000, MOST_NAMES = 100000 };
enum { MOST_NAME_BYTES = 16 << 20 };

struct parse *parse_event(void *parser)
{
    struct parse *parse = xmlCtxtGetPrivate((xmlParserCtxt *)parser);

    parse->since_event = 0;
    parse->line = xmlSAX2GetLineNumber(parser);
    return parse->complaint.failed ? NULL : parse;
}

/* It ends by running out of input: xmlStopParser frees bytes that its caller may be reading. */
bool parse_check(struct parse *parse, bool ok)
{
    parse->complaint.failed |= !ok;
    return ok;
}

static int current_line(const struct parse *parse)
{
    return xmlSAX2GetLineNumber(parse->parser);
}

static bool check_limit(struct parse *parse, enum limit limit, int64_t amount)
{
    struct error *error = parse->complaint.error;

    return parse_check(parse, limit_check(limit, amount, error) ||
                                  error_context(error, "line %d", current_line(parse)));
}

static void check_count(const struct parse *parse, int64_t count, int most, const char *what)
{
    if (count > most)
        complaint_make("line %d: more than %d %s, as in an XML bomb", current_line(parse), most,
                       what);
}

static void check_counts(const struct parse *parse, int attributes, int64_t namespaces)
{
    check_count(parse, attributes, MOST_ATTRIBUTES, "attributes in a tag");
    check_count(parse, namespaces, MOST_NAMESPACES, "namespaces in scope");
}

static void check_growth(struct parse *parse)
{
    xmlDict *names = xmlCtxtGetDict(parse->parser);

    check_counts(parse, older_attribute_count(parse->parser), older_namespace_count(parse->parser));
    check_count(parse, xmlDictSize(names), MOST_NAMES, "different names");
    check_count(parse, (int64_t)xmlDictGetUsage(names), MOST_NAME_BYTES, "bytes of names");
    if (!parse->complaint.failed)
        check_limit(parse, LIMIT_PARSED, parse->since_event);
}

static bool want_input(struct parse *parse)
{
    return parse->unread.size > 0 || !parse->read ||
           parse_check(parse, parse->read(parse->context, &parse->unread, parse->complaint.error));
}

static int read_input(void *context, char *to, int room)
{
    struct parse *parse = context;

    if (parse->parser)
        check_growth(parse);
    if (parse->complaint.failed || !want_input(parse) || parse->unread.size == 0)
        return 0;
    size_t size = MIN(parse->unread.size, (size_t)room);
    memcpy(to, parse->unread.data, size);
    parse->unread = span_after(parse->unread, size);
    parse->since_event += (int64_t)size;
    return (int)size;
}

static bool is_xinclude(const xmlChar *name, const xmlChar *space)
{
    return space && xmlStrEqual(name, (const xmlChar *)"include") &&
           (xmlStrEqual(space, XINCLUDE_NS) || xmlStrEqual(space, XINCLUDE_OLD_NS));
}

/* The parser's dictionary keeps the text until the parse ends. */
static const xmlChar *keep(const struct parse *parse, const xmlChar *text)
{
    return text ? xmlDictLookup(xmlCtxtGetDict(parse->parser), text, -1) : NULL;
}

static void start_element(void *parser, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *space, int declared, const xmlChar **declarations,
                          int count, int defaulted, const xmlChar **attributes)
{
    struct parse *parse = xmlCtxtGetPrivate((xmlParserCtxt *)parser);

    /* A tag begins where the last event ended, but the space before the root is no event. */
    parse->tag_line = parse->depth > 0 ? parse->line : current_line(parse);
    if (!parse_event(parser) || !check_limit(parse, LIMIT_DEPTH, ++parse->depth))
        return;
    for (size_t i = 0; i < 2 * (size_t)declared; i += 2)
        *APPEND(parse->scope, parse->scope_count) = (struct xml_declaration){
            keep(parse, declarations[i]), keep(parse, declarations[i + 1]), parse->depth};
    check_counts(parse, count, (int64_t)parse->scope_count);
    if (is_xinclude(name, space))
        complaint_make("line %d: XInclude is refused: a message may not read files",
                       current_line(parse));
    if (!parse->complaint.failed)
        parse->handlers.startElementNs(parser, name, prefix, space, declared, declarations, count,
                                       defaulted, attributes);
}

static void end_element(void *parser, const xmlChar *name, const xmlChar *prefix,
                        const xmlChar *space)
{
    struct parse *parse = parse_event(parser);

    if (!parse)
        return;
    parse->handlers.endElementNs(parser, name, prefix, space);
    while (parse->scope_count > 0 && parse->scope[parse->scope_count - 1].depth == parse->depth)
        parse->scope_count--;
    parse->depth--;
}

/* Stopping at once is safe here, and nothing may go on to expand the entity. */
static void refuse_entity(void *parser, const xmlChar *name, int type, const xmlChar *public_id,
                          // NOLINTNEXTLINE(readability-non-const-parameter)
                          const xmlChar *system_id, xmlChar *content)
{
    (void)type, (void)public_id, (void)content;
    complaint_make(system_id ? "line %d: the external entity '%s' is refused: a message may not "
                               "read files"
                             : "line %d: the entity '%s' is refused, since entities can make an "
                               "XML bomb; xmllint --noent expands those of a file that you trust",
                   xmlSAX2GetLineNumber(parser), name);
    xmlStopParser(parser);
}

/* Applying a default could make a bomb, and passing over it would misread the document. */
static void refuse_default(void *parser, const xmlChar *element, const xmlChar *name, int type,
                           int presence, const xmlChar *value, xmlEnumeration *choices)
{
    (void)element, (void)type, (void)presence;
    xmlFreeEnumeration(choices);
    if (value)
        complaint_make("line %d: the DTD's default for the attribute '%s' is refused; xmllint "
                       "--dtdattr --dropdtd applies those of a file that you trust",
                       xmlSAX2GetLineNumber(parser), name);
}

static void check_end(struct parse *parse)
{
    if (!parse->complaint.failed && want_input(parse) &&
        (parse->unread.size > 0 || older_has_unparsed(parse->parser)))
        complaint_make("line %d: stray bytes after the root element", current_line(parse));
}

/* An editor that saves a file in another encoding adds a mark, and leaves the declaration. */
static bool has_mark(struct span start)
{
    return span_starts(start, SPAN(UTF8_BOM)) || span_starts(start, SPAN("\xFF\xFE")) ||
           span_starts(start, SPAN("\xFE\xFF"));
}

bool parse_run(struct parse *parse, xmlDoc **tree, struct error *error)
{
    xmlSAXHandler handlers = parse->handlers;

    handlers.initialized = XML_SAX2_MAGIC;
    handlers.startElementNs = start_element;
    handlers.endElementNs = end_element;
    handlers.ignorableWhitespace = handlers.characters;
    handlers.entityDecl = refuse_entity;
    handlers.attributeDecl = refuse_default;
    complaint_begin(&parse->complaint, error);
    if (!want_input(parse))
        return complaint_end(&parse->complaint, false);
    /* HUGE lets a text pass 10 MB. The checks that it also turns off are made here instead. */
    int options = XML_PARSE_NONET | XML_PARSE_HUGE | XML_PARSE_BIG_LINES | XML_PARSE_NODICT |
                  (parse->is_utf8 || has_mark(parse->unread) ? XML_PARSE_IGNORE_ENC : 0);
    xmlParserCtxt *parser =
        xmlCreateIOParserCtxt(&handlers, NULL, read_input, NULL, parse, XML_CHAR_ENCODING_NONE);
    if (!parser)
        return complaint_end(&parse->complaint, false);
    parse->parser = parser;
    xmlCtxtSetPrivate(parser, parse);
    xmlCtxtUseOptions(parser, options);
    xmlParseDocument(parser);
    bool is_well_formed = !(xmlCtxtGetStatus(parser) & XML_STATUS_NOT_WELL_FORMED);
    if (is_well_formed)
        check_end(parse);
    xmlDoc *built = xmlCtxtGetDocument(parser);
    bool ok = complaint_end(&parse->complaint, is_well_formed);
    if (ok && tree)
        *tree = built;
    else
        xmlFreeDoc(built);
    xmlFreeParserCtxt(parser);
    free(parse->scope);
    return ok;
}
