/* Documents as trees, and their nodes as values. */
#pragma once

#include "expr/xml.h"

#include <libxml/tree.h>

/* A tree of the caller's own, who may change it and must free it. NULL on failure. */
xmlDoc *tree_parse(const struct xml_document *document, struct error *error);

/* One that stays this file's, until the next call. Asking for the same bytes again is cheap. */
xmlDoc *tree_of(const struct xml_document *document, struct error *error);

/* Adds an element as expr/element.h has it, or any other node as its text. */
bool tree_add_node(struct xml_found *found, xmlNode *node, struct error *error);

/* The steps that XPath or XSLT may take on a document, which bound its time. */
unsigned long tree_most_steps(const struct xml_document *document);
