#include "flow/run/control.h"
#include "flow/run/execute.h"
#include "undo/halt.h"
#include "undo/pause.h"
#include "value/scan.h"

#include <stdlib.h>

/* A plan shows an undo as its first line in the flow's source. */
static bool describe_undo(void *instance, const struct undo_record *record, struct span *text,
                          struct error *error)
{
    struct undo_plan undo;

    if (!undo_unpack(instance, record, &undo, error))
        return false;
    struct span source = undo.variables->program->source;
    for (size_t number = 0; number < undo.block->line; number++)
        *text = scan_trim(span_cut(&source, '\n'));
    variables_free(undo.variables);
    return true;
}

/* The caller frees the scopes' items. */
static struct unwinding ordered(struct instance *instance, const struct order *order,
                                struct scopes *scopes)
{
    *scopes = unwind_all_scopes(instance);
    scopes_widen(instance->engine->journal, instance->work.ref, scopes, order->scope,
                 order->in_doubt);
    return unwinding_of(instance->work.ref, *scopes, order->scope, 0);
}

static bool open_instance(struct stored_instance *stored, struct journal *journal, int64_t ref,
                          const struct order *order, struct work *work, struct arena *arena,
                          struct error *error)
{
    bool found = work_find(journal, ref, work, arena);

    return journal_check(journal, error) &&
           (found || error_set(error, STATUS_MISSING, "no such instance")) &&
           stored_open(stored, journal, work, error) &&
           order_check(journal, work, order, stored->instance->hold, error);
}

static bool is_abandoned(struct journal *journal, const struct work *work)
{
    return work->status == WORK_RUNNING && !owner_lives(journal, work->owner);
}

/*
 * Withdraws a send, for a rehearsal. A real run would first reap a dead sender, which a rehearsal
 * must not do, so this posts the mail that would result.
 */
static void rehearse_withdrawal(struct instance *instance, int64_t ref)
{
    struct journal *journal = instance->engine->journal;
    struct work delivery;

    /*
     * A delivery that has a draft at its destination is always completed, so it counts as an ACK.
     */
    if (!delivery_withdraw(journal, ref) &&
        work_find(journal, ref, &delivery, &instance->engine->scratch) &&
        is_abandoned(journal, &delivery))
        mail_post(journal, &(struct mail){instance->work.ref, ref, journal_time(journal),
                                          delivery.state.size > 0 ? MAIL_ACK : MAIL_DOUBT,
                                          .data = SPAN("its sender died")});
}

/* Does what an instance does before it unwinds, since that may leave it more to undo. */
static void rehearse(struct instance *instance)
{
    const struct work *work = &instance->work;

    if ((work->flags & WORK_ORPHANED) || is_abandoned(instance->engine->journal, work))
        instance_recover(instance);
    EACH_THREAD (thread, instance->root) {
        if (!thread_has_send_out(thread))
            continue;
        thread->sends.state = SEND_WITHDRAWING;
        rehearse_withdrawal(instance, send_ref(thread->sends.items));
    }
    mail_load(instance);
    EACH_THREAD (thread, instance->root)
        if (thread_has_send_out(thread))
            sends_absorb(thread);
    changes_apply(instance);
}

bool flow_plan_compensation(struct journal *journal, int64_t ref, const struct order *order,
                            struct buffer *plan, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct scopes scopes = {0};
    struct stored_instance stored = {0};
    struct work current;

    journal_begin(journal);
    bool ok = open_instance(&stored, journal, ref, order, &current, &arena, error);
    if (ok) {
        rehearse(stored.instance);
        ok = order_plan(journal, ordered(stored.instance, order, &scopes),
                        (struct undo_describer){describe_undo, stored.instance,
                                                label_of(journal, &current, &arena)},
                        plan, error);
    }
    ok = journal_check(journal, error) && ok;
    journal_rollback(journal);
    free(scopes.items);
    stored_close(&stored);
    return ok;
}

/*
 * Whether the scope that the order names will have committed, once the instance has read its mail.
 */
static bool foresees_undo(struct journal *journal, int64_t ref, const struct order *order)
{
    SCOPED_BUFFER plan = {0};

    if (order->scope)
        flow_plan_compensation(journal, ref, order, &plan, &(struct error){0});
    return plan.size > 0;
}

/* Sets *asked if there is something for the instance to do. */
static bool ask(struct journal *journal, int64_t ref, const struct order *order, bool foreseen,
                bool *asked, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct scopes scopes = {0};
    struct stored_instance stored = {0};
    struct work work;

    journal_begin(journal);
    bool ok = open_instance(&stored, journal, ref, order, &work, &arena, error) &&
              instance_check_idle(journal, &work, error);
    bool undoes = ok && (foreseen || record_any(journal, ordered(stored.instance, order, &scopes)));
    free(scopes.items);
    if (ok && order->scope && !undoes && work.undone == 0)
        ok = order_lacks_scope(journal, &work, order, error);
    *asked = ok && (undoes || (work.status != WORK_COMPENSATED && !order->scope));
    if (*asked) {
        order_log(journal, ref, order);
        halt_forget(journal, ref);
        pause_note_forget(journal, ref);
        work.flags &= ~(unsigned)WORK_PAUSED;
        datum_put(&stored.instance->only,
                  order->scope ? datum_of_text(span_of(order->scope)) : NULL);
        instance_ask_to_compensate(&stored, &work,
                                   (order->in_doubt ? WORK_WITH_DOUBT : 0) |
                                       (order->force ? WORK_WITH_FORCE : 0));
    }
    if (ok)
        ok = journal_commit(journal, error);
    else
        journal_rollback(journal);
    stored_close(&stored);
    return ok;
}

static bool is_compensating(const struct instance *instance)
{
    return (instance->work.flags & WORK_COMPENSATE) ||
           (instance->root && instance->root->depth > 0 &&
            instance->root->frames->kind == FRAME_UNWIND);
}

/*
 * Whether the instance is running and should be halted: the order would be accepted, and the
 * instance is not compensating already.
 */
static bool needs_halt(struct journal *journal, int64_t ref, const struct order *order)
{
    struct stored_instance stored = {0};
    SCOPED_ARENA arena = {0};
    struct work work;

    journal_begin_reading(journal);
    bool needs = work_find(journal, ref, &work, &arena) && work.status == WORK_RUNNING &&
                 open_instance(&stored, journal, ref, order, &work, &arena, &(struct error){0}) &&
                 !is_compensating(stored.instance);
    stored_close(&stored);
    journal_end_reading(journal);
    return needs;
}

/* A step that is under way is given time to finish, since one that is stopped is left in doubt. */
static bool halt_and_ask(struct journal *journal, int64_t ref, const struct order *order,
                         bool *asked, struct error *error)
{
    bool paused = false, ok = work_reap(journal, ref, error);

    *asked = false;
    for (bool halts = ok && needs_halt(journal, ref, order); ok; halts = true) {
        ok = !halts || halt_await(journal, ref, PAUSE_TO_COMPENSATE, &paused, error);
        if (!ok || ask(journal, ref, order, foresees_undo(journal, ref, order), asked, error))
            break;
        /* A runner may have taken the instance just now. If so, halt it and ask again. */
        ok = !paused && error->status == STATUS_LATER && needs_halt(journal, ref, order);
    }
    if (paused && !*asked)
        halt_release(journal, ref, &(struct error){0});
    return ok;
}

struct compensation {
    struct engine engine;
    int64_t ref;
};

static bool is_done(struct loop *loop)
{
    const struct compensation *compensation = loop->context;
    SCOPED_ARENA arena = {0};
    struct work work;
    return !work_find(loop->journal, compensation->ref, &work, &arena) ||
           work_is_stuck(work.status) || work_has_ended(work.status) ||
           (work.status == WORK_WAITING && !(work.flags & WORK_AWAITS_PORT) &&
            !loop->mode.fast_forward);
}

static void find_ports(struct loop *loop)
{
    runner_find_ports(&((struct compensation *)loop->context)->engine);
}

static bool tell_result(struct loop *loop, int64_t ref, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct work work;
    bool ok = true;

    if (!work_find(loop->journal, ref, &work, &arena) || work_has_ended(work.status))
        ok = journal_check(loop->journal, error);
    else if (work_is_stuck(work.status))
        loop_fail(loop, STATUS_ATTENTION);
    else
        ok = work_refuse(loop->journal, &work, error, STATUS_LATER,
                         "is not yet compensated%s%.*s; scope-run will go on with it",
                         work.reason.size ? ", and waits for " : "", SPAN_ARGS(work.reason));
    return ok;
}

bool flow_compensate(struct loop *loop, int64_t ref, const struct order *order, struct error *error)
{
    struct compensation compensation = {.ref = ref};
    SCOPED_ARENA arena = {0};
    struct queue queue;
    bool asked, ok = halt_and_ask(loop->journal, ref, order, &asked, error);

    if (ok && asked && queue_get(loop->journal, ref_queue(ref), &queue, &arena)) {
        engine_init(&compensation.engine, loop, true);
        runner_add(&compensation.engine, &queue)->only = ref;
        loop->context = &compensation;
        loop->is_done = is_done;
        loop->find_consumers = find_ports;
        ok = loop_run(loop, error) && tell_result(loop, ref, error);
        engine_release(&compensation.engine);
    }
    return ok;
}
