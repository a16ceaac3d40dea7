/* Times that recur, as in "mon-fri 17:00 America/New_York". sagabox-calendar(7) has the syntax. */
#pragma once

#include "base/calendar.h"
#include "base/memory.h"

enum { SCHEDULE_MOST_TIMES = 48 };

enum schedule_kind {
    SCHEDULE_TIMES, /* 17:00 */
    SCHEDULE_HOURS, /* 08:00-18:00 */
    SCHEDULE_EITHER,
};

struct schedule {
    unsigned weekdays; /* a bit for each, from Monday */
    struct schedule_time {
        int64_t from, to; /* since midnight; hours that end the next day end past DAY */
    } times[SCHEDULE_MOST_TIMES];
    size_t time_count;
    struct zone zone;
    struct span holiday_file; /* the end of the text, or empty */
    const int64_t *holidays;  /* the wall times of their midnights */
    size_t holiday_count;
};

/* Reads the text alone, which the schedule then points into. Fails with STATUS_ATTENTION. */
bool schedule_parse(struct span text, enum schedule_kind kind, struct schedule *schedule,
                    struct error *error);

/* Reads the file of holidays too, relative to `directory` or else to the current one. */
bool schedule_load(struct span text, enum schedule_kind kind, const char *directory,
                   struct schedule *schedule, struct arena *arena, struct error *error);

/*
 * Prepares the text of a schedule for storing: checks it, and rewrites *text so that the path of
 * its holiday file is absolute. *text may be NULL.
 */
bool schedule_fix_file(const char **text, const char *directory, struct arena *arena,
                       struct error *error);

/* The schedule's first time of day, or first start of its hours, after an instant. */
int64_t schedule_next(const struct schedule *schedule, int64_t after);

/* The instant itself if it is within the hours, or else when they next begin. */
int64_t schedule_opens(const struct schedule *schedule, int64_t instant);
