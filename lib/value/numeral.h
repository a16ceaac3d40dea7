/* Numbers as they are spelled. Nothing here computes, so they may be of any length or magnitude. */
#pragma once

#include "base/buffer.h"

/* It points into the text that it was parsed from. */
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

/* The digit that counts this power of ten. */
int numeral_digit(const struct numeral *numeral, int64_t power);

/* The highest and lowest powers of ten whose digits are not 0. False if the number is zero. */
bool numeral_extent(const struct numeral *numeral, int64_t *highest, int64_t *lowest);

/* Negative, zero or positive, as for strcmp. */
int numeral_compare(const struct numeral *a, const struct numeral *b);

/* False unless it is a whole number of at most 18 digits. */
bool numeral_to_integer(const struct numeral *numeral, int64_t *integer);

/* The one spelling of all equal numbers. It has an exponent only to spare over 100 zeros. */
void numeral_add_shortest(struct buffer *to, const struct numeral *numeral);
