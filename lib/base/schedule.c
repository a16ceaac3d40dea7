#include "base/schedule.h"

#include "base/file.h"

#include <ctype.h>
#include <strings.h>

enum { WEEK = 7, EVERY_DAY = (1 << WEEK) - 1, THURSDAY = 3 };

static void skip_space(struct span *text)
{
    while (text->size > 0 && isspace((unsigned char)*text->data))
        *text = span_after(*text, 1);
}

static struct span take_word(struct span *text)
{
    size_t size = 0;

    skip_space(text);
    while (size < text->size && !isspace((unsigned char)text->data[size]))
        size++;
    struct span word = {text->data, size};
    *text = span_after(*text, size);
    skip_space(text);
    return word;
}

/* Gives WEEK if no day has that name. */
static int weekday_named(struct span name)
{
    static const char *const names[WEEK] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun"};
    int day = 0;

    while (day < WEEK && (name.size != 3 || strncasecmp(name.data, names[day], 3) != 0))
        day++;
    return day;
}

static bool parse_weekdays(struct span list, struct schedule *schedule, struct error *error)
{
    for (schedule->weekdays = 0; list.size > 0;) {
        struct span item = span_cut(&list, ','), rest = item;
        int day = weekday_named(span_cut(&rest, '-'));
        int last = span_has(item, '-') ? weekday_named(rest) : day;
        if (day == WEEK || last == WEEK)
            return error_set(error, STATUS_ATTENTION,
                             "\"%.*s\" is not a time of day, such as \"23:30\", nor days, such as "
                             "mon-fri or sat,sun",
                             SPAN_ARGS(item));
        for (; day != last; day = (day + 1) % WEEK)
            schedule->weekdays |= 1U << day;
        schedule->weekdays |= 1U << last;
    }
    return true;
}

static bool parse_time(struct span item, enum schedule_kind kind, struct schedule_time *time,
                       struct error *error)
{
    struct span end = item;
    bool is_hours = span_has(item, '-');
    bool ok = calendar_parse_time_of_day(span_cut(&end, '-'), &time->from);

    time->to = is_hours ? DAY : time->from;
    if (ok && is_hours && !span_is(end, "24:00"))
        ok = calendar_parse_time_of_day(end, &time->to) && time->to != time->from;
    if (time->to < time->from)
        time->to += DAY;
    if (ok && kind != (is_hours ? SCHEDULE_TIMES : SCHEDULE_HOURS))
        return true;
    return error_set(error, STATUS_ATTENTION, "\"%.*s\" is not %s", SPAN_ARGS(item),
                     kind == SCHEDULE_HOURS ? "a span of hours, such as \"08:00-18:00\""
                                            : "a time of day, such as \"23:30\"");
}

bool schedule_parse(struct span text, enum schedule_kind kind, struct schedule *schedule,
                    struct error *error)
{
    struct span word = take_word(&text);

    *schedule = (struct schedule){.weekdays = EVERY_DAY};
    if (word.size > 0 && isalpha((unsigned char)*word.data)) {
        if (!parse_weekdays(word, schedule, error))
            return false;
        word = take_word(&text);
    }
    do {
        if (schedule->time_count == SCHEDULE_MOST_TIMES)
            return error_set(error, STATUS_ATTENTION, "a calendar has at most %d times of day",
                             SCHEDULE_MOST_TIMES);
        if (!parse_time(span_cut(&word, ','), kind, &schedule->times[schedule->time_count++],
                        error))
            return false;
    } while (word.size > 0);
    word = take_word(&text);
    if (word.size > 0 && !span_is(word, "except")) {
        if (!zone_parse(word, &schedule->zone, error))
            return false;
        word = take_word(&text);
    }
    schedule->holiday_file = text;
    return word.size == 0 || (span_is(word, "except") && text.size > 0) ||
           error_set(error, STATUS_ATTENTION,
                     "\"%.*s\" is out of place; a calendar is [DAYS] TIMES [ZONE] [except FILE]",
                     SPAN_ARGS(word));
}

static bool read_holidays(const char *path, struct schedule *schedule, struct arena *arena,
                          struct error *error)
{
    SCOPED_BUFFER file = {0}, days = {0};
    size_t number = 0;

    if (!file_load(path, &file, error))
        return false;
    for (struct span rest = buffer_span(&file); rest.size > 0;) {
        struct span line = span_cut(&rest, '\n'), date = take_word(&line);
        int64_t day;
        number++;
        if (date.size == 0 || *date.data == '#')
            continue;
        if (!calendar_parse(date, SPAN("%Y-%m-%d"), &(struct zone){.fixed = true}, &day, error))
            return error_set(error, STATUS_ATTENTION,
                             "%s:%zu: the line does not begin with a date, such as 2027-12-25",
                             path, number);
        buffer_add(&days, (struct span){(const char *)&day, sizeof day});
    }
    if (days.size > 0)
        schedule->holidays = memcpy(arena_take(arena, days.size), days.data, days.size);
    schedule->holiday_count = days.size / sizeof *schedule->holidays;
    return true;
}

static const char *holiday_path(const struct schedule *schedule, const char *directory,
                                struct arena *arena)
{
    return file_absolute(directory, arena_text(arena, schedule->holiday_file), arena);
}

bool schedule_load(struct span text, enum schedule_kind kind, const char *directory,
                   struct schedule *schedule, struct arena *arena, struct error *error)
{
    if (!schedule_parse(text, kind, schedule, error))
        return false;
    if (schedule->holiday_file.size == 0)
        return true;
    const char *path = holiday_path(schedule, directory, arena);
    return path ? read_holidays(path, schedule, arena, error)
                : error_system(error, "the current directory");
}

bool schedule_fix_file(const char **text, const char *directory, struct arena *arena,
                       struct error *error)
{
    struct schedule schedule;

    if (!*text)
        return true;
    if (!schedule_load(span_of(*text), SCHEDULE_EITHER, directory, &schedule, arena, error))
        return false;
    if (schedule.holiday_file.size > 0)
        *text = arena_printf(arena, "%.*s%s", (int)(schedule.holiday_file.data - *text), *text,
                             holiday_path(&schedule, directory, arena));
    return true;
}

static bool has_day(const struct schedule *schedule, int64_t midnight)
{
    for (size_t i = 0; i < schedule->holiday_count; i++)
        if (schedule->holidays[i] == midnight)
            return false;
    /* The first of January 1970 was a Thursday. */
    return schedule->weekdays >> ((midnight / DAY % WEEK + WEEK + THURSDAY) % WEEK) & 1;
}

/*
 * The search starts with yesterday, because yesterday's hours may not have ended yet, and because a
 * time that the clocks skipped yesterday may have moved past midnight.
 */
static int64_t search(const struct schedule *schedule, int64_t instant, bool within)
{
    const struct zone *zone = &schedule->zone;
    int64_t next = NEVER;

    for (int64_t day = calendar_wall_time(zone, instant) / DAY * DAY - DAY; next == NEVER;
         day += DAY) {
        for (size_t i = 0; i < schedule->time_count && has_day(schedule, day); i++) {
            int64_t from = calendar_instant(zone, day + schedule->times[i].from);
            if (from > instant)
                next = MIN(next, from);
            else if (within && instant < calendar_instant(zone, day + schedule->times[i].to))
                return instant;
        }
    }
    return next;
}

int64_t schedule_next(const struct schedule *schedule, int64_t after)
{
    return search(schedule, after, false);
}

int64_t schedule_opens(const struct schedule *schedule, int64_t instant)
{
    return search(schedule, instant, true);
}
