/*
 * What operators and functions share for taking values apart and making new ones. Values here are
 * opened, and a failure is a fault (STATUS_ATTENTION). Private to this layer.
 */
#pragma once

#include "expr/xml.h"
#include "value/decimal.h"

static inline struct value operand_of_bool(bool truth)
{
    return (struct value){.kind = VALUE_BOOL, .text = truth ? SPAN("true") : SPAN("false")};
}

static inline bool operand_is_container(struct value value)
{
    return value.kind == VALUE_ARRAY || value.kind == VALUE_OBJECT;
}

/* A member or an element of a container, from its JSON. */
static inline struct value operand_inside(struct value container, struct span json,
                                          struct arena *arena)
{
    struct value value = value_of_json(json, arena);

    value.columns = container.columns && operand_is_container(value);
    return value;
}

struct value operand_of_integer(int64_t integer, struct arena *arena);

/* Sets *value, and gives true so that it can end a chain of steps that may fail. */
bool operand_of_decimal(const struct decimal *decimal, struct arena *arena, struct value *value);

/* These two fail where the result could not be read back: past 1,000 years, or the year 9999. */
bool operand_of_duration(int64_t duration, struct arena *arena, struct value *value,
                         struct error *error);
bool operand_of_instant(int64_t instant, struct arena *arena, struct value *value,
                        struct error *error);

/*
 * Makes a text, an array or an object of what is in a buffer, which it releases. Fails past the
 * limit `parsed`, so that no loop can grow a value without end.
 */
bool operand_of_buffer(enum value_kind kind, struct buffer *buffer, struct arena *arena,
                       struct value *value, struct error *error);

/* Fills in the value, cut short if need be, and then the complaint: `"abc" is not a number`. */
void operand_fill_fault(struct value value, const char *complaint, struct error *error);
#define operand_fault(...) (operand_fill_fault(__VA_ARGS__), error_result())

/* Null is a fault. */
bool operand_check_present(struct value value, struct error *error);

/* Whether a value is a number or a duration, or text that spells one. */
bool operand_spells_number(struct value value, struct numeral *numeral);
bool operand_spells_duration(struct value value, int64_t *duration);

/* These take a number, or text that spells one. Anything else is a fault. */
bool operand_to_numeral(struct value value, struct numeral *numeral, struct error *error);
bool operand_to_decimal(struct value value, struct decimal *decimal, struct error *error);
bool operand_to_integer(struct value value, int64_t *integer, struct error *error);

/* The text of anything but null, an array or an object. */
bool operand_to_text(struct value value, struct span *text, struct error *error);

/* A NUL in a text or in its pattern is a fault. */
bool operand_check_matchable(struct span text, struct span pattern, struct error *error);

/* An object's member, as JSON. Among columns, a name in another letter case will do. */
bool operand_find(struct value object, struct span name, struct arena *arena, struct span *json);

struct operand_member {
    struct span name; /* its characters */
    struct span json;
};

/* An object's members in the order of their names, with no name twice, in the arena. */
struct operand_member *operand_members(struct value object, struct arena *arena, size_t *count);

/* Finds a name among such members; or gives NULL. */
const struct operand_member *operand_member_named(const struct operand_member *members,
                                                  size_t count, struct span name);

/* Orders texts by code point, as for strcmp. */
int operand_compare_text(struct span a, struct span b);

/* The count of an array's elements. */
int64_t operand_count(struct value array);

/*
 * How XML elements are held in values. An element's `text` has two parts with a NUL between them,
 * which XML cannot hold. The first is the text that the element gives when it is opened, and the
 * second is the element as a document. If the element has children, the two are the same, and the
 * second is left out. If it has nothing at all, not even an attribute, the second begins with a
 * space.
 *
 * VALUE_ELEMENTS is a JSON array, in which each string that has a NUL is an element. So an element
 * can be stored like any value, and opened without a parser.
 */

/* Gives an element if the text is laid out as one, and else the text. */
struct value element_of_text(struct span text);

/* Turns an element into text, and elements into an array. Any other value stays as it is. */
struct value element_open(struct value value, struct arena *arena);

bool element_has_children(struct value element);

/* Whether an element has attributes, but no children and no text. */
bool element_has_only_attributes(struct value element);

/* What is sent for an element: its text if that is all there is to read, else its document. */
struct span element_to_send(struct value element);

/*
 * Whether a path can go into a value as into one XML or EDI document. That holds for an element,
 * for a text that is a document, and for a message that is a document or begins like one.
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

/* Turns a failure of the XML module into a fault, and gives false. */
bool element_fault(struct error *error);
