/* What expressions compute with. A value is immutable, and points to bytes that it does not own. */
#pragma once

#include "value/message.h"

enum value_kind {
    VALUE_NULL,
    VALUE_BOOL,     /* `text` is true or false */
    VALUE_NUMBER,   /* `text` is its JSON digits, as they came in */
    VALUE_TEXT,     /* `text` is the characters themselves */
    VALUE_ARRAY,    /* `text` is valid JSON */
    VALUE_OBJECT,   /* `text` is valid JSON */
    VALUE_ELEMENT,  /* of XML, until it is opened; `text` is as expr/operand.h says */
    VALUE_ELEMENTS, /* likewise, an array that has some */
    VALUE_DURATION, /* `text` is as it is written, such as 2h */
    VALUE_MESSAGE,  /* `message`, whose body is not read until something looks into it */
};

/* Apart from a message, a value can be stored as its kind, `columns` and `text`. */
struct value {
    enum value_kind kind;
    bool columns; /* the names in it match in any letter case, as those of CSV do */
    struct span text;
    const struct message *message;
};

static inline struct value value_of_text(struct span text)
{
    return (struct value){.kind = VALUE_TEXT, .text = text};
}

static inline struct value value_of_message(const struct message *message)
{
    return (struct value){.kind = VALUE_MESSAGE, .message = message};
}

/* Makes a value of one valid JSON value, with or without space around it. */
struct value value_of_json(struct span json, struct arena *arena);

/*
 * The functions below fail as an expression faults, with STATUS_ATTENTION. Any other status means
 * that a body could not be read.
 */

/*
 * Turns a message into what it holds: its JSON value, or its text less the last newline. An XML
 * element becomes text, and several an array.
 */
bool value_open(struct value *value, struct arena *arena, struct error *error);

/* Opens a message for value_next_item. Elements stay as they are, with their attributes. */
bool value_open_items(struct value *value, struct arena *arena, struct error *error);

/* Spells a value for a command or a template: text as it is, the rest as JSON. Null is a fault. */
bool value_to_text(struct value value, struct arena *arena, struct span *text, struct error *error);

/* Appends a value as JSON on one line. */
bool value_add_json(struct value value, struct buffer *to, struct arena *arena,
                    struct error *error);

/* Reads a condition: a boolean is itself, null is false, and anything else is a fault. */
bool value_to_bool(struct value value, struct arena *arena, bool *truth, struct error *error);

/*
 * Makes a key for ordering, correlation or deduplication: text as it is, a number in its shortest
 * form, and an array as a compound of such keys. Null, in an array too, is a fault.
 */
bool value_to_key(struct value value, struct arena *arena, struct span *key, struct error *error);

/*
 * Makes a value a message to send: fills in the format, `columns` and the body. A message keeps its
 * exact bytes, unread; text is its characters; an XML element is its text if it has that and no
 * children, and else a document; the rest is JSON. Null is a fault.
 */
bool value_to_message(struct value value, struct arena *arena, struct message *message,
                      struct error *error);

/* Reads a duration, or text that spells one. */
bool value_to_duration(struct value value, struct arena *arena, int64_t *duration,
                       struct error *error);

/* Reads text in RFC 3339, as now() and next() give it. */
bool value_to_instant(struct value value, struct arena *arena, int64_t *instant,
                      struct error *error);

/*
 * Steps through an opened value: an array's elements, nothing for null, or else itself once.
 * *cursor starts at 0 and may be stored between calls, each of which costs only its own item.
 */
bool value_next_item(struct value value, int64_t *cursor, struct value *item, struct arena *arena);
