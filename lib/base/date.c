#include "base/date.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The numbers after `fields` are -1 until they are read. They take effect at the end. */
struct date_reading {
    const char *at;
    struct tm *fields;
    int century, short_year, day_of_year, hour_of_twelve, half_of_day;
};

static void skip_space(struct date_reading *reading)
{
    while (isspace((unsigned char)*reading->at))
        reading->at++;
}

/* It takes no more digits than `most` has, and none that could only make the number too large. */
static bool read_number(struct date_reading *reading, int least, int most, int add, int *to)
{
    int number = 0;

    skip_space(reading);
    const char *start = reading->at;
    for (int room = most; room > 0 && number * 10 <= most && isdigit((unsigned char)*reading->at);
         room /= 10)
        number = number * 10 + (*reading->at++ - '0');
    *to = number + add;
    return reading->at > start && number >= least && number <= most;
}

/* A name may be cut to three letters. */
static bool read_name(struct date_reading *reading, const char *names, int *to)
{
    struct span rest = span_of(names);

    for (*to = 0; rest.size > 0; ++*to) {
        struct span name = span_cut(&rest, ' ');
        if (strncasecmp(reading->at, name.data, name.size) != 0)
            name.size = MIN(name.size, 3);
        if (strncasecmp(reading->at, name.data, name.size) == 0) {
            reading->at += name.size;
            return true;
        }
    }
    return false;
}

static bool read_two_digits(struct date_reading *reading, int *to)
{
    const char *at = reading->at;

    if (!isdigit((unsigned char)at[0]) || !isdigit((unsigned char)at[1]))
        return false;
    *to = (at[0] - '0') * 10 + (at[1] - '0');
    reading->at += 2;
    return true;
}

/* Z, +02, +0200 or +02:00. */
static bool read_offset(struct date_reading *reading)
{
    int hours = 0, minutes = 0;

    skip_space(reading);
    char sign = *reading->at;
    if (sign != 'Z' && sign != '+' && sign != '-')
        return false;
    reading->at++;
    if (sign != 'Z') {
        if (!read_two_digits(reading, &hours))
            return false;
        reading->at += *reading->at == ':' && isdigit((unsigned char)reading->at[1]);
        if (isdigit((unsigned char)*reading->at) && !read_two_digits(reading, &minutes))
            return false;
    }
    reading->fields->tm_gmtoff = (sign == '-' ? -60L : 60L) * (hours * 60 + minutes);
    return minutes < 60;
}

static bool read_seconds(struct date_reading *reading)
{
    char *end;

    if (!isdigit((unsigned char)*reading->at))
        return false;
    time_t seconds = (time_t)strtoll(reading->at, &end, 10);
    reading->at = end;
    return localtime_r(&seconds, reading->fields) != NULL;
}

static bool read_format(struct date_reading *reading, const char *format);

static bool read_conversion(struct date_reading *reading, char conversion)
{
    struct tm *fields = reading->fields;
    int weekday;
    const struct {
        const char *conversions;
        int least, most, add, *to;
    } numbers[] = {
        {"Y", 0, 9999, -1900, &fields->tm_year},
        {"C", 0, 99, 0, &reading->century},
        {"y", 0, 99, 0, &reading->short_year},
        {"m", 1, 12, -1, &fields->tm_mon},
        {"de", 1, 31, 0, &fields->tm_mday},
        {"j", 1, 366, 0, &reading->day_of_year},
        {"Hk", 0, 23, 0, &fields->tm_hour},
        {"Il", 1, 12, 0, &reading->hour_of_twelve},
        {"M", 0, 59, 0, &fields->tm_min},
        {"S", 0, 61, 0, &fields->tm_sec},
        {"u", 1, 7, 0, &weekday},
        {"w", 0, 6, 0, &weekday},
    };
    static const struct {
        char conversions[3], format[21];
    } longer[] = {
        {"c", "%a %b %e %H:%M:%S %Y"}, {"Dx", "%m/%d/%y"}, {"F", "%Y-%m-%d"},  {"nt", " "},
        {"r", "%I:%M:%S %p"},          {"R", "%H:%M"},     {"TX", "%H:%M:%S"},
    };

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (strchr(numbers[i].conversions, conversion))
            return read_number(reading, numbers[i].least, numbers[i].most, numbers[i].add,
                               numbers[i].to);
    for (size_t i = 0; i < COUNT_OF(longer); i++)
        if (strchr(longer[i].conversions, conversion))
            return read_format(reading, longer[i].format);
    if (strchr("aA", conversion))
        return read_name(reading, "Sunday Monday Tuesday Wednesday Thursday Friday Saturday",
                         &weekday);
    if (strchr("bBh", conversion))
        return read_name(reading,
                         "January February March April May June July August September October "
                         "November December",
                         &fields->tm_mon);
    if (conversion == 'p')
        return read_name(reading, "AM PM", &reading->half_of_day);
    if (conversion == 's')
        return read_seconds(reading);
    if (conversion == 'z')
        return read_offset(reading);
    return conversion == '%' && *reading->at++ == '%';
}

static bool read_format(struct date_reading *reading, const char *format)
{
    for (; *format; format++) {
        if (isspace((unsigned char)*format)) {
            skip_space(reading);
        } else if (*format == '%') {
            format += 1 + strspn(format + 1, "_-^#EO0123456789");
            if (!*format || !read_conversion(reading, *format))
                return false;
        } else if (*reading->at++ != *format) {
            return false;
        }
    }
    return true;
}

/* Day 366 of a year that has none is left as December 32, for the caller to refuse. */
static void set_day_of_year(struct tm *fields, int day)
{
    struct tm date = {.tm_year = fields->tm_year, .tm_mday = day};

    timegm(&date);
    fields->tm_mon = date.tm_year == fields->tm_year ? date.tm_mon : 11;
    fields->tm_mday = date.tm_year == fields->tm_year ? date.tm_mday : 32;
}

const char *date_read(const char *text, const char *format, struct tm *fields)
{
    struct date_reading reading = {text, fields, -1, -1, -1, -1, -1};

    if (!read_format(&reading, format))
        return NULL;
    if (reading.century >= 0)
        fields->tm_year = reading.century * 100 + MAX(reading.short_year, 0) - 1900;
    else if (reading.short_year >= 0)
        fields->tm_year = reading.short_year + (reading.short_year < 69 ? 100 : 0);
    if (reading.hour_of_twelve >= 0)
        fields->tm_hour = reading.hour_of_twelve % 12 + (reading.half_of_day == 1 ? 12 : 0);
    if (reading.day_of_year >= 0)
        set_day_of_year(fields, reading.day_of_year);
    return reading.at;
}
