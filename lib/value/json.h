/* Validating, writing and reading JSON, strictly and with the digits of numbers left alone. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/*
 * Whether a text is exactly one value in UTF-8, with optional space around it. If not, the error
 * (STATUS_MALFORMED, or STATUS_ATTENTION past the limit `depth`) says where and why.
 */
bool json_validate(struct span text, struct error *error);

/* Appends a string in quotes. Bytes that are not UTF-8 become U+FFFD. */
void json_add_string(struct buffer *to, struct span text);

/* Appends part of a string, without the quotes. Parts must not cut a character. */
void json_add_escaped(struct buffer *to, struct span text);

/*
 * The one writer of objects and arrays. The caller adds the brackets, and starts each member or
 * element with one of these functions. They keep no state: no value ends in an opening bracket, so
 * the buffer's last byte tells whether a comma is due. An empty buffer gets the comma, since it
 * collects members for an object that has begun elsewhere.
 */
static inline void json_element(struct buffer *to)
{
    if (to->size == 0 || (to->data[to->size - 1] != '{' && to->data[to->size - 1] != '['))
        buffer_add_byte(to, ',');
}

/* Inlining makes a literal name's length a constant, which the hot paths need. */
#define JSON_INLINE __attribute__((always_inline)) static inline

/* Starts a member whose name needs no escapes. The caller then adds the value. */
JSON_INLINE void json_member(struct buffer *to, const char *name)
{
    size_t size = strlen(name);

    json_element(to);
    char *at = buffer_reserve(to, size + 3);
    *at = '"';
    at = mempcpy(at + 1, name, size);
    at[0] = '"';
    at[1] = ':';
    to->size += size + 3;
}

/* Starts a member whose name is any text, such as a user's. */
void json_member_named(struct buffer *to, struct span name);

/* These add a whole member: a string, a number, JSON as it is, or an RFC 3339 instant. */
JSON_INLINE void json_member_text(struct buffer *to, const char *name, struct span text)
{
    json_member(to, name);
    json_add_string(to, text);
}

JSON_INLINE void json_member_number(struct buffer *to, const char *name, int64_t number)
{
    json_member(to, name);
    buffer_add_number(to, number);
}

JSON_INLINE void json_member_raw(struct buffer *to, const char *name, struct span json)
{
    json_member(to, name);
    buffer_add(to, json);
}

void json_member_instant(struct buffer *to, const char *name, int64_t instant);

/* The functions below take valid JSON, which may begin with a byte order mark. */

/* The value alone, without the mark or the space around it. */
struct span json_trim(struct span json);

/* Appends JSON without the space between its tokens. */
void json_add_compact(struct buffer *to, struct span json);

/*
 * A compactor does the same for JSON that comes in pieces, cut anywhere, with no byte order mark. A
 * zeroed one is at the start.
 */
struct json_compactor {
    bool in_string;
    bool escaped;
};
void json_add_compact_piece(struct json_compactor *compactor, struct buffer *to, struct span piece);

/* The characters of a string: part of `json` if it has no escapes, else in the arena. */
struct span json_unquote(struct span json, struct arena *arena);

/* Whether a string, in its quotes, has these characters. */
bool json_string_is(struct span json, struct span text);

/* The value that an object, which may be the empty span, has for a name. The last one counts. */
bool json_find(struct span object, struct span name, struct span *value);

/*
 * Steps through an array, or an object, which may be the empty span. *cursor starts at 0.
 * `name` gets a member's name, still in quotes, and is NULL for an array.
 */
bool json_next(struct span container, size_t *cursor, struct span *name, struct span *value);
