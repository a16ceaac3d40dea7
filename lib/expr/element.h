/*
 * XML elements as values. Private to this layer.
 *
 * An element's `text` has two parts with a NUL between them, which XML cannot hold: what it is once
 * opened, and itself as a document. For one with children those are the same, and the second is
 * left out; for one with nothing at all, not even an attribute, the second begins with a space.
 * VALUE_ELEMENTS is a JSON array, in which each string that has a NUL is an element.
 * So an element can be stored like any value, and opened without a parser.
 */
#pragma once

#include "expr/xml.h"

/* An element if the text has that form, and else the text. */
struct value element_of_text(struct span text);

/* Turns an element into text, and elements into an array. Any other value stays as it is. */
struct value element_open(struct value value, struct arena *arena);

bool element_has_children(struct value element);

/* Whether it has no children and no text, but attributes. */
bool element_has_only_attributes(struct value element);

/* What is sent for an element: its text if that is all there is to read, else its document. */
struct span element_to_send(struct value element);

/*
 * Whether a path can go into a value as into one document: an element, a text that is a document,
 * or a message that is one or begins as one does.
 */
bool element_is_document(struct value value, bool *is_document, struct error *error);

/* The bytes to parse for a message, an element or a text. Anything else is a fault. */
bool element_document(struct value value, struct arena *arena, struct xml_document *document,
                      struct error *error);

/* Makes a value of what has been found, which it releases: null, one node, or an array of them. */
bool element_of_found(struct xml_found *found, struct arena *arena, struct value *value,
                      struct error *error);

/* Takes steps from a document, or one step by name from each of several elements. */
bool element_select(struct value *value, const struct xml_step *steps, size_t count,
                    struct arena *arena, struct error *error);

/* Makes a failure of the module's a fault. False. */
bool element_fault(struct error *error);
