#include "base/clock.h"

#include "base/date.h"
#include "base/memory.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#define LONGEST (DAY * 365 * 1000)
#define MILLION INT64_C(1000000)

static const struct unit {
    const char *name;
    int64_t length;
} units[] = {{"ms", 1}, {"s", SECOND}, {"m", MINUTE}, {"h", HOUR}, {"d", DAY}};

static int64_t shift;

/*
 * After clock_follow, the time is the steady clock plus an offset to the server's time, so that
 * setting this host's clock changes nothing.
 */
static clockid_t source = CLOCK_REALTIME;
static int64_t offset;

bool clock_init(struct error *error)
{
    struct span text = span_of(getenv("SAGABOX_CLOCK"));

    if (text.size == 0)
        return true;
    bool back = text.data[0] == '-';
    if (!clock_parse_duration(span_after(text, back || text.data[0] == '+'), &shift))
        return error_set(error, STATUS_USAGE, "SAGABOX_CLOCK: '%s' is not a shift like +2d or -1h",
                         text.data);
    shift = back ? -shift : shift;
    return true;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * SECOND * MILLION + time.tv_nsec;
}

void clock_follow(int64_t microseconds)
{
    source = CLOCK_BOOTTIME;
    offset = microseconds * 1000 - read_clock(source);
}

int64_t clock_host(void)
{
    return read_clock(CLOCK_REALTIME) / MILLION;
}

int64_t clock_exact(void)
{
    return read_clock(source) + offset;
}

int64_t clock_now(void)
{
    return clock_exact() / MILLION + shift;
}

int64_t clock_shift(void)
{
    return shift;
}

void clock_skip(int64_t duration)
{
    SCOPED_BUFFER text = {0};

    shift += duration;
    buffer_printf(&text, "%+" PRId64 "ms", shift);
    setenv("SAGABOX_CLOCK", buffer_text(&text), 1);
}

int64_t clock_steady(void)
{
    return read_clock(CLOCK_BOOTTIME) / MILLION;
}

static struct span take_letters(struct span *text)
{
    struct span run = {text->data, 0};

    while (run.size < text->size && isalpha((unsigned char)text->data[run.size]))
        run.size++;
    *text = span_after(*text, run.size);
    return run;
}

/* Takes ".5" or the like, if it is there, and gives that part of `length`. */
static int64_t take_fraction(struct span *text, int64_t length)
{
    int64_t part = 0, whole = 1;

    if (text->size < 2 || text->data[0] != '.' || !isdigit((unsigned char)text->data[1]))
        return 0;
    *text = span_after(*text, 1);
    struct span digits = span_take_digits(text);
    for (size_t i = 0; i < MIN(digits.size, 9); i++, whole *= 10)
        part = part * 10 + (digits.data[i] - '0');
    return length * part / whole;
}

bool clock_parse_duration(struct span text, int64_t *duration)
{
    *duration = 0;
    if (span_is(text, "0"))
        return true;
    do {
        int64_t count, length = 0;
        if (!span_to_count(span_take_digits(&text), &count))
            return false;
        int64_t of_day = take_fraction(&text, DAY);
        struct span name = take_letters(&text);
        for (size_t i = 0; i < COUNT_OF(units); i++)
            if (span_is(name, units[i].name))
                length = units[i].length;
        if (length == 0 || count > (LONGEST - *duration) / length)
            return false;
        *duration += count * length + of_day * length / DAY;
    } while (text.size > 0);
    return true;
}

void clock_add_duration(struct buffer *buffer, int64_t duration)
{
    const struct unit *unit = &units[COUNT_OF(units) - 1];

    while (unit > units && duration != unit->length && duration < 2 * unit->length)
        unit--;
    buffer_printf(buffer, "%" PRId64 "%s", (duration + unit->length / 2) / unit->length,
                  unit->name);
}

void clock_add_exact_duration(struct buffer *buffer, int64_t duration)
{
    int64_t rest = imaxabs(duration);

    buffer_add_text(buffer, duration < 0 ? "-" : duration == 0 ? "0s" : "");
    for (size_t i = COUNT_OF(units); i-- > 0; rest %= units[i].length)
        if (rest >= units[i].length)
            buffer_printf(buffer, "%" PRId64 "%s", rest / units[i].length, units[i].name);
}

bool clock_parse_instant(struct span text, int64_t *instant)
{
    char copy[64] = "";
    struct tm fields = {0}, zone = {0};

    if (text.size < 20 || text.size >= sizeof copy || span_has(text, '\0'))
        return false;
    for (size_t i = 0; i < text.size; i++)
        copy[i] = (char)(i == 10 && text.data[i] == ' ' ? 'T' : toupper(text.data[i] & 0xFF));
    struct span rest = span_of(date_read(copy, "%Y-%m-%dT%H:%M:%S", &fields));
    int64_t fraction = take_fraction(&rest, SECOND);
    const char *end = rest.size ? date_read(rest.data, "%z", &zone) : NULL;
    if (!end || *end)
        return false;
    int day = fields.tm_mday;
    fields.tm_sec = MIN(fields.tm_sec, 59);
    *instant = (timegm(&fields) - zone.tm_gmtoff) * SECOND + fraction;
    return fields.tm_mday == day; /* timegm turns February 30 into a day in March */
}

void clock_add_instant(struct buffer *buffer, int64_t instant)
{
    int64_t fraction = (instant % SECOND + SECOND) % SECOND;
    time_t seconds = (time_t)((instant - fraction) / SECOND);
    struct tm at;

    gmtime_r(&seconds, &at);
    buffer_printf(buffer, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", at.tm_year + 1900, at.tm_mon + 1,
                  at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec, (int)fraction);
}
