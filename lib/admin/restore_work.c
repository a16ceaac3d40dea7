#include "admin/restore_work.h"

#include "journal/log.h"
#include "journal/queue.h"
#include "loop/reap.h"
#include "publish/settings.h"
#include "publish/settle.h"

/* A file that is half delivered can tell by itself whether it arrived. */
static void doubt(struct journal *journal, struct work *work, struct alerts *alerts)
{
    if (work->status == WORK_SUSPENDED || work->state.size > 0)
        return;
    /* It must keep its place in line, and is put in doubt when its turn comes. */
    if (work->status == WORK_BLOCKED) {
        work->flags |= WORK_ORPHANED;
        work_update(journal, work);
        return;
    }
    work->flags = (work->flags & ~(unsigned)WORK_ORPHANED) | WORK_DOUBT;
    work_explain(work, CAUSE_IN_DOUBT,
                 SPAN("in doubt: " WORK_RESTORED_CAUSE ", and --once forbids another attempt"));
    settle_failed(journal, work, alerts);
}

static void release_leases(struct journal *journal, int64_t queue, struct arena *arena)
{
    for (struct work work = {0}; work_next_with(journal, queue, WORK_LEASED, &work, arena);
         work.ref = 0, arena_reset(arena)) {
        work_set(journal, &work, WORK_READY, 0);
        work_update(journal, &work);
        log_event(journal, work.ref, work.n, EVENT_RELEASED, SPAN("the box was restored"));
    }
}

static void restore_queue(struct journal *journal, const struct queue *queue, struct alerts *alerts)
{
    bool has_steps = queue->kind == QUEUE_FLOW || queue->id == QUEUE_SCRIPTS;
    struct arena arena = {0};
    struct settings settings;

    queue_settings(queue, &settings, &arena);
    bool once = settings.policy.once;
    release_leases(journal, queue->id, &arena);
    for (struct work work = {0};
         (once || has_steps) && work_next(journal, queue->id, work.ref, &work, &arena);
         arena_reset(&arena)) {
        if (!has_steps) {
            doubt(journal, &work, alerts);
        } else if (!work_has_ended(work.status)) {
            work.flags |= WORK_RESTORED;
            work_update(journal, &work);
        }
    }
    arena_release(&arena);
}

void restore_work(struct journal *journal, struct alerts *alerts)
{
    struct arena arena = {0};

    /* Whether or not they live, they are the other box's. */
    for (int64_t owner = 0; (owner = work_next_owner(journal, 0, owner));)
        reap_stranger(journal, owner);
    for (struct queue queue = {0}; queue_next(journal, &queue, &arena); arena_reset(&arena)) {
        queue.paused = true;
        if (queue.kind != QUEUE_BUILT_IN)
            queue_save(journal, &queue);
        restore_queue(journal, &queue, alerts);
    }
    arena_release(&arena);
}
