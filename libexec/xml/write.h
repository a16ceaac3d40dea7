/* Writing XML, for an element that leaves its document. */
#pragma once

#include "base/buffer.h"

#include <libxml/xmlstring.h>

static inline struct span write_span(const xmlChar *text)
{
    return span_of((const char *)text);
}

/* `prefix` may be NULL. */
void write_name(struct buffer *to, const xmlChar *prefix, const xmlChar *name);
void write_text(struct buffer *to, struct span text);

/* These two begin with a space, and take values as the parser gives them: with &#38; for &. */
void write_attribute(struct buffer *to, const xmlChar *prefix, const xmlChar *name,
                     struct span value);
void write_namespace(struct buffer *to, const xmlChar *prefix, const xmlChar *space);
