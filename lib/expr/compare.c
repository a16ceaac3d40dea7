#include "expr/operation.h"

#include "base/clock.h"
#include "expr/unicode.h"

static bool equal(struct value a, struct value b, struct arena *arena);

static bool either_is(enum value_kind kind, struct value a, struct value b)
{
    return a.kind == kind || b.kind == kind;
}

static bool arrays_equal(struct value a, struct value b, struct arena *arena)
{
    struct value a_item, b_item;
    int64_t a_cursor = 0, b_cursor = 0;

    while (value_next_item(a, &a_cursor, &a_item, arena))
        if (!value_next_item(b, &b_cursor, &b_item, arena) || !equal(a_item, b_item, arena))
            return false;
    return !value_next_item(b, &b_cursor, &b_item, arena);
}

static bool objects_equal(struct value a, struct value b, struct arena *arena)
{
    size_t count, b_count;
    const struct operand_member *of_a = operand_members(a, arena, &count);
    const struct operand_member *of_b = operand_members(b, arena, &b_count);

    if (count != b_count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!span_equal(of_a[i].name, of_b[i].name) ||
            !equal(value_of_json(of_a[i].json, arena), value_of_json(of_b[i].json, arena), arena))
            return false;
    return true;
}

static bool equal(struct value a, struct value b, struct arena *arena)
{
    struct numeral a_number, b_number;
    int64_t a_length, b_length;

    if (a.kind == b.kind && (a.kind == VALUE_NULL || span_equal(a.text, b.text)))
        return true;
    if (either_is(VALUE_NUMBER, a, b))
        return operand_spells_number(a, &a_number) && operand_spells_number(b, &b_number) &&
               numeral_compare(&a_number, &b_number) == 0;
    if (either_is(VALUE_DURATION, a, b))
        return operand_spells_duration(a, &a_length) && operand_spells_duration(b, &b_length) &&
               a_length == b_length;
    if (a.kind != b.kind || !operand_is_container(a))
        return false;
    return (a.kind == VALUE_ARRAY ? arrays_equal : objects_equal)(a, b, arena);
}

bool compare_equal(const struct operation_input *input, struct value *result, struct error *error)
{
    (void)error;
    *result = operand_of_bool(equal(input->left, input->right, input->arena));
    return true;
}

bool compare_unequal(const struct operation_input *input, struct value *result, struct error *error)
{
    (void)error;
    *result = operand_of_bool(!equal(input->left, input->right, input->arena));
    return true;
}

/* The clock keeps milliseconds, and an instant's text may have finer digits than those. */
static struct numeral fraction_of_second(struct span instant)
{
    span_cut(&instant, '.');
    return (struct numeral){.fraction = span_take_digits(&instant)};
}

static bool order_instants(struct span a, struct span b, int *order)
{
    int64_t a_time, b_time;

    if (!clock_parse_instant(a, &a_time) || !clock_parse_instant(b, &b_time))
        return false;
    struct numeral a_fraction = fraction_of_second(a), b_fraction = fraction_of_second(b);
    *order = a_time == b_time  ? numeral_compare(&a_fraction, &b_fraction)
             : a_time > b_time ? 1
                               : -1;
    return true;
}

/*
 * Two columns of a CSV row are both text. Where one spells a number, ordering them by their
 * characters would put "9" after "10", and "n/a" after either.
 */
static bool is_numeric(const struct operation_input *input)
{
    struct numeral ignored;

    if (either_is(VALUE_NUMBER, input->left, input->right))
        return true;
    int count = operand_spells_number(input->left, &ignored) +
                operand_spells_number(input->right, &ignored);
    return count == 2 || (count == 1 && !input->quoted);
}

static bool find_order(const struct operation_input *input, int *order, struct error *error)
{
    struct value a = input->left, b = input->right;
    struct numeral a_number, b_number;
    int64_t a_length, b_length;

    if (either_is(VALUE_DURATION, a, b)) {
        if (!value_to_duration(a, input->arena, &a_length, error) ||
            !value_to_duration(b, input->arena, &b_length, error))
            return false;
        *order = (a_length > b_length) - (a_length < b_length);
    } else if (is_numeric(input)) {
        if (!operand_to_numeral(a, &a_number, error) || !operand_to_numeral(b, &b_number, error))
            return false;
        *order = numeral_compare(&a_number, &b_number);
    } else if (a.kind != VALUE_TEXT || b.kind != VALUE_TEXT) {
        return operand_fault(a.kind != VALUE_TEXT ? a : b, "has no order", error);
    } else if (!order_instants(a.text, b.text, order)) {
        *order = operand_compare_text(a.text, b.text);
    }
    return true;
}

enum side { BEFORE = 1, SAME = 2, AFTER = 4 };

static bool is_on(unsigned sides, const struct operation_input *input, struct value *result,
                  struct error *error)
{
    int order;

    if (!find_order(input, &order, error))
        return false;
    *result = operand_of_bool(sides & (order < 0 ? BEFORE : order > 0 ? AFTER : SAME));
    return true;
}

bool compare_less(const struct operation_input *input, struct value *result, struct error *error)
{
    return is_on(BEFORE, input, result, error);
}

bool compare_at_most(const struct operation_input *input, struct value *result, struct error *error)
{
    return is_on(BEFORE | SAME, input, result, error);
}

bool compare_greater(const struct operation_input *input, struct value *result, struct error *error)
{
    return is_on(AFTER, input, result, error);
}

bool compare_at_least(const struct operation_input *input, struct value *result,
                      struct error *error)
{
    return is_on(AFTER | SAME, input, result, error);
}

bool compare_in(const struct operation_input *input, struct value *result, struct error *error)
{
    struct value item, whole = input->right;
    struct span part, json;
    bool found = false;

    if (whole.kind == VALUE_ARRAY) {
        for (int64_t cursor = 0; !found && value_next_item(whole, &cursor, &item, input->arena);)
            found = equal(input->left, item, input->arena);
    } else if (whole.kind != VALUE_OBJECT && whole.kind != VALUE_TEXT) {
        return operand_fault(whole, "is not an array, an object or text", error);
    } else if (!operand_to_text(input->left, &part, error)) {
        return false;
    } else if (whole.kind == VALUE_OBJECT) {
        found = operand_find(whole, part, input->arena, &json);
    } else {
        found = part.size == 0 || (part.size <= whole.text.size &&
                                   memmem(whole.text.data, whole.text.size, part.data, part.size));
    }
    *result = operand_of_bool(found);
    return true;
}

bool compare_glob(const struct operation_input *input, struct value *result, struct error *error)
{
    struct span text, pattern;
    bool matches;

    if (!operand_to_text(input->left, &text, error) ||
        !operand_to_text(input->right, &pattern, error) ||
        !unicode_glob(text, pattern, input->arena, &matches, error))
        return false;
    *result = operand_of_bool(matches);
    return true;
}
