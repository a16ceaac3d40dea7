#include "deliver/meter.h"

#include "journal/tally.h"

static int64_t backlog_of(const struct lane *lane)
{
    struct tally tally = tally_work(lane->loop->journal, lane->queue);

    return tally.messages[WORK_READY] + tally.messages[WORK_BLOCKED] + tally.instances[WORK_READY];
}

void meter_update(struct loop *loop)
{
    struct progress *progress = &loop->progress;

    if (loop->mode.follow || loop->is_done ||
        !progress_add(progress, loop->taken - loop->held - progress->done) || loop->held == 0)
        return;
    progress->total = loop->taken;
    for (size_t i = 0; i < loop->lane_count; i++)
        if (!loop->lanes[i]->only_awaited)
            progress->total += backlog_of(loop->lanes[i]);
    progress_show(progress, loop->lane_count == 1 ? loop->lanes[0]->name : "all");
}
