/* A loop's lanes, and its account of what they have in flight. */
#include "deliver/loop.h"

#include "base/clock.h"
#include "base/memory.h"
#include "deliver/verdict.h"

/* A command that one message cannot start may yet suit the next; so many in a row is no chance. */
enum { MOST_STALLS = 10 };

#define MODE(name) offsetof(struct run_mode, name)

const struct option_row run_mode_options[] = {
    {"wait", 0, OPTION_FLAG, MODE(wait), NULL, "also sit out retries and timers"},
    {"follow", 'f', OPTION_FLAG, MODE(follow), NULL, "stay until signalled"},
    {"for", 0, OPTION_DURATION, MODE(duration), "D", "take no new work after D"},
    {"fast-forward", 0, OPTION_FLAG, MODE(fast_forward), NULL, "skip the waiting, for tests"},
    {"jobs", 'j', OPTION_POSITIVE, MODE(jobs), "N", "run N commands at once"},
    {0},
};

void loop_add(struct loop *loop, struct lane *lane, const struct consumer *consumer,
              const struct queue *queue)
{
    lane->consumer = consumer;
    lane->loop = loop;
    lane->queue = queue->id;
    lane->name = span_copy(span_of(queue->name));
    lane->start = queue->start;
    lane->due = lane->lapse = NEVER;
    *APPEND(loop->lanes, loop->lane_count) = lane;
    loop->generation = 0;
}

struct lane *loop_lane(const struct loop *loop, int64_t queue)
{
    for (size_t i = 0; i < loop->lane_count; i++)
        if (loop->lanes[i]->queue == queue)
            return loop->lanes[i];
    return NULL;
}

void lane_hold(struct lane *lane, const struct work *work)
{
    struct loop *loop = lane->loop;

    lane->held += work->n;
    loop->held += work->n;
    if (work->company) {
        loop->company = loop->wary ? MIN(loop->company, work->company) : work->company;
        loop->wary += work->n;
    }
}

void lane_let_go(struct lane *lane, const struct work *work)
{
    lane->held -= work->n;
    lane->loop->held -= work->n;
    if (work->company)
        lane->loop->wary -= work->n;
}

void lane_stall(struct lane *lane, const struct outcome *outcome, bool certain)
{
    struct loop *loop = lane->loop;
    struct buffer text = {0};

    lane->stalls += certain ? MOST_STALLS : 1;
    buffer_printf(&text, "%s: ", lane->name);
    outcome_describe(&text, outcome);
    if (!span_equal(buffer_span(&text), buffer_span(&loop->last_stall)))
        alerts_add(&loop->alerts, 0, "%s; nothing was charged: mend that, and run again",
                   buffer_text(&text));
    buffer_release(&loop->last_stall);
    loop->last_stall = text;
    loop_fail(loop, outcome->short_of_room ? STATUS_LATER : STATUS_ATTENTION);
}

bool lane_is_halted(const struct lane *lane)
{
    return lane->stalls >= MOST_STALLS;
}

void loop_fail(struct loop *loop, enum status status)
{
    loop->status = MAX(loop->status, status);
}

void loop_stop(struct loop *loop)
{
    if (!loop->stopping)
        loop->kill_at = clock_steady() + ATTEMPT_GRACE;
    loop->stopping = loop->woken = true;
}
