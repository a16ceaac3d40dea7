/* The functions of expressions that give instants. Their rows are in function.c. */
#include "expr/tree.h"

#include "base/calendar.h"
#include "value/scan.h"

bool function_now(const struct function_call *call, struct value *result, struct error *error)
{
    return operand_of_instant(clock_now(), call->arena, result, error);
}

bool function_next(const struct function_call *call, struct value *result, struct error *error)
{
    int64_t time_of_day;

    if (!calendar_parse_time_of_day(call->arguments[0].text, &time_of_day))
        return operand_fault(call->arguments[0], "is not a time of day, such as \"23:30\"", error);
    return operand_of_instant(calendar_next_daily(&(struct zone){0}, time_of_day, clock_now()),
                              call->arena, result, error);
}

/* The first argument is null only where the parser is trying the zone. */
bool function_date(const struct function_call *call, struct value *result, struct error *error)
{
    const struct value *arguments = call->arguments;
    struct buffer text = {0};
    struct zone zone = {0};
    struct error why;
    int64_t instant;

    if (arguments[2].kind != VALUE_NULL && !zone_parse(arguments[2].text, &zone, error))
        return false;
    if (arguments[0].kind == VALUE_NULL)
        return true;
    if (!calendar_parse(scan_trim(arguments[0].text), arguments[1].text, &zone, &instant, &why))
        return operand_fault(arguments[0], why.text, error);
    calendar_add_instant(&text, &zone, instant);
    return operand_of_buffer(VALUE_TEXT, &text, call->arena, result, error);
}
