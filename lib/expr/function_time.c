/* The functions of expressions that give instants. Their rows are in function.c. */
#include "base/calendar.h"
#include "base/schedule.h"
#include "expr/tree.h"
#include "value/scan.h"

bool function_now(const struct function_call *call, struct value *result, struct error *error)
{
    return operand_of_instant(clock_now(), call->arena, result, error);
}

bool function_next(const struct function_call *call, struct value *result, struct error *error)
{
    struct span text = call->arguments[0].text;
    struct schedule schedule;

    /*
     * The parser tries this function with no evaluation, and so with no directory in which to find
     * a file of holidays. Only the text is checked then.
     */
    if (!call->evaluation)
        return schedule_parse(text, SCHEDULE_EITHER, &schedule, error);
    if (!schedule_load(text, SCHEDULE_EITHER, call->evaluation->directory, &schedule, call->arena,
                       error)) {
        error->status = STATUS_ATTENTION;
        return false;
    }
    return operand_of_instant(schedule_next(&schedule, clock_now()), call->arena, result, error);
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
