#include "base/calendar.h"

#include "base/date.h"
#include "base/memory.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/*
 * The C library silently treats an unknown zone as UTC, so this checks that the zone's file exists.
 */
static bool is_in_database(const char *name)
{
    const char *directory = getenv("TZDIR");
    SCOPED_BUFFER path = {0};
    char magic[4];

    if (name[0] == '/' || strchr(name, '.'))
        return false;
    buffer_printf(&path, "%s/%s", directory && *directory ? directory : "/usr/share/zoneinfo",
                  name);
    FILE *file = fopen(buffer_text(&path), "re");
    if (!file)
        return false;
    bool found = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "TZif", 4) == 0;
    fclose(file);
    return found;
}

bool zone_parse(struct span text, struct zone *zone, struct error *error)
{
    struct tm fields = {0};

    *zone = (struct zone){.fixed = span_is(text, "UTC")};
    if (zone->fixed || span_is(text, "local"))
        return true;
    snprintf(zone->name, sizeof zone->name, "%.*s", SPAN_ARGS(text));
    const char *end = date_read(zone->name, "%z", &fields);
    zone->fixed = end && !*end;
    zone->offset = fields.tm_gmtoff * SECOND;
    return (span_is(text, zone->name) && (zone->fixed || is_in_database(zone->name))) ||
           error_set(error, STATUS_ATTENTION,
                     "no time zone is called \"%s\"; write \"UTC\", \"local\", \"+02:00\", or a "
                     "name from the package tzdata such as \"Europe/Berlin\"",
                     zone->name);
}

static int64_t round_down(int64_t time, int64_t unit)
{
    return time - (time % unit + unit) % unit;
}

/*
 * The C library knows only the zone in $TZ, so this sets $TZ to the zone. It restores $TZ before it
 * returns, since commands inherit the environment.
 */
static void find_offsets(const struct zone *zone, const int64_t *instants, int64_t *offsets,
                         size_t count)
{
    bool named = !zone->fixed && zone->name[0];
    const char *setting = named ? getenv("TZ") : NULL;
    char *own = setting ? span_copy(span_of(setting)) : NULL;

    if (named)
        setenv("TZ", zone->name, 1);
    if (!zone->fixed)
        tzset();
    for (size_t i = 0; i < count; i++) {
        time_t seconds = (time_t)(round_down(instants[i], SECOND) / SECOND);
        struct tm fields;
        offsets[i] = !zone->fixed && localtime_r(&seconds, &fields) ? fields.tm_gmtoff * SECOND
                                                                    : zone->offset;
    }
    if (own)
        setenv("TZ", own, 1);
    else if (named)
        unsetenv("TZ");
    if (named)
        tzset();
    free(own);
}

int64_t calendar_wall_time(const struct zone *zone, int64_t instant)
{
    int64_t offset;

    find_offsets(zone, &instant, &offset, 1);
    return instant + offset;
}

/* This avoids mktime, whose answer for a time that comes twice depends on its earlier calls. */
int64_t calendar_instant(const struct zone *zone, int64_t wall_time)
{
    int64_t offsets[2];

    find_offsets(zone, (int64_t[]){wall_time - DAY, wall_time + DAY}, offsets, COUNT_OF(offsets));
    int64_t by_old = wall_time - offsets[0], by_new = wall_time - offsets[1];
    if (by_old == by_new || calendar_wall_time(zone, by_old) == wall_time)
        return by_old;
    return calendar_wall_time(zone, by_new) == wall_time ? by_new : by_old;
}

bool calendar_parse_time_of_day(struct span text, int64_t *time_of_day)
{
    SCOPED_ARENA arena = {0};
    struct tm fields = {0};
    const char *copy = arena_text(&arena, text), *end = date_read(copy, "%H:%M", &fields);

    if (end && *end == ':')
        end = date_read(end, ":%S", &fields);
    *time_of_day = fields.tm_hour * HOUR + fields.tm_min * MINUTE + fields.tm_sec * SECOND;
    return end == copy + text.size;
}

/*
 * date_read cannot read a fraction of a second. This copies a text to `rest` without the fraction
 * after its :MM:SS, and gives that fraction in milliseconds.
 */
static int64_t lift_fraction(struct span text, struct buffer *rest)
{
    int64_t fraction = 0;

    while (text.size > 0) {
        const char *at = text.data;
        if (rest->size >= 6 && at[-6] == ':' && at[-3] == ':' && (*at == '.' || *at == ',') &&
            text.size > 1 && isdigit((unsigned char)at[1])) {
            text = span_after(text, 1);
            struct span digits = span_take_digits(&text);
            for (size_t i = 0; i < 3; i++)
                fraction = fraction * 10 + (i < digits.size ? digits.data[i] - '0' : 0);
            buffer_add(rest, text);
            break;
        }
        buffer_add_byte(rest, *at);
        text = span_after(text, 1);
    }
    return fraction;
}

enum date_field {
    DATE_YEAR = 1,
    DATE_MONTH = 2,
    DATE_DAY = 4,
    DATE_HOUR = 8,
    DATE_MINUTE = 16,
    DATE_HOUR_OF_TWELVE = 32,
    DATE_AM_OR_PM = 64,
};

/* The fields that a conversion of date_read reads. */
static int fields_of(char conversion)
{
    static const struct {
        const char *conversions;
        int fields;
    } kinds[] = {
        {"YyFDxcs", DATE_YEAR},    {"mbBhjFDxcs", DATE_MONTH}, {"dejFDxcs", DATE_DAY},
        {"HkIlRTXrcs", DATE_HOUR}, {"MRTXrcs", DATE_MINUTE},   {"Ilr", DATE_HOUR_OF_TWELVE},
        {"pr", DATE_AM_OR_PM},
    };
    int fields = 0;

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (span_has(span_of(kinds[i].conversions), conversion))
            fields |= kinds[i].fields;
    return fields;
}

/* Moves from a % to the letter of its conversion. */
static const char *skip_flags(const char *percent)
{
    return percent + 1 + strspn(percent + 1, "_-^#EO0123456789");
}

/* Refuses the formats with which date_read would succeed but silently drop part of the text. */
static bool check_format(const char *format, struct error *error)
{
    int fields = 0;

    for (const char *at = format; (at = strchr(at, '%')); at += *at != '\0') {
        at = skip_flags(at);
        if (*at == 'Z')
            return error_set(error, STATUS_ATTENTION,
                             "cannot be read with %%Z, since zones share abbreviations; write the "
                             "abbreviation itself in the format, and name the zone");
        if (span_has(SPAN("UVWGg"), *at))
            return error_set(error, STATUS_ATTENTION,
                             "cannot be read with %%%c, since date() does not count weeks", *at);
        if (fields & fields_of(*at))
            return error_set(error, STATUS_ATTENTION,
                             "cannot be read by a format that reads a field again with %%%c", *at);
        fields |= fields_of(*at);
    }
    if ((fields & DATE_DAY) && !(fields & DATE_MONTH))
        return error_set(error, STATUS_ATTENTION,
                         "cannot be read by a format that has a day and no month; %%m is the "
                         "month, and %%M the minute");
    return !(fields & DATE_HOUR_OF_TWELVE) == !(fields & DATE_AM_OR_PM) ||
           error_set(error, STATUS_ATTENTION,
                     "cannot be read, since a clock of 12 hours needs both %%I and %%p");
}

/* The digits that a conversion reads in full, or 0 if it reads no single number. */
static size_t width_of(char conversion)
{
    if (span_has(SPAN("CydemHkIlMS"), conversion))
        return 2;
    return conversion == 'j' ? 3 : conversion == 'Y' ? 4 : 0;
}

/* How many digits of a text are read by the part of its format that is before `end`. */
static size_t count_digits(const char *text, const char *format, const char *end,
                           struct arena *arena)
{
    const char *start = arena_text(arena, (struct span){format, (size_t)(end - format)});
    const char *rest = date_read(text, start, &(struct tm){0});
    size_t digits = 0;

    for (; rest && text < rest; text++)
        digits += isdigit((unsigned char)*text) != 0;
    return digits;
}

/*
 * Numbers that touch can be told apart only by their widths, but date_read takes shorter ones too.
 * By %d%m%Y it reads 1022027, which a spreadsheet has made of 01022027, as the 10th of February.
 */
static bool has_full_widths(const char *text, const char *format, struct arena *arena)
{
    for (const char *at = format; (at = strchr(at, '%'));) {
        const char *first = at;
        size_t numbers = 0, width = 0;
        for (; *at == '%' && width_of(*skip_flags(at)) > 0; at = skip_flags(at) + 1, numbers++)
            width += width_of(*skip_flags(at));
        if (numbers > 1 &&
            count_digits(text, format, at, arena) - count_digits(text, format, first, arena) <
                width)
            return false;
        if (numbers == 0) {
            at = skip_flags(at);
            at += *at != '\0';
        }
    }
    return true;
}

bool calendar_parse(struct span text, struct span format, struct zone *zone, int64_t *instant,
                    struct error *error)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER copy = {0};
    struct tm fields = {.tm_year = -1900, .tm_mday = 1, .tm_gmtoff = LONG_MIN};
    const char *pattern = arena_text(&arena, format);
    int64_t fraction = lift_fraction(text, &copy);

    if (!check_format(pattern, error))
        return false;
    const char *end = date_read(buffer_text(&copy), pattern, &fields);
    if (end != copy.data + copy.size)
        return error_set(error, STATUS_ATTENTION, "does not have the format \"%s\"", pattern);
    if (fields.tm_year + 1900 < 1000 || fields.tm_year + 1900 > 9999)
        return error_set(error, STATUS_ATTENTION,
                         "gives no year of four digits; %%Y reads four, and %%y two");
    if (!has_full_widths(copy.data, pattern, &arena))
        return error_set(error, STATUS_ATTENTION,
                         "has too few digits for the format \"%s\"; if it has lost a leading zero, "
                         "restore that with pad()",
                         pattern);
    if (fields.tm_gmtoff != LONG_MIN)
        *zone = (struct zone){.fixed = true, .offset = fields.tm_gmtoff * SECOND};
    int day = fields.tm_mday, year = fields.tm_year;
    fields.tm_sec = MIN(fields.tm_sec, 59);
    *instant = calendar_instant(zone, timegm(&fields) * SECOND + fraction);
    return (fields.tm_mday == day && fields.tm_year == year) ||
           error_set(error, STATUS_ATTENTION, "is not in the calendar");
}

void calendar_add_instant(struct buffer *to, const struct zone *zone, int64_t instant)
{
    int64_t offset = calendar_wall_time(zone, instant) - instant;
    /* Offsets from before standard time have seconds, which RFC 3339 cannot spell, so use UTC. */
    int minutes = offset % MINUTE == 0 ? (int)(offset / MINUTE) : 0;

    clock_add_instant(to, instant + minutes * MINUTE);
    if (minutes == 0)
        return;
    to->size -= strlen("Z");
    buffer_printf(to, "%c%02d:%02d", minutes < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
}

/*
 * %Z and %s are refused, since strftime would work them out by this host's zone and not by `zone`.
 */
bool calendar_format(struct buffer *to, const struct zone *zone, int64_t instant,
                     const char *format)
{
    enum { LONGEST_CONVERSION = 128 };
    int64_t wall_time = calendar_wall_time(zone, instant);
    time_t seconds = (time_t)(round_down(wall_time, SECOND) / SECOND);
    size_t room = LONGEST_CONVERSION * (strlen(format) + 1);
    struct tm fields;

    for (const char *at = format; (at = strchr(at, '%')); at += *at != '\0') {
        at += 1 + strspn(at + 1, "_-^#EO0");
        if (!*at || strchr("Zs123456789", *at))
            return false;
    }
    gmtime_r(&seconds, &fields);
    fields.tm_gmtoff = (wall_time - instant) / SECOND;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    size_t size = strftime(buffer_reserve(to, room), room, format, &fields);
#pragma GCC diagnostic pop
    to->size += size;
    /* musl writes nothing at all if it does not know a conversion. */
    return size > 0 || !*format;
}
