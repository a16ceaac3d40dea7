/*
 * Exact arithmetic on numbers of up to DECIMAL_DIGITS digits on each side of the point. Past that,
 * and on division by zero, a function fails with STATUS_ATTENTION. The result replaces `a`.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "value/numeral.h"

enum { DECIMAL_DIGITS = 100, DECIMAL_QUOTIENT_PLACES = 18 };

/* A zeroed decimal is 0. */
struct decimal {
    bool negative;
    int places;                                   /* after the point, trailing zeros included */
    int size;                                     /* with no leading zeros */
    unsigned char digits[4 * DECIMAL_DIGITS + 1]; /* lowest first; room for a product */
};

bool decimal_of_numeral(const struct numeral *numeral, struct decimal *decimal,
                        struct error *error);

/* As a JSON number with no exponent, in the arena. */
struct span decimal_text(const struct decimal *decimal, struct arena *arena);

/* These keep the places that their operands had: 19.90 + 0.10 is 20.00. */
bool decimal_add(struct decimal *a, const struct decimal *b, struct error *error);
bool decimal_subtract(struct decimal *a, const struct decimal *b, struct error *error);
bool decimal_multiply(struct decimal *a, const struct decimal *b, struct error *error);
bool decimal_remainder(struct decimal *a, const struct decimal *b, struct error *error);

/* Rounds half to even at DECIMAL_QUOTIENT_PLACES, and drops trailing zeros. */
bool decimal_divide(struct decimal *a, const struct decimal *b, struct error *error);

/* To just so many places, from -DECIMAL_DIGITS to DECIMAL_DIGITS. A half goes away from zero. */
bool decimal_round(struct decimal *a, int places, struct error *error);
