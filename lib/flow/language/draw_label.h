/* A statement's text as the label of a Graphviz node. */
#pragma once

#include "base/buffer.h"

/* Appends it in quotes: escaped, wrapped, without indentation, and cut if it is very long. */
void draw_label(struct buffer *to, struct span text);
