/* What compensate(1), poison-check(1) and mbox-ctl(1) do to a script's instance. */
#include <stdlib.h>

#include "base/events.h"
#include "journal/home.h"
#include "loop/loop.h"
#include "script/instance.h"
#include "undo/halt.h"

static bool describe_undo(void *context, const struct undo_record *record, struct span *text,
                          struct error *error)
{
    struct script *script = context;
    struct script_undo undo;

    script_undo_unpack(script->journal, record->how, &undo, &script->arena);
    if (undo.text)
        *text = undo.secret ? SPAN("(secret)") : span_of(undo.text);
    return journal_check(script->journal, error);
}

static bool add_plan(struct script *script, struct unwinding unwinding, struct buffer *plan,
                     struct error *error)
{
    return order_plan(script->journal, unwinding,
                      (struct undo_describer){describe_undo, script, script->label}, plan, error);
}

static struct unwinding ordered(struct script *script, const struct order *order,
                                struct scopes *scopes)
{
    scopes_widen(script->journal, script->ref, scopes, order->scope && !script->nested,
                 order->in_doubt);
    return unwinding_of(script->ref, *scopes, order->scope, order->force ? 0 : script->state.hold);
}

static bool report(struct script *script, enum undone undone, struct error *error)
{
    if (undone == UNDONE_STUCK)
        error_fill(error, STATUS_ATTENTION, "%.*s", SPAN_ARGS(script->state.stuck));
    return undone == UNDONE_ALL || error_context(error, "%s", script->label);
}

/*
 * Whether the scope that the order names exists. An unknown name is a mistake, but it is no mistake
 * to name a scope that has nothing left to undo.
 */
static bool is_known(struct script *script, const struct order *order, struct unwinding unwinding)
{
    struct script_entry entry = {script->ref, script->around.scope, .name = span_of(order->scope)};

    return !order->scope || record_any(script->journal, unwinding) || script->state.began ||
           (script->nested && entry_find(script->journal, &entry, &script->arena));
}

static bool compensate_inside(struct script *script, const struct order *order, struct buffer *plan,
                              struct error *error)
{
    struct scopes scopes = scopes_of(script->around.scope);
    enum undone undone = UNDONE_ALL;
    bool ok = script_check_around(script, error) &&
              (plan || script_stop_dead_scopes(script, script->around.scope, error));

    script_state_read(script->journal, script->ref, &script->state, &script->arena);
    if (ok && !plan && script->state.halted.size > 0)
        ok = error_set(
            error, STATUS_LATER,
            "%s: nothing was undone, since the job stopped when scope-run refused one of its steps",
            script->label);
    if (!order->scope)
        script_list_stopped(script, script->around.scope, &scopes);
    struct unwinding unwinding = ordered(script, order, &scopes);
    if (ok && !is_known(script, order, unwinding))
        ok = order_lacks_scope(script->journal, &(struct work){.ref = script->ref}, order, error);
    if (ok && plan)
        ok = add_plan(script, unwinding, plan, error);
    else if (ok)
        ok = script_unwind(script, unwinding, &undone, error) && report(script, undone, error) &&
             script_catch_failures(script, error);
    if (!ok && !plan)
        script_note_refusal(script, span_of(error->text), false);
    free(scopes.items);
    return ok;
}

/* In a transaction, or for a plan. Sets *idle if there is nothing to do. */
static bool examine(struct script *script, const struct order *order, const struct work *work,
                    struct buffer *plan, bool *idle, struct error *error)
{
    struct scopes scopes = scopes_of(UNDO_OUTSIDE);

    script_list_open(script, UNDO_OUTSIDE, &scopes);
    struct unwinding unwinding = ordered(script, order, &scopes);
    bool ok = order_check(script->journal, work, order, script->state.hold, error) &&
              (is_known(script, order, unwinding) ||
               order_lacks_scope(script->journal, work, order, error));
    *idle = plan || (work->status == WORK_COMPENSATED && !record_any(script->journal, unwinding));
    if (ok && plan)
        ok = add_plan(script, unwinding, plan, error);
    free(scopes.items);
    return ok;
}

static bool undo_all(struct script *script, const struct order *order, const struct work *before,
                     struct error *error)
{
    struct scopes scopes = scopes_of(UNDO_OUTSIDE);
    struct script_entry outermost = {script->ref, UNDO_OUTSIDE, .name = span_of(script->label)};
    enum undone undone = UNDONE_INTERRUPTED;
    struct error later;

    if (!script_stop_scopes(script, UNDO_OUTSIDE, false, &scopes, error) ||
        !script_unwind(script, ordered(script, order, &scopes), &undone, error))
        undone = UNDONE_INTERRUPTED;
    free(scopes.items);
    script_begin(script);
    if (undone == UNDONE_STUCK)
        script_let_go(script, script_stuck_ending(script));
    else if (undone == UNDONE_INTERRUPTED)
        script_let_go(script,
                      (struct script_ending){WORK_INTERRUPTED, .reason = span_of(error->text)});
    else if (order->scope && entry_find(script->journal, &outermost, &script->arena))
        script_let_go(script, (struct script_ending){before->status, before->cause,
                                                     .reason = before->reason});
    else
        script_let_go(script, (struct script_ending){.status = WORK_COMPENSATED});
    /* Drop the alert, since the error already says the same. */
    script->alerts.lines.size = 0;
    if (script_end(script, true, &later))
        return report(script, undone, error);
    *error = later;
    return false;
}

/*
 * Halts a running script so that it can be compensated. It is not halted if the order would be
 * refused, if it is already undoing, or if this process is part of it.
 */
static bool halt_run(struct script *script, const struct order *order, struct error *error)
{
    struct work work;

    script_state_read(script->journal, script->ref, &script->state, &script->arena);
    if (script->around.ref == script->ref || script->state.began || script->state.undoer ||
        !work_find(script->journal, script->ref, &work, &script->arena) ||
        work.status != WORK_RUNNING)
        return true;
    journal_begin(script->journal);
    bool ok = examine(script, order, &work, NULL, &(bool){false}, error) &&
              (home_check(script->journal, &(struct host_files){.ref = work.ref, .exclusive = true},
                          error) ||
               error_context(error, "%s", script->label));
    journal_rollback(script->journal);
    return ok &&
           halt_await(script->journal, script->ref, PAUSE_TO_COMPENSATE, &(bool){false}, error);
}

static bool compensate_outside(struct script *script, const struct order *order,
                               struct buffer *plan, struct error *error)
{
    struct work work, before;
    bool idle = true;

    if (plan) {
        script_state_read(script->journal, script->ref, &script->state, &script->arena);
        return work_find(script->journal, script->ref, &work, &script->arena) &&
               examine(script, order, &work, plan, &idle, error);
    }
    if (!work_reap(script->journal, script->ref, error) || !halt_run(script, order, error))
        return false;
    script_begin(script);
    bool ok = work_find(script->journal, script->ref, &work, &script->arena) &&
              examine(script, order, &work, NULL, &idle, error);
    before = work;
    if (ok && !idle && (ok = script_claim(script, &work, error))) {
        order_log(script->journal, script->ref, order);
        script->state.stuck = (struct span){0};
        script->state.began |= !order->scope;
        script->state.hold = order->force && !order->scope ? 0 : script->state.hold;
    }
    return script_end(script, ok, error) && (idle || undo_all(script, order, &before, error));
}

/* If `ref` is 0, the order is for the scope that this process runs in. A plan undoes nothing. */
static bool obey(struct journal *journal, int64_t ref, const struct order *order,
                 struct buffer *plan, struct error *error)
{
    struct script script = {.journal = journal, .fast_forward = order->fast_forward};
    bool enclosed = script_context_read(journal, &script.around);

    if (!ref && !enclosed)
        return error_set(error, STATUS_USAGE,
                         "name an instance, as this is not inside a scope-run; "
                         "mbox-ls%s instances lists them",
                         journal_box_option(journal));
    script.nested = !ref;
    script.fast_forward |= enclosed && script.around.fast_forward;
    script_identify(&script, ref ? ref : script.around.ref);
    bool ok = (plan || (signals_catch(0, error) && owner_enrol(journal, error))) &&
              (ref ? compensate_outside : compensate_inside)(&script, order, plan, error);
    ok = journal_check(journal, error) && ok;
    script_release(&script);
    return ok;
}

static bool compensate(struct loop *loop, int64_t ref, const struct order *order,
                       struct error *error)
{
    return obey(loop->journal, ref, order, NULL, error);
}

/* The entry that a record stands for, while its step is in doubt. */
static bool find_doubtful(struct journal *journal, const struct undo_record *record,
                          struct script_entry *entry, struct arena *arena)
{
    *entry = (struct script_entry){record->ref, record->home, .name = record->name};
    return entry_find(journal, entry, arena) && entry->doubt == record->seq;
}

/* Records a person's answer to whether the step or undo that the script is stuck at did happen. */
static void settle_stuck(struct script *script, bool happened)
{
    struct journal *journal = script->journal;
    struct scopes scopes = scopes_of(UNDO_DOUBT);
    struct undo_record record;

    scopes_add(&scopes, UNDO_OUTSIDE);
    script_list_open(script, UNDO_OUTSIDE, &scopes);
    scopes_widen(journal, script->ref, &scopes, true, false);
    for (size_t i = 0; i < scopes.count; i++) {
        if (!record_find(journal, script->ref, scopes.items[i], script->state.stuck_at, &record,
                         &script->arena))
            continue;
        struct script_entry entry;
        if (script->state.stuck_undoing && happened) {
            script_forget_record(script, &record);
        } else if (!script->state.stuck_undoing &&
                   find_doubtful(journal, &record, &entry, &script->arena)) {
            entry.once = false;
            if (happened)
                entry_commit(journal, &script->state, &entry);
            entry_write(journal, &entry);
        }
    }
    free(scopes.items);
}

static struct span command(const struct work *work)
{
    return work->call;
}

static void await_rerun(struct journal *journal, struct work *work)
{
    work->flags = WORK_INSTANCE | (work->flags & WORK_RESTORED);
    work_explain(work, CAUSE_OTHER, SPAN("it goes on when it is run again"));
    work->stderr_tail = (struct span){0};
    work_set(journal, work, WORK_INTERRUPTED, 0);
    work_update(journal, work);
    error_notice("a script goes on when it is run again: %.*s", SPAN_ARGS(command(work)));
}

/*
 * Reads a script that has stopped, and fails if it cannot go on. `answers` is true if the action
 * may be a person's answer about a scope that was called again with different work, or about a
 * failed undo.
 */
static bool open_stopped(struct script *script, const struct work *work, bool answers,
                         struct error *error)
{
    script_identify(script, work->ref);
    script_state_read(script->journal, work->ref, &script->state, &script->arena);
    if (!instance_check_idle(script->journal, work, error))
        return false;
    if (work->status == WORK_COMPLETED && !(answers && script->state.changed.size > 0))
        return work_refuse(script->journal, work, error, STATUS_ATTENTION,
                           "has completed; compensate undoes it");
    return command(work).size > 0 ||
           (answers && script->state.stuck_undoing && script->state.stuck.size > 0) ||
           work_refuse(script->journal, work, error, STATUS_ATTENTION,
                       "was set aside for a later run, and cannot go on; compensate undoes it, and "
                       "--discard gives it up");
}

/*
 * Records whether a person accepts a changed scope as done, or wants it redone. The answer applies
 * to the next call of that scope, whatever its arguments, since those may differ each time.
 */
static void rule_on_change(struct script *script, bool accepts)
{
    struct script_entry entry = {script->ref, script->state.changed_parent,
                                 .name = script->state.changed};

    if (entry.name.size > 0 && entry_find(script->journal, &entry, &script->arena)) {
        entry.ruling = accepts ? RULING_ACCEPT : RULING_REDO;
        entry_write(script->journal, &entry);
    }
    script->state.changed = (struct span){0};
}

static bool has_stopped_at(struct journal *journal, const struct work *work,
                           const struct undo_record *record)
{
    SCOPED_ARENA arena = {0};
    struct script_state state;
    struct script_entry entry;

    script_state_read(journal, work->ref, &state, &arena);
    return state.stuck.size > 0 ? !state.stuck_undoing && state.stuck_at == record->seq
                                : !state.began && !state.changed.size && command(work).size > 0 &&
                                      find_doubtful(journal, record, &entry, &arena);
}

static bool check_skippable(struct script *script, const struct work *work, struct error *error)
{
    struct undo_record record = {.seq = INT64_MAX};
    bool found = script->state.stuck.size > 0 || script->state.changed.size > 0;

    while (!found && doubt_next(script->journal, script->ref, &record, &script->arena))
        found = has_stopped_at(script->journal, work, &record);
    return found ||
           work_refuse(
               script->journal, work, error, STATUS_ATTENTION,
               "has not stopped at a step in doubt or a failed undo, so there is nothing to skip");
}

static bool resume(struct journal *journal, struct work *work, bool skip, bool dry,
                   struct error *error)
{
    struct script script = {.journal = journal};
    bool ok = open_stopped(&script, work, true, error) &&
              (!skip || check_skippable(&script, work, error));

    if (ok && !dry) {
        if (script.state.stuck.size > 0)
            settle_stuck(&script, skip);
        else
            rule_on_change(&script, skip);
        script.state.stuck = (struct span){0};
        script_state_write(journal, &script.state);
        if (work->status != WORK_COMPLETED && command(work).size > 0)
            await_rerun(journal, work);
    }
    script_release(&script);
    return ok;
}

static bool confirm(struct journal *journal, const struct work *work,
                    const struct undo_record *record, struct error *error)
{
    struct script script = {.journal = journal, .ref = work->ref};
    struct scopes open = scopes_of(UNDO_OUTSIDE);
    struct script_entry entry;

    /*
     * Mark the entry as committed too. Otherwise the script would repeat the step when it is run
     * again.
     */
    if (find_doubtful(journal, record, &entry, &script.arena)) {
        entry.state = ENTRY_COMMITTED;
        entry.doubt = 0;
        entry.undo = (struct span){0};
        entry_write(journal, &entry);
    }
    script_list_open(&script, UNDO_OUTSIDE, &open);
    doubt_confirm(journal, record, &open);
    free(open.items);
    script_release(&script);
    return journal_check(journal, error);
}

static bool restart(struct journal *journal, struct work *work, bool dry, struct error *error)
{
    struct script script = {.journal = journal};
    bool ok = open_stopped(&script, work, false, error);

    if (ok && !dry) {
        script_state_reset(journal, &script.state);
        work->undone = 0;
        await_rerun(journal, work);
    }
    script_release(&script);
    return ok;
}

/*
 * Deletes the undos of secret steps, since a terminated job is never compensated. The record of a
 * step in doubt stays until a person has answered it.
 */
static void drop_secret_undos(struct script *script)
{
    struct undo_record record = {.ref = script->ref, .parent = -1};
    SCOPED_ARENA arena = {0};
    struct script_undo undo;

    for (; record_after(script->journal, &record, &arena); arena_reset(&arena)) {
        if (record.parent == UNDO_DOUBT || record.how.size == 0)
            continue;
        script_undo_unpack(script->journal, record.how, &undo, &arena);
        if (undo.text && undo.secret)
            record_delete(script->journal, &record);
    }
}

static bool terminate(struct journal *journal, struct work *work, struct span reason, bool dry,
                      struct error *error)
{
    struct script script = {.journal = journal, .ref = work->ref};

    if (!dry) {
        script_state_read(journal, work->ref, &script.state, &script.arena);
        if (script.state.has_secret) {
            journal_overwrite_deleted(journal);
            journal_empty_log_later(journal);
            drop_secret_undos(&script);
        }
        script_drop_outputs(&script, false);
        arena_release(&script.arena);
        work_explain(work, CAUSE_OTHER, reason);
        work_set(journal, work, WORK_TERMINATED, 0);
        work_update(journal, work);
    }
    return journal_check(journal, error);
}

/* A script goes on only when it is run again, which resuming and restarting make possible. */
const struct instance_type script_instance_type = {.compensate = compensate,
                                                   .plan = obey,
                                                   .resume = resume,
                                                   .restart = restart,
                                                   .terminate = terminate,
                                                   .confirm = confirm,
                                                   .has_stopped_at = has_stopped_at,
                                                   .command = command};
