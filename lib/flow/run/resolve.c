/*
 * A fault is dealt with in three moves: find what will take it, stop every thread under that,
 * then unwind the scopes that it leaves. The faulting thread stays at its statement until the last,
 * so that if there is nothing to undo the instance can be suspended, and resumed, right there.
 */
#include "flow/run/fault.h"

#include "base/random.h"
#include "flow/run/execute.h"
#include "flow/run/unwind.h"

#include <stdlib.h>

/* The frames of `thread` from `depth` up are left; `block` is the catch, if one matches. */
struct target {
    enum { TARGET_CATCH, TARGET_ATOMIC, TARGET_UNDO, TARGET_TOP } kind;
    struct thread *thread;
    size_t depth;
    const struct statement *block;
};

static const struct statement *matching_catch(const struct statement *scope, struct span name)
{
    for (const struct statement *block = scope->catches; block; block = block->next) {
        bool matches = block->faults.count == 0;
        for (size_t i = 0; i < block->faults.count; i++)
            matches |= span_is(name, block->faults.items[i]);
        if (matches)
            return block;
    }
    return NULL;
}

static struct target find_target(struct thread *thread)
{
    struct span name = fault_name(thread->instance, thread->fault);
    struct climb climb = {thread, thread->fault_depth};

    for (const struct frame *frame; (frame = climb_out(&climb));) {
        const struct statement *block;
        if (frame->kind == FRAME_UNDO)
            return (struct target){.kind = TARGET_UNDO};
        if (frame->kind != FRAME_SCOPE || frame->catching)
            continue;
        if (frame->statement->scope_kind == SCOPE_ATOMIC)
            return (struct target){TARGET_ATOMIC, climb.thread, climb.depth, NULL};
        if ((block = matching_catch(frame->statement, name)))
            return (struct target){TARGET_CATCH, climb.thread, climb.depth + 1, block};
    }
    return (struct target){TARGET_TOP, thread->instance->root, 0, NULL};
}

/* The open scopes above a frame of `top` that have children: those that are catching, or not. */
static void collect(struct thread *top, size_t depth, bool catching, struct scopes *scopes)
{
    EACH_THREAD (thread, top)
        for (size_t i = thread == top ? depth : 0; i < thread->depth; i++)
            if (thread->frames[i].has_children && thread->frames[i].catching == catching &&
                thread->frames[i].kind != FRAME_UNDO)
                scopes_add(scopes, thread->frames[i].scope);
}

static void cut_to(struct thread *thread, size_t depth)
{
    thread_drop_children(thread);
    while (thread->depth > depth)
        thread_pop(thread);
    thread->returning = false;
    thread->restarts = thread->scope_tries = 0;
    /* A rollback has wound its keys back for a repeat, but what follows now is other work. */
    if (!thread->instance->atomic)
        thread->seed = random_derive(~thread->seed, (uint64_t)thread->serial);
    thread_go(thread, NULL);
}

static bool suspend_in_place(struct thread *thread, struct span reason)
{
    if (!threads_halt(thread->instance->root, 0, HALT_GENTLY))
        return false;
    instance_end(thread->instance, WORK_SUSPENDED, reason);
    return true;
}

/* Resuming it could only throw again, and what it threw for has been undone. */
static bool has_given_up(const struct thread *thread)
{
    return thread->instance->work.undone > 0 && thread->statement &&
           thread->statement->kind == STATEMENT_THROW;
}

static bool resolve_at_top(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct scopes scopes = {0};

    collect(instance->root, 0, false, &scopes);
    if (scopes.count > 0 && !instance->hold && instance->records_changed) {
        free(scopes.items);
        instance->ready = true;
        return false;
    }
    struct unwinding all = {instance->work.ref, scopes.items, scopes.count, {0}, INT64_MAX, 0};
    if (instance->hold || !(has_given_up(thread) || record_any(instance->engine->journal, all))) {
        free(scopes.items);
        return suspend_in_place(thread, fault_describe(instance, thread->fault));
    }
    struct cell *fault = cell_share(thread->fault);
    collect(instance->root, 0, true, &instance->remains);
    cut_to(instance->root, 1);
    unwind_begin(instance->root, NULL, scopes, SEQUEL_SUSPENDED);
    thread_top(instance->root)->cell = fault;
    return true;
}

static void resolve_by_catch(struct thread *thread, const struct target *target)
{
    struct instance *instance = thread->instance;
    struct cell *fault = cell_share(thread->fault);
    struct scopes scopes = {0};

    collect(target->thread, target->depth, false, &scopes);
    if (instance->hold) {
        collect(target->thread, target->depth, false, &instance->remains);
        collect(target->thread, target->depth, true, &instance->remains);
    }
    cut_to(target->thread, target->depth);
    thread_top(target->thread)->deadline = 0;
    unwind_begin(target->thread, target->block, scopes, SEQUEL_CATCH);
    thread_top(target->thread)->cell = fault;
}

static void resolve_in_atomic(struct thread *thread, struct thread *holder)
{
    struct instance *instance = thread->instance;
    struct cell *fault = cell_share(thread->fault);

    atomic_roll_back(instance, fault_describe(instance, fault));
    struct policy policy = policy_complete(holder->statement->policy, 0);
    if (++holder->scope_tries > policy.retry) {
        fault_throw(holder, FAULT_ERROR, fault);
        return;
    }
    thread_retry_after(holder, policy_delay(&policy, holder->scope_tries));
    cell_drop(fault);
}

static bool resolve(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct span reason = fault_describe(instance, thread->fault);

    if (thread->fault_kind == FAULT_SUSPEND)
        return suspend_in_place(thread, reason);
    if (thread->fault_kind == FAULT_TERMINATE) {
        if (!threads_halt(instance->root, 0, HALT_WHOLLY))
            return false;
        struct cell *fault = cell_share(thread->fault);
        threads_leave_atomic(instance->root, 0, SPAN("terminated"));
        instance_end(instance, WORK_TERMINATED, reason);
        cell_drop(fault);
        return true;
    }
    struct target target = find_target(thread);
    if (target.kind == TARGET_UNDO)
        return suspend_in_place(
            thread, span_of(arena_printf(&instance->engine->scratch, "the undo of %s: %.*s",
                                         thread_scope_name(thread), SPAN_ARGS(reason))));
    if (!threads_halt(target.thread, target.depth,
                      span_is(fault_name(instance, thread->fault), "timeout") ? HALT_NOW
                                                                              : HALT_FIRMLY))
        return false;
    if (target.kind == TARGET_ATOMIC) {
        resolve_in_atomic(thread, target.thread);
        return true;
    }
    threads_leave_atomic(target.thread, target.depth, reason);
    if (target.kind == TARGET_TOP)
        return resolve_at_top(thread);
    resolve_by_catch(thread, &target);
    return true;
}

static bool obey_compensate(struct instance *instance)
{
    struct work *work = &instance->work;

    if (instance->root && !threads_halt(instance->root, 0, HALT_FIRMLY))
        return false;
    if (instance->root)
        threads_leave_atomic(instance->root, 0, SPAN("compensate"));
    struct scopes remains = unwind_all_scopes(instance), scopes = unwind_all_scopes(instance);
    free(instance->remains.items);
    instance->remains = remains;
    unwind_widen(instance, &scopes, instance->only, work->flags & WORK_WITH_DOUBT);
    if (instance->root)
        thread_free(instance->root);
    instance->root = thread_new(instance, NULL);
    instance->root->seed = (uint64_t)instance_count(instance);
    unwind_begin(instance->root, NULL, scopes, SEQUEL_COMPENSATED);
    thread_top(instance->root)->cell = instance->only;
    thread_top(instance->root)->serial = instance->only ? instance->hold : 0;
    instance->only = NULL;
    if (work->flags & WORK_WITH_FORCE)
        instance->hold = 0;
    work->flags &= ~(unsigned)(WORK_COMPENSATE | WORK_WITH_DOUBT | WORK_WITH_FORCE);
    return true;
}

/* Those that stop the whole instance come first; then the first branch's. */
struct thread *faults_first(struct instance *instance, bool undoing_only)
{
    struct thread *first = NULL;

    EACH_THREAD (thread, instance->root) {
        if (thread->fault_kind == FAULT_NONE)
            continue;
        bool undoing = thread_find(thread, FRAME_UNDO);
        if ((undoing_only && !undoing) ||
            (instance->atomic && !thread_is_within(thread, instance->atomic) &&
             !thread_is_within(instance->atomic, thread)))
            continue;
        if (undoing || thread->fault_kind != FAULT_ERROR)
            return thread;
        first = first ? first : thread;
    }
    return first;
}

bool faults_resolve(struct instance *instance)
{
    bool ordered = instance->work.flags & WORK_COMPENSATE;

    EACH_THREAD (thread, instance->root)
        thread->halted = thread->finding_out = false;
    struct thread *thread = faults_first(instance, ordered);
    if (thread && resolve(thread))
        return true;
    return ordered && obey_compensate(instance);
}
