#include "undo/halt.h"

#include <poll.h>

#include "base/clock.h"
#include "base/pack.h"
#include "journal/name.h"
#include "journal/owner.h"
#include "journal/queue.h"
#include "undo/instance_type.h"
#include "undo/pause.h"

#define REQUESTS SPAN("halt")
#define LONGEST_WAIT MINUTE

enum { LOOK_AGAIN = 20 };

bool halt_next(struct journal *journal, int64_t queue, struct halt_request *request)
{
    struct name name = {NAME_HALT, REQUESTS, .ref = MAX(request->ref, ref_make(queue, 0))};
    SCOPED_ARENA arena = {0};

    if (!name_next(journal, &name, &arena) || ref_queue(name.ref) != queue)
        return false;
    struct unpacker from = {.rest = name.data};
    int64_t kind = unpack_number(&from);
    if (kind < 0 || kind >= HALT_KINDS) {
        journal_damaged(journal, "a request to halt");
        return false;
    }
    *request = (struct halt_request){name.ref, (enum halt_kind)kind, unpack_number(&from)};
    return true;
}

static bool find(struct journal *journal, int64_t ref, struct halt_request *request)
{
    request->ref = ref - 1;
    return halt_next(journal, ref_queue(ref), request) && request->ref == ref;
}

enum halt_kind halt_of_run(struct journal *journal, int64_t ref, int64_t owner)
{
    struct halt_request request;

    return find(journal, ref, &request) && request.owner == owner ? request.kind : HALT_CANCELLED;
}

void halt_forget(struct journal *journal, int64_t ref)
{
    name_delete(journal, &(struct name){NAME_HALT, REQUESTS, .ref = ref});
}

static void post(struct journal *journal, const struct work *work, enum halt_kind kind)
{
    SCOPED_BUFFER data = {0};
    SCOPED_ARENA arena = {0};
    struct queue queue;

    pack_number(&data, kind);
    pack_number(&data, work->owner);
    name_put(journal, &(struct name){NAME_HALT, REQUESTS, work->ref, .data = buffer_span(&data)});
    /*
     * Save the queue to mark it as changed. Runners look for requests only when a queue has
     * changed, so that an ordinary turn pays nothing for them.
     */
    if (queue_get(journal, ref_queue(work->ref), &queue, &arena) && queue.kind == QUEUE_FLOW)
        queue_save(journal, &queue);
}

void halt_rest(struct journal *journal, struct work *work)
{
    work->reason = SPAN("mbox-ctl unpause, since it is paused");
    work->cause = CAUSE_OTHER;
    work_set(journal, work, WORK_WAITING, NEVER);
}

void halt_ask(struct journal *journal, struct work *work, enum halt_kind kind)
{
    if (kind == HALT_CANCELLED || work_has_ended(work->status))
        pause_note_forget(journal, work->ref);
    if (work->status == WORK_RUNNING) {
        post(journal, work, kind);
        return;
    }
    halt_forget(journal, work->ref);
    if (ref_queue(work->ref) == QUEUE_SCRIPTS)
        return;
    if (kind != HALT_CANCELLED && !work_has_ended(work->status)) {
        work->flags |= WORK_PAUSED;
        if (work_is_pending(work->status))
            halt_rest(journal, work);
    } else if (work->flags & WORK_PAUSED) {
        work->flags &= ~(unsigned)WORK_PAUSED;
        /* Its next runner works out anew what it waits for, and until when. */
        if (work_is_pending(work->status)) {
            work->reason = (struct span){0};
            work_set(journal, work, WORK_READY, 0);
        }
    }
    work_update(journal, work);
}

bool halt_is_asked(struct journal *journal, const struct work *work)
{
    struct halt_request request;

    if (ref_queue(work->ref) == QUEUE_SCRIPTS)
        return halt_of_run(journal, work->ref, work->owner) != HALT_CANCELLED;
    return find(journal, work->ref, &request) ? request.kind != HALT_CANCELLED
                                              : (work->flags & WORK_PAUSED) != 0;
}

static bool ask(struct journal *journal, int64_t ref, enum halt_kind kind,
                enum pause_purpose purpose, bool *paused, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct work work;

    journal_begin(journal);
    if (work_find(journal, ref, &work, &arena)) {
        *paused |= !halt_is_asked(journal, &work);
        pause_note_put(journal, ref, purpose);
        halt_ask(journal, &work, kind);
    }
    return journal_commit(journal, error);
}

bool halt_await(struct journal *journal, int64_t ref, enum pause_purpose purpose, bool *paused,
                struct error *error)
{
    int64_t grace = purpose == PAUSE_TO_TERMINATE ? 0 : ATTEMPT_GRACE;
    int64_t stop_at = clock_steady() + grace, owner = 0;
    enum halt_kind asked = HALT_CANCELLED;
    SCOPED_ARENA arena = {0};
    struct work work;

    *paused = false;
    if (!owner_enrol(journal, error))
        return false;
    for (; work_find(journal, ref, &work, &arena) && (work.flags & WORK_INSTANCE) &&
           (work.status == WORK_RUNNING || find(journal, ref, &(struct halt_request){0}));
         arena_reset(&arena)) {
        enum halt_kind kind = clock_steady() < stop_at ? HALT_AFTER_STEP : HALT_AT_ONCE;
        bool ok = true;

        /*
         * If a request is there but the instance is not running, its owner died without obeying.
         * Asking again carries the request out.
         */
        if (work.status != WORK_RUNNING) {
            ok = ask(journal, ref, kind, purpose, paused, error);
        } else if (!owner_lives(journal, work.owner)) {
            ok = work_reap(journal, ref, error);
        } else if (kind != asked || work.owner != owner) {
            ok = ask(journal, ref, kind, purpose, paused, error);
            asked = kind;
            owner = work.owner;
        } else if (clock_steady() > stop_at + LONGEST_WAIT) {
            ok = work_refuse(journal, &work, error, STATUS_LATER,
                             "the process that runs it has not stopped it yet; try again later");
        } else {
            poll(NULL, 0, LOOK_AGAIN);
        }
        if (!ok)
            return false;
    }
    return journal_check(journal, error);
}

bool halt_release(struct journal *journal, int64_t ref, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct work work;

    journal_begin(journal);
    if (work_find(journal, ref, &work, &arena))
        halt_ask(journal, &work, HALT_CANCELLED);
    return journal_commit(journal, error);
}
