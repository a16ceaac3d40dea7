/* What people do to an instance of a flow that is not running. */
#include "flow/run/control.h"

#include <stdlib.h>

#include "base/random.h"
#include "flow/run/execute.h"
#include "journal/queue.h"
#include "publish/rerouting.h"
#include "undo/pause.h"

/*
 * Like stored_open, for ending or restarting an instance. If its state is damaged, this gives a
 * blank instance and sets `damage`.
 */
static bool stored_open_damaged(struct stored_instance *stored, struct journal *journal,
                                const struct work *work, struct error *error)
{
    struct engine *engine = &stored->engine;

    *stored = (struct stored_instance){.engine = {.journal = journal,
                                                  .programs = {.journal = journal},
                                                  .closing = {.journal = journal},
                                                  .now = journal_time(journal)}};
    const struct message *message = work_messages(journal, work, &engine->scratch);
    if (!message)
        return journal_check(journal, error) && stored->instance;
    stored->instance = instance_new(engine, work, message);
    stored->damage = state_unpack(stored->instance, work->state);
    if (stored->damage) {
        instance_free(stored->instance);
        stored->instance = instance_new(engine, work, message);
        /*
         * The records of its steps in doubt outlive a restart, so the counter must go on from
         * beyond any number that was used before.
         */
        stored->instance->counter = 1000 * engine->now;
    }
    return journal_check(journal, error);
}

bool stored_open(struct stored_instance *stored, struct journal *journal, const struct work *work,
                 struct error *error)
{
    return stored_open_damaged(stored, journal, work, error) &&
           (!stored->damage ||
            work_refuse(journal, work, error, STATUS_ATTENTION,
                        "%s; poison-check --restart begins it anew, and --discard gives up",
                        stored->damage));
}

static void stored_save(struct stored_instance *stored, struct work *work)
{
    struct buffer *state = &stored->engine.bytes;

    state_pack(stored->instance, false, state);
    work->state = buffer_span(state);
    work_update(stored->engine.journal, work);
    changes_apply(stored->instance);
}

void stored_close(struct stored_instance *stored)
{
    if (stored->instance)
        instance_free(stored->instance);
    engine_release(&stored->engine);
}

static void stored_wake(struct stored_instance *stored, struct work *work)
{
    work->tries = work->max_in_flight = 0;
    work->reason = work->stderr_tail = (struct span){0};
    work_set(stored->engine.journal, work, WORK_READY, 0);
    stored_save(stored, work);
}

/* The next delivery after the ref `after` that the instance waits for, or 0. */
static int64_t next_send(const struct stored_instance *stored, int64_t after)
{
    int64_t next = 0;

    if (stored->damage)
        return work_next_awaited_by(stored->engine.journal, stored->instance->work.ref, after);
    EACH_THREAD (thread, stored->instance->root) {
        int64_t ref = thread_has_send_out(thread) ? send_ref(thread->sends.items) : 0;
        if (ref > after && (!next || ref < next))
            next = ref;
    }
    return next;
}

/* Ends its waits, and takes back what it has sent and still waits for. */
static bool abandon(struct stored_instance *stored, const struct work *work, bool dry,
                    struct error *error)
{
    struct instance *instance = stored->instance;
    struct journal *journal = stored->engine.journal;
    struct work delivery;

    for (int64_t ref = 0; (ref = next_send(stored, ref));) {
        if (work_find(journal, ref, &delivery, &stored->engine.scratch) &&
            delivery_is_leaving(&delivery)) {
            return work_refuse(journal, work, error, STATUS_LATER,
                               "a message that it sent is being delivered; try again");
        }
    }
    if (dry)
        return true;
    if (work->flags & WORK_ORPHANED)
        instance_recover(instance);
    for (int64_t ref = 0; (ref = next_send(stored, ref));)
        delivery_withdraw(journal, ref);
    if (stored->damage)
        wait_end_all(journal, work->ref);
    EACH_THREAD (thread, instance->root)
        wait_cancel(thread);
    changes_apply(instance);
    if (instance->root)
        thread_free(instance->root);
    instance->root = instance->atomic = NULL;
    outgoing_drop(instance);
    mail_sort(instance);
    return true;
}

void received_list(struct journal *journal, const struct work *work, struct received *received)
{
    SCOPED_ARENA arena = {0};
    struct event event;

    /* An instance with no version has not started since it was last restarted. */
    for (struct log_entry entry = {0};
         work->version && log_next(journal, work->ref, &entry, &arena); arena_reset(&arena)) {
        while (entry.events.size > 0 && event_unpack(&entry.events, &event)) {
            if (event.kind == EVENT_STARTED)
                received->count = 0;
            else if (event.kind == EVENT_RECEIVED)
                *APPEND(received->refs, received->count) = event_other(&event, work->ref);
        }
    }
}

static bool find_received(struct journal *journal, const struct work *work,
                          struct received *received, struct error *error)
{
    received_list(journal, work, received);
    for (size_t i = 0; i < received->count; i++)
        if (!chunk_has_body(journal, ref_message(received->refs[i])))
            return work_refuse(
                journal, work, error, STATUS_ATTENTION,
                "it is too late to restart it: a message that it received has been purged");
    return true;
}

/* Whether a later `receive` of its flow's newest version may take the message of a ref. */
static bool is_still_reply(struct engine *engine, int64_t ref)
{
    const struct program *program = program_get(&engine->programs, ref_queue(ref), 0);
    SCOPED_ARENA arena = {0};
    const struct message *message = messages_read(engine->journal, ref_message(ref), 1, &arena);

    for (size_t id = 0; program && message && id < program->flow->statement_count; id++) {
        const struct statement *receive = program->flow->statements[id];
        bool matches;
        if (!receive || !statement_may_wait(receive) ||
            !type_matches(receive->name, arena_text(&arena, message->type)))
            continue;
        if (!receive->where || receive->where_has_variables ||
            !expression_matches(receive->where, message, &arena, &matches, &(struct error){0}) ||
            matches)
            return true;
    }
    return false;
}

/*
 * Gives back the messages that a restarted instance had received. One that only an older version
 * would wait for is no longer treated as a reply, and may start an instance.
 */
static void give_back_received(struct engine *engine, const struct received *received)
{
    struct journal *journal = engine->journal;
    struct alerts alerts = {0}; /* not shown: what this suspends is listed, and has a notice */
    struct rerouting rerouting = {{.journal = journal}, .alerts = &alerts};

    for (size_t i = 0; i < received->count; i++) {
        int64_t ref = received->refs[i];
        bool is_reply = is_still_reply(engine, ref);
        if (is_reply != rerouting.as_replies)
            rerouting_flush(&rerouting);
        rerouting.as_replies = is_reply;
        log_event(journal, ref, 1, EVENT_RETURNED, SPAN("the instance that took it was restarted"));
        rerouting_add(&rerouting, ref_queue(ref), ref_message(ref), 1);
    }
    rerouting_flush(&rerouting);
    chunk_cache_release(&rerouting.chunk_cache);
    alerts_release(&alerts);
}

static bool restart(struct journal *journal, struct work *work, bool dry, struct error *error)
{
    struct stored_instance stored;
    struct received received = {0};

    if (work->status != WORK_SUSPENDED && work->status != WORK_COMPENSATED)
        return instance_refuse(journal, work, error);
    bool ok = stored_open_damaged(&stored, journal, work, error) &&
              (!message_is_purged(&stored.instance->message) ||
               work_refuse(journal, work, error, STATUS_ATTENTION,
                           "it is too late to restart it: its message has been purged")) &&
              (opening_takes_again(stored.instance) ||
               work_refuse(journal, work, error, STATUS_ATTENTION,
                           "no receive that starts the newest version takes its message; deploy "
                           "one that does, or give up with --discard")) &&
              find_received(journal, work, &received, error) && abandon(&stored, work, dry, error);
    if (ok && !dry) {
        struct instance *instance = stored.instance;
        datum_put(&instance->tail, NULL);
        instance->hold = 0;
        instance->completed = instance->rested = false;
        instance->has_migrated = false;
        instance->remains.count = instance->aliases.count = 0;
        undo_forget(journal, work->ref, true);
        work->flags = WORK_INSTANCE;
        work->version = work->undone = 0;
        work->epoch = random_id();
        stored_wake(&stored, work);
        rerouting_restarted(journal, work);
        work->key = work->state = (struct span){0};
        give_back_received(&stored.engine, &received);
    }
    free(received.refs);
    stored_close(&stored);
    return ok;
}

static bool terminate(struct journal *journal, struct work *work, struct span reason, bool dry,
                      struct error *error)
{
    struct stored_instance stored;
    SCOPED_ARENA arena = {0};

    bool ok =
        stored_open_damaged(&stored, journal, work, error) && abandon(&stored, work, dry, error);
    if (ok && !dry) {
        work_explain(work, CAUSE_OTHER, reason);
        work_leave_line(journal, work);
        work_set(journal, work, WORK_TERMINATED, 0);
        pause_note_forget(journal, work->ref);
        /*
         * The reason says only who terminated it, and a caller who asked does not see the
         * instance's state. So the word "terminated" is added.
         */
        struct work told = *work;
        told.reason = span_of(arena_printf(&arena, "terminated %.*s", SPAN_ARGS(reason)));
        questions_close(stored.instance, &told);
        stored_save(&stored, work);
        closing_store(&stored.engine.closing);
        /*
         * A state that is damaged, or that has not begun, does not list the instance's questions.
         */
        if (stored.damage || !work->version)
            answering_fail(journal, &told);
    }
    stored_close(&stored);
    return ok;
}

/* Whether the thread has stopped at something that a person can say did happen. */
static bool can_skip(const struct thread *thread)
{
    const struct statement *statement = thread->statement;

    if (thread->state == THREAD_SENDING)
        return thread->sends.count > 0 && !thread_has_send_out(thread);
    if (sql_is_step(thread))
        return true;
    return statement && !thread->leaving && statement->type->is_step;
}

/* Whether poison-check lists the thread's step as in doubt. */
static bool is_listed(const struct thread *thread)
{
    struct engine *engine = thread->instance->engine;
    struct undo_record record;

    return record_find(engine->journal, thread->instance->work.ref, UNDO_DOUBT, thread->doubt,
                       &record, &engine->scratch);
}

/*
 * A person can vouch only for what they were shown: the steps that are listed as in doubt, or else
 * the step that the suspension names. So only those are skipped. Other branches that failed, or
 * were stopped, try again.
 */
static bool mark_skipped(struct instance *instance, const struct thread *named)
{
    bool any_listed = false, skipped = named && named->fault.asked;

    EACH_THREAD (thread, instance->root)
        any_listed |= is_listed(thread);
    EACH_THREAD (thread, instance->root) {
        bool within = !named || thread_is_within(thread, named);
        bool shown =
            any_listed ? is_listed(thread) : thread == named || (within && thread->account.doubt);
        if (!shown || thread->fault.asked || !can_skip(thread))
            continue;
        skipped = thread->skip = true;
        if (thread->state == THREAD_STEPPING)
            thread->state = THREAD_READY;
    }
    return skipped;
}

/*
 * Whether the thread is at a --once step or an acked send that is in doubt, which only a person may
 * have repeated.
 */
static bool needs_answer(const struct thread *thread)
{
    return thread->fault.kind == FAULT_SUSPEND && thread->account.doubt && !thread->skip &&
           !sql_is_step(thread);
}

static void clear_fault(struct thread *thread)
{
    int64_t now = journal_time(thread->instance->engine->journal);

    datum_put(&thread->fault.value, NULL);
    thread->fault.kind = FAULT_NONE;
    thread->fault.asked = false;
    thread->account.tries = thread->account.outage_tries = thread->account.outage_since = 0;
    thread->scope_account = (struct account){0};
    for (struct thread_frame *frame = thread->frames; frame < thread->frames + thread->depth;
         frame++) {
        if (frame->deadline && frame->deadline <= now)
            frame->deadline = now + frame->statement->policy.timeout;
        frame->slack = 0;
    }
}

/*
 * Clears the faults that a --resume or --skip answers. Returns false if there is nothing to skip.
 */
static bool answer_faults(struct instance *instance, bool skip)
{
    const struct thread *named = faults_first(instance, false);

    if (skip && !mark_skipped(instance, named))
        return false;
    EACH_THREAD (thread, instance->root) {
        bool denied = thread == named && !skip;
        /*
         * By resuming, a person says that the step did not happen. For an `sql` step, the database
         * is asked instead.
         */
        if (denied && thread->account.doubt && !sql_is_step(thread)) {
            thread->account.doubt = false;
            step_forget_doubt(thread);
        }
        if (denied || !needs_answer(thread))
            clear_fault(thread);
    }
    datum_put(&instance->tail, NULL);
    return true;
}

static bool resume(struct journal *journal, struct work *work, bool skip, bool dry,
                   struct error *error)
{
    struct stored_instance stored;

    if (work->status != WORK_SUSPENDED && work->status != WORK_STALLED)
        return instance_refuse(journal, work, error);
    if (work->flags & WORK_SPENT)
        return work_refuse(
            journal, work, error, STATUS_ATTENTION,
            "has undone its work, so it cannot go on from where it stopped; --restart "
            "begins it anew, and --discard gives up");
    bool ok = stored_open(&stored, journal, work, error);
    if (ok && skip && work->status == WORK_STALLED)
        EACH_THREAD (thread, stored.instance->root)
            thread->account.doubt |= thread->state == THREAD_READY && can_skip(thread);
    ok = ok && (answer_faults(stored.instance, skip) ||
                work_refuse(journal, work, error, STATUS_ATTENTION,
                            "has not stopped at a step, send or undo, so there is "
                            "nothing to skip; --resume tries again"));
    if (ok && !dry)
        stored_wake(&stored, work);
    stored_close(&stored);
    return ok;
}

static bool confirm(struct journal *journal, const struct work *work,
                    const struct undo_record *record, struct error *error)
{
    struct stored_instance stored;

    bool ok = stored_open(&stored, journal, work, error);
    if (ok) {
        struct scopes open = unwind_all_scopes(stored.instance);
        doubt_confirm(journal, record, &open);
        free(open.items);
    }
    stored_close(&stored);
    return ok;
}

void instance_ask_to_compensate(struct stored_instance *stored, struct work *work, unsigned flags)
{
    EACH_THREAD (thread, stored->instance->root)
        clear_fault(thread);
    datum_put(&stored->instance->tail, NULL);
    /*
     * Take a blocked instance out of its convoy's line now. Otherwise, when it ended, it would
     * release the next in line while the convoy's live instance was still running.
     */
    if (work->status == WORK_BLOCKED)
        work_leave_line(stored->engine.journal, work);
    work->flags = (work->flags & ~(unsigned)WORK_SPENT) | WORK_COMPENSATE | flags;
    stored_wake(stored, work);
}

static bool has_stopped_at(struct journal *journal, const struct work *work,
                           const struct undo_record *record)
{
    struct stored_instance stored;
    bool stopped = false;

    if (stored_open(&stored, journal, work, &(struct error){0}))
        EACH_THREAD (thread, stored.instance->root)
            stopped |= thread->doubt == record->seq;
    stored_close(&stored);
    return stopped;
}

const struct instance_type flow_instance_type = {.message_driven = true,
                                                 .compensate = flow_compensate,
                                                 .plan = flow_plan_compensation,
                                                 .resume = resume,
                                                 .restart = restart,
                                                 .accept_correction = flow_accept_correction,
                                                 .terminate = terminate,
                                                 .confirm = confirm,
                                                 .has_stopped_at = has_stopped_at};
