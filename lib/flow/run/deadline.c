/* The time-outs of scopes. */
#include "flow/run/fault.h"

#include "base/clock.h"
#include "base/memory.h"
#include "flow/run/execute.h"

int64_t deadline_of(struct thread *thread, bool with_slack)
{
    struct climb climb = {thread, thread->depth};
    int64_t deadline = NEVER;

    for (const struct frame *frame; (frame = climb_out(&climb)) && frame->kind < FRAME_UNWIND;)
        if (frame->deadline)
            deadline = MIN(deadline, frame->deadline + (with_slack ? frame->slack : 0));
    return deadline;
}

void deadline_allow(struct thread *thread, int64_t arrival)
{
    struct climb climb = {thread, thread->depth};

    for (struct frame *frame; (frame = climb_out(&climb));)
        if (frame->deadline)
            frame->slack = MAX(frame->slack, thread->instance->engine->now - arrival);
}

/* Only a thread that has gone on from something which came in time has the slack. */
static bool has_expired(struct thread *top, size_t depth)
{
    const struct frame *frame = &top->frames[depth];
    const struct instance *instance = top->instance;
    bool expired = frame->deadline + frame->slack <= instance->checked;

    if (!frame->deadline || frame->deadline > instance->checked || sql_may_have_committed(top))
        return false;
    EACH_THREAD (thread, top) {
        if (thread_is_undoing(thread, top, depth) ||
            (thread->state == THREAD_WAITING && !thread->registered))
            return false;
        expired |= thread->state == THREAD_WAITING;
    }
    return expired && (!instance->atomic || thread_is_within(instance->atomic, top) ||
                       thread_is_within(top, instance->atomic));
}

bool deadlines_expire(struct instance *instance)
{
    EACH_THREAD (thread, instance->root) {
        for (size_t i = 0; thread->fault_kind == FAULT_NONE && i < thread->depth; i++) {
            if (!has_expired(thread, i))
                continue;
            const struct statement *scope = thread->frames[i].statement;
            struct buffer text = {0};
            buffer_printf(&text, "%s did not finish within ", scope->name);
            clock_add_duration(&text, scope->policy.timeout);
            fault_throw(thread, FAULT_ERROR,
                        fault_new("timeout", buffer_span(&text), 0, scope->name));
            thread->fault_depth = i + 1;
            thread_event(thread, EVENT_FAULT, fault_describe(instance, thread->fault));
            buffer_release(&text);
            return true;
        }
    }
    return false;
}
