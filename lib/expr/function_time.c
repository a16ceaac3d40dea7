/* The functions of expressions that give or write instants. Their rows are in function.c. */
#include "base/calendar.h"
#include "base/date.h"
#include "base/schedule.h"
#include "expr/tree.h"
#include "value/scan.h"

#include <ctype.h>
#include <string.h>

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
/* Moves from a % to the letter of its conversion. */
static const char *skip_flags(const char *percent)
{
    return percent + 1 + strspn(percent + 1, "_-^#EO0123456789");
}

/*
 * Reads an offset such as +0200 or -03:00 that is written out in a format. A dash before four
 * digits is not taken for one, since that is how a file's name joins its parts.
 */
static bool read_written_offset(const char *at, struct zone *zone)
{
    struct tm fields = {0};
    const char *end = *at == '+' || *at == '-' ? date_read(at, "%z", &fields) : NULL;

    if (!end || isdigit((unsigned char)*end) || end - at < 5 ||
        (*at == '-' && at[3] != ':' && at[-1] != ' '))
        return false;
    *zone = (struct zone){.fixed = true, .offset = fields.tm_gmtoff * SECOND};
    return true;
}

/*
 * The zone that a format writes out after its hour, as the Z of "%FT%TZ" does. It is the host's
 * zone if there is none, or if the format has %z to say what the offset is.
 */
static struct zone zone_of_format(const char *format)
{
    struct zone zone = {0};
    bool after_hour = false;

    for (const char *at = format; *at;) {
        struct span word = {at, 0};
        while (isalpha((unsigned char)at[word.size]))
            word.size++;
        if (*at == '%') {
            at = skip_flags(at);
            if (*at == 'z')
                return (struct zone){0};
            after_hour |= span_has(SPAN("HkIlRTXrc"), *at);
        } else if (after_hour && !read_written_offset(at, &zone) && !zone.fixed) {
            zone.fixed = span_is(word, "Z") || span_is(word, "UTC") || span_is(word, "GMT");
        }
        at += word.size > 0 ? word.size : *at != '\0';
    }
    return zone;
}

/* The zone of a call of date() or format_date(). */
static bool choose_zone(const struct function_call *call, struct zone *zone, struct error *error)
{
    if (call->arguments[2].kind != VALUE_NULL)
        return zone_parse(call->arguments[2].text, zone, error);
    *zone = zone_of_format(arena_text(call->arena, call->arguments[1].text));
    return true;
}

bool function_date(const struct function_call *call, struct value *result, struct error *error)
{
    const struct value *arguments = call->arguments;
    struct buffer text = {0};
    struct zone zone = {0};
    struct error why;
    int64_t instant;

    if (!choose_zone(call, &zone, error))
        return false;
    if (arguments[0].kind == VALUE_NULL)
        return true;
    if (!calendar_parse(scan_trim(arguments[0].text), arguments[1].text, &zone, &instant, &why))
        return operand_fault(arguments[0], why.text, error);
    calendar_add_instant(&text, &zone, instant);
    return operand_of_buffer(VALUE_TEXT, &text, call->arena, result, error);
}

/* glibc's strftime copies a conversion that it does not know, such as %f, into its result. */
static bool has_known_conversions(const char *format)
{
    for (const char *at = format; (at = strchr(at, '%')); at++) {
        at = skip_flags(at);
        if (!span_has(SPAN("aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyYz%"), *at))
            return false;
    }
    return true;
}

bool function_format_date(const struct function_call *call, struct value *result,
                          struct error *error)
{
    const char *format = arena_text(call->arena, call->arguments[1].text);
    SCOPED_BUFFER text = {0};
    struct zone zone;
    int64_t instant;

    if (!value_to_instant(call->arguments[0], call->arena, &instant, error) ||
        !choose_zone(call, &zone, error))
        return false;
    if (!has_known_conversions(format) || !calendar_format(&text, &zone, instant, format))
        return operand_fault(call->arguments[1],
                             "has %Z, %s, a width or a % that strftime(3) does not know, which "
                             "cannot be written",
                             error);
    return operand_of_buffer(VALUE_TEXT, &text, call->arena, result, error);
}
