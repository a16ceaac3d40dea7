#include "expr/wanted.h"

#include "expr/tree.h"

void wanted_add_value(struct buffer *to, struct span text)
{
    struct numeral numeral;

    if (numeral_parse(text, &numeral))
        numeral_add_canonical(to, &numeral);
    else
        buffer_add(to, text);
}

/* Whether it is just @name. */
static bool is_property(const struct expression *path, struct span *name)
{
    const struct expression *step = path->kind == EXPRESSION_PATH ? path->operands->next : NULL;

    if (!step || step->next || path->operands->kind != EXPRESSION_SUBJECT ||
        (step->kind != EXPRESSION_PROPERTY && step->kind != EXPRESSION_BUILT_IN))
        return false;
    *name = step->value.text;
    return true;
}

static bool list_value(struct span name, struct value value, wanted_add *add, struct buffer *to)
{
    return (value.kind == VALUE_TEXT || value.kind == VALUE_NUMBER || value.kind == VALUE_BOOL) &&
           add(to, name, value.text);
}

static bool list_equal(const struct expression *path, const struct expression *literal,
                       wanted_add *add, struct buffer *to)
{
    struct span name;

    return is_property(path, &name) && literal->kind == EXPRESSION_LITERAL &&
           list_value(name, literal->value, add, to);
}

/* The parser has folded an array of constants into one literal, so its items are values. */
static bool list_items(const struct expression *path, const struct expression *array,
                       wanted_add *add, struct buffer *to)
{
    SCOPED_ARENA arena = {0};
    struct span name;
    struct value item;

    if (!is_property(path, &name) || array->kind != EXPRESSION_LITERAL ||
        array->value.kind != VALUE_ARRAY)
        return false;
    for (int64_t cursor = 0; value_next_item(array->value, &cursor, &item, &arena);)
        if (!list_value(name, item, add, to))
            return false;
    return true;
}

static bool list_binary(const struct expression *filter, wanted_add *add, struct buffer *to)
{
    const struct expression *left = filter->operands, *right = left->next;
    struct span symbol = span_of(filter->operation->symbol);

    if (span_is(symbol, "and"))
        return wanted_list(left, add, to) || wanted_list(right, add, to);
    if (span_is(symbol, "or"))
        return wanted_list(left, add, to) && wanted_list(right, add, to);
    if (span_is(symbol, "=="))
        return list_equal(left, right, add, to) || list_equal(right, left, add, to);
    return span_is(symbol, "in") && list_items(left, right, add, to);
}

bool wanted_list(const struct expression *filter, wanted_add *add, struct buffer *to)
{
    size_t size = to->size;

    if (filter->kind == EXPRESSION_BINARY && list_binary(filter, add, to))
        return true;
    to->size = size;
    return false;
}
