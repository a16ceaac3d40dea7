/*
 * Faults. One is dealt with in three moves: find what will take it, stop every thread under that,
 * then unwind the scopes that it leaves. The faulting thread stays at its statement until the last,
 * so that if there is nothing to undo the instance can be suspended, and resumed, right there.
 */
#include "flow/job.h"

#include "base/clock.h"
#include "base/memory.h"
#include "value/json.h"

#include <stdlib.h>

/* The frames of `thread` from `depth` up are left; `block` is the catch, if one matches. */
struct target {
    enum { TARGET_CATCH, TARGET_ATOMIC, TARGET_UNDO, TARGET_TOP } kind;
    struct thread *thread;
    size_t depth;
    const struct statement *block;
};

void fault_throw(struct thread *thread, enum fault_kind kind, struct cell *fault)
{
    cell_put(&thread->fault, fault);
    thread->fault_kind = kind;
    thread->fault_depth = thread->depth;
}

static struct cell *fault_new(const char *name, struct span message, int status, const char *scope)
{
    struct buffer json = {0};

    buffer_add_text(&json, "{\"name\":");
    json_add_string(&json, span_of(name));
    buffer_add_text(&json, ",\"message\":");
    json_add_string(&json, message);
    buffer_printf(&json,
                  status ? ",\"status\":%d,\"scope\":" : ",\"status\":null,\"scope\":", status);
    json_add_string(&json, span_of(scope));
    buffer_add_byte(&json, '}');
    struct cell *cell =
        cell_of_value((struct value){.kind = VALUE_OBJECT, .text = buffer_span(&json)});
    buffer_release(&json);
    return cell;
}

void fault_raise(struct thread *thread, const char *name, int status, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    fault_throw(thread, FAULT_ERROR,
                fault_new(name, buffer_span(&message), status, thread_scope_name(thread)));
    thread_event(thread, EVENT_FAULT, fault_describe(thread->instance, thread->fault));
    buffer_release(&message);
}

void fault_suspend(struct thread *thread, const char *format, ...)
{
    struct buffer reason = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    fault_throw(thread, FAULT_SUSPEND, cell_of_value(value_of_text(buffer_span(&reason))));
    buffer_release(&reason);
}

static struct span member(struct instance *instance, struct cell *fault, struct span name)
{
    struct value value = cell_value(instance, fault);
    struct span json;

    return value.kind == VALUE_OBJECT && json_find(value.text, name, &json)
               ? json_unquote(json, &instance->engine->scratch)
               : (struct span){0};
}

struct span fault_describe(struct instance *instance, struct cell *fault)
{
    struct span name = member(instance, fault, SPAN("name"));
    struct span message = member(instance, fault, SPAN("message"));

    if (name.size == 0)
        return cell_value(instance, fault).text;
    if (span_equal(name, message))
        return name;
    return span_of(arena_printf(&instance->engine->scratch, "%.*s: %.*s", SPAN_ARGS(name),
                                SPAN_ARGS(message)));
}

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
    struct span name = member(thread->instance, thread->fault, SPAN("name"));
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

/* Whether a compensation is under way in a thread or its parents, above a frame of `top`. */
static bool is_undoing(struct thread *thread, const struct thread *top, size_t depth)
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

enum halting {
    HALT_GENTLY, /* commands finish, and sends stay out */
    HALT_FIRMLY, /* compensations finish */
    HALT_NOW,
};

static bool halt_one(struct thread *thread, enum halting how)
{
    struct job *job = thread->job;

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

/* Stops the threads under `top`. True once all are still, and any atomic scope is rolled back. */
static bool halt(struct thread *top, size_t depth, enum halting how)
{
    bool still = true;

    for (struct thread *thread = top; thread; thread = thread_after(thread, top))
        still &= (how == HALT_GENTLY || !is_undoing(thread, top, depth)) && halt_one(thread, how);
    return still;
}

/* An atomic scope that is in the way is rolled back, keeping a fault of its thread from outside. */
static void clear_atomic(struct thread *top, size_t depth, struct span why)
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

struct kept_fault fault_keep(struct thread *thread)
{
    return (struct kept_fault){thread->fault_kind, cell_share(thread->fault), thread->fault_depth};
}

void fault_restore(struct thread *thread, struct kept_fault kept)
{
    if (kept.kind == FAULT_NONE || thread->fault_kind == FAULT_SUSPEND) {
        cell_drop(kept.fault);
        return;
    }
    fault_throw(thread, kept.kind, kept.fault);
    thread->fault_depth = kept.depth;
}

/* The open scopes above a frame of `top` that have children: those that are catching, or not. */
static void collect(struct thread *top, size_t depth, bool catching, struct scopes *scopes)
{
    for (struct thread *thread = top; thread; thread = thread_after(thread, top))
        for (size_t i = thread == top ? depth : 0; i < thread->depth; i++)
            if (thread->frames[i].has_children && thread->frames[i].catching == catching &&
                thread->frames[i].kind != FRAME_UNDO)
                scopes_add(scopes, thread->frames[i].scope);
}

struct scopes unwind_all_scopes(struct instance *instance)
{
    struct scopes scopes = {0};

    scopes_add(&scopes, UNDO_OUTSIDE);
    for (size_t i = 0; i < instance->remains.count; i++)
        scopes_add(&scopes, instance->remains.items[i]);
    for (struct thread *thread = instance->root; thread;
         thread = thread_after(thread, instance->root)) {
        for (const struct frame *frame = thread->frames; frame < thread->frames + thread->depth;
             frame++) {
            if (frame->has_children && frame->kind == FRAME_SCOPE)
                scopes_add(&scopes, frame->scope);
            for (size_t i = 0; frame->sequel != SEQUEL_RECORD && i < frame->scopes.count; i++)
                scopes_add(&scopes, frame->scopes.items[i]);
        }
    }
    return scopes;
}

void unwind_widen(struct instance *instance, struct scopes *scopes, bool named, bool with_doubt)
{
    if (named)
        record_add_nested(instance->engine->journal, instance->work.ref, scopes);
    if (with_doubt)
        scopes_add(scopes, UNDO_DOUBT);
}

static void cut_to(struct thread *thread, size_t depth)
{
    thread_drop_children(thread);
    while (thread->depth > depth)
        thread_pop(thread);
    thread->returning = false;
    thread->restarts = thread->scope_tries = 0;
    thread_go(thread, NULL);
}

static bool suspend_in_place(struct thread *thread, struct span reason)
{
    if (!halt(thread->instance->root, 0, HALT_GENTLY))
        return false;
    instance_end(thread->instance, WORK_SUSPENDED, reason);
    return true;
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
    if (instance->hold || !record_any(instance->engine->journal, all)) {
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
    if (instance->hold)
        collect(target->thread, target->depth, false, &instance->remains);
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
    holder->state = THREAD_RETRYING;
    holder->began = instance->engine->now;
    holder->due = holder->began + policy_delay(&policy, holder->scope_tries);
    cell_drop(fault);
}

static bool resolve(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct span reason = fault_describe(instance, thread->fault);

    if (thread->fault_kind == FAULT_SUSPEND)
        return suspend_in_place(thread, reason);
    if (thread->fault_kind == FAULT_TERMINATE) {
        if (!halt(instance->root, SIZE_MAX, HALT_FIRMLY))
            return false;
        struct cell *fault = cell_share(thread->fault);
        clear_atomic(instance->root, 0, SPAN("terminated"));
        instance_end(instance, WORK_TERMINATED, reason);
        cell_drop(fault);
        return true;
    }
    struct target target = find_target(thread);
    if (target.kind == TARGET_UNDO)
        return suspend_in_place(
            thread, span_of(arena_printf(&instance->engine->scratch, "the undo of %s: %.*s",
                                         thread_scope_name(thread), SPAN_ARGS(reason))));
    if (!halt(target.thread, target.depth,
              span_starts(reason, SPAN("timeout")) ? HALT_NOW : HALT_FIRMLY))
        return false;
    if (target.kind == TARGET_ATOMIC) {
        resolve_in_atomic(thread, target.thread);
        return true;
    }
    clear_atomic(target.thread, target.depth, reason);
    if (target.kind == TARGET_TOP)
        return resolve_at_top(thread);
    resolve_by_catch(thread, &target);
    return true;
}

static bool obey_compensate(struct instance *instance)
{
    struct work *work = &instance->work;

    if (instance->root && !halt(instance->root, 0, HALT_FIRMLY))
        return false;
    if (instance->root)
        clear_atomic(instance->root, 0, SPAN("compensate"));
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
    instance->only = NULL;
    if (work->flags & WORK_WITH_FORCE)
        instance->hold = 0;
    work->flags &= ~(unsigned)(WORK_COMPENSATE | WORK_WITH_DOUBT | WORK_WITH_FORCE);
    return true;
}

/* Those that stop the whole instance come first; then the first branch's. */
static struct thread *first_fault(struct instance *instance, bool undoing_only)
{
    struct thread *first = NULL;

    for (struct thread *thread = instance->root; thread;
         thread = thread_after(thread, instance->root)) {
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

    for (struct thread *thread = instance->root; thread;
         thread = thread_after(thread, instance->root))
        thread->halted = false;
    struct thread *thread = first_fault(instance, ordered);
    if (thread && resolve(thread))
        return true;
    return ordered && obey_compensate(instance);
}

/* A thread that has gone on from something which came in time has the slack; one that waits, not.
 */
static bool has_expired(struct thread *top, size_t depth)
{
    const struct frame *frame = &top->frames[depth];
    const struct instance *instance = top->instance;
    bool expired = frame->deadline + frame->slack <= instance->checked;

    if (!frame->deadline || frame->deadline > instance->checked)
        return false;
    for (struct thread *thread = top; thread; thread = thread_after(thread, top)) {
        if (is_undoing(thread, top, depth) ||
            (thread->state == THREAD_WAITING && !thread->registered))
            return false;
        expired |= thread->state == THREAD_WAITING;
    }
    return expired && (!instance->atomic || thread_is_within(instance->atomic, top) ||
                       thread_is_within(top, instance->atomic));
}

bool faults_expire(struct instance *instance)
{
    for (struct thread *thread = instance->root; thread;
         thread = thread_after(thread, instance->root)) {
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
