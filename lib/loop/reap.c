#include "loop/reap.h"

#include "base/clock.h"
#include "journal/work.h"
#include "loop/verdict.h"
#include "process/orphans.h"
#include "publish/settle.h"

#include <poll.h>
#include <stdlib.h>

struct corpse {
    int64_t owner;
    int64_t noticed;
    bool warned;
};

static bool next_owned(struct journal *journal, int64_t owner, struct queue *queue,
                       struct work *work, struct arena *arena)
{
    do {
        arena_reset(arena);
        while (queue->id && work_next_with(journal, queue->id, WORK_RUNNING, work, arena))
            if (work->owner == owner)
                return true;
        work->ref = 0;
    } while (queue_next(journal, queue, arena));
    return false;
}

static void orphan(struct journal *journal, struct work work, int64_t count, bool killed)
{
    bool script = ref_queue(work.ref) == QUEUE_SCRIPTS;

    work_take_over(journal, &work);
    work.flags |= WORK_ORPHANED;
    if (killed && count == 1)
        work.tries++;
    if (killed)
        work.max_in_flight = verdict_max_in_flight(count);
    work_explain(&work, CAUSE_OTHER,
                 killed ? SPAN("the process that ran it was killed")
                        : SPAN("the process that ran it gave up, or its machine stopped"));
    work.stderr_tail = (struct span){0};
    work_set(journal, &work, script ? WORK_INTERRUPTED : WORK_READY, 0);
    work_update(journal, &work);
    log_event(journal, work.ref, work.n, script ? EVENT_INTERRUPTED : EVENT_ORPHANED, work.reason);
}

static void orphan_all(struct journal *journal, int64_t owner, bool killed)
{
    SCOPED_ARENA arena = {0};
    struct queue queue = {0};
    struct work work = {0};
    int64_t count = 0;

    while (next_owned(journal, owner, &queue, &work, &arena))
        count += work.n;
    for (queue.id = 0; next_owned(journal, owner, &queue, &work, &arena);)
        orphan(journal, work, count, killed);
}

enum owner_state reap_owner(struct reaper *reaper, struct journal *journal, int64_t owner)
{
    size_t i = 0;

    if (owner_lives(journal, owner))
        return OWNER_ALIVE;
    while (i < reaper->count && reaper->corpses[i].owner != owner)
        i++;
    if (i == reaper->count)
        *APPEND(reaper->corpses, reaper->count) = (struct corpse){owner, clock_steady(), false};
    if (!orphans_stop(journal, owner, reaper->corpses[i].noticed, &reaper->corpses[i].warned))
        return OWNER_DYING;
    reaper->corpses[i] = reaper->corpses[--reaper->count];
    reaper->has_reaped = true;
    orphan_all(journal, owner, owner_was_killed(journal, owner));
    return OWNER_REAPED;
}

int64_t reaper_pause(const struct reaper *reaper)
{
    int64_t now = clock_steady(), pause = REAP_AGAIN;

    for (size_t i = 0; i < reaper->count; i++)
        pause = MIN(pause, now - reaper->corpses[i].noticed);
    return pause;
}

void reap_stranger(struct journal *journal, int64_t owner)
{
    orphan_all(journal, owner, false);
}

bool reap_and_wait(struct journal *journal, int64_t owner, enum owner_state *state,
                   struct error *error)
{
    struct reaper reaper = {0};
    bool ok;

    do {
        journal_begin(journal);
        *state = reap_owner(&reaper, journal, owner);
        ok = journal_commit(journal, error);
    } while (ok && *state == OWNER_DYING && poll(NULL, 0, (int)reaper_pause(&reaper)) <= 0);
    if (reaper.has_reaped)
        orphans_sweep(journal);
    reaper_release(&reaper);
    return ok;
}

void reaper_release(struct reaper *reaper)
{
    free(reaper->corpses);
}
