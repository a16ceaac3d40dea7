/* An instance's life: beginning, moving as far as it can before the next commit, and ending. */
#include "flow/run/instance.h"

#include <inttypes.h>
#include <stdlib.h>

#include "flow/run/transaction.h"

struct instance *instance_new(struct engine *engine, const struct work *work,
                              const struct message *message)
{
    struct instance *instance = memory_new(sizeof *instance);

    instance->engine = engine;
    instance->work = *work;
    instance->work.state = instance->work.reason = instance->work.stderr_tail = (struct span){0};
    instance->work = work_copy(&instance->work, &instance->arena);
    instance->message = message_copy(message, &instance->arena);
    instance->trail_from = work->ref;
    instance->counter = UNDO_FIRST_FREE;
    instance->changes.last = &instance->changes.first;
    instance->ending = WORK_RUNNING;
    instance->schedule.wake = NEVER;
    return instance;
}

void instance_free(struct instance *instance)
{
    changes_drop(instance);
    transaction_close(instance);
    if (instance->root)
        thread_free(instance->root);
    outgoing_drop(instance);
    datum_drop(instance->tail);
    datum_drop(instance->only);
    free(instance->remains.items);
    free(instance->mail.items);
    free(instance->questions.ids);
    free(instance->aliases.items);
    free(instance->visits.items);
    arena_release(&instance->mail.arena);
    arena_release(&instance->arena);
    free(instance->stash.packed);
    free(instance);
}

void instance_begin(struct instance *instance, struct program *program)
{
    struct thread *thread = instance->root = thread_new(instance, NULL);
    struct buffer *detail = &instance->engine->bytes;

    instance->work.flags |= WORK_INSTANCE;
    instance->work.version = program->version;
    instance->moved = true;
    instance->visits.count = instance->visits.last_failed = 0;
    instance->questions.count = 0;
    questions_take(instance, &instance->message);
    thread_push(thread, FRAME_FLOW, NULL)->scope = UNDO_OUTSIDE;
    thread_own(thread, variables_new(program, datum_of_stored(instance->message.id)));
    thread_go(thread, program->flow->root);
    detail->size = 0;
    buffer_add(detail, SPAN("version "));
    buffer_add_number(detail, program->version);
    thread_event(thread, EVENT_STARTED, buffer_span(detail));
}

int64_t instance_count(struct instance *instance)
{
    return ++instance->counter;
}

int64_t instance_point(struct instance *instance)
{
    instance->point += instance->moved;
    instance->moved = false;
    instance->schedule.progressed = true;
    return instance->point;
}

void instance_tell(struct instance *instance, struct span text)
{
    alerts_add(&instance->engine->loop->alerts, 0, "%s/%" PRId64 ": %.*s", instance->consumer->name,
               instance->message.id, SPAN_ARGS(text));
}

int64_t instance_message_id(const struct instance *instance, int64_t message)
{
    return message < 0 ? parcel_id(instance->engine->loop->parcel, -1 - message) : message;
}

int64_t instance_hops(const struct instance *instance)
{
    int64_t hops = instance->message.hops;

    return instance->rested ? hops & HOPS_FROM_NOTICE : hops + 1;
}

void instance_end(struct instance *instance, enum work_status status, struct span reason)
{
    instance->ending = status;
    transaction_close(instance);
    instance->completed |= status == WORK_COMPLETED;
    work_explain(&instance->work, CAUSE_OTHER,
                 reason.size ? arena_copy(&instance->arena, reason) : reason);
    thread_event(instance->root, instance_end_event(status), reason)->point =
        instance_point(instance);
    if (status == WORK_TERMINATED && instance->consumer)
        instance_tell(instance, span_of(arena_printf(&instance->engine->scratch, "terminated: %.*s",
                                                     SPAN_ARGS(reason))));
    if (status == WORK_SUSPENDED && !(instance->work.flags & WORK_SPENT))
        return;
    thread_free(instance->root);
    instance->root = NULL;
}

int64_t deadline_around(struct climb climb, bool with_slack)
{
    int64_t deadline = NEVER;

    for (const struct thread_frame *frame;
         (frame = climb_out(&climb)) && frame->kind < FRAME_UNWIND;)
        if (frame->deadline)
            deadline = MIN(deadline, frame->deadline + (with_slack ? frame->slack : 0));
    return deadline;
}

int64_t deadline_of(struct thread *thread, bool with_slack)
{
    return deadline_around((struct climb){thread, thread->depth}, with_slack);
}

void deadline_allow(struct thread *thread, int64_t arrival)
{
    struct climb climb = {thread, thread->depth};

    for (struct thread_frame *frame; (frame = climb_out(&climb));)
        if (frame->deadline)
            frame->slack = MAX(frame->slack, thread->instance->engine->now - arrival);
}

/*
 * Whether a scope's time is up. The frame's slack is allowed only to threads that have gone on
 * after something which came in time, and not while a thread is still waiting.
 */
static bool has_expired(struct thread *top, size_t depth)
{
    const struct thread_frame *frame = &top->frames[depth];
    const struct instance *instance = top->instance;
    bool expired = frame->deadline + frame->slack <= instance->mail.checked;

    if (!frame->deadline || frame->deadline > instance->mail.checked || sql_may_have_committed(top))
        return false;
    EACH_THREAD (thread, top) {
        if (thread_is_undoing(thread, top, depth) ||
            (thread->state == THREAD_WAITING &&
             (!thread->wait.registered || thread->wait.contested)))
            return false;
        expired |= thread->state == THREAD_WAITING;
    }
    return expired && (!instance->atomic || thread_is_within(instance->atomic, top) ||
                       thread_is_within(top, instance->atomic));
}

/* Raises a `timeout` for the first scope that has run out of time. */
static bool deadlines_expire(struct instance *instance)
{
    EACH_THREAD (thread, instance->root) {
        for (size_t i = 0; thread->fault.kind == FAULT_NONE && i < thread->depth; i++) {
            if (!has_expired(thread, i))
                continue;
            const struct statement *scope = thread->frames[i].statement;
            struct buffer text = {0};
            buffer_printf(&text, "%s did not finish within ", scope->name);
            clock_add_exact_duration(&text, scope->policy.timeout);
            fault_throw(thread, FAULT_ERROR,
                        fault_new("timeout", buffer_span(&text), 0, scope->name));
            thread->fault.depth = i + 1;
            thread_event(thread, EVENT_FAULT, fault_describe(instance, thread->fault.value));
            buffer_release(&text);
            return true;
        }
    }
    return false;
}

enum { MOST_MOVES = 20000, MOST_CHANGES = 4000 };

/*
 * Takes in what has happened outside. A fault that the thread already has takes precedence over one
 * that this raises.
 */
static bool absorb(struct thread *thread)
{
    bool stopped = thread->halt == THREAD_HALTED || thread->fault.kind != FAULT_NONE;

    if (thread->state == THREAD_WAITING)
        return !stopped && !thread_is_frozen(thread) && wait_absorb(thread);
    if ((!thread->job && !thread_has_send_out(thread)) || (!stopped && thread_is_frozen(thread)))
        return false;
    struct thread_fault kept = fault_keep(thread);
    bool moved = thread->job ? step_absorb(thread) : sends_absorb(thread);
    fault_restore(thread, kept);
    return moved;
}

/*
 * Takes in a step's outcome, for a paused instance. The thread is marked as halted, since otherwise
 * an atomic scope in another branch would keep it frozen for ever.
 */
static bool absorb_step(struct thread *thread)
{
    if (!thread->job)
        return false;
    thread->halt = THREAD_HALTED;
    return absorb(thread);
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

    if (thread->fault.kind != FAULT_NONE || thread->halt == THREAD_HALTED ||
        thread->pause != PAUSE_NONE || thread_is_frozen(thread))
        return false;
    if (thread == thread->instance->atomic && transaction_start_again(thread->instance))
        return true;
    switch (thread->state) {
    case THREAD_READY:
        if (!thread->statement)
            return unwind_continue(thread);
        thread->instance->moved |= !thread->leaving;
        (thread->leaving ? block_leave : statement_execute)(thread);
        return true;
    case THREAD_RETRYING:
        /* If the clock has gone back, retry now instead of waiting for the clock to catch up. */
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

/*
 * Applies `action` to each thread until one acts. That may change the tree of threads, so the
 * caller then starts again from the root.
 */
static bool any(struct instance *instance, bool (*action)(struct thread *))
{
    EACH_THREAD (thread, instance->root)
        if (action(thread))
            return true;
    return false;
}

static bool is_stepping(struct thread *top)
{
    EACH_THREAD (thread, top)
        if (thread->job || thread->pause == PAUSE_FOR_ROOM)
            return true;
    return false;
}

/*
 * A scope's clock stands still while the instance has steps to run and none of them has begun,
 * since that time is spent in our queue or a worker's.
 */
static void deadlines_excuse_queueing(struct instance *instance)
{
    int64_t since = instance->schedule.looked, until = instance->engine->steady;

    instance->schedule.looked = until;
    EACH_THREAD (thread, instance->root)
        if (thread->job)
            until = MIN(until, job_began(thread->job));
    EACH_THREAD (thread, since && until > since ? instance->root : NULL)
        for (size_t i = 0; i < thread->depth; i++)
            if (thread->frames[i].deadline && is_stepping(thread))
                thread->frames[i].deadline += until - since;
}

/* Does one thing. False if there is nothing that it may do now. */
static bool act(struct instance *instance, bool tired)
{
    /* A paused instance only takes in how its steps have ended. */
    if (instance->work.flags & WORK_PAUSED)
        return any(instance, absorb_step);
    /* A fault's handlers could do anything, so under the lock they are left for the next turn. */
    if (instance->phase == PHASE_OPENING) {
        instance->schedule.ready = instance->root->fault.kind != FAULT_NONE;
        return move(instance->root);
    }
    return any(instance, absorb) || faults_resolve(instance) || (!tired && any(instance, move)) ||
           deadlines_expire(instance);
}

void instance_advance(struct instance *instance)
{
    struct engine *engine = instance->engine;
    bool was_queued = instance->schedule.queued && !instance->schedule.ready;
    struct error error;
    int moves = 0;

    deadlines_excuse_queueing(instance);
    instance->schedule.at_gate = false;
    instance->schedule.ready = instance->schedule.queued = instance->schedule.wants_command = false;
    EACH_THREAD (thread, instance->root)
        if (thread->pause == PAUSE_FOR_ROOM || thread->pause == PAUSE_AT_GATE)
            thread->pause = PAUSE_NONE;
    for (; instance->ending == WORK_RUNNING && journal_check(engine->journal, &error); moves++) {
        arena_reset(&engine->scratch);
        bool tired = moves >= MOST_MOVES || instance->changes.count >= MOST_CHANGES;
        if (act(instance, tired))
            continue;
        instance->schedule.ready |= tired;
        break;
    }
    /*
     * The instance is about to wait for something else, so its transaction is closed. The
     * database's locks must not be held during that wait.
     */
    if (instance->transaction && !instance->atomic->job && !instance->schedule.ready)
        transaction_close(instance);
    instance->schedule.advanced = instance->mail.checked;
    EACH_THREAD (thread, instance->root)
        thread->wait.was_registered =
            (thread->wait.registered && !thread->wait.contested) || thread->state != THREAD_WAITING;
    instance->schedule.dirty |= !was_queued || !instance->schedule.queued ||
                                instance->changes.first || instance->schedule.has_new_job ||
                                engine->loop->stopping;
}

void instance_recover(struct instance *instance)
{
    if (instance->atomic && !sql_may_have_committed(instance->atomic))
        atomic_roll_back(instance, SPAN("its runner died"));
    EACH_THREAD (thread, instance->root)
        if (thread->state == THREAD_STEPPING)
            step_recover(thread);
}
