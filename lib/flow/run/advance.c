/* Moving an instance's threads as far as they can go before the next commit. */
#include "flow/language/form.h"
#include "flow/run/job.h"
#include "flow/run/unwind.h"

enum { MOST_MOVES = 20000, MOST_CHANGES = 4000 };

/* Takes in what has happened outside. A fault that is under way comes before what this brings. */
static bool absorb(struct thread *thread)
{
    bool stopped = thread->halted || thread->fault_kind != FAULT_NONE;

    if (thread->state == THREAD_WAITING)
        return !stopped && !thread_is_frozen(thread) && wait_absorb(thread);
    if ((!thread->job && !thread->out) || (!stopped && thread_is_frozen(thread)))
        return false;
    struct kept_fault kept = fault_keep(thread);
    bool moved = thread->job ? step_absorb(thread) : sends_absorb(thread);
    fault_restore(thread, kept);
    return moved;
}

static bool has_finished_child(const struct thread *thread)
{
    for (size_t i = 0; i < thread->child_count; i++)
        if (thread->children[i]->state == THREAD_DONE)
            return true;
    return false;
}

static bool move(struct thread *thread)
{
    int64_t now = thread->instance->engine->now;

    if (thread->fault_kind != FAULT_NONE || thread->halted || thread->paused || thread->stalled ||
        thread_is_frozen(thread))
        return false;
    switch (thread->state) {
    case THREAD_READY:
        if (!thread->statement)
            return unwind_continue(thread);
        thread->instance->moved |= !thread->leaving;
        (thread->leaving ? block_leave : thread->statement->form->execute)(thread);
        return true;
    case THREAD_RETRYING:
        /* If the clock has gone back, the retry is not kept waiting for it. */
        if (thread->due > now && thread->began <= now)
            return false;
        thread->state = THREAD_READY;
        return true;
    case THREAD_SENDING:
        return sends_release(thread);
    case THREAD_JOINING:
        if (!has_finished_child(thread))
            return false;
        block_join(thread);
        return true;
    default:
        return false;
    }
}

/* Does the first thing that some thread can do. The tree may change, so it then starts again. */
static bool any(struct instance *instance, bool (*act)(struct thread *))
{
    EACH_THREAD (thread, instance->root)
        if (act(thread))
            return true;
    return false;
}

void instance_advance(struct instance *instance)
{
    struct engine *engine = instance->engine;
    bool was_queued = instance->queued && !instance->ready;
    struct error error;
    int moves = 0;

    instance->ready = instance->queued = false;
    EACH_THREAD (thread, instance->root)
        thread->paused = false;
    for (; instance->ending == WORK_RUNNING && journal_check(engine->journal, &error); moves++) {
        arena_reset(&engine->scratch);
        bool tired = moves >= MOST_MOVES || instance->change_count >= MOST_CHANGES;
        if (any(instance, absorb) || faults_resolve(instance) || (!tired && any(instance, move)) ||
            deadlines_expire(instance))
            continue;
        instance->ready |= tired;
        break;
    }
    instance->advanced = instance->checked;
    EACH_THREAD (thread, instance->root)
        thread->was_registered = thread->registered || thread->state != THREAD_WAITING;
    instance->dirty |= !was_queued || !instance->queued || instance->changes ||
                       instance->has_new_job || engine->loop->stopping;
}

void instance_recover(struct instance *instance)
{
    if (instance->atomic && !sql_may_have_committed(instance->atomic))
        atomic_roll_back(instance, SPAN("its runner died"));
    EACH_THREAD (thread, instance->root)
        if (thread->state == THREAD_STEPPING)
            step_recover(thread);
}
