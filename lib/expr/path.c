/* Evaluating a path: its steps into properties, JSON and XML. */
#include <ctype.h>

#include "expr/outline.h"
#include "expr/tree.h"
#include "value/json.h"
#include "value/scan.h"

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
        return operand_fault(element_open(*value, arena),
                             "is not a message, so it has no properties", error);
    if (step->kind != EXPRESSION_BUILT_IN || !find_built_in(message, name, arena, value))
        *value = message_find_prop(message, name, arena, &json) ? value_of_json(json, arena) : null;
    return true;
}

/*
 * A step into a text or binary body is a fault, unless the body is empty. Giving null would let a
 * flow go on as if a command had answered, when it had printed something else.
 */
static bool check_empty(const struct message *message, struct arena *arena, struct error *error)
{
    struct span bytes = {0};
    bool short_enough = message->body.size <= (int64_t)strlen("\r\n");

    if (short_enough && !body_load(&message->body, arena, &bytes, error))
        return false;
    return (short_enough && scan_trim(bytes).size == 0) ||
           error_set(error, STATUS_ATTENTION,
                     "the body is %s, not JSON or XML, so it has no fields; use it whole, or have "
                     "its sender write JSON",
                     message->format == FORMAT_BINARY ? "binary" : "text");
}

/* Opens a message for a step into it, unless it is XML. Text and bytes have nothing inside. */
static bool look_into(struct value *value, bool *is_xml, const struct evaluation *evaluation,
                      struct error *error)
{
    bool strict = evaluation->variable && !evaluation->filter && !evaluation->lenient;
    struct arena *arena = evaluation->arena;

    if (!element_is_document(*value, is_xml, error))
        return false;
    if (*is_xml || value->kind != VALUE_MESSAGE)
        return true;
    if (value->message->format == FORMAT_JSON)
        return value_open(value, arena, error);
    if (strict && !check_empty(value->message, arena, error))
        return false;
    *value = null;
    return true;
}

bool expression_finds_fields(const struct message *message)
{
    struct error error;
    bool is_document;

    return message->format == FORMAT_JSON ||
           (element_is_document(value_of_message(message), &is_document, &error) && is_document);
}

static struct value field_of(struct value value, struct span name, struct arena *arena)
{
    struct span json;
    bool found = value.kind == VALUE_OBJECT && operand_find(value, name, arena, &json);

    return found ? operand_inside(value, json, arena) : null;
}

/* Gives an array's item, counted from the end if `index` is negative; or null. */
static struct value path_item_at(struct value array, int64_t index, struct arena *arena)
{
    struct span json;

    if (index < 0)
        index += operand_count(array);
    const struct outline *outline = outline_of(array);
    if (outline)
        return (uint64_t)index < outline->count
                   ? operand_inside(array, outline->members[index].json, arena)
                   : null;
    for (size_t cursor = 0; index >= 0 && json_next(array.text, &cursor, NULL, &json); index--)
        if (index == 0)
            return operand_inside(array, json, arena);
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
        *value = path_item_at(*value, position, evaluation->arena);
    } else {
        if (!operand_to_text(index, &name, error))
            return expression_blame(path, error);
        *value = field_of(*value, name, evaluation->arena);
    }
    return true;
}

static bool is_inward(const struct expression *step)
{
    return step && (step->kind == EXPRESSION_FIELD || step->kind == EXPRESSION_INDEX);
}

/* An index that spells a number is a position, since no XML name can. Any other is a name. */
static bool read_xml_step(const struct expression *step, struct value key, struct xml_step *result,
                          struct error *error)
{
    struct numeral numeral;

    *result = (struct xml_step){0};
    if (step->kind == EXPRESSION_INDEX && operand_spells_number(key, &numeral))
        return operand_to_integer(key, &result->position, error);
    if (!operand_to_text(key, &result->name, error))
        return false;
    result->name = result->name.size > 0 ? result->name : SPAN("");
    return true;
}

/*
 * Takes the steps into a document all at once, so that nothing on the way is written out and parsed
 * again; or one step from several elements. Leaves *step on the last that it took.
 */
static bool path_step_into_xml(const struct expression *path, const struct expression **step,
                               const struct evaluation *evaluation, struct value *value,
                               struct error *error)
{
    const struct expression *next = *step;
    struct arena *arena = evaluation->arena;
    size_t count = 1;

    for (; value->kind != VALUE_ELEMENTS && is_inward((*step)->next); count++)
        *step = (*step)->next;
    struct xml_step *steps = arena_take(arena, count * sizeof *steps);
    for (size_t i = 0; i < count; i++, next = next->next) {
        struct value key = next->value;
        if (next->kind == EXPRESSION_INDEX &&
            !expression_open(next->operands, evaluation, &key, error))
            return false;
        if (key.kind == VALUE_NULL)
            return expression_missing(next->operands, evaluation, value, error);
        if (!read_xml_step(next, key, &steps[i], error))
            return expression_blame(path, error);
    }
    if (value->kind != VALUE_ELEMENTS || steps->name.data)
        return element_select(value, steps, count, arena, error) || expression_blame(path, error);
    *value = path_item_at(*value, steps->position, arena);
    *value = value->kind == VALUE_TEXT ? element_of_text(value->text) : *value;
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
        bool is_xml = false;
        if (is_property ? !step_to_property(*step, arena, value, error)
                        : !look_into(value, &is_xml, evaluation, error))
            return expression_blame(path, error);
        if (kind == EXPRESSION_EACH)
            break;
        if (is_xml || value->kind == VALUE_ELEMENTS) {
            if (!path_step_into_xml(path, step, evaluation, value, error))
                return false;
        } else if (kind == EXPRESSION_FIELD) {
            if (value->kind == VALUE_ARRAY && isdigit((unsigned char)(*step)->source.data[1]))
                return error_set(error, STATUS_ATTENTION,
                                 "an array's items have no names; write [%.*s]",
                                 SPAN_ARGS((*step)->value.text)) ||
                       expression_blame(path, error);
            *value = field_of(*value, (*step)->value.text, arena);
        } else if (kind == EXPRESSION_INDEX &&
                   !step_by_index(path, *step, evaluation, value, error)) {
            return false;
        }
    }
    return true;
}

struct collection {
    struct buffer json;
    enum value_kind kind;
};

/*
 * The elements of a VALUE_ELEMENTS are added one by one, and not as a nested array. Otherwise the
 * result's shape would depend on which elements the document repeats.
 */
static bool add_item(struct collection *to, struct value item, struct arena *arena,
                     struct error *error)
{
    json_element(&to->json);
    if (item.kind == VALUE_ELEMENTS)
        buffer_add(&to->json, (struct span){item.text.data + 1, item.text.size - 2});
    else if (item.kind == VALUE_ELEMENT)
        json_add_string(&to->json, item.text);
    else
        return value_add_json(item, &to->json, arena, error);
    to->kind = VALUE_ELEMENTS;
    return true;
}

/* Takes the steps after a [] from each item. A further [] adds to the same array. */
static bool collect(const struct expression *path, const struct expression *each,
                    const struct evaluation *evaluation, struct value items, struct collection *to,
                    struct error *error)
{
    struct value item;

    for (int64_t cursor = 0; value_next_item(items, &cursor, &item, evaluation->arena);) {
        const struct expression *step = each->next;
        if (!walk(path, &step, evaluation, &item, error))
            return false;
        if (step ? !collect(path, step, evaluation, item, to, error)
                 : !add_item(to, item, evaluation->arena, error))
            return false;
    }
    return true;
}

bool path_evaluate(const struct expression *path, const struct evaluation *evaluation,
                   struct value *result, struct error *error)
{
    const struct expression *step = path->operands->next;
    struct collection array = {.kind = VALUE_ARRAY};

    if (!expression_evaluate(path->operands, evaluation, result, error) ||
        !walk(path, &step, evaluation, result, error))
        return false;
    if (!step || result->kind == VALUE_NULL)
        return true;
    buffer_add_byte(&array.json, '[');
    if (!collect(path, step, evaluation, *result, &array, error)) {
        buffer_release(&array.json);
        return false;
    }
    buffer_add_byte(&array.json, ']');
    return operand_of_buffer(array.kind, &array.json, evaluation->arena, result, error) ||
           expression_blame(path, error);
}
