/* The binary operators: comparisons, arithmetic and joining, and their table. */
#include "expr/tree.h"

#include "base/clock.h"
#include "value/glob.h"
#include "value/json.h"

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

static bool compare_equal(const struct operation_input *input, struct value *result,
                          struct error *error)
{
    (void)error;
    *result = operand_of_bool(equal(input->left, input->right, input->arena) ==
                              (input->true_when == ORDER_SAME));
    return true;
}

static bool compare_order(const struct operation_input *input, struct value *result,
                          struct error *error)
{
    int order;

    if (!order_find(input, &order, error))
        return false;
    *result = operand_of_bool(input->true_when & (order < 0   ? ORDER_BEFORE
                                                  : order > 0 ? ORDER_AFTER
                                                              : ORDER_SAME));
    return true;
}

static bool compare_in(const struct operation_input *input, struct value *result,
                       struct error *error)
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

/* A glob's work is at most its size times the text's, which matters only where both are large. */
enum { LONG_GLOB = 100, MOST_GLOB_STEPS = 100 * 1000 * 1000 };

static bool compare_glob(const struct operation_input *input, struct value *result,
                         struct error *error)
{
    struct span text, pattern;

    if (!operand_to_text(input->left, &text, error) ||
        !operand_to_text(input->right, &pattern, error) ||
        !operand_check_matchable(text, pattern, error))
        return false;
    if (pattern.size > LONG_GLOB && text.size > MOST_GLOB_STEPS / pattern.size)
        return error_set(error, STATUS_ATTENTION,
                         "a glob of %zu bytes takes too much work on a text of %zu; `in` finds a "
                         "part of a text",
                         pattern.size, text.size);
    *result = operand_of_bool(glob_matches(pattern, text, GLOB_ESCAPES));
    return true;
}

typedef bool decimal_operation(struct decimal *a, const struct decimal *b, struct error *error);

static bool calculate(decimal_operation *operation, struct value left, struct value right,
                      struct decimal *answer, struct error *error)
{
    struct decimal other;

    return operand_to_decimal(left, answer, error) && operand_to_decimal(right, &other, error) &&
           operation(answer, &other, error);
}

static bool on_numbers(decimal_operation *operation, const struct operation_input *input,
                       struct value *result, struct error *error)
{
    struct decimal answer;

    return calculate(operation, input->left, input->right, &answer, error) &&
           operand_of_decimal(&answer, input->arena, result);
}

static bool is_instant(struct value value, int64_t *instant)
{
    return value.kind == VALUE_TEXT && clock_parse_instant(value.text, instant);
}

static bool has_duration(const struct operation_input *input)
{
    return input->left.kind == VALUE_DURATION || input->right.kind == VALUE_DURATION;
}

/* Moves an instant, or changes a duration, by a duration. */
static bool move(struct value start, int sign, struct value by, struct arena *arena,
                 struct value *result, struct error *error)
{
    int64_t from, length;

    if (!value_to_duration(by, arena, &length, error))
        return false;
    if (operand_spells_duration(start, &from))
        return operand_of_duration(from + sign * length, arena, result, error);
    return value_to_instant(start, arena, &from, error) &&
           operand_of_instant(from + sign * length, arena, result, error);
}

static bool compute_add(const struct operation_input *input, struct value *result,
                        struct error *error)
{
    struct value left = input->left, right = input->right;
    struct numeral number;
    int64_t instant;

    if (is_instant(right, &instant))
        return move(right, 1, left, input->arena, result, error);
    if (has_duration(input) || is_instant(left, &instant))
        return move(left, 1, right, input->arena, result, error);
    if (left.kind == right.kind && left.kind != VALUE_NUMBER && left.kind != VALUE_BOOL &&
        !operand_spells_number(left, &number))
        return operand_fault(left, "is not a number; to join texts or arrays, write ++", error);
    return on_numbers(decimal_add, input, result, error);
}

static bool compute_subtract(const struct operation_input *input, struct value *result,
                             struct error *error)
{
    int64_t later, earlier;
    bool from_instant = is_instant(input->left, &later);

    if (from_instant && is_instant(input->right, &earlier))
        return operand_of_duration(later - earlier, input->arena, result, error);
    if (from_instant || has_duration(input))
        return move(input->left, -1, input->right, input->arena, result, error);
    return on_numbers(decimal_subtract, input, result, error);
}

static bool in_milliseconds(struct value *duration, struct arena *arena, struct error *error)
{
    int64_t length;

    if (!value_to_duration(*duration, arena, &length, error))
        return false;
    *duration = operand_of_integer(length, arena);
    return true;
}

/* Multiplies or divides a duration by a number, to the nearest millisecond. */
static bool scale(decimal_operation *operation, struct value duration, struct value factor,
                  struct arena *arena, struct value *result, struct error *error)
{
    struct decimal answer;
    int64_t length;

    if (!in_milliseconds(&duration, arena, error) ||
        !calculate(operation, duration, factor, &answer, error) ||
        !decimal_round(&answer, 0, error))
        return false;
    operand_of_decimal(&answer, arena, &duration);
    if (!operand_to_integer(duration, &length, error))
        length = INT64_MAX; /* which is reported as a duration's overflow */
    return operand_of_duration(length, arena, result, error);
}

bool compute_multiply(const struct operation_input *input, struct value *result,
                      struct error *error)
{
    if (input->left.kind == VALUE_DURATION)
        return scale(decimal_multiply, input->left, input->right, input->arena, result, error);
    if (input->right.kind == VALUE_DURATION)
        return scale(decimal_multiply, input->right, input->left, input->arena, result, error);
    return on_numbers(decimal_multiply, input, result, error);
}

static bool compute_divide(const struct operation_input *input, struct value *result,
                           struct error *error)
{
    struct operation_input numbers = *input;

    if (input->right.kind == VALUE_DURATION) {
        if (!in_milliseconds(&numbers.left, input->arena, error) ||
            !in_milliseconds(&numbers.right, input->arena, error))
            return false;
    } else if (input->left.kind == VALUE_DURATION) {
        return scale(decimal_divide, input->left, input->right, input->arena, result, error);
    }
    return on_numbers(decimal_divide, &numbers, result, error);
}

static bool compute_remainder(const struct operation_input *input, struct value *result,
                              struct error *error)
{
    return on_numbers(decimal_remainder, input, result, error);
}

/* The elements are copied as one piece of text, so adding to a long array does not parse it. */
static void add_elements(struct value array, struct buffer *to)
{
    struct span text = json_trim(array.text),
                inside = json_trim((struct span){text.data + 1, text.size - 2});

    if (inside.size == 0)
        return;
    json_element(to);
    buffer_add(to, inside);
}

/* Adds the members of an object that `overriding` lacks. */
static void add_members(struct value object, struct value overriding, struct buffer *to,
                        struct arena *arena)
{
    size_t count;
    const struct operand_member *others = operand_members(overriding, arena, &count);
    struct span name, json;

    for (size_t cursor = 0; json_next(object.text, &cursor, &name, &json);) {
        if (operand_member_named(others, count, json_unquote(name, arena)))
            continue;
        json_element(to);
        buffer_add(to, name);
        buffer_add_byte(to, ':');
        buffer_add(to, json);
    }
}

static bool join_containers(const struct operation_input *input, struct value *result,
                            struct error *error)
{
    bool arrays = input->left.kind == VALUE_ARRAY;
    struct buffer joined = {0};

    if (input->right.kind != input->left.kind)
        return operand_fault(input->right,
                             arrays ? "is not an array; put [ ] around it" : "is not an object",
                             error);
    buffer_add_byte(&joined, arrays ? '[' : '{');
    if (arrays) {
        add_elements(input->left, &joined);
        add_elements(input->right, &joined);
    } else {
        add_members(input->left, input->right, &joined, input->arena);
        add_members(input->right, (struct value){.text = SPAN("{}")}, &joined, input->arena);
    }
    buffer_add_byte(&joined, arrays ? ']' : '}');
    if (!operand_of_buffer(input->left.kind, &joined, input->arena, result, error))
        return false;
    result->columns = input->left.columns || input->right.columns;
    return true;
}

static bool compute_join(const struct operation_input *input, struct value *result,
                         struct error *error)
{
    struct buffer joined = {0};
    struct span right;

    if (operand_is_container(input->left))
        return join_containers(input, result, error);
    if (!operand_to_text(input->right, &right, error))
        return false;
    buffer_add(&joined, input->left.text);
    buffer_add(&joined, right);
    return operand_of_buffer(VALUE_TEXT, &joined, input->arena, result, error);
}

/* Where one symbol begins another, the longer comes first. */
static const struct operation operations[] = {
    {"or", PRECEDENCE_OR, false, NULL, 0},
    {"and", PRECEDENCE_AND, false, NULL, 0},
    {"==", PRECEDENCE_COMPARISON, true, compare_equal, ORDER_SAME},
    {"!=", PRECEDENCE_COMPARISON, true, compare_equal, ORDER_BEFORE | ORDER_AFTER},
    {"<=", PRECEDENCE_COMPARISON, false, compare_order, ORDER_BEFORE | ORDER_SAME},
    {"<", PRECEDENCE_COMPARISON, false, compare_order, ORDER_BEFORE},
    {">=", PRECEDENCE_COMPARISON, false, compare_order, ORDER_AFTER | ORDER_SAME},
    {">", PRECEDENCE_COMPARISON, false, compare_order, ORDER_AFTER},
    {"in", PRECEDENCE_COMPARISON, true, compare_in, 0},
    {"~", PRECEDENCE_COMPARISON, false, compare_glob, 0},
    {"++", PRECEDENCE_SUM, false, compute_join, 0},
    {"+", PRECEDENCE_SUM, false, compute_add, 0},
    {"-", PRECEDENCE_SUM, false, compute_subtract, 0},
    {"//", PRECEDENCE_DEFAULT, false, NULL, 0},
    {"*", PRECEDENCE_PRODUCT, false, compute_multiply, 0},
    {"/", PRECEDENCE_PRODUCT, false, compute_divide, 0},
    {"%", PRECEDENCE_PRODUCT, false, compute_remainder, 0},
};

const struct operation *operation_at(struct span text)
{
    struct span word = token_name(text);

    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        struct span symbol = span_of(operations[i].symbol);
        if (word.size > 0 ? span_equal(word, symbol) : span_starts(text, symbol))
            return &operations[i];
    }
    return NULL;
}
