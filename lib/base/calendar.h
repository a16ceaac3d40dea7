/*
 * Time zones and dates as people write them. A wall time is what a clock on the wall shows, counted
 * in milliseconds as if it were in UTC, so that every one of its days has 24 hours.
 */
#pragma once

#include "base/clock.h"

/* A zeroed zone is this host's own, as $TZ or /etc/localtime says. */
struct zone {
    bool fixed;
    int64_t offset; /* east of UTC, if it is fixed */
    char name[64];  /* in the system's database, if it is not */
};

/* Reads "UTC", "local", an offset such as "+02:00", or a name such as "Europe/Berlin". */
bool zone_parse(struct span text, struct zone *zone, struct error *error);

int64_t calendar_wall_time(const struct zone *zone, int64_t instant);

/*
 * Gives the one instant for a wall time. Of a time that the clocks show twice, that is the first.
 * A time that they skip is read as if they had not yet changed: 02:30 comes at 03:30.
 */
int64_t calendar_instant(const struct zone *zone, int64_t wall_time);

/* Reads "23:30" or "06:00:15". */
bool calendar_parse_time_of_day(struct span text, int64_t *time_of_day);

/*
 * Reads all of a text by a format of strptime(3), in which seconds may have a fraction. If the text
 * has an offset of its own, that replaces *zone. Fails with STATUS_ATTENTION, and the error is
 * worded to follow the text, as in "is not in the calendar".
 */
bool calendar_parse(struct span text, struct span format, struct zone *zone, int64_t *instant,
                    struct error *error);

/* Appends an instant by a format of strftime(3). False for %Z, %s and widths, which are refused. */
bool calendar_format(struct buffer *to, const struct zone *zone, int64_t instant,
                     const char *format);
/* Appends an instant in RFC 3339, with the zone's offset. */
void calendar_add_instant(struct buffer *to, const struct zone *zone, int64_t instant);
