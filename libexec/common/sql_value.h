/*
 * How a database's values are written as JSON, and read again, so that a value comes out of one
 * database and goes into another unchanged. SQLite and MariaDB cannot say which type a parameter
 * should have, so what JSON has no word for is an object that says what it is:
 *
 *     {"$base64":"AP8="}    {"$number":"Infinity"}
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

enum sql_value_kind {
    SQL_VALUE_NULL,
    SQL_VALUE_BOOLEAN,
    SQL_VALUE_INTEGER, /* an integer that fits in 64 bits */
    SQL_VALUE_NUMBER,  /* any other number, or Infinity, -Infinity or NaN */
    SQL_VALUE_TEXT,
    SQL_VALUE_BYTES,
    SQL_VALUE_ARRAY,
    SQL_VALUE_OBJECT,
};

struct sql_value {
    enum sql_value_kind kind;
    struct span text; /* a string's characters, the bytes, or else the JSON; a NUL follows it */
    int64_t integer;  /* also of a boolean */
};

/* The text is in the arena. */
struct sql_value sql_value_read(struct span json, struct arena *arena);

void sql_add_bytes(struct buffer *to, struct span bytes);

/* Fails, naming the column, for text that is not UTF-8. */
bool sql_add_text(struct buffer *to, struct span text, const char *column, struct error *error);

/* Adds the fewest digits that give the same double again, or the same float if `single`. */
void sql_add_real(struct buffer *to, double real, bool single);

/*
 * Adds a number as a database prints it, with all its digits. Text that is not a number is added as
 * a string.
 */
void sql_add_number(struct buffer *to, struct span text);

/*
 * Adds the value of a JSON column. One that would be bound as something else, as a string or null
 * would, is written as its JSON text, in a string.
 */
void sql_add_json(struct buffer *to, struct span json);
