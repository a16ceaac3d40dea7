/* A person answers what an instance has stopped for. */
#include "flow/run/control.h"

#include "flow/language/form.h"
#include "flow/run/execute.h"
#include "flow/run/unwind.h"
#include "flow/run/visit.h"
#include "script/script.h"

#include <stdlib.h>

/* Whether the thread has stopped at something that a person can say did happen. */
static bool can_skip(const struct thread *thread)
{
    const struct statement *statement = thread->statement;

    if (thread->state == THREAD_SENDING)
        return thread->send_count > 0 && !thread->out;
    if (sql_is_step(thread))
        return true;
    return statement && !thread->leaving && statement->form->is_step;
}

/* Whether poison-check lists the thread's step as in doubt. */
static bool is_listed(const struct thread *thread)
{
    struct engine *engine = thread->instance->engine;
    struct record record = {.seq = thread->doubt + 1};

    return thread->doubt &&
           doubt_next(engine->journal, thread->instance->work.ref, &record, &engine->scratch) &&
           record.seq == thread->doubt;
}

/*
 * A person can vouch only for what they were shown: the steps that are listed as in doubt, or else
 * what the suspension names. Other branches that failed, or were stopped, try again.
 */
static bool mark_skipped(struct instance *instance, const struct thread *named)
{
    bool any_listed = false, skipped = named && named->asked;

    EACH_THREAD (thread, instance->root)
        any_listed |= is_listed(thread);
    EACH_THREAD (thread, instance->root) {
        bool within = !named || thread_is_within(thread, named);
        bool shown =
            any_listed ? is_listed(thread) : thread == named || (within && thread->account.doubt);
        if (!shown || thread->asked || !can_skip(thread))
            continue;
        skipped = thread->skip = true;
        if (thread->state == THREAD_STEPPING)
            thread->state = THREAD_READY;
    }
    return skipped;
}

/* A --once step or an acked send that is in doubt, which nothing but a person may repeat. */
static bool needs_answer(const struct thread *thread)
{
    return thread->fault_kind == FAULT_SUSPEND && thread->account.doubt && !thread->skip &&
           !sql_is_step(thread);
}

static void clear_fault(struct thread *thread)
{
    int64_t now = journal_time(thread->instance->engine->journal);

    cell_put(&thread->fault, NULL);
    thread->fault_kind = FAULT_NONE;
    thread->asked = false;
    thread->account.tries = thread->account.outage_tries = thread->account.outage_since = 0;
    thread->scope_tries = 0;
    for (struct frame *frame = thread->frames; frame < thread->frames + thread->depth; frame++) {
        if (frame->deadline && frame->deadline <= now)
            frame->deadline = now + frame->statement->policy.timeout;
        frame->slack = 0;
    }
}

/* False if it was to skip something, and there is nothing to skip. */
static bool answer_faults(struct instance *instance, bool skip)
{
    const struct thread *named = faults_first(instance, false);

    if (skip && !mark_skipped(instance, named))
        return false;
    EACH_THREAD (thread, instance->root)
        if (!needs_answer(thread) || (thread == named && !skip))
            clear_fault(thread);
    cell_put(&instance->tail, NULL);
    return true;
}

bool instance_resume(struct journal *journal, struct work *work, bool skip, bool dry,
                     struct error *error)
{
    struct visit visit;

    /* If a person says that this did not happen, then nor did what comes after it. */
    if (!skip && !dry)
        work->flags &= ~(unsigned)WORK_RESTORED;
    if (ref_queue(work->ref) == QUEUE_SCRIPTS)
        return script_resume(journal, work, skip, dry, error);
    if (work->status != WORK_SUSPENDED && work->status != WORK_STALLED)
        return visit_refuse(journal, work, NULL, error);
    if (work->flags & WORK_SPENT)
        return visit_refuse(
            journal, work,
            "has undone its work, so it cannot go on from where it stopped; --restart "
            "begins it anew, and --discard gives up",
            error);
    bool ok = visit_begin(&visit, journal, work, error);
    if (ok && skip && work->status == WORK_STALLED)
        EACH_THREAD (thread, visit.instance->root)
            thread->account.doubt |= thread->state == THREAD_READY && can_skip(thread);
    ok = ok && (answer_faults(visit.instance, skip) ||
                visit_refuse(journal, work,
                             "has not stopped at a step, send or undo, so there is "
                             "nothing to skip; --resume tries again",
                             error));
    if (ok && !dry)
        visit_wake(&visit, work);
    visit_end(&visit);
    return ok;
}

bool instance_confirm(struct journal *journal, const struct work *work, const struct record *record,
                      struct error *error)
{
    struct visit visit;

    if (ref_queue(work->ref) == QUEUE_SCRIPTS) {
        script_confirm(journal, record);
        return true;
    }
    bool ok = visit_begin(&visit, journal, work, error);
    if (ok) {
        struct scopes open = unwind_all_scopes(visit.instance);
        doubt_confirm(journal, record, &open);
        free(open.items);
    }
    visit_end(&visit);
    return ok;
}

void instance_ask_to_compensate(struct visit *visit, struct work *work, unsigned flags)
{
    EACH_THREAD (thread, visit->instance->root)
        clear_fault(thread);
    cell_put(&visit->instance->tail, NULL);
    work->flags = (work->flags & ~(unsigned)WORK_SPENT) | WORK_COMPENSATE | flags;
    visit_wake(visit, work);
}
