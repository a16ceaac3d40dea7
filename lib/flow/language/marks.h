/* How the drawing of a flow shows an instance's path. What these give is Graphviz source. */
#pragma once

#include "flow/language/visits.h"

/* How often the instance came to a statement's node. */
int64_t marks_times(const struct visits *visits, const struct statement *statement);

/* Whether the instance left a statement's node by the edge with this label, which may be NULL. */
bool marks_has_left(const struct visits *visits, const struct statement *statement,
                    const char *label);

/* Appends the lines that follow the statement's text in its label. */
void marks_add_notes(struct buffer *to, const struct visits *visits,
                     const struct statement *statement);

/* These give attributes, which override those of the plain drawing. */
const char *marks_of_node(const struct visits *visits, const struct statement *statement);
const char *marks_of_edge(bool taken);
