/*
 * The functions by which newer versions of libxml2 reach a parser's state, for the versions whose
 * interface is still the fields. No other file names a field that is private in a newer version.
 */
#pragma once

#include <libxml/parser.h>

#if LIBXML_VERSION < 21200
typedef xmlError xml_problem;
#else
typedef const xmlError xml_problem;
#endif

#if LIBXML_VERSION < 21400
#define xmlCtxtGetDict(parser) ((parser)->dict)
#define xmlCtxtGetPrivate(parser) ((parser)->_private)
#define xmlCtxtSetPrivate(parser, value) ((parser)->_private = (value))
#define xmlCtxtGetSaxHandler(parser) ((parser)->sax)
#define XML_STATUS_NOT_WELL_FORMED 1
#define xmlCtxtGetStatus(parser) ((parser)->wellFormed ? 0 : XML_STATUS_NOT_WELL_FORMED)
/* The caller frees it. */
#define xmlCtxtGetDocument(parser) ((parser)->myDoc)
#endif

#if LIBXML_VERSION < 21500
#define xmlCtxtIsInSubset(parser) ((parser)->inSubset)
#endif

/* Whether & comes as &#38; in the name of a namespace, as it does in any other attribute. */
enum { ESCAPES_NAMESPACES = LIBXML_VERSION < 21300 };

/*
 * Before 2.12, libxml2 takes quadratic time over a tag before it calls a handler, so the first two
 * give the least that the tag at hand is known to have. It also takes a NUL after the root element,
 * or half a character, for the end of the input.
 */
#if LIBXML_VERSION < 21200
/* `maxatts` is the room for attributes, five words for each, and it grows by doubling. */
#define older_attribute_count(parser) ((parser)->maxatts / 5 / 4)
#define older_namespace_count(parser) ((parser)->nsNr / 2)

static inline int older_has_unparsed(const xmlParserCtxt *parser)
{
    const xmlParserInput *input = parser->input;

    return input->cur < input->end ||
           (input->buf && input->buf->raw && xmlBufUse(input->buf->raw) > 0);
}
#else
#define older_attribute_count(parser) 0
#define older_namespace_count(parser) 0
#define older_has_unparsed(parser) 0
#endif
