/* Instants and durations, both in milliseconds. */
#pragma once

#include "base/error.h"

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER INT64_MAX

/* Applies $SAGABOX_CLOCK. */
bool clock_init(struct error *error);

/* The time of day, as $SAGABOX_CLOCK and clock_skip have shifted it. */
int64_t clock_now(void);
int64_t clock_shift(void);

/* Makes the time of day follow a server's clock, which has just given this time. */
void clock_follow(int64_t microseconds);

/* This host's own time of day, with no shift: for the times of its files. */
int64_t clock_host(void);

/* The time of day in nanoseconds, with no shift. */
int64_t clock_exact(void);

/* Moves clock_now forward, here and for the commands that are started from now on. */
void clock_skip(int64_t duration);

/* Time since boot, which nothing shifts: for commands' time-outs. */
int64_t clock_steady(void);

/* Durations are a number and a unit (ms s m h d), or several of those, as in "1h30m". */
bool clock_parse_duration(struct span text, int64_t *duration);
void clock_add_duration(struct buffer *buffer, int64_t duration); /* rounded, for people */
void clock_add_exact_duration(struct buffer *buffer, int64_t duration);

/* Instants are RFC 3339. They are written in UTC, to the millisecond. */
bool clock_parse_instant(struct span text, int64_t *instant);
void clock_add_instant(struct buffer *buffer, int64_t instant);
