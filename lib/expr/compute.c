#include "expr/operation.h"

#include "base/clock.h"
#include "value/json.h"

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

    if (!calculate(operation, input->left, input->right, &answer, error))
        return false;
    *result = operand_of_decimal(&answer, input->arena);
    return true;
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

bool compute_add(const struct operation_input *input, struct value *result, struct error *error)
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
        return operand_fault(left, "is not a number; ++ joins", error);
    return on_numbers(decimal_add, input, result, error);
}

bool compute_subtract(const struct operation_input *input, struct value *result,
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
    if (!operand_to_integer(operand_of_decimal(&answer, arena), &length, error))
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

bool compute_divide(const struct operation_input *input, struct value *result, struct error *error)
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

bool compute_remainder(const struct operation_input *input, struct value *result,
                       struct error *error)
{
    return on_numbers(decimal_remainder, input, result, error);
}

/* Adds the elements of an array, or the members of an object that `overriding` lacks. */
static void add_contents(struct value container, struct value overriding, struct buffer *to,
                         struct arena *arena)
{
    struct span name, json, ignored, *named = container.kind == VALUE_OBJECT ? &name : NULL;

    for (size_t cursor = 0; json_next(container.text, &cursor, named, &json);) {
        if (named && json_find(overriding.text, json_unquote(name, arena), &ignored))
            continue;
        operand_add_comma(to);
        if (named) {
            buffer_add(to, name);
            buffer_add_byte(to, ':');
        }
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
    add_contents(input->left, input->right, &joined, input->arena);
    add_contents(input->right, (struct value){0}, &joined, input->arena);
    buffer_add_byte(&joined, arrays ? ']' : '}');
    if (!operand_of_buffer(input->left.kind, &joined, input->arena, result, error))
        return false;
    result->columns = input->left.columns || input->right.columns;
    return true;
}

bool compute_join(const struct operation_input *input, struct value *result, struct error *error)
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
