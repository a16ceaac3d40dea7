/*
 * Storing an instance: first its changes, and then its state. The instance either stays with this
 * runner or is given back to the box.
 */
#include "base/clock.h"
#include "flow/run/execute.h"
#include "flow/run/job.h"
#include "publish/rerouting.h"
#include "publish/router.h"
#include "undo/halt.h"
#include "undo/pause.h"

struct change *change_add(struct instance *instance, enum change_kind kind)
{
    struct change *change = arena_take(&instance->engine->pending, sizeof *change);

    change->kind = kind;
    change->next = NULL;
    *instance->changes.last = change;
    instance->changes.last = &change->next;
    instance->changes.count++;
    instance->changes.of_records |= kind == CHANGE_RECORD || kind == CHANGE_UNRECORD;
    return change;
}

static int64_t delivery_of(const struct instance *instance, const struct send *send)
{
    return ref_make(send->queue, instance_message_id(instance, send->message));
}

static void apply_change(struct instance *instance, struct change *change, struct buffer *events)
{
    struct journal *journal = instance->engine->journal;

    switch (change->kind) {
    case CHANGE_EVENT:
        change->event.message = instance_message_id(instance, change->event.message);
        if (!instance->changes.events_are_stored)
            event_pack(events, &change->event);
        break;
    case CHANGE_RECORD:
        record_insert(journal, &change->record);
        break;
    case CHANGE_UNRECORD:
        record_delete(journal, &change->record);
        break;
    case CHANGE_STASH:
        stash_put(journal, instance->work.ref, &change->stash.piece);
        datum_drop(change->stash.datum);
        break;
    case CHANGE_END_WAIT:
        wait_end(journal, &change->wait);
        break;
    case CHANGE_TAKE_MAIL:
    case CHANGE_RETURN_MAIL:
        if (mail_remove(journal, &change->mail, change->kind == CHANGE_TAKE_MAIL))
            rerouting_one(journal, change->mail.ref);
        break;
    case CHANGE_RELEASE:
    case CHANGE_ASK:
        reroute_release(journal, delivery_of(instance, &change->send), instance->work.ref,
                        change->kind == CHANGE_ASK);
        engine_serve_port(instance->engine, change->send.queue);
        break;
    case CHANGE_VOUCH:
        log_event(journal, delivery_of(instance, &change->send), 1, EVENT_DELIVERED,
                  SPAN("a person says so"));
        break;
    case CHANGE_NOTE_CALL:
        program_note_call(journal, change->version);
        break;
    case CHANGE_CLOSE_QUESTION:
        question_close(instance, &(struct work){instance->work.ref, .status = WORK_COMPLETED},
                       change->question);
        break;
    case CHANGE_NOTE_SEND:
        delivered_store(instance, change->scope, delivery_of(instance, &change->send));
        break;
    }
}

void changes_apply(struct instance *instance)
{
    struct buffer *events = &instance->engine->more_bytes;

    events->size = 0;
    for (struct change *change = instance->changes.first; change; change = change->next)
        apply_change(instance, change, events);
    if (events->size > 0) {
        log_add(instance->engine->journal, instance->work.ref, 1, buffer_span(events));
        instance->trail_from = instance->work.ref;
    }
    instance->changes = (struct instance_changes){.last = &instance->changes.first};
}

void changes_drop(struct instance *instance)
{
    for (const struct change *change = instance->changes.first; change; change = change->next)
        if (change->kind == CHANGE_STASH)
            datum_drop(change->stash.datum);
}

enum { WITHDRAW_AGAIN = 100, TRY_GATE_AGAIN = 100 };

/* Begins the instance's waits and withdraws the sends that it has given up, then reads its mail. */
static void post_waits(struct instance *instance)
{
    bool listens = instance->mail.unsorted;

    EACH_THREAD (thread, instance->root)
        for (size_t i = 0; i < thread->sends.count; i++)
            thread->sends.items[i].message =
                instance_message_id(instance, thread->sends.items[i].message);
    /* This comes first, so that a reply that is given back can be taken. */
    if (instance->mail.unsorted) {
        bool renewed = waits_store_renewed(instance);
        mail_sort(instance);
        if (renewed)
            mail_load(instance);
    }
    EACH_THREAD (thread, instance->root) {
        if (thread->state == THREAD_WAITING)
            wait_register(thread);
        if (thread->sends.state == SEND_WITHDRAWING)
            delivery_withdraw(instance->engine->journal, send_ref(thread->sends.items));
        listens |= thread->wait.key_count > 0 || thread_has_send_out(thread);
    }
    if (listens) {
        mail_sort(instance);
        waits_check_time(instance);
    }
    instance->mail.unsorted = false;
    instance->mail.awaited = listens;
    instance->mail.checked = journal_time(instance->engine->journal);
}

/* The status and due time that an instance would be left with, if it has nothing to do now. */
struct rest {
    enum work_status status;
    int64_t due;
    bool awaits_port;
};

static int64_t wake_of(struct thread *thread)
{
    int64_t now = thread->instance->mail.checked;
    const struct mail *mail = thread_has_send_out(thread) ? mail_expected(thread) : NULL;
    int64_t deadline = deadline_of(thread, thread->state != THREAD_WAITING);

    if (thread->sends.state == SEND_WITHDRAWING)
        return mail ? now : now + WITHDRAW_AGAIN;
    if (thread->halt == THREAD_HALTED || thread->fault.kind != FAULT_NONE ||
        thread_is_frozen(thread) || thread->child_count > 0 || thread->state == THREAD_DONE)
        return NEVER;
    /*
     * A time-out that is past, but that a compensation in another branch keeps from firing, must
     * not wake the instance.
     */
    if (deadline <= thread->instance->schedule.advanced && thread->wait.was_registered)
        deadline = NEVER;
    if (thread->state == THREAD_WAITING && thread->wait.contested)
        return wait_wake(thread);
    if (thread->state == THREAD_WAITING)
        return MIN(deadline, MAX(wait_wake(thread), 0));
    if (thread->state == THREAD_RETRYING)
        return MIN(deadline, thread->due);
    return mail && mail->at <= deadline_of(thread, true) ? now : deadline;
}

static struct rest survey(struct instance *instance)
{
    struct rest rest = {WORK_WAITING, NEVER, false};

    EACH_THREAD (thread, instance->root) {
        rest.due = MIN(rest.due, wake_of(thread));
        rest.awaits_port |= thread_has_send_out(thread);
        if (thread->pause == PAUSE_STALLED)
            rest.status = WORK_STALLED;
        else if (thread->state == THREAD_RETRYING && rest.status == WORK_WAITING)
            rest.status = WORK_RETRYING;
    }
    return rest;
}

static struct span describe_waits(struct instance *instance)
{
    struct buffer *text = &instance->engine->more_bytes;

    text->size = 0;
    EACH_THREAD (thread, instance->root) {
        const struct statement *statement = thread->statement;
        if (!thread->awaits && thread->state != THREAD_RETRYING && thread->pause != PAUSE_AT_GATE)
            continue;
        buffer_add_text(text, text->size ? "; and " : "");
        if (thread->pause == PAUSE_AT_GATE)
            buffer_printf(text, "its turn to run %s", statement->label);
        else if (thread->awaits)
            buffer_add(text, datum_value(instance, thread->awaits).text);
        else
            buffer_printf(text, "a retry of %s",
                          statement->kind == STATEMENT_SCOPE ? statement->name : statement->label);
    }
    return arena_copy(&instance->engine->scratch, buffer_span(text));
}

static void store(struct instance *instance, bool resident)
{
    struct engine *engine = instance->engine;
    struct work *work = &instance->work;

    state_pack(instance, resident, &engine->bytes);
    work->state = buffer_span(&engine->bytes);
    if (!instance->has_row)
        work_insert(engine->journal, work);
    else if (resident)
        work_update_running(engine->journal, work);
    else
        work_update(engine->journal, work);
    instance->has_row = true;
    work->state = (struct span){0};
    if (instance->changes.first)
        changes_apply(instance);
    /*
     * Do not sweep while an atomic scope has things to send. Their values may be missing from the
     * state, but are still needed.
     */
    if (instance->stash.has_grown && instance->outgoing_count == 0)
        datums_sweep(instance);
}

static void give_back(struct instance *instance, struct rest rest)
{
    struct journal *journal = instance->engine->journal;
    struct work *work = &instance->work;

    consumer_let_go(instance->consumer, work);
    instance->phase = PHASE_GONE;
    work->flags &= ~(unsigned)WORK_AWAITS_PORT;
    work->flags |= rest.awaits_port ? WORK_AWAITS_PORT : 0;
    work->outage_since = 0;
    EACH_THREAD (thread, rest.status == WORK_RETRYING ? instance->root : NULL)
        work->outage_since = MAX(work->outage_since, thread->account.outage_since);
    if (rest.status == WORK_WAITING || rest.status == WORK_RETRYING)
        work_explain(work, CAUSE_OTHER, describe_waits(instance));
    if (rest.status == WORK_SUSPENDED && instance->tail)
        work->stderr_tail = datum_value(instance, instance->tail).text;
    if (work_has_ended(rest.status))
        work_leave_line(journal, work);
    work_set(journal, work, rest.status, rest.due);
    if ((work->flags & WORK_PAUSED) && work_is_pending(rest.status))
        halt_rest(journal, work);
    if ((work->flags & WORK_PAUSED) && work_has_ended(rest.status))
        pause_note_forget(journal, work->ref);
    if (work_has_ended(rest.status) || rest.status == WORK_SUSPENDED)
        questions_close(instance, work);
    store(instance, false);
    if (rest.status == WORK_SUSPENDED)
        suspend_announce(journal, work, &instance->engine->loop->alerts);
}

/*
 * The instance has passed a persistence point, so it is no longer suspected of having killed its
 * last runner.
 */
static void clear_suspicion(struct instance *instance)
{
    consumer_let_go(instance->consumer, &instance->work);
    instance->work.tries = instance->work.max_in_flight = 0;
    consumer_hold(instance->consumer, &instance->work);
    instance->schedule.progressed = false;
}

/*
 * Takes back the jobs that have not started. A pause is seen only under the write lock, and by then
 * the next steps have already been prepared.
 */
static void withdraw_new_jobs(struct instance *instance)
{
    EACH_THREAD (thread, instance->root) {
        if (!thread->job || thread->job->started)
            continue;
        job_withdraw(thread->job);
        thread->pause = PAUSE_FOR_ROOM;
        instance->schedule.queued = true;
    }
}

/*
 * Takes back the new jobs that their gates turn away. Like a pause, the limits of steps are seen
 * only under the write lock, since all runs share them.
 */
static void pass_gates(struct instance *instance)
{
    EACH_THREAD (thread, instance->root) {
        if (!thread->job || thread->job->started || thread->job->ended ||
            job_pass_gate(thread->job))
            continue;
        job_withdraw(thread->job);
        thread->pause = PAUSE_AT_GATE;
        instance->schedule.at_gate = instance->engine->freed = true;
        /* A fault may have been waiting for that job to end. */
        instance->schedule.ready |=
            thread->halt != THREAD_UNHALTED || thread->fault.kind != FAULT_NONE;
    }
}

static void join_lines(struct instance *instance)
{
    EACH_THREAD (thread, instance->schedule.at_gate ? instance->root : NULL)
        if (thread->pause == PAUSE_AT_GATE)
            gate_join_line(job_gate(thread), instance->consumer, &instance->work);
}

void instance_save(struct instance *instance)
{
    bool halted = instance->work.flags & WORK_PAUSED, paused = halted || instance->consumer->paused;
    bool stopping = instance->engine->loop->stopping || paused;

    /*
     * An instance that stays with this runner for its other branches is not in the gate's line, so
     * it must try the gate again by itself.
     */
    instance->schedule.ready |= instance->schedule.at_gate &&
                                instance->schedule.wake <= journal_time(instance->engine->journal);
    if (paused)
        withdraw_new_jobs(instance);
    else if (instance->schedule.has_new_job)
        pass_gates(instance);

    changes_apply(instance);
    post_waits(instance);
    if (instance->schedule.progressed)
        clear_suspicion(instance);
    if (instance->ending != WORK_RUNNING) {
        give_back(instance, (struct rest){.status = instance->ending});
        return;
    }
    struct rest rest = survey(instance);
    int64_t retry = (instance->mail.checked / TRY_GATE_AGAIN + 1) * TRY_GATE_AGAIN;
    /*
     * No timer fires in a paused instance, so a timer that is due must not make the runner take
     * turn after turn.
     */
    if (halted)
        rest.due = NEVER;
    instance->schedule.wake = instance->schedule.at_gate ? MIN(rest.due, retry) : rest.due;
    instance->schedule.ready |= rest.due <= instance->mail.checked;
    if (instance->schedule.job_count > 0 ||
        (!stopping && (instance->schedule.ready || instance->schedule.queued))) {
        if (instance->schedule.dirty)
            store(instance, true);
    } else if (instance->schedule.ready || instance->schedule.queued) {
        give_back(instance, (struct rest){.status = WORK_READY});
    } else {
        rest.due = rest.status == WORK_STALLED ? 0 : rest.due;
        join_lines(instance);
        give_back(instance, rest);
    }
    instance->schedule.dirty = false;
}

void instance_settle(struct instance *instance, struct work *work)
{
    /* Register every wait again, since the box holds the time at which each one ends. */
    EACH_THREAD (thread, instance->root)
        thread->wait.registered = false;
    instance->mail.unsorted = true;
    post_waits(instance);
    if ((work->status != WORK_WAITING && work->status != WORK_RETRYING) ||
        (work->flags & WORK_PAUSED))
        return;
    work->due = survey(instance).due;
    /* A thread that stands in line at a step must try it again, under the limits that it has now.
     */
    EACH_THREAD (thread, instance->root)
        if (thread->state == THREAD_READY)
            work->due = 0;
    work_explain(work, CAUSE_OTHER, describe_waits(instance));
    if (work->due <= instance->mail.checked)
        work_set(instance->engine->journal, work, WORK_READY, 0);
}
