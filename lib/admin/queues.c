/* Pausing and dropping queues. */
#include <inttypes.h>

#include "admin/admin.h"
#include "admin/instances.h"
#include "flow/run/control.h"
#include "journal/mail.h"
#include "journal/name.h"
#include "loop/reap.h"
#include "publish/router.h"
#include "publish/slice.h"
#include "repair/mend.h"
#include "sink/draft.h"

bool operate_find(struct journal *journal, const char *name, struct queue *queue,
                  struct arena *arena, struct error *error)
{
    if (queue_find(journal, name, queue, arena) && queue->kind != QUEUE_BUILT_IN)
        return true;
    return journal_check(journal, error) &&
           error_set(error, STATUS_MISSING,
                     "%s: no subscription, port or flow has this name; see mbox-ls%s", name,
                     journal_box_option(journal));
}

static void set(const struct change_request *request, struct queue *queue, bool paused)
{
    if (queue->kind == QUEUE_BUILT_IN || queue->paused == paused)
        return;
    queue->paused = paused;
    queue_save(request->journal, queue);
    history_add(request->journal, paused ? EVENT_PAUSED : EVENT_UNPAUSED, queue->name, NULL,
                request->note);
}

bool operate_pause(const struct change_request *request, const struct words *names, bool paused,
                   struct error *error)
{
    struct journal *journal = request->journal;
    struct arena arena = {0};
    struct queue queue = {0};
    bool ok = true;
    int64_t ref;

    journal_begin(journal);
    while (names->count == 0 && queue_next(journal, &queue, &arena))
        set(request, &queue, paused);
    for (size_t i = 0; ok && i < names->count; i++)
        if (operate_find(journal, names->items[i], &queue, &arena, error))
            set(request, &queue, paused);
        else if (label_parse(journal, names->items[i], &ref, &(struct error){0}) &&
                 ref_queue(ref) != 0)
            ok = instance_pause(request, ref, paused, error);
        else
            ok = false;
    arena_release(&arena);
    if (ok && !request->dry)
        return journal_commit(journal, error);
    journal_rollback(journal);
    return ok;
}

enum { MOST_IN_ONE_COMMIT = 1024 };

struct drop {
    struct journal *journal;
    struct queue queue;
    struct buffer signature;
    struct leftovers leftovers;
    struct rerouting rerouting;
    struct alerts alerts;
    struct arena arena;
};

static bool check_unused(struct drop *drop, struct error *error)
{
    struct queue flow;
    struct name line;

    if (!name_find(drop->journal, NAME_PORT_LINE, span_of(drop->queue.name), &line, &drop->arena) ||
        !queue_get(drop->journal, line.ref, &flow, &drop->arena))
        return true;
    return error_set(error, STATUS_USAGE,
                     "%s: the flow %s sends to this port; drop or change that first",
                     drop->queue.name, flow.name);
}

/*
 * Fails if an instance still needs the queue. --force overrides that for a port, since the instance
 * then gets a NACK. It does not for a flow, since an instance that is calling it would hang.
 */
static bool check_unneeded(struct drop *drop, const char *name, bool force, struct error *error)
{
    if (!operate_find(drop->journal, name, &drop->queue, &drop->arena, error) ||
        !check_unused(drop, error))
        return false;
    bool is_flow = drop->queue.kind == QUEUE_FLOW;
    struct work user = {.flags = WORK_INSTANCE};

    if (is_flow || (drop->queue.kind == QUEUE_PORT && !force))
        user.ref = flow_find_user(drop->journal, &drop->queue);
    return !user.ref ||
           error_set(error, STATUS_USAGE, "%s: the instance %s %s; let it end, or terminate it%s",
                     name, label_of(drop->journal, &user, &drop->arena),
                     is_flow ? "is in a call of this flow" : "may yet send to this port",
                     is_flow ? "" : ", or give --force");
}

static bool check_idle(struct drop *drop, struct error *error)
{
    static const enum work_status claimed[] = {WORK_RUNNING, WORK_LEASED};

    for (size_t i = 0; i < COUNT_OF(claimed); i++)
        for (struct work work = {0};
             work_next_with(drop->journal, drop->queue.id, claimed[i], &work, &drop->arena);)
            if (!finding_is_abandoned(drop->journal, &work))
                return error_set(
                    error, STATUS_LATER,
                    "%s: cannot be dropped while some of its work is running or leased; "
                    "run `mbox-ctl%s pause %s`, and try again later",
                    drop->queue.name, journal_box_option(drop->journal), drop->queue.name);
    return true;
}

static bool check_empty(struct drop *drop, struct error *error)
{
    struct tally tally = tally_work(drop->journal, drop->queue.id);
    int64_t count = 0;

    for (enum work_status status = 0; status < WORK_STATUSES; status++)
        if (!work_has_ended(status))
            count += tally.messages[status] + tally.instances[status];
    return count == 0 ||
           error_set(error, STATUS_USAGE,
                     "%s: it has a backlog of %" PRId64
                     "; deliver that first, or give --force to drop the queue with it",
                     drop->queue.name, count);
}

/* From this commit on, nothing is routed to the queue, and none of its work starts. */
static bool close_doors(struct drop *drop, const struct change_request *request, const char *name,
                        bool force, struct error *error)
{
    journal_begin(drop->journal);
    bool ok = operate_find(drop->journal, name, &drop->queue, &drop->arena, error) &&
              check_unused(drop, error) && (force || check_empty(drop, error)) &&
              check_idle(drop, error);
    if (!ok || request->dry) {
        journal_rollback(drop->journal);
        return ok;
    }
    drop->queue.paused = true;
    queue_save(drop->journal, &drop->queue);
    history_add(drop->journal, EVENT_DROPPED, name, NULL, request->note);
    routes_replace(drop->journal, drop->queue.id, (struct routes){0});
    return journal_commit(drop->journal, error);
}

static bool reap_all(struct drop *drop, struct error *error)
{
    enum owner_state state;

    for (int64_t owner = 0; (owner = work_next_owner(drop->journal, drop->queue.id, owner));)
        if (!reap_and_wait(drop->journal, owner, &state, error))
            return false;
    return true;
}

/* Instances go first: ending one gives back the replies in its mail. */
static bool next_unsettled(struct drop *drop, bool instances, int64_t *after, struct work *work,
                           struct arena *arena)
{
    for (; instances && work_next(drop->journal, drop->queue.id, *after, work, arena);
         arena_reset(arena)) {
        *after = work->ref;
        if ((work->flags & WORK_INSTANCE) && !work_has_ended(work->status))
            return true;
    }
    for (enum work_status status = 0; !instances && status < WORK_STATUSES; status++) {
        work->ref = 0;
        if (!work_has_ended(status) &&
            work_next_with(drop->journal, drop->queue.id, status, work, arena))
            return true;
    }
    return false;
}

static void forget_port_lines(struct drop *drop)
{
    for (struct name line = {.space = NAME_PORT_LINE};
         name_next_key(drop->journal, &line, &drop->arena);)
        name_delete(drop->journal, &(struct name){NAME_PORT_LINE, line.key, .ref = drop->queue.id});
}

static bool was_adopted(struct drop *drop, int64_t ref)
{
    return log_last_time(drop->journal, ref_make(QUEUE_UNROUTED, ref_message(ref)),
                         EVENT_ADOPTED) != 0;
}

/*
 * Settles the leading messages of a row that all fare alike. Messages that the queue adopted and
 * never attempted were not meant for it alone, so they are given back. The others are discarded.
 */
static void give_up_messages(struct drop *drop, struct work *work)
{
    struct rerouting *rerouting = &drop->rerouting;
    bool untouched =
        work->attempts == 0 && !work->substitute && !work->waiter && !queue_is_tap(&drop->queue);
    bool adopted[CHUNK_MOST_MESSAGES] = {0};
    SCOPED_ARENA arena = {0};
    struct chunk chunk;
    int64_t index = 0, n = 1;

    if (untouched && work->n == 1) {
        adopted[0] = was_adopted(drop, work->ref);
    } else if (untouched && chunk_find(drop->journal, ref_message(work->ref), &chunk, &arena)) {
        index = ref_message(work->ref) - chunk.first;
        work_mark_known(drop->journal, ref_make(QUEUE_UNROUTED, chunk.first), chunk.n, adopted);
    }
    while (n < work->n && adopted[index + n] == adopted[index])
        n++;
    work_narrow(drop->journal, work, work->ref, n);
    if (adopted[index])
        rerouting_take(rerouting, work);
    else
        mend_close(drop->journal, work, buffer_span(&drop->signature));
}

/*
 * The replies in an instance's mail are part of the backlog that is given up, even one that a new
 * version had marked to be routed again.
 */
static bool give_up_instance(struct drop *drop, struct work *instance, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct work reply;

    for (struct mail mail = {.instance = instance->ref}; mail_next(drop->journal, &mail, &arena);
         arena_reset(&arena)) {
        if (mail.kind != MAIL_REPLY || !work_find(drop->journal, mail.ref, &reply, &arena) ||
            !(reply.flags & WORK_UNMATCHED))
            continue;
        reply.flags &= ~(unsigned)WORK_UNMATCHED;
        work_update(drop->journal, &reply);
    }
    return mend_terminate(drop->journal, instance, buffer_span(&drop->signature), error);
}

static bool commit(struct drop *drop, struct error *error)
{
    rerouting_flush(&drop->rerouting);
    return journal_commit(drop->journal, error);
}

static bool give_up_all(struct drop *drop, struct error *error)
{
    struct arena arena = {0};
    struct work work;
    int64_t after = 0, count = 0;
    bool ok = true;

    /*
     * Finish any change that is under way first, or the members of a batch that has been delivered
     * would be given up.
     */
    slices_finish(drop->journal, drop->queue.id, &drop->alerts);
    journal_begin(drop->journal);
    for (int instances = drop->queue.kind == QUEUE_FLOW; instances >= 0; instances--) {
        for (; ok && next_unsettled(drop, instances, &after, &work, &arena); arena_reset(&arena)) {
            struct work before = work;
            if (work.flags & WORK_INSTANCE)
                ok = give_up_instance(drop, &work, error);
            else
                give_up_messages(drop, &work);
            leftovers_add(&drop->leftovers, drop->journal, &before);
            if (ok && ++count % MOST_IN_ONE_COMMIT == 0 && (ok = commit(drop, error)))
                journal_begin(drop->journal);
        }
    }
    arena_release(&arena);
    if (!ok) {
        journal_rollback(drop->journal);
        return false;
    }
    forget_port_lines(drop);
    routes_replace(drop->journal, drop->queue.id, (struct routes){0});
    queue_drop(drop->journal, &drop->queue);
    return commit(drop, error);
}

bool operate_drop(struct change_request *request, const char *name, bool force, struct error *error)
{
    struct drop drop = {.journal = request->journal};

    drop.rerouting = (struct rerouting){{.journal = drop.journal}, &drop.alerts, .leaving = true};
    signature_add(&drop.signature, request->note);
    buffer_printf(&drop.signature, ", in dropping %s", name);
    bool ok = check_unneeded(&drop, name, force, error) &&
              close_doors(&drop, request, name, force, error) &&
              (request->dry || (reap_all(&drop, error) && give_up_all(&drop, error)));
    leftovers_end(&drop.leftovers, ok);
    if (ok)
        alerts_tell(&drop.alerts);
    if (ok && drop.rerouting.returned > 0)
        error_notice("%s: gave back %" PRId64 " of its backlog to wait for another subscriber, "
                     "since no other queue had had those messages",
                     name, drop.rerouting.returned);
    alerts_release(&drop.alerts);
    chunk_cache_release(&drop.rerouting.chunk_cache);
    buffer_release(&drop.signature);
    arena_release(&drop.arena);
    return ok;
}
