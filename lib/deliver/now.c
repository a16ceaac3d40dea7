#include "deliver/now.h"

#include "deliver/delivery.h"
#include "journal/log.h"

struct errand {
    int64_t ref; /* the first that is not known to be settled */
    int64_t end;
    int64_t nacked;
};

/* The caller will act on the NACK, so nobody may resume the message afterwards. */
static void close_nacked(struct journal *journal, struct errand *errand, struct work *work)
{
    work_narrow(journal, work, errand->ref, 1);
    work_delete(journal, work);
    log_event(journal, work->ref, 1, EVENT_NACKED, work->reason);
    errand->nacked++;
}

static bool is_done(struct loop *loop)
{
    struct errand *errand = loop->context;
    struct arena arena = {0};
    struct work work;

    for (; errand->ref < errand->end; errand->ref++, arena_reset(&arena)) {
        if (!work_find(loop->journal, errand->ref, &work, &arena))
            continue;
        if (work.status != WORK_SUSPENDED)
            break;
        /* One in doubt stays, for a person to find out. */
        if (work.flags & WORK_DOUBT)
            errand->nacked++;
        else
            close_nacked(loop->journal, errand, &work);
    }
    arena_release(&arena);
    return errand->ref == errand->end;
}

bool deliver_now(struct journal *journal, const char *port, int64_t first, int64_t count,
                 int64_t *nacked, struct error *error)
{
    struct arena arena = {0};
    struct queue queue = {0};
    bool found = queue_find(journal, port, &queue, &arena);
    struct errand errand = {ref_make(queue.id, first), ref_make(queue.id, first + count), 0};
    struct loop loop = {
        .journal = journal, .mode = {.wait = true}, .is_done = is_done, .context = &errand};
    bool ok = journal_check(journal, error);

    if (found) {
        delivery_add_lane(&loop, &queue, &(struct delivery_options){.jobs = 1, .most = UNSET});
        ok = loop_run(&loop, error);
    }
    arena_release(&arena);
    *nacked += errand.nacked;
    if (ok && errand.ref < errand.end)
        return error_set(error, STATUS_LATER,
                         "%s: the message is in the box, but could not be delivered now; "
                         "mbox-send will go on with it",
                         port);
    return ok;
}
