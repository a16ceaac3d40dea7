/* Exact numbers: numerals, which are numbers as they are spelled, and decimals, which compute. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"

/* A numeral points into the text that it was parsed from, so it may be of any length. */
struct numeral {
    bool negative;
    struct span whole;    /* the digits before the point */
    struct span fraction; /* and after it */
    int64_t exponent;
};

/*
 * Reads a JSON number, or what people write for one: with spaces around it, a plus sign, leading
 * zeros, or no digits on one side of the point. False too if the exponent is past 10^18.
 */
bool numeral_parse(struct span text, struct numeral *numeral);

/* The result is negative, zero or positive, as for strcmp. */
int numeral_compare(const struct numeral *a, const struct numeral *b);

/* Appends a spelling that is the same for all numerals that compare as equal. */
void numeral_add_canonical(struct buffer *to, const struct numeral *numeral);

/* Gives false unless the numeral is a whole number of at most 18 digits. */
bool numeral_to_integer(const struct numeral *numeral, int64_t *integer);

/*
 * Appends the one spelling that all equal numbers share. It has an exponent only where that saves
 * more than 100 zeros.
 */
void numeral_add_shortest(struct buffer *to, const struct numeral *numeral);

/*
 * Arithmetic takes up to DECIMAL_DIGITS digits on each side of the point. Past that, and on
 * division by zero, a function fails with STATUS_ATTENTION. The result replaces `a`.
 */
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

/* Spells a decimal as a JSON number with no exponent, in the arena. */
struct span decimal_text(const struct decimal *decimal, struct arena *arena);

/* These keep the places that their operands had: 19.90 + 0.10 is 20.00. */
bool decimal_add(struct decimal *a, const struct decimal *b, struct error *error);
bool decimal_subtract(struct decimal *a, const struct decimal *b, struct error *error);
bool decimal_multiply(struct decimal *a, const struct decimal *b, struct error *error);
bool decimal_remainder(struct decimal *a, const struct decimal *b, struct error *error);

/* Rounds half to even at DECIMAL_QUOTIENT_PLACES, and drops trailing zeros. */
bool decimal_divide(struct decimal *a, const struct decimal *b, struct error *error);

/* Rounds to `places`, from -DECIMAL_DIGITS to DECIMAL_DIGITS. A half goes away from zero. */
bool decimal_round(struct decimal *a, int places, struct error *error);
