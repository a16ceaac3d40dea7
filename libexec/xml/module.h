/* The functions of expr/xml.h's module, which says what they do. */
#pragma once

#include "expr/xml.h"

bool split_document(const struct xml_splitting *splitting, struct error *error);
bool select_steps(const struct xml_document *document, const struct xml_step *steps, size_t count,
                  struct xml_found *found, struct error *error);
bool xpath_evaluate(const struct xml_document *document, const char *query, struct xml_found *found,
                    struct error *error);
bool schema_validate(const struct xml_document *document, const char *path, struct error *error);
bool style_transform(const struct xml_document *document, const char *path, struct buffer *to,
                     struct error *error);

/* Tells libxslt what stylesheets may do. */
void style_start(void);
