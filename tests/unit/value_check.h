/* What the tests of lib/value share. A failed check is printed, and the program goes on. */
#pragma once

#include "base/memory.h"
#include "value/message.h"

#include <stdio.h>

static struct arena arena;
static int failures;

static inline void check_span(const char *what, struct span got, struct span wanted)
{
    if (span_equal(got, wanted))
        return;
    got.size = MIN(got.size, 400);
    wanted.size = MIN(wanted.size, 400);
    printf("%.200s\n  got:    %.*s\n  wanted: %.*s\n", what, SPAN_ARGS(got), SPAN_ARGS(wanted));
    failures++;
}

static inline void check_text(const char *what, const char *got, const char *wanted)
{
    check_span(what, span_of(got), span_of(wanted));
}

#define CHECK(condition) check_text(#condition, (condition) ? "true" : "false", "true")

/* An error as the tables spell it. */
static inline const char *failure(const struct error *error)
{
    return arena_printf(&arena, "%d: %s", (int)error->status, error->text);
}

/* `open` so many times, `middle`, and `close` as often. */
static inline const char *nested(const char *open, const char *middle, const char *close, int times)
{
    struct buffer text = {0};

    for (int i = 0; i < 2 * times + 1; i++)
        buffer_add_text(&text, i < times ? open : i == times ? middle : close);
    const char *kept = arena_text(&arena, buffer_span(&text));
    buffer_release(&text);
    return kept;
}

static inline struct message message_of(struct span body)
{
    return (struct message){.format = format_detect(body), .body = body_of(body)};
}

static inline int check_finish(void)
{
    arena_release(&arena);
    return failures > 0;
}
