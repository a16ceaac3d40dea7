#include "flow/run/control.h"

#include "base/random.h"
#include "flow/run/execute.h"
#include "flow/run/visit.h"
#include "journal/salvage.h"
#include "publish/router.h"
#include "script/script.h"

const char *instance_state_name(struct journal *journal, const struct work *work)
{
    switch (work->status) {
    case WORK_RUNNING:
        return owner_lives(journal, work->owner) ? "running" : "interrupted";
    case WORK_READY:
        return work->flags & WORK_ORPHANED ? "interrupted" : "running";
    case WORK_STALLED:
    case WORK_INTERRUPTED:
        return "interrupted";
    case WORK_SUSPENDED:
        return "suspended";
    case WORK_COMPLETED:
        return "completed";
    case WORK_COMPENSATED:
        return "compensated";
    case WORK_TERMINATED:
        return "terminated";
    default:
        return "waiting";
    }
}

/* The next delivery after the ref `after` that the instance waits for, or 0. */
static int64_t next_send(const struct visit *visit, int64_t after)
{
    int64_t next = 0;

    if (visit->damage)
        return salvage_next_send(visit->engine.journal, visit->instance->work.ref, after);
    EACH_THREAD (thread, visit->instance->root) {
        int64_t ref = thread->out ? send_ref(thread->sends) : 0;
        if (ref > after && (!next || ref < next))
            next = ref;
    }
    return next;
}

/* Ends its waits, and takes back what it has sent and still waits for. */
static bool abandon(struct visit *visit, const struct work *work, bool dry, struct error *error)
{
    struct instance *instance = visit->instance;
    struct journal *journal = visit->engine.journal;
    struct work delivery;

    for (int64_t ref = 0; (ref = next_send(visit, ref));) {
        if (work_find(journal, ref, &delivery, &visit->engine.scratch) &&
            delivery_is_leaving(&delivery)) {
            visit_refuse(journal, work, "a message that it sent is being delivered; try again",
                         error);
            error->status = STATUS_LATER;
            return false;
        }
    }
    if (dry)
        return true;
    if (work->flags & WORK_ORPHANED)
        instance_recover(instance);
    for (int64_t ref = 0; (ref = next_send(visit, ref));)
        delivery_withdraw(journal, ref);
    if (visit->damage)
        salvage_end_waits(journal, work->ref);
    EACH_THREAD (thread, instance->root)
        wait_cancel(thread);
    changes_apply(instance);
    if (instance->root)
        thread_free(instance->root);
    instance->root = instance->atomic = NULL;
    postings_drop(instance);
    mail_sort(instance);
    return true;
}

/* A convoy's instance has left its key's line if it has ended. */
static void rejoin_convoy(struct visit *visit, struct work *work)
{
    const struct program *program = program_get(&visit->engine.programs, ref_queue(work->ref), 0);
    const struct expression *convoy = program ? program->flow->activation->key : NULL;
    struct arena *arena = &visit->engine.scratch;
    struct span key;

    if (convoy && work->key.size == 0 &&
        expression_key(convoy, &visit->instance->message, arena, &key, &(struct error){0}))
        work_join_line(visit->engine.journal, work, router_line_key(key, arena));
}

bool instance_restart(struct journal *journal, struct work *work, bool dry, struct error *error)
{
    struct visit visit;

    if (ref_queue(work->ref) == QUEUE_SCRIPTS)
        return script_restart(journal, work, dry, error);
    if (work->status != WORK_SUSPENDED && work->status != WORK_COMPENSATED)
        return visit_refuse(journal, work, NULL, error);
    bool ok = visit_salvage(&visit, journal, work, error) &&
              (!message_is_purged(&visit.instance->message) ||
               visit_refuse(journal, work,
                            "it is too late to restart it: its message has been purged", error)) &&
              abandon(&visit, work, dry, error);
    if (ok && !dry) {
        struct instance *instance = visit.instance;
        cell_put(&instance->tail, NULL);
        instance->hold = 0;
        instance->completed = instance->rested = false;
        instance->remains.count = 0;
        undo_forget(journal, work->ref, true);
        work->flags = WORK_INSTANCE;
        work->version = work->undone = 0;
        work->epoch = random_id();
        visit_wake(&visit, work);
        rejoin_convoy(&visit, work);
        work->key = work->state = (struct span){0};
    }
    visit_end(&visit);
    return ok;
}

bool instance_terminate(struct journal *journal, struct work *work, struct span reason, bool dry,
                        struct error *error)
{
    struct visit visit;

    if (work->status == WORK_RUNNING || work_has_ended(work->status))
        return visit_refuse(journal, work, NULL, error);
    if (ref_queue(work->ref) == QUEUE_SCRIPTS)
        return script_terminate(journal, work, reason, dry);
    bool ok = visit_salvage(&visit, journal, work, error) && abandon(&visit, work, dry, error);
    if (ok && !dry) {
        work->reason = reason;
        work_leave_line(journal, work);
        work_set(journal, work, WORK_TERMINATED, 0);
        visit_save(&visit, work);
    }
    visit_end(&visit);
    return ok;
}
