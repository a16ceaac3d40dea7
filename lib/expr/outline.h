/*
 * Outlines make a loop over a large array or object linear. JSON is kept as text, so each step into
 * it reads from its start. The owner of some text can promise that it will not change, and a
 * container in it that is looked into a second time then gets a list of its parts.
 */
#pragma once

#include "expr/value.h"

/*
 * Promises that the text will not change until outline_forget. Only the last few such promises are
 * remembered.
 */
void outline_allow(struct span text);
void outline_forget(struct span text);

struct outline {
    size_t count;
    const struct operand_member
        *members; /* an array's in order; an object's as operand_members gives them */
};

/* The outline of an array or an object, or NULL. It is valid until the next call. */
const struct outline *outline_of(struct value container);
