/*
 * How the library fails. A function that can fail takes a `struct error *` last, and returns
 * false or NULL once it has filled it in. The text reads "object: cause; remedy".
 */
#pragma once

#include "base/buffer.h"

/* The exit statuses of every tool. */
enum status {
    STATUS_OK = 0,
    STATUS_ATTENTION = 1, /* something was suspended or refused */
    STATUS_USAGE = 64,
    STATUS_MALFORMED = 65,
    STATUS_MISSING = 66,
    STATUS_IO = 74,
    STATUS_LATER = 75,
};

struct error {
    enum status status;
    char text[1000];
};

PRINTF(3, 4) void error_fill(struct error *error, enum status status, const char *format, ...);
PRINTF(2, 3) void error_fill_system(struct error *error, const char *format, ...);
PRINTF(2, 3) void error_add_context(struct error *error, const char *format, ...);

static inline bool error_result(void)
{
    return false;
}

/* The three macros below fill in the error and give false, so a function can return them. */
#define error_set(...) (error_fill(__VA_ARGS__), error_result())
/* Sets "TEXT: " and errno's message, with the status that errno calls for. errno is kept. */
#define error_system(...) (error_fill_system(__VA_ARGS__), error_result())
/* Puts "TEXT: " in front of what the error says. */
#define error_context(...) (error_add_context(__VA_ARGS__), error_result())

/* Tells the user of something that does not stop the run, as a line "tool: TEXT" on stderr. */
PRINTF(1, 2) void error_notice(const char *format, ...);

/* Adds text with its control characters spelled out, so that it cannot steer a terminal. */
void error_add_printable(struct buffer *buffer, struct span text);
