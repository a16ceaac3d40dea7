#include "value/decimal.h"

#include "value/scan.h"

#define LARGEST_EXPONENT INT64_C(1000000000000000000)

enum { MOST_ZEROS = 100 };

static bool take_one_of(struct span *text, char one, char other)
{
    bool there = text->size > 0 && (text->data[0] == one || text->data[0] == other);

    *text = span_after(*text, there);
    return there;
}

/* True for a minus. */
static bool take_sign(struct span *text)
{
    bool negative = span_starts(*text, SPAN("-"));

    take_one_of(text, '-', '+');
    return negative;
}

bool numeral_parse(struct span text, struct numeral *numeral)
{
    text = scan_trim(text);
    *numeral = (struct numeral){.negative = take_sign(&text)};
    numeral->whole = span_take_digits(&text);
    if (take_one_of(&text, '.', '.'))
        numeral->fraction = span_take_digits(&text);
    if (take_one_of(&text, 'e', 'E')) {
        bool negative = take_sign(&text);
        int64_t size;
        if (!span_to_count(span_take_digits(&text), &size) || size > LARGEST_EXPONENT)
            return false;
        numeral->exponent = negative ? -size : size;
    }
    return text.size == 0 && numeral->whole.size + numeral->fraction.size > 0;
}

/* The digit that counts this power of ten. */
static int numeral_digit(const struct numeral *numeral, int64_t power)
{
    int64_t place = power - numeral->exponent;
    int64_t before = (int64_t)numeral->whole.size, after = (int64_t)numeral->fraction.size;

    if (place >= before || place < -after)
        return 0;
    if (place >= 0)
        return numeral->whole.data[before - 1 - place] - '0';
    return numeral->fraction.data[-place - 1] - '0';
}

/* The highest and lowest powers of ten whose digits are not 0. False if the number is zero. */
static bool numeral_extent(const struct numeral *numeral, int64_t *highest, int64_t *lowest)
{
    *highest = numeral->exponent + (int64_t)numeral->whole.size - 1;
    *lowest = numeral->exponent - (int64_t)numeral->fraction.size;
    while (*highest >= *lowest && numeral_digit(numeral, *highest) == 0)
        --*highest;
    if (*highest < *lowest) {
        *highest = *lowest = 0;
        return false;
    }
    while (numeral_digit(numeral, *lowest) == 0)
        ++*lowest;
    return true;
}

int numeral_compare(const struct numeral *a, const struct numeral *b)
{
    int64_t a_highest, a_lowest, b_highest, b_lowest;
    int a_sign = numeral_extent(a, &a_highest, &a_lowest) ? (a->negative ? -1 : 1) : 0;
    int b_sign = numeral_extent(b, &b_highest, &b_lowest) ? (b->negative ? -1 : 1) : 0;

    if (a_sign != b_sign)
        return a_sign - b_sign;
    if (a_highest != b_highest)
        return a_highest > b_highest ? a_sign : -a_sign;
    for (int64_t power = a_highest; power >= MIN(a_lowest, b_lowest); power--) {
        int difference = numeral_digit(a, power) - numeral_digit(b, power);
        if (difference != 0)
            return a_sign * difference;
    }
    return 0;
}

void numeral_add_canonical(struct buffer *to, const struct numeral *numeral)
{
    int64_t highest, lowest;

    if (numeral_extent(numeral, &highest, &lowest) && numeral->negative)
        buffer_add_byte(to, '-');
    for (int64_t power = highest; power >= lowest; power--)
        buffer_add_byte(to, (char)('0' + numeral_digit(numeral, power)));
    buffer_add_byte(to, 'e');
    buffer_add_number(to, lowest);
}

bool numeral_to_integer(const struct numeral *numeral, int64_t *integer)
{
    int64_t highest, lowest;

    numeral_extent(numeral, &highest, &lowest);
    if (lowest < 0 || highest >= 18)
        return false;
    for (*integer = 0; highest >= 0; highest--)
        *integer = *integer * 10 + (numeral->negative ? -1 : 1) * numeral_digit(numeral, highest);
    return true;
}

void numeral_add_shortest(struct buffer *to, const struct numeral *numeral)
{
    struct span whole = numeral->whole;
    int64_t highest, lowest;

    /* A shortcut: most numerals are whole numbers that already have their shortest spelling. */
    if (!numeral->negative && !numeral->exponent && numeral->fraction.size == 0 &&
        whole.size <= MOST_ZEROS && whole.size > 0 && whole.data[0] != '0') {
        buffer_add(to, whole);
        return;
    }
    if (numeral_extent(numeral, &highest, &lowest) && numeral->negative)
        buffer_add_byte(to, '-');
    int64_t units = lowest > MOST_ZEROS || highest < -MOST_ZEROS ? highest : 0;
    for (int64_t power = MAX(highest, units); power >= MIN(lowest, units); power--) {
        if (power == units - 1)
            buffer_add_byte(to, '.');
        buffer_add_byte(to, (char)('0' + numeral_digit(numeral, power)));
    }
    if (units != 0) {
        buffer_add_byte(to, 'e');
        buffer_add_number(to, units);
    }
}

static const struct decimal one = {.size = 1, .digits = {1}};

static bool overflow(struct error *error)
{
    return error_set(error, STATUS_ATTENTION,
                     "overflow: arithmetic takes at most %d digits on each side of the point",
                     DECIMAL_DIGITS);
}

/* The functions from here to `finish` see only the digits, as a whole number without a sign. */

static int digit(const struct decimal *a, int index)
{
    return index >= 0 && index < a->size ? a->digits[index] : 0;
}

static void drop_leading_zeros(struct decimal *a)
{
    while (a->size > 0 && a->digits[a->size - 1] == 0)
        a->size--;
}

/* Multiplies by a power of ten. A negative one cuts digits off. */
static void shift(struct decimal *a, int power)
{
    if (a->size == 0 || a->size + power <= 0) {
        a->size = 0;
    } else if (power > 0) {
        memmove(a->digits + power, a->digits, (size_t)a->size);
        memset(a->digits, 0, (size_t)power);
        a->size += power;
    } else {
        a->size += power;
        memmove(a->digits, a->digits - power, (size_t)a->size);
    }
}

static int compare(const struct decimal *a, const struct decimal *b)
{
    for (int i = MAX(a->size, b->size); i-- > 0;)
        if (digit(a, i) != digit(b, i))
            return digit(a, i) - digit(b, i);
    return 0;
}

/* Adds `times` × `b` × 10^power. If `times` is negative, the result must not be. */
static void add_multiple(struct decimal *a, const struct decimal *b, int times, int power)
{
    int carry = 0, size = MAX(a->size, b->size + power), i;

    for (i = 0; i < size || carry > 0; i++) {
        int sum = digit(a, i) + times * digit(b, i - power) + carry;
        carry = sum < 0 ? -1 : sum / 10;
        a->digits[i] = (unsigned char)(sum - 10 * carry);
    }
    a->size = i;
    drop_leading_zeros(a);
}

/* Long division, which leaves the quotient in `a`. */
static void divide(struct decimal *a, const struct decimal *b, struct decimal *rest)
{
    rest->size = 0;
    for (int i = a->size; i-- > 0;) {
        shift(rest, 1);
        add_multiple(rest, &one, a->digits[i], 0);
        for (a->digits[i] = 0; compare(rest, b) >= 0; a->digits[i]++)
            add_multiple(rest, b, -1, 0);
    }
    drop_leading_zeros(a);
}

static void set_places(struct decimal *a, int places)
{
    shift(a, places - a->places);
    a->places = places;
}

static void drop_trailing_zeros(struct decimal *a, int least_places)
{
    int zeros = 0;

    while (a->places - zeros > least_places && digit(a, zeros) == 0)
        zeros++;
    set_places(a, a->places - zeros);
}

static bool finish(struct decimal *a, struct error *error)
{
    drop_trailing_zeros(a, DECIMAL_DIGITS);
    a->negative = a->negative && a->size > 0;
    return MAX(a->places, a->size - a->places) <= DECIMAL_DIGITS || overflow(error);
}

bool decimal_of_numeral(const struct numeral *numeral, struct decimal *decimal, struct error *error)
{
    int64_t highest, lowest, places = (int64_t)numeral->fraction.size - numeral->exponent;

    numeral_extent(numeral, &highest, &lowest);
    if (highest >= DECIMAL_DIGITS || lowest < -DECIMAL_DIGITS)
        return overflow(error);
    decimal->negative = numeral->negative;
    decimal->places = (int)MIN(MAX(places, 0), DECIMAL_DIGITS);
    decimal->size = 0;
    for (int64_t power = -decimal->places; power <= highest; power++)
        decimal->digits[decimal->size++] = (unsigned char)numeral_digit(numeral, power);
    drop_leading_zeros(decimal);
    return finish(decimal, error);
}

struct span decimal_text(const struct decimal *decimal, struct arena *arena)
{
    int count = MAX(decimal->size, decimal->places + 1);
    char *text = arena_take(arena, (size_t)count + 2);
    size_t size = 0;

    if (decimal->negative)
        text[size++] = '-';
    while (count-- > 0) {
        if (count == decimal->places - 1)
            text[size++] = '.';
        text[size++] = (char)('0' + digit(decimal, count));
    }
    return (struct span){text, size};
}

/* Gives `a` and a copy of `b` the same places. */
static struct decimal align(struct decimal *a, const struct decimal *b)
{
    struct decimal copy = *b;

    set_places(a, MAX(a->places, b->places));
    set_places(&copy, a->places);
    return copy;
}

bool decimal_add(struct decimal *a, const struct decimal *b, struct error *error)
{
    struct decimal other = align(a, b);

    if (a->negative == other.negative) {
        add_multiple(a, &other, 1, 0);
    } else if (compare(a, &other) >= 0) {
        add_multiple(a, &other, -1, 0);
    } else {
        add_multiple(&other, a, -1, 0);
        *a = other;
    }
    return finish(a, error);
}

bool decimal_subtract(struct decimal *a, const struct decimal *b, struct error *error)
{
    struct decimal opposite = *b;

    opposite.negative = !b->negative;
    return decimal_add(a, &opposite, error);
}

bool decimal_multiply(struct decimal *a, const struct decimal *b, struct error *error)
{
    struct decimal product = {a->negative != b->negative, .places = a->places + b->places};

    for (int i = 0; i < b->size; i++)
        add_multiple(&product, a, b->digits[i], i);
    *a = product;
    return finish(a, error);
}

static bool check_divisor(const struct decimal *b, struct error *error)
{
    return b->size > 0 || error_set(error, STATUS_ATTENTION, "division by zero");
}

bool decimal_remainder(struct decimal *a, const struct decimal *b, struct error *error)
{
    if (!check_divisor(b, error))
        return false;
    struct decimal divisor = align(a, b), dividend = *a;
    divide(&dividend, &divisor, a);
    return finish(a, error);
}

bool decimal_divide(struct decimal *a, const struct decimal *b, struct error *error)
{
    if (!check_divisor(b, error))
        return false;
    struct decimal divisor = align(a, b), rest;
    shift(a, DECIMAL_QUOTIENT_PLACES);
    divide(a, &divisor, &rest);
    add_multiple(&rest, &rest, 1, 0);
    int against_half = compare(&rest, &divisor);
    if (against_half > 0 || (against_half == 0 && digit(a, 0) % 2 == 1))
        add_multiple(a, &one, 1, 0);
    a->negative = a->negative != b->negative;
    a->places = DECIMAL_QUOTIENT_PLACES;
    drop_trailing_zeros(a, 0);
    return finish(a, error);
}

bool decimal_round(struct decimal *a, int places, struct error *error)
{
    bool up = digit(a, a->places - places - 1) >= 5;

    set_places(a, places);
    add_multiple(a, &one, up, 0);
    set_places(a, MAX(places, 0));
    return finish(a, error);
}
