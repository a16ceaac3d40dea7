/* A loop's consumers, and its account of what they have in flight. */
#include "loop/loop.h"

#include "loop/verdict.h"

/*
 * A command that cannot be started for one message may still start for the next. After this many
 * failures in a row, the command is taken to be broken, and the consumer halts.
 */
enum { MOST_STALLS = 10 };

#define MODE(name) offsetof(struct run_mode, name)

const struct option_row run_mode_options[] = {
    {"wait", 0, OPTION_FLAG, MODE(wait), NULL, "also sit out retries and timers", 0},
    {"follow", 'f', OPTION_FLAG, MODE(follow), NULL, "stay until signalled", 0},
    {"for", 0, OPTION_DURATION, MODE(duration), "D", "take no new work after D", 0},
    {"fast-forward", 0, OPTION_FLAG, MODE(fast_forward), NULL, "skip the waiting, for tests", 0},
    {"jobs", 'j', OPTION_POSITIVE, MODE(jobs), "N", "run N commands at once", 0},
    {0},
};

void loop_add(struct loop *loop, struct consumer *consumer, const struct consumer_type *type,
              const struct queue *queue)
{
    consumer->type = type;
    consumer->loop = loop;
    consumer->queue = queue->id;
    consumer->name = span_copy(span_of(queue->name));
    consumer->start = queue->start;
    consumer->due = consumer->lapse = NEVER;
    *APPEND(loop->consumers, loop->consumer_count) = consumer;
    loop->generation = 0;
}

struct consumer *loop_consumer(const struct loop *loop, int64_t queue)
{
    for (size_t i = 0; i < loop->consumer_count; i++)
        if (loop->consumers[i]->queue == queue)
            return loop->consumers[i];
    return NULL;
}

void consumer_hold(struct consumer *consumer, const struct work *work)
{
    consumer->held += work->n;
    isolation_count_work(&consumer->loop->isolation, work, 1);
}

void consumer_let_go(struct consumer *consumer, const struct work *work)
{
    consumer->held -= work->n;
    isolation_count_work(&consumer->loop->isolation, work, -1);
}

void consumer_stall(struct consumer *consumer, const struct outcome *outcome, bool certain)
{
    struct loop *loop = consumer->loop;
    struct buffer text = {0};

    consumer->stalls += certain ? MOST_STALLS : 1;
    buffer_printf(&text, "%s: ", consumer->name);
    outcome_describe(&text, outcome);
    if (!span_equal(buffer_span(&text), buffer_span(&loop->last_stall)))
        alerts_add(&loop->alerts, 0, "%s; nothing was charged: mend that, and run again",
                   buffer_text(&text));
    buffer_release(&loop->last_stall);
    loop->last_stall = text;
    loop_fail(loop, outcome->short_of_room ? STATUS_LATER : STATUS_ATTENTION);
}

bool consumer_is_halted(const struct consumer *consumer)
{
    return consumer->stalls >= MOST_STALLS;
}

bool consumer_load_schedule(struct consumer *consumer, const char *text, struct schedule *schedule,
                            struct arena *arena)
{
    struct error error;

    if (schedule_load(span_of(text), SCHEDULE_EITHER, NULL, schedule, arena, &error))
        return true;
    consumer_stall(consumer, &(struct outcome){OUTCOME_STALLED, .reason = span_of(error.text)},
                   true);
    return false;
}

void loop_fail(struct loop *loop, enum status status)
{
    loop->status = MAX(loop->status, status);
}

void loop_stop(struct loop *loop)
{
    if (!loop->stopping)
        supervisor_stop(&loop->supervisor, ATTEMPT_GRACE);
    loop->stopping = loop->woken = true;
}
