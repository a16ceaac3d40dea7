#include <stdlib.h>

#include "base/random.h"
#include "flow/language/check.h"
#include "flow/run/transaction.h"
#include "value/json.h"

void fault_throw(struct thread *thread, enum fault_kind kind, struct datum *fault)
{
    datum_put(&thread->fault.value, fault);
    thread->fault.kind = kind;
    thread->fault.depth = thread->depth;
}

struct datum *fault_new(const char *name, struct span message, int status, const char *scope)
{
    SCOPED_BUFFER json = {0};

    buffer_add_byte(&json, '{');
    json_member_text(&json, "name", span_of(name));
    json_member_text(&json, "message", message);
    if (status)
        json_member_number(&json, "status", status);
    else
        json_member_raw(&json, "status", SPAN("null"));
    json_member_text(&json, "scope", span_of(scope));
    buffer_add_byte(&json, '}');
    struct datum *datum =
        datum_of_value((struct value){.kind = VALUE_OBJECT, .text = buffer_span(&json)});
    return datum;
}

void fault_raise(struct thread *thread, const char *name, int status, const char *format, ...)
{
    SCOPED_BUFFER message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    fault_throw(thread, FAULT_ERROR,
                fault_new(name, buffer_span(&message), status, thread_scope_name(thread)));
    thread_event(thread, EVENT_FAULT, fault_describe(thread->instance, thread->fault.value));
}

void fault_suspend(struct thread *thread, const char *format, ...)
{
    SCOPED_BUFFER reason = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    fault_throw(thread, FAULT_SUSPEND, datum_of_text(buffer_span(&reason)));
}

static struct span member(struct instance *instance, struct datum *fault, struct span name)
{
    struct value value = datum_value(instance, fault);
    struct span json;

    return value.kind == VALUE_OBJECT && json_find(value.text, name, &json)
               ? json_unquote(json, &instance->engine->scratch)
               : (struct span){0};
}

static struct span fault_name(struct instance *instance, struct datum *fault)
{
    return member(instance, fault, SPAN("name"));
}

struct span fault_describe(struct instance *instance, struct datum *fault)
{
    struct span name = fault_name(instance, fault);
    struct span message = member(instance, fault, SPAN("message"));

    if (name.size == 0)
        return datum_value(instance, fault).text;
    if (span_equal(name, message))
        return name;
    return span_of(arena_printf(&instance->engine->scratch, "%.*s: %.*s", SPAN_ARGS(name),
                                SPAN_ARGS(message)));
}

struct thread_fault fault_keep(struct thread *thread)
{
    datum_share(thread->fault.value);
    return thread->fault;
}

void fault_restore(struct thread *thread, struct thread_fault kept)
{
    if (kept.kind == FAULT_NONE || thread->fault.kind == FAULT_SUSPEND) {
        datum_drop(kept.value);
        return;
    }
    fault_throw(thread, kept.kind, kept.value);
    thread->fault.depth = kept.depth;
}

/* How threads are brought to a stop, so that none of their commands or sends is still under way. */
enum halting {
    HALT_GENTLY, /* commands finish, and sends stay out */
    HALT_FIRMLY, /* commands are stopped and sends withdrawn, but compensations finish */
    HALT_NOW,    /* the same, but a worker is not given a moment to answer */
    HALT_WHOLLY, /* compensations stop too */
};

bool thread_is_undoing(struct thread *thread, const struct thread *top, size_t depth)
{
    struct climb climb = {thread, thread->depth};

    for (const struct thread_frame *frame; (frame = climb_out(&climb));) {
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

    /*
     * A thread whose transaction may have committed goes on until it finds out, unless it has a
     * fault and so has given up.
     */
    if (how != HALT_GENTLY && thread->fault.kind == FAULT_NONE && !(job && job->started) &&
        sql_may_have_committed(thread)) {
        if (thread->halt == THREAD_UNHALTED)
            thread->halt = THREAD_FINDING_OUT;
        return false;
    }
    thread->halt = THREAD_HALTED;
    wait_cancel(thread);
    if (job && !job->started) {
        job_withdraw(job);
        job = NULL;
    }
    /* A job that ended while its thread was frozen will not wake the instance again. */
    thread->instance->schedule.ready |= job && job->ended;
    if (how == HALT_GENTLY)
        return !job;
    if (job)
        job_stop(job, how == HALT_NOW);
    if (thread_has_send_out(thread))
        thread->sends.state = SEND_WITHDRAWING;
    return !job && !thread_has_send_out(thread);
}

/* Halts the threads from `top` down. Call it again until it returns true, when all have stopped. */
static bool threads_halt(struct thread *top, size_t depth, enum halting how)
{
    bool still = true;

    EACH_THREAD (thread, top)
        still &=
            (how == HALT_GENTLY || how == HALT_WHOLLY || !thread_is_undoing(thread, top, depth)) &&
            halt_one(thread, how);
    return still;
}

/* Rolls back an atomic scope above a frame, keeping a fault that its thread has from outside it. */
static void threads_leave_atomic(struct thread *top, size_t depth, struct span why)
{
    struct instance *instance = top->instance;
    struct thread *thread = instance->atomic;

    if (!thread || !thread_is_within(thread, top))
        return;
    for (size_t i = 0; thread == top && i < depth; i++)
        if (thread->frames[i].kind == FRAME_SCOPE && thread->frames[i].variables)
            return;
    struct thread_fault kept = fault_keep(thread);
    atomic_roll_back(instance, why);
    kept.depth = MIN(kept.depth, thread->depth);
    fault_restore(thread, kept);
}

/*
 * A fault is dealt with in three moves: find what will take it, stop every thread under that, then
 * unwind the scopes that it leaves. The faulting thread stays at its statement until the last move,
 * so that if there is nothing to undo the instance can be suspended, and resumed, right there.
 */

/*
 * What will take a fault. The frames of `thread` from `depth` up are abandoned. `block` is the
 * catch, if one matches.
 */
struct fault_handler {
    enum { HANDLER_CATCH, HANDLER_ATOMIC, HANDLER_UNDO, HANDLER_TOP } kind;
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

static struct fault_handler find_handler(struct thread *thread)
{
    struct span name = fault_name(thread->instance, thread->fault.value);
    struct climb climb = {thread, thread->fault.depth};

    for (const struct thread_frame *frame; (frame = climb_out(&climb));) {
        const struct statement *block;
        if (frame->kind == FRAME_UNDO)
            return (struct fault_handler){.kind = HANDLER_UNDO};
        if (frame->kind != FRAME_SCOPE || frame->catching)
            continue;
        if (frame->statement->scope_kind == SCOPE_ATOMIC)
            return (struct fault_handler){HANDLER_ATOMIC, climb.thread, climb.depth, NULL};
        /* Nothing in an atomic scope can go on once its transaction has been rolled back. */
        if (transaction_is_lost(thread->instance) && check_enclosing(frame->statement).atomic)
            continue;
        if ((block = matching_catch(frame->statement, name)))
            return (struct fault_handler){HANDLER_CATCH, climb.thread, climb.depth + 1, block};
    }
    return (struct fault_handler){HANDLER_TOP, thread->instance->root, 0, NULL};
}

/*
 * Collects the open scopes that have children, from the frame `depth` of `top` upwards. `catching`
 * chooses either those that are catching a fault or those that are not.
 */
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
    /* A catch inside an atomic scope is part of that scope's attempt. */
    if (!thread->instance->atomic) {
        thread->restarts = 0;
        thread->scope_account = (struct account){0};
        /*
         * A rollback has reset the thread's keys so that the same work can be repeated. What
         * follows now is different work, so it needs a new seed.
         */
        thread->seed = random_derive(~thread->seed, (uint64_t)thread->serial);
    }
    thread_go(thread, NULL);
}

static bool suspend_in_place(struct thread *thread, struct span reason)
{
    if (!threads_halt(thread->instance->root, 0, HALT_GENTLY))
        return false;
    bool doubt = thread->fault.kind == FAULT_SUSPEND && thread->account.doubt;
    instance_end(thread->instance, WORK_SUSPENDED, reason);
    if (doubt)
        thread->instance->work.cause = CAUSE_IN_DOUBT;
    return true;
}

/*
 * Whether the thread is at a `throw`, in an instance that has already undone some work. Resuming it
 * there could only throw again.
 */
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
    if (scopes.count > 0 && !instance->hold && instance->changes.of_records) {
        free(scopes.items);
        instance->schedule.ready = true;
        return false;
    }
    struct unwinding all = unwinding_of(instance->work.ref, scopes, NULL, 0);
    if (instance->hold || !(has_given_up(thread) || record_any(instance->engine->journal, all))) {
        free(scopes.items);
        return suspend_in_place(thread, fault_describe(instance, thread->fault.value));
    }
    struct datum *fault = datum_share(thread->fault.value);
    collect(instance->root, 0, true, &instance->remains);
    cut_to(instance->root, 1);
    unwind_begin(instance->root, NULL, scopes, SEQUEL_SUSPENDED);
    thread_top(instance->root)->datum = fault;
    return true;
}

static void resolve_by_catch(struct thread *thread, const struct fault_handler *handler)
{
    struct instance *instance = thread->instance;
    struct datum *fault = datum_share(thread->fault.value);
    struct scopes scopes = {0}, catching = {0};

    instance->work.flags &= ~(unsigned)WORK_FAULT_SHOWN;
    collect(handler->thread, handler->depth, false, &scopes);
    if (instance->hold)
        collect(handler->thread, handler->depth, false, &instance->remains);
    collect(handler->thread, handler->depth, true, &catching);
    for (size_t i = 0; i < catching.count; i++)
        scope_keep_if_held(instance, catching.items[i]);
    free(catching.items);
    cut_to(handler->thread, handler->depth);
    thread_top(handler->thread)->deadline = 0;
    unwind_begin(handler->thread, handler->block, scopes, SEQUEL_CATCH);
    thread_top(handler->thread)->datum = fault;
}

static void resolve_in_atomic(struct thread *thread, struct thread *holder)
{
    struct instance *instance = thread->instance;
    struct datum *fault = datum_share(thread->fault.value);

    atomic_roll_back(instance, fault_describe(instance, fault));
    struct policy policy = policy_complete(holder->statement->policy, 0);
    struct verdict verdict = verdict_of(&(struct outcome){.kind = OUTCOME_FAILED}, &policy,
                                        instance->engine->now, &holder->scope_account);
    if (verdict.kind != VERDICT_RETRY) {
        fault_throw(holder, FAULT_ERROR, fault);
        return;
    }
    thread_retry_after(holder, verdict.delay);
    datum_drop(fault);
}

/*
 * Whether a fault is to suspend the instance instead of being handled. In an instance that began
 * before the upgrade from 0.1.0, an `expression` fault may be one that its flow was not written
 * for. So such a fault undoes nothing, and a catch gets it only after a person has seen it.
 */
static bool is_held_back(struct thread *thread, const struct fault_handler *handler)
{
    unsigned flags = thread->instance->work.flags;

    return (flags & WORK_UPGRADED) && handler->kind != HANDLER_ATOMIC &&
           (handler->kind != HANDLER_CATCH || !(flags & WORK_FAULT_SHOWN)) &&
           span_is(fault_name(thread->instance, thread->fault.value), "expression");
}

static bool hold_back(struct thread *thread, struct span reason)
{
    struct instance *instance = thread->instance;
    const char *explained = arena_printf(
        &instance->engine->scratch,
        "%.*s; it began before the upgrade, so this fault undoes nothing: --resume goes "
        "on by the rules of 0.1.0, and compensate undoes its work",
        SPAN_ARGS(reason));

    if (!suspend_in_place(thread, span_of(explained)))
        return false;
    instance->work.flags |= WORK_LENIENT | WORK_FAULT_SHOWN;
    return true;
}

static bool resolve(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct span reason = fault_describe(instance, thread->fault.value);

    if (thread->fault.kind == FAULT_SUSPEND)
        return suspend_in_place(thread, reason);
    if (thread->fault.kind == FAULT_TERMINATE) {
        if (transaction_forbids(thread))
            return true;
        if (!threads_halt(instance->root, 0, HALT_WHOLLY))
            return false;
        struct datum *fault = datum_share(thread->fault.value);
        threads_leave_atomic(instance->root, 0, SPAN("terminated"));
        instance_end(instance, WORK_TERMINATED, reason);
        datum_drop(fault);
        return true;
    }
    struct fault_handler handler = find_handler(thread);
    if (!(handler.block && check_enclosing(handler.block).atomic) && transaction_forbids(thread))
        return true;
    if (is_held_back(thread, &handler))
        return hold_back(thread, reason);
    if (handler.kind == HANDLER_UNDO)
        return suspend_in_place(
            thread, span_of(arena_printf(&instance->engine->scratch, "the undo of %s: %.*s",
                                         thread_scope_name(thread), SPAN_ARGS(reason))));
    if (!threads_halt(handler.thread, handler.depth,
                      span_is(fault_name(instance, thread->fault.value), "timeout") ? HALT_NOW
                                                                                    : HALT_FIRMLY))
        return false;
    if (handler.kind == HANDLER_ATOMIC) {
        resolve_in_atomic(thread, handler.thread);
        return true;
    }
    threads_leave_atomic(handler.thread, handler.depth, reason);
    if (handler.kind == HANDLER_TOP)
        return resolve_at_top(thread);
    resolve_by_catch(thread, &handler);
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
    scopes_widen(instance->engine->journal, work->ref, &scopes, instance->only,
                 work->flags & WORK_WITH_DOUBT);
    if (instance->root)
        thread_free(instance->root);
    instance->root = thread_new(instance, NULL);
    instance->root->seed = (uint64_t)instance_count(instance);
    unwind_begin(instance->root, NULL, scopes, SEQUEL_COMPENSATED);
    thread_top(instance->root)->datum = instance->only;
    thread_top(instance->root)->serial = instance->only ? instance->hold : 0;
    instance->only = NULL;
    if (work->flags & WORK_WITH_FORCE)
        instance->hold = 0;
    work->flags &= ~(unsigned)(WORK_COMPENSATE | WORK_WITH_DOUBT | WORK_WITH_FORCE);
    return true;
}

/* Faults that stop the whole instance come first, and then the fault of the first branch. */
struct thread *faults_first(struct instance *instance, bool undoing_only)
{
    struct thread *first = NULL;

    EACH_THREAD (thread, instance->root) {
        if (thread->fault.kind == FAULT_NONE)
            continue;
        bool undoing = thread_find(thread, FRAME_UNDO);
        if ((undoing_only && !undoing) ||
            (instance->atomic && !thread_is_within(thread, instance->atomic) &&
             !thread_is_within(instance->atomic, thread)))
            continue;
        if (undoing || thread->fault.kind != FAULT_ERROR)
            return thread;
        first = first ? first : thread;
    }
    return first;
}

bool faults_resolve(struct instance *instance)
{
    bool ordered = instance->work.flags & WORK_COMPENSATE;

    EACH_THREAD (thread, instance->root)
        thread->halt = THREAD_UNHALTED;
    struct thread *thread = faults_first(instance, ordered);
    if (thread && resolve(thread))
        return true;
    return ordered && obey_compensate(instance);
}
