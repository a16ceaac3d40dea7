/* The evaluator, which walks an expression's tree. */
#include "base/limit.h"
#include "expr/tree.h"
#include "value/json.h"

#include <assert.h>

bool expression_missing(const struct expression *operand, const struct evaluation *evaluation,
                        struct value *result, struct error *error)
{
    *result = (struct value){.kind = VALUE_NULL};
    return evaluation->filter || operand_check_present(*result, error) ||
           expression_blame(operand, error);
}

bool expression_open(const struct expression *expression, const struct evaluation *evaluation,
                     struct value *result, struct error *error)
{
    return expression_evaluate(expression, evaluation, result, error) &&
           (value_open(result, evaluation->arena, error) || expression_blame(expression, error));
}

static bool evaluate_truth(const struct expression *expression, const struct evaluation *evaluation,
                           bool *truth, struct error *error)
{
    struct value value = {0};

    return expression_evaluate(expression, evaluation, &value, error) &&
           (value_to_bool(value, evaluation->arena, truth, error) ||
            expression_blame(expression, error));
}

/* Adds the elements or members of a literal, and notes whether any is itself a container. */
static bool add_operands(const struct expression *container, const struct evaluation *evaluation,
                         struct buffer *to, bool *nested, struct error *error)
{
    struct value value;

    for (const struct expression *item = container->operands; item; item = item->next) {
        if (container->kind == EXPRESSION_OBJECT)
            json_member_named(to, item->name);
        else
            json_element(to);
        if (!expression_open(item, evaluation, &value, error) ||
            !value_add_json(value, to, evaluation->arena, error))
            return false;
        *nested = *nested || operand_is_container(value);
    }
    return true;
}

static bool evaluate_container(const struct expression *container,
                               const struct evaluation *evaluation, struct value *result,
                               struct error *error)
{
    bool is_array = container->kind == EXPRESSION_ARRAY, nested = false;
    struct buffer json = {0};

    buffer_add_byte(&json, is_array ? '[' : '{');
    if (!add_operands(container, evaluation, &json, &nested, error)) {
        buffer_release(&json);
        return false;
    }
    buffer_add_byte(&json, is_array ? ']' : '}');
    /*
     * The JSON is valid, but may be nested past the limit `depth`. That is checked only if it is
     * long enough to have so many brackets.
     */
    bool may_be_deep = nested && (int64_t)json.size > 2 * limit_of(LIMIT_DEPTH);
    return (operand_of_buffer(is_array ? VALUE_ARRAY : VALUE_OBJECT, &json, evaluation->arena,
                              result, error) &&
            (!may_be_deep || json_validate(result->text, error))) ||
           expression_blame(container, error);
}

struct local_variable {
    struct value value;
    const struct local_variable *outer;
};

/* Each item is worked out in an arena of its own, so that memory does not grow with their number.
 */
static bool add_results(const struct expression *item, struct value array,
                        const struct evaluation *outer, struct buffer *to, enum value_kind *kind,
                        struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct local_variable value = {.outer = outer->locals}, position = {.outer = &value};
    const struct expression *condition = item->next->next;
    struct evaluation inner = *outer;

    inner.arena = &arena;
    inner.locals = &position;
    for (int64_t cursor = 0, index = 0; (int64_t)to->size <= limit_of(LIMIT_PARSED) &&
                                        value_next_item(array, &cursor, &value.value, &arena);
         arena_reset(&arena)) {
        struct value result;
        bool wanted = true;
        position.value = operand_of_integer(index++, &arena);
        if ((condition && !evaluate_truth(condition, &inner, &wanted, error)) ||
            (wanted && !expression_evaluate(item, &inner, &result, error)))
            return false;
        if (!wanted)
            continue;
        json_element(to);
        *kind = result.kind == VALUE_ELEMENT ? VALUE_ELEMENTS : *kind;
        if (result.kind == VALUE_ELEMENT)
            json_add_string(to, result.text);
        else if (!value_add_json(result, to, &arena, error))
            return expression_blame(item, error);
    }
    return true;
}

static bool evaluate_for(const struct expression *loop, const struct evaluation *evaluation,
                         struct value *result, struct error *error)
{
    enum value_kind kind = VALUE_ARRAY;
    SCOPED_BUFFER json = {0};
    struct value array;

    buffer_add_byte(&json, '[');
    if (!expression_evaluate(loop->operands->next, evaluation, &array, error) ||
        !(value_open_items(&array, evaluation->arena, error) || expression_blame(loop, error)) ||
        !add_results(loop->operands, array, evaluation, &json, &kind, error))
        return false;
    buffer_add_byte(&json, ']');
    return (operand_of_buffer(kind, &json, evaluation->arena, result, error) &&
            json_validate(result->text, error)) ||
           expression_blame(loop, error);
}

static bool evaluate_if(const struct expression *condition, const struct evaluation *evaluation,
                        struct value *result, struct error *error)
{
    bool truth;

    if (!evaluate_truth(condition, evaluation, &truth, error))
        return false;
    const struct expression *taken = truth ? condition->next : condition->next->next;
    *result = (struct value){.kind = VALUE_NULL};
    return !taken || expression_evaluate(taken, evaluation, result, error);
}

static struct value local_at(const struct local_variable *local, size_t slot)
{
    assert(local);
    return slot == 0 ? local->value : local_at(local->outer, slot - 1);
}

static bool evaluate_call(const struct expression *expression, const struct evaluation *evaluation,
                          struct value *result, struct error *error)
{
    struct function_call call = {.evaluation = evaluation, .arena = evaluation->arena};
    const enum parameter *parameter = expression->function->parameters;
    struct value *argument = call.arguments;

    for (const struct expression *operand = expression->operands; operand;
         operand = operand->next, parameter++, argument++) {
        if (*parameter == PARAMETER_MESSAGE
                ? !expression_evaluate(operand, evaluation, argument, error)
                : !expression_open(operand, evaluation, argument, error))
            return false;
        if (argument->kind == VALUE_NULL)
            return expression_missing(operand, evaluation, result, error);
        if (*parameter == PARAMETER_TEXT && !operand_to_text(*argument, &argument->text, error))
            return expression_blame(expression, error);
    }
    return expression->function->apply(&call, result, error) || expression_blame(expression, error);
}

static bool evaluate_negate(const struct expression *expression,
                            const struct evaluation *evaluation, struct value *result,
                            struct error *error)
{
    struct operation_input input = {.right = {.kind = VALUE_NUMBER, .text = SPAN("-1")},
                                    .arena = evaluation->arena};

    if (!expression_open(expression->operands, evaluation, &input.left, error))
        return false;
    if (input.left.kind == VALUE_NULL)
        return expression_missing(expression->operands, evaluation, result, error);
    return compute_multiply(&input, result, error) || expression_blame(expression, error);
}

static bool evaluate_default(const struct expression *left, const struct evaluation *evaluation,
                             struct value *result, struct error *error)
{
    if (!expression_evaluate(left, evaluation, result, error))
        return false;
    /* A message is given as it is, with its bytes and properties, unless its body is JSON null. */
    struct value held = *result;
    if (held.kind == VALUE_MESSAGE && held.message->format == FORMAT_JSON &&
        held.message->body.size <= limit_of(LIMIT_PARSED) &&
        !value_open(&held, evaluation->arena, error))
        return false;
    return held.kind != VALUE_NULL || expression_evaluate(left->next, evaluation, result, error);
}

/* `decisive` is the truth of the left side that makes the right one needless. */
static bool evaluate_logic(const struct expression *left, bool decisive,
                           const struct evaluation *evaluation, struct value *result,
                           struct error *error)
{
    bool truth;

    if (!evaluate_truth(left, evaluation, &truth, error) ||
        (truth != decisive && !evaluate_truth(left->next, evaluation, &truth, error)))
        return false;
    *result = operand_of_bool(truth);
    return true;
}

static bool is_literal(const struct expression *expression, enum value_kind kind)
{
    return expression->kind == EXPRESSION_LITERAL && expression->value.kind == kind;
}

static bool evaluate_binary(const struct expression *binary, const struct evaluation *evaluation,
                            struct value *result, struct error *error)
{
    const struct operation *operation = binary->operation;
    const struct expression *left = binary->operands, *right = left->next;
    struct operation_input input = {.left_quoted = is_literal(left, VALUE_TEXT),
                                    .right_quoted = is_literal(right, VALUE_TEXT),
                                    .lenient = evaluation->lenient,
                                    .true_when = operation->true_when,
                                    .arena = evaluation->arena};

    if (operation->precedence == PRECEDENCE_DEFAULT)
        return evaluate_default(left, evaluation, result, error);
    if (!operation->apply)
        return evaluate_logic(left, operation->precedence == PRECEDENCE_OR, evaluation, result,
                              error);
    if (!expression_open(left, evaluation, &input.left, error) ||
        !expression_open(right, evaluation, &input.right, error))
        return false;
    if ((input.left.kind != VALUE_NULL && input.right.kind != VALUE_NULL) ||
        (operation->takes_null &&
         (!evaluation->filter || is_literal(left, VALUE_NULL) || is_literal(right, VALUE_NULL))))
        return operation->apply(&input, result, error) || expression_blame(binary, error);
    if (!expression_missing(input.left.kind == VALUE_NULL ? left : right, evaluation, result,
                            error))
        return false;
    if (operation->precedence == PRECEDENCE_COMPARISON)
        *result = operand_of_bool(false);
    return true;
}

bool expression_evaluate(const struct expression *expression, const struct evaluation *evaluation,
                         struct value *result, struct error *error)
{
    bool truth;

    switch (expression->kind) {
    case EXPRESSION_SUBJECT:
        *result = value_of_message(evaluation->subject);
        return evaluation->subject ||
               error_set(error, STATUS_ATTENTION,
                         "there is no message here for '.' or '@' to refer to");
    case EXPRESSION_VARIABLE:
        assert(evaluation->variable);
        *result = evaluation->replacement;
        return expression == evaluation->replaced ||
               evaluation->variable(evaluation->context, expression->slot, result, error);
    case EXPRESSION_LOCAL:
        *result = local_at(evaluation->locals, expression->slot);
        return true;
    case EXPRESSION_FOR:
        return evaluate_for(expression, evaluation, result, error);
    case EXPRESSION_IF:
        return evaluate_if(expression->operands, evaluation, result, error);
    case EXPRESSION_PATH:
        return path_evaluate(expression, evaluation, result, error);
    case EXPRESSION_ARRAY:
    case EXPRESSION_OBJECT:
        return evaluate_container(expression, evaluation, result, error);
    case EXPRESSION_CALL:
        return evaluate_call(expression, evaluation, result, error);
    case EXPRESSION_NOT:
        if (!evaluate_truth(expression->operands, evaluation, &truth, error))
            return false;
        *result = operand_of_bool(!truth);
        return true;
    case EXPRESSION_NEGATE:
        return evaluate_negate(expression, evaluation, result, error);
    case EXPRESSION_BINARY:
        return evaluate_binary(expression, evaluation, result, error);
    default:
        *result = expression->value;
        return true;
    }
}

const struct expression *expression_appends_to(const struct expression *expression, size_t slot)
{
    if (expression->kind != EXPRESSION_BINARY || strcmp(expression->operation->symbol, "++") != 0)
        return NULL;
    const struct expression *left = expression->operands;
    return left->kind == EXPRESSION_VARIABLE && left->slot == slot
               ? left
               : expression_appends_to(left, slot);
}

bool expression_matches(const struct expression *filter, const struct message *message,
                        struct arena *arena, bool *matches, struct error *error)
{
    struct evaluation evaluation = {.arena = arena, .subject = message, .filter = true};

    return evaluate_truth(filter, &evaluation, matches, error);
}

bool expression_key(const struct expression *expression, const struct message *message,
                    struct arena *arena, struct span *key, struct error *error)
{
    struct evaluation evaluation = {.arena = arena, .subject = message};
    struct value value = {0};

    return expression_evaluate(expression, &evaluation, &value, error) &&
           (value_to_key(value, arena, key, error) || expression_blame(expression, error));
}
