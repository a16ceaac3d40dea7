/* Bringing threads to a stop, so that nothing of theirs is still happening outside. */
#include "flow/run/job.h"

#include "base/memory.h"

bool thread_is_undoing(struct thread *thread, const struct thread *top, size_t depth)
{
    struct climb climb = {thread, thread->depth};

    for (const struct frame *frame; (frame = climb_out(&climb));) {
        if (!thread_is_within(climb.thread, top) || (climb.thread == top && climb.depth < depth))
            break;
        if (frame->kind == FRAME_UNWIND)
            return true;
    }
    return false;
}

static bool halt_one(struct thread *thread, enum halting how)
{
    struct job *job = thread->job;

    /* It is let go on until it knows, unless it has given up on that. */
    thread->finding_out = how != HALT_GENTLY && thread->fault_kind == FAULT_NONE &&
                          !(job && job->started) && sql_may_have_committed(thread);
    if (thread->finding_out)
        return false;
    thread->halted = true;
    wait_cancel(thread);
    if (job && !job->started) {
        job_free(job);
        thread->job = job = NULL;
        thread->account.attempts--;
        thread->state = THREAD_READY;
    }
    if (how == HALT_GENTLY)
        return !job;
    if (job)
        job_stop(job, how == HALT_NOW);
    thread->withdrawing = thread->out;
    return !job && !thread->out;
}

bool threads_halt(struct thread *top, size_t depth, enum halting how)
{
    bool still = true;

    EACH_THREAD (thread, top)
        still &=
            (how == HALT_GENTLY || how == HALT_WHOLLY || !thread_is_undoing(thread, top, depth)) &&
            halt_one(thread, how);
    return still;
}

void threads_leave_atomic(struct thread *top, size_t depth, struct span why)
{
    struct instance *instance = top->instance;
    struct thread *thread = instance->atomic;

    if (!thread || !thread_is_within(thread, top))
        return;
    for (size_t i = 0; thread == top && i < depth; i++)
        if (thread->frames[i].kind == FRAME_SCOPE && thread->frames[i].variables)
            return;
    struct kept_fault kept = fault_keep(thread);
    atomic_roll_back(instance, why);
    kept.depth = MIN(kept.depth, thread->depth);
    fault_restore(thread, kept);
}
