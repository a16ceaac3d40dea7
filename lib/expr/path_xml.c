#include "expr/element.h"
#include "expr/operand.h"
#include "expr/tree.h"

static bool is_inward(const struct expression *step)
{
    return step && (step->kind == EXPRESSION_FIELD || step->kind == EXPRESSION_INDEX);
}

/* An index is a position or else a name, which in XML cannot spell a number. */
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

bool path_step_into_xml(const struct expression *path, const struct expression **step,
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
