/*
 * The module that holds libxml2 and libxslt, which only a run that looks into XML loads. It never
 * uses the network, and reads no file but those that a schema or a stylesheet spells out.
 *
 * Its functions fail with STATUS_MALFORMED, or with STATUS_ATTENTION past a limit. It keeps the
 * latest documents, and every schema and stylesheet until one of its files changes.
 */
#pragma once

#include "base/limit.h"
#include "expr/value.h"

struct xml_document {
    struct span bytes;
    bool is_utf8; /* whatever it declares */
    bool is_body; /* a message's body, which is likely to be asked for again */
};

/* A step goes to the elements or attributes of a local name or, with no name, to a position. */
struct xml_step {
    struct span name;
    int64_t position;
};

/* What has been found: a scalar's text, or nodes, each a pack_span in operand.h's layout. */
struct xml_found {
    enum value_kind kind; /* VALUE_ELEMENTS for any count of nodes */
    size_t count;
    struct buffer bytes;
};

/* The node of an element with xsi:nil, which is null. */
#define XML_NIL SPAN("\0")

/* The values of a stylesheet's xsl:param elements. */
struct xml_parameters {
    struct xml_parameter {
        const char *name;
        enum value_kind kind;
        const char *text; /* unless it is null */
    } * items;
    size_t count;
};

/* Where a document comes from, and where its elements go. */
struct xml_splitting {
    struct span name;
    /* The next bytes, which stay until the next call. None at the end. */
    bool (*read)(void *context, struct span *bytes, struct error *error);
    /* A part of an element, as a document in UTF-8. */
    bool (*write)(void *context, struct span part, int64_t line, bool last, struct error *error);
    void *context;
};

/* How the module reaches the limits of the program that loads it, since it has no copy of them. */
struct xml_host {
    int64_t (*limit_of)(enum limit limit);
    bool (*limit_check)(enum limit limit, int64_t amount, struct error *error);
};

/* Paths of files are absolute. Given no document, the last three only check their other input. */
struct xml_module {
    void (*start)(struct xml_host host);
    bool (*split)(const struct xml_splitting *splitting, struct error *error);
    bool (*select)(const struct xml_document *document, const struct xml_step *steps, size_t count,
                   struct xml_found *found, struct error *error);
    bool (*xpath)(const struct xml_document *document, const char *query, struct xml_found *found,
                  struct error *error);
    bool (*validate)(const struct xml_document *document, const char *schema, struct error *error);
    bool (*transform)(const struct xml_document *document, const char *stylesheet,
                      struct xml_parameters parameters, struct buffer *to, struct error *error);
};

/* Loads the module. A build that lacks it fails with STATUS_MISSING, naming the packages. */
const struct xml_module *xml_load(struct error *error);

/* Makes the path of an --xsd absolute, and checks that it holds a schema. */
bool xml_check_schema(const char **path, struct arena *arena, struct error *error);

/* Validates a body against a schema that has been checked. Anything but XML is invalid. */
bool xml_validate(const struct message *message, const char *schema, struct arena *arena,
                  struct error *error);
