#include "value/json.h"
#include "value/operand.h"
#include "value/tree.h"

static const struct value null = {.kind = VALUE_NULL};

static bool find_built_in(const struct message *message, struct span name, struct arena *arena,
                          struct value *value)
{
    struct error ignored;

    *value = null;
    if (span_is(name, "id")) {
        if (message->id != 0)
            *value = operand_of_integer(message->id, arena);
    } else if (span_is(name, "time")) {
        if (message->time != 0)
            operand_of_instant(message->time, arena, value, &ignored);
    } else if (span_is(name, "type") || span_is(name, "key")) {
        struct span text = span_is(name, "key") ? message->key : message->type;
        if (text.size > 0)
            *value = value_of_text(text);
    } else {
        return false;
    }
    return true;
}

static bool step_to_property(const struct expression *step, struct arena *arena,
                             struct value *value, struct error *error)
{
    const struct message *message = value->message;
    struct span name = step->value.text, json;

    if (value->kind == VALUE_NULL)
        return true;
    if (value->kind != VALUE_MESSAGE)
        return operand_fault(*value, "is not a message, so it has no properties", error);
    if (step->kind != EXPRESSION_BUILT_IN || !find_built_in(message, name, arena, value))
        *value = message_find_prop(message, name, arena, &json) ? value_of_json(json, arena) : null;
    return true;
}

/* Opens a message for a step into it. Text and bytes have nothing inside, so they go unread. */
static bool look_into(struct value *value, struct arena *arena, struct error *error)
{
    if (value->kind != VALUE_MESSAGE)
        return true;
    switch (value->message->format) {
    case FORMAT_JSON:
        return value_open(value, arena, error);
    case FORMAT_XML:
        return error_set(error, STATUS_ATTENTION, "this build cannot look into an XML body");
    default:
        *value = null;
        return true;
    }
}

static struct value field_of(struct value value, struct span name, struct arena *arena)
{
    struct span json;
    bool found = value.kind == VALUE_OBJECT && operand_find(value, name, arena, &json);

    return found ? value_of_json(json, arena) : null;
}

static struct value element_of(struct value array, int64_t index, struct arena *arena)
{
    struct span json;

    if (index < 0)
        index += operand_count(array);
    for (size_t cursor = 0; index >= 0 && json_next(array.text, &cursor, NULL, &json); index--)
        if (index == 0)
            return value_of_json(json, arena);
    return null;
}

static bool step_by_index(const struct expression *path, const struct expression *step,
                          const struct evaluation *evaluation, struct value *value,
                          struct error *error)
{
    struct value index;
    struct span name;
    int64_t position;

    if (!expression_open(step->operands, evaluation, &index, error))
        return false;
    if (index.kind == VALUE_NULL)
        return expression_missing(step->operands, evaluation, value, error);
    if (value->kind == VALUE_ARRAY) {
        if (!operand_to_integer(index, &position, error))
            return expression_blame(path, error);
        *value = element_of(*value, position, evaluation->arena);
    } else {
        if (!operand_to_text(index, &name, error))
            return expression_blame(path, error);
        *value = field_of(*value, name, evaluation->arena);
    }
    return true;
}

/* Takes steps up to the end or a [], and leaves *step there. */
static bool walk(const struct expression *path, const struct expression **step,
                 const struct evaluation *evaluation, struct value *value, struct error *error)
{
    struct arena *arena = evaluation->arena;

    for (; *step; *step = (*step)->next) {
        enum expression_kind kind = (*step)->kind;
        bool is_property = kind == EXPRESSION_PROPERTY || kind == EXPRESSION_BUILT_IN;
        if (is_property ? !step_to_property(*step, arena, value, error)
                        : !look_into(value, arena, error))
            return expression_blame(path, error);
        if (kind == EXPRESSION_EACH)
            break;
        if (kind == EXPRESSION_FIELD)
            *value = field_of(*value, (*step)->value.text, arena);
        else if (kind == EXPRESSION_INDEX && !step_by_index(path, *step, evaluation, value, error))
            return false;
    }
    return true;
}

/* Takes the steps after a [] from each item. A further [] adds to the same array. */
static bool collect(const struct expression *path, const struct expression *each,
                    const struct evaluation *evaluation, struct value items, struct buffer *to,
                    struct error *error)
{
    struct value item;

    for (int64_t cursor = 0; value_next_item(items, &cursor, &item, evaluation->arena);) {
        const struct expression *step = each->next;
        if (!walk(path, &step, evaluation, &item, error))
            return false;
        if (!step)
            operand_add_comma(to);
        if (step ? !collect(path, step, evaluation, item, to, error)
                 : !value_add_json(item, to, evaluation->arena, error))
            return false;
    }
    return true;
}

bool path_evaluate(const struct expression *path, const struct evaluation *evaluation,
                   struct value *result, struct error *error)
{
    const struct expression *step = path->operands->next;
    struct buffer array = {0};

    if (!expression_evaluate(path->operands, evaluation, result, error) ||
        !walk(path, &step, evaluation, result, error))
        return false;
    if (!step || result->kind == VALUE_NULL)
        return true;
    buffer_add_byte(&array, '[');
    if (!collect(path, step, evaluation, *result, &array, error)) {
        buffer_release(&array);
        return false;
    }
    buffer_add_byte(&array, ']');
    return operand_of_buffer(VALUE_ARRAY, &array, evaluation->arena, result, error) ||
           expression_blame(path, error);
}
