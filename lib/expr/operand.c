#include "expr/operand.h"

#include <stdlib.h>

#include "base/clock.h"
#include "expr/figure.h"
#include "expr/outline.h"
#include "expr/unicode.h"
#include "value/json.h"
#include "value/utf8.h"

enum { LONGEST_SHOWN = 60 };

struct value operand_of_integer(int64_t integer, struct arena *arena)
{
    struct buffer text = {0};

    buffer_add_number(&text, integer);
    return (struct value){.kind = VALUE_NUMBER, .text = arena_keep(&text, arena)};
}

bool operand_of_decimal(const struct decimal *decimal, struct arena *arena, struct value *value)
{
    *value = (struct value){.kind = VALUE_NUMBER, .text = decimal_text(decimal, arena)};
    return true;
}

bool operand_of_duration(int64_t duration, struct arena *arena, struct value *value,
                         struct error *error)
{
    struct buffer text = {0};

    clock_add_exact_duration(&text, duration);
    *value = (struct value){.kind = VALUE_DURATION, .text = arena_keep(&text, arena)};
    return operand_spells_duration(*value, &duration) ||
           error_set(error, STATUS_ATTENTION, "overflow: a duration is at most 1,000 years");
}

bool operand_of_instant(int64_t instant, struct arena *arena, struct value *value,
                        struct error *error)
{
    struct buffer text = {0};

    clock_add_instant(&text, instant);
    *value = value_of_text(arena_keep(&text, arena));
    return clock_parse_instant(value->text, &instant) ||
           error_set(error, STATUS_ATTENTION, "overflow: an instant's year is from 0 to 9999");
}

bool operand_of_buffer(enum value_kind kind, struct buffer *buffer, struct arena *arena,
                       struct value *value, struct error *error)
{
    if (!limit_check(LIMIT_PARSED, (int64_t)buffer->size, error)) {
        buffer_release(buffer);
        return false;
    }
    *value = (struct value){.kind = kind, .text = arena_keep(buffer, arena)};
    return true;
}

void operand_fill_fault(struct value value, const char *complaint, struct error *error)
{
    struct span start = utf8_prefix(value.text, LONGEST_SHOWN);
    SCOPED_BUFFER shown = {0};

    if (value.kind == VALUE_TEXT)
        json_add_string(&shown, start);
    else
        json_add_compact(&shown, value.kind == VALUE_NULL ? SPAN("null") : start);
    error_fill(error, STATUS_ATTENTION, "%s%s %s", buffer_text(&shown),
               start.size < value.text.size ? "..." : "", complaint);
}

bool operand_check_present(struct value value, struct error *error)
{
    return value.kind != VALUE_NULL ||
           error_set(error, STATUS_ATTENTION, "the value is missing or null; // gives a default");
}

bool operand_spells_number(struct value value, struct numeral *numeral)
{
    return (value.kind == VALUE_NUMBER || value.kind == VALUE_TEXT) &&
           numeral_parse(value.text, numeral);
}

bool operand_spells_duration(struct value value, int64_t *duration)
{
    bool negative = span_starts(value.text, SPAN("-"));

    if ((value.kind != VALUE_DURATION && value.kind != VALUE_TEXT) ||
        !clock_parse_duration(span_after(value.text, negative), duration))
        return false;
    *duration = negative ? -*duration : *duration;
    return true;
}

bool operand_to_numeral(struct value value, struct numeral *numeral, struct error *error)
{
    if (operand_spells_number(value, numeral))
        return true;
    if (value.kind == VALUE_TEXT && figure_is_likely(value.text))
        return operand_fault(value,
                             "is not a number; read an amount with number(TEXT, DECIMAL, "
                             "THOUSANDS), or a date with date(TEXT, FORMAT, ZONE)",
                             error);
    return operand_fault(value, value.kind == VALUE_NUMBER ? "overflows" : "is not a number",
                         error);
}

bool operand_to_decimal(struct value value, struct decimal *decimal, struct error *error)
{
    struct numeral numeral;

    return operand_to_numeral(value, &numeral, error) &&
           decimal_of_numeral(&numeral, decimal, error);
}

bool operand_to_integer(struct value value, int64_t *integer, struct error *error)
{
    struct numeral numeral;

    return operand_to_numeral(value, &numeral, error) &&
           (numeral_to_integer(&numeral, integer) ||
            operand_fault(value, "is not a whole number of at most 18 digits", error));
}

bool operand_to_text(struct value value, struct span *text, struct error *error)
{
    if (operand_is_container(value))
        return operand_fault(value, "is not text; text() gives its JSON", error);
    *text = value.text;
    return value.kind != VALUE_NULL || operand_fault(value, "is not text", error);
}

static int compare_name(const void *name, const void *member)
{
    return operand_compare_text(*(const struct span *)name,
                                ((const struct operand_member *)member)->name);
}

const struct operand_member *operand_member_named(const struct operand_member *members,
                                                  size_t count, struct span name)
{
    return count > 0 ? bsearch(&name, members, count, sizeof *members, compare_name) : NULL;
}

bool operand_check_matchable(struct span text, struct span pattern, struct error *error)
{
    return (!span_has(text, '\0') && !span_has(pattern, '\0')) ||
           error_set(error, STATUS_ATTENTION, "text with a NUL in it cannot be matched");
}

bool operand_find(struct value object, struct span name, struct arena *arena, struct span *json)
{
    const struct outline *outline = object.columns ? NULL : outline_of(object);

    if (outline) {
        const struct operand_member *member =
            operand_member_named(outline->members, outline->count, name);
        *json = member ? member->json : (struct span){0};
        return member;
    }
    struct span column;

    if (json_find(object.text, name, json))
        return true;
    for (size_t cursor = 0; object.columns && json_next(object.text, &cursor, &column, json);)
        if (unicode_equal_in_any_case(json_unquote(column, arena), name))
            return true;
    return false;
}

int operand_compare_text(struct span a, struct span b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;

    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

/*
 * Of members with the same name, the last in the object sorts first, since it is the one that
 * counts.
 */
static int compare_members(const void *left, const void *right)
{
    const struct operand_member *a = left, *b = right;
    int order = operand_compare_text(a->name, b->name);

    return order != 0 ? order : (a->json.data < b->json.data) - (a->json.data > b->json.data);
}

struct operand_member *operand_members(struct value object, struct arena *arena, size_t *count)
{
    struct span name, json;
    size_t all = 0;

    for (size_t cursor = 0; json_next(object.text, &cursor, &name, &json);)
        all++;
    struct operand_member *members = arena_new(arena, all * sizeof *members);
    for (size_t cursor = 0, i = 0; json_next(object.text, &cursor, &name, &json); i++)
        members[i] = (struct operand_member){json_unquote(name, arena), json};
    qsort(members, all, sizeof *members, compare_members);
    *count = 0;
    for (size_t i = 0; i < all; i++)
        if (*count == 0 || !span_equal(members[*count - 1].name, members[i].name))
            members[(*count)++] = members[i];
    return members;
}

int64_t operand_count(struct value array)
{
    const struct outline *outline = outline_of(array);
    struct span element;
    int64_t count = 0;

    if (outline)
        return (int64_t)outline->count;

    for (size_t cursor = 0; json_next(array.text, &cursor, NULL, &element);)
        count++;
    return count;
}
