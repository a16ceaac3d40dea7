#include "loop/meter.h"

#include "journal/tally.h"

static int64_t backlog_of(const struct consumer *consumer)
{
    struct tally tally = tally_work(consumer->loop->journal, consumer->queue);

    return tally.messages[WORK_READY] + tally.messages[WORK_BLOCKED] + tally.instances[WORK_READY];
}

void meter_update(struct loop *loop)
{
    struct progress *progress = &loop->progress;

    if (loop->mode.follow || loop->is_done ||
        !progress_add(progress, loop->taken - loop->held - progress->done) || loop->held == 0)
        return;
    progress->total = loop->taken;
    for (size_t i = 0; i < loop->consumer_count; i++)
        if (!loop->consumers[i]->only_awaited)
            progress->total += backlog_of(loop->consumers[i]);
    progress_show(progress, loop->consumer_count == 1 ? loop->consumers[0]->name : "all");
}
