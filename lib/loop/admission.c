#include "loop/admission.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/pack.h"
#include "journal/name.h"

/*
 * A rate's period is cut into this many slices. All the attempts in one slice are recorded at the
 * time of the last of them, which keeps the record small.
 */
enum { SLICES = 64 };

struct burst {
    int64_t at;
    int64_t count;
};

/* The attempts that still count, oldest first. */
struct window {
    struct burst bursts[SLICES + 2];
    size_t size;
    int64_t total;
};

bool rate_parse(const char *text, struct rate *rate, struct error *error)
{
    struct span period = span_of(text), count = span_cut(&period, '/');
    SCOPED_BUFFER spelled = {0};

    *rate = (struct rate){0};
    if (!text)
        return true;
    buffer_add_text(&spelled, period.size > 0 && isalpha((unsigned char)*period.data) ? "1" : "");
    buffer_add(&spelled, period);
    bool ok = span_to_count(count, &rate->count) && rate->count > 0 &&
              clock_parse_duration(buffer_span(&spelled), &rate->period) && rate->period > 0;
    return ok ||
           error_set(error, STATUS_USAGE, "--rate: '%s' is not a rate like 10/s or 500/2h", text);
}

static struct name find(struct journal *journal, const char *what, int64_t queue,
                        struct arena *arena)
{
    struct name name = {NAME_PACE, span_of(what), .ref = queue - 1, .seq = INT64_MAX};

    if (!name_next(journal, &name, arena) || name.ref != queue)
        name = (struct name){NAME_PACE, span_of(what), .ref = queue};
    return name;
}

static void store(struct journal *journal, const char *what, int64_t queue, struct buffer *data)
{
    name_put(journal, &(struct name){NAME_PACE, span_of(what), queue, .data = buffer_span(data)});
    buffer_release(data);
}

static void add_burst(struct window *window, const struct rate *rate, struct burst burst)
{
    int64_t slice = rate->period / SLICES + 1;

    window->total += burst.count;
    if (window->size == COUNT_OF(window->bursts) ||
        (window->size > 0 && window->bursts[window->size - 1].at / slice == burst.at / slice))
        burst.count += window->bursts[--window->size].count;
    window->bursts[window->size++] = burst;
}

static void store_window(struct journal *journal, int64_t queue, const char *key,
                         const struct window *window)
{
    struct buffer data = {0};

    for (size_t i = 0; i < window->size; i++) {
        pack_number(&data, window->bursts[i].at);
        pack_number(&data, window->bursts[i].count);
    }
    store(journal, key, queue, &data);
}

/*
 * If the clock has gone back, attempts that now seem to lie in the future are stored again as
 * having just happened.
 */
static void load_window(struct journal *journal, int64_t queue, const char *key,
                        const struct rate *rate, struct window *window)
{
    SCOPED_ARENA arena = {0};
    struct name name = find(journal, key, queue, &arena);
    int64_t now = journal_time(journal);

    *window = (struct window){0};
    for (struct unpacker from = {.rest = name.data}; from.rest.size > 0;) {
        int64_t at = unpack_number(&from), count = unpack_number(&from);
        if (at > now - rate->period)
            add_burst(window, rate, (struct burst){MIN(at, now), count});
    }
    if (name.at > now)
        store_window(journal, queue, key, window);
}

int64_t pace_room(struct journal *journal, int64_t queue, const char *key, const struct rate *rate,
                  int64_t *next)
{
    struct window window;

    if (rate->count == 0)
        return INT64_MAX;
    load_window(journal, queue, key, rate, &window);
    *next = window.bursts->at + rate->period;
    return MAX(rate->count - window.total, 0);
}

void pace_spend(struct journal *journal, int64_t queue, const char *key, const struct rate *rate,
                int64_t count)
{
    struct window window;

    if (rate->count == 0)
        return;
    load_window(journal, queue, key, rate, &window);
    add_burst(&window, rate, (struct burst){journal_time(journal), count});
    store_window(journal, queue, key, &window);
}

void pace_hold(struct journal *journal, int64_t queue, int64_t duration)
{
    struct buffer data = {0};

    pack_number(&data, duration);
    store(journal, "hold", queue, &data);
}

int64_t pace_held_until(struct journal *journal, int64_t queue)
{
    SCOPED_ARENA arena = {0};
    struct name name = find(journal, "hold", queue, &arena);
    int64_t until = name.at + unpack_number(&(struct unpacker){.rest = name.data});

    return name.at <= journal_time(journal) ? until : 0;
}

#define SHORTEST_ISOLATION (5 * SECOND)

enum { MOST_DOUBLINGS = 20 };

int64_t isolation_room(struct isolation *isolation, int64_t max_in_flight, int64_t turn)
{
    int64_t most = isolation->suspects ? isolation->max_in_flight : INT64_MAX;
    int64_t room = (max_in_flight ? MIN(most, max_in_flight) : most) -
                   (isolation->in_flight - isolation->excused);

    if (room <= 0 && max_in_flight) {
        isolation->blocked = turn;
        if (!isolation->excuse_at)
            isolation->excuse_at = clock_steady() + SHORTEST_ISOLATION;
    }
    return isolation->blocked == turn ? 0 : MAX(room, 0);
}

void isolation_count(struct isolation *isolation, int64_t max_in_flight, int64_t count)
{
    isolation->in_flight += count;
    if (!max_in_flight)
        return;
    if (count > 0 && (!isolation->suspects || max_in_flight < isolation->max_in_flight))
        isolation->max_in_flight = max_in_flight;
    isolation->suspects += count;
}

void isolation_count_work(struct isolation *isolation, const struct work *work, int sign)
{
    bool excused = work->since < isolation->excused_before;

    isolation->newest = MAX(isolation->newest, work->since);
    isolation->excused += excused ? sign * work->n : 0;
    isolation_count(isolation, excused ? 0 : work->max_in_flight, sign * work->n);
    if (excused || !work->max_in_flight)
        return;
    if (sign > 0) {
        int64_t doublings = MIN(MAX(work->attempts - 2, 0), MOST_DOUBLINGS);
        isolation->excuse_at =
            MAX(isolation->excuse_at, clock_steady() + (SHORTEST_ISOLATION << doublings));
    } else if (isolation->suspects == 0) {
        isolation->excuse_at = 0;
    }
}

void isolation_excuse(struct isolation *isolation)
{
    if (!isolation->excuse_at || clock_steady() < isolation->excuse_at)
        return;
    isolation->excused = isolation->in_flight;
    isolation->excused_before = isolation->newest + 1;
    isolation->suspects = isolation->excuse_at = 0;
}
