/* The periods of a job that completes once in each, by the local clock. */
#include "base/clock.h"
#include "script/instance.h"

#include <time.h>

enum { DAYS_FROM_MONDAY = 3 }; /* 1970 began on a Thursday, and a week begins on a Monday */

struct period {
    int64_t days;
    int64_t part; /* of a day */
    int64_t
        offset; /* from UTC, which tells apart the hours that have one name when clocks go back */
};

/* It goes by the clock on the wall, as cron does, so a day of 23 or 25 hours is still one day. */
static struct period period_of(int64_t instant, int64_t length)
{
    time_t seconds = instant / SECOND;
    struct tm local = {0};

    localtime_r(&seconds, &local);
    int64_t wall = instant + local.tm_gmtoff * SECOND;
    return (struct period){(wall / DAY + DAYS_FROM_MONDAY) / MAX(length / DAY, 1),
                           wall % DAY / length, length <= HOUR ? local.tm_gmtoff : 0};
}

bool period_is_shared(int64_t first, int64_t second, int64_t length)
{
    struct period a = period_of(first, length), b = period_of(second, length);

    return a.days == b.days && a.part == b.part && a.offset == b.offset;
}
