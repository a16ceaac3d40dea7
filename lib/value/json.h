/* A strict JSON scanner that leaves digits alone: validate, find a span, quote. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/*
 * Whether this is exactly one value in UTF-8, with optional space around it. If not, the error
 * (STATUS_MALFORMED, or STATUS_ATTENTION past the limit `depth`) says where and why.
 */
bool json_validate(struct span text, struct error *error);

/* Appends a string in quotes. Bytes that are not UTF-8 become U+FFFD. */
void json_add_string(struct buffer *to, struct span text);

/* Appends part of a string, without the quotes. Parts must not cut a character. */
void json_add_escaped(struct buffer *to, struct span text);

/* The functions below take valid JSON, which may begin with a byte order mark. */

/* The value alone, without the mark or the space around it. */
struct span json_trim(struct span json);

/* Appends it without the space between its tokens. */
void json_add_compact(struct buffer *to, struct span json);

/* The same for JSON in pieces, cut anywhere, with no mark. A zeroed compactor is at the start. */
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
