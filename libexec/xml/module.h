/*
 * The XML module, whose functions expr/xml.h describes. Unlike the helpers it is loaded into the
 * tool, because an expression looks into a document several times for each message, and a round
 * trip to another process for each look would cost more than the look.
 */
#pragma once

#include <libxml/parser.h>
#include <libxml/xpath.h>

#include "expr/xml.h"
#include "older.h"

bool split_document(const struct xml_splitting *splitting, struct error *error);
bool select_steps(const struct xml_document *document, const struct xml_step *steps, size_t count,
                  struct xml_found *found, struct error *error);
bool xpath_evaluate(const struct xml_document *document, const char *query, struct xml_found *found,
                    struct error *error);
bool schema_validate(const struct xml_document *document, const char *path, struct error *error);
bool style_transform(const struct xml_document *document, const char *path,
                     struct xml_parameters parameters, struct buffer *to, struct error *error);

/* Tells libxslt what stylesheets may do. */
void style_start(void);

/*
 * Catches what libxml2 and libxslt would print. They report through global handlers, and often
 * carry on as if all were well; so any work fails if there was a complaint, and the first one is
 * its error. Work may nest, as when an element that was just split off is validated.
 */
struct complaint {
    struct error *error;
    bool failed;

    /* The rest is its own. */
    struct buffer remarks; /* libxslt's, which do not say whether they are errors */
    struct complaint *outer;
};

void complaint_start(void);

void complaint_begin(struct complaint *complaint, struct error *error);

/* Whether the work succeeded: `ok` is the library's own verdict. */
bool complaint_end(struct complaint *complaint, bool ok);

/* Fails the innermost work, as STATUS_MALFORMED. */
PRINTF(1, 2) void complaint_make(const char *format, ...);

/*
 * Schemas and stylesheets: the only files that the libraries may open. XML_PARSE_NONET does not
 * stop an xs:include from being fetched, so every opening goes through a loader here.
 */
void files_start(void);

/* Lets the libraries open local files, or stops that. Gives the setting that it replaces. */
bool files_allow(bool allowed);

/* Appends the path that a local file's URI names. */
void files_add_path(struct buffer *to, const char *uri);

/* Appends a message of the libraries', with paths in place of the URIs of local files. */
void files_add_message(struct buffer *to, const char *message);

/* Whether a URI is a local file's. If not, makes the complaint. */
bool files_check_local(const char *uri);

struct file_kind {
    void *(*compile)(const char *uri); /* NULL on failure; it runs with files allowed */
    void (*release)(void *compiled);
};

/* What it compiles to, kept until it or an included file changes. NULL on failure, which names it.
 */
void *files_compiled(const struct file_kind *kind, const char *path, struct error *error);

/* A namespace that an open element declares. */
struct xml_declaration {
    const xmlChar *prefix; /* NULL for the default one; equal prefixes are the same pointer */
    const xmlChar *space;
    int depth;
};

/*
 * The one way in which a message's XML is parsed, whether to be split or made a tree. It refuses
 * entities, default attributes and XInclude, loads no DTD, and keeps to the limits.
 */
struct parse {
    /* Set by the caller. The handlers' first argument is for parse_event. */
    struct span unread;
    bool (*read)(void *context, struct span *bytes, struct error *error); /* NULL: that is all */
    void *context;
    bool is_utf8; /* whatever it declares */
    xmlSAXHandler handlers;
    void *owner;

    /* For the handlers. */
    xmlParserCtxt *parser;
    struct complaint complaint;
    int depth;           /* in the handler of a start or an end tag, this counts that element */
    int64_t since_event; /* bytes read, all of which the parser may be holding */
    int line;            /* on which the latest event ended */
    int tag_line;        /* in the handler of a start tag, the line on which that began */
    struct xml_declaration *scope; /* outermost first */
    size_t scope_count;
};

/* If the handlers have built a tree and all is well, *tree gets it. `tree` may be NULL. */
bool parse_run(struct parse *parse, xmlDoc **tree, struct error *error);

/* Every handler begins with this. NULL once the parse has failed. */
struct parse *parse_event(void *parser);

/* Fails the parse unless `ok`, with the error that complaint.error has been given. */
bool parse_check(struct parse *parse, bool ok);

/* Documents as trees, and their nodes as values. */
/* A tree of the caller's own, who may change it and must free it. NULL on failure. */
xmlDoc *tree_parse(const struct xml_document *document, struct error *error);

/* One that stays this file's, until the next call. Asking for the same bytes again is cheap. */
xmlDoc *tree_of(const struct xml_document *document, struct error *error);

/* Adds an element as expr/operand.h has it, or any other node as its text. */
bool tree_add_node(struct xml_found *found, xmlNode *node, struct error *error);

/* The steps that XPath or XSLT may take on a document, which bound its time. */
unsigned long tree_most_steps(const struct xml_document *document);

/* Writing XML, for an element that leaves its document. */
static inline struct span write_span(const xmlChar *text)
{
    return span_of((const char *)text);
}

/* `prefix` may be NULL. */
void write_name(struct buffer *to, const xmlChar *prefix, const xmlChar *name);
void write_text(struct buffer *to, struct span text);

/* These two begin with a space, and take values as the parser gives them. */
void write_attribute(struct buffer *to, const xmlChar *prefix, const xmlChar *name,
                     struct span value);
void write_namespace(struct buffer *to, const xmlChar *prefix, const xmlChar *space);

/* The size of the name that a text begins with, or 0. */
size_t xpath_name_size(const char *text);

/* XPath functions that give their one argument back, as plain text if it is a number. The second
 * also refuses several nodes. */
#define NUMBERS_PLAIN "sagabox.plain"
#define NUMBERS_ONLY_ONE "sagabox.only-one"
void numbers_register(xmlXPathContext *context);
/* Appends what must stand before a function's name for its arguments to be made plain, if anything.
 */
void numbers_add_prefix(struct buffer *to, struct span function);
/* Appends a finite number, to 15 digits. */
void numbers_add(struct buffer *to, double number);

/* What has been seen in the files of one stylesheet. Zero it. What is refused is a complaint. */
struct inspection {
    struct buffer functions;  /* the names of those that it defines, or can do without */
    struct buffer parameters; /* their names */
    struct buffer unknown; /* calls of functions that are not built in: a name, and the complaint */
    bool is_newer;         /* the file at hand says that it is XSLT 2.0 or later */
    xmlXPathContext *xpath;
};

/* Checks one file, and rewrites its expressions. */
void inspection_add(struct inspection *inspection, xmlNode *root);
void inspection_finish(struct inspection *inspection);
bool inspection_has_parameter(struct inspection *inspection, struct span name);
void inspection_release(struct inspection *inspection);
