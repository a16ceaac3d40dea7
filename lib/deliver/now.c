#include "deliver/now.h"

#include "base/memory.h"
#include "deliver/delivery.h"
#include "journal/label.h"
#include "journal/log.h"
#include "loop/ranges.h"
#include "publish/settle.h"

#include <stdlib.h>

struct errand {
    struct journal *journal;
    int64_t port;
    struct ranges open; /* the messages whose outcome is not yet known, from `next` on */
    size_t next;
    int64_t nacked;
};

/* An input's notice is in the same parcel as its messages, but is not addressed to the port. */
static bool add_message(void *context, const struct stored *stored)
{
    struct errand *errand = context;
    struct arena arena = {0};

    if (!span_is(stored->type, "sagabox.input") ||
        work_find(errand->journal, ref_make(errand->port, stored->id), &(struct work){0}, &arena))
        ranges_add(&errand->open, stored->id);
    arena_release(&arena);
    return true;
}

static bool answers_for(const struct loop *loop, int64_t id)
{
    const struct errand *errand = loop->context;

    for (size_t i = errand->next; i < errand->open.count; i++)
        if (id >= errand->open.items[i].first && id < errand->open.items[i].end)
            return true;
    return false;
}

/* That a delivery has no work left does not mean that it arrived: the trail tells. */
static bool has_arrived(struct journal *journal, int64_t ref, struct span *reason,
                        struct arena *arena)
{
    struct event event;

    *reason = SPAN("it did not go to this port, or was discarded");
    for (struct log_entry entry = {0}; log_next(journal, ref, &entry, arena);)
        while (entry.events.size > 0 && event_unpack(&entry.events, &event)) {
            if (event.kind == EVENT_DELIVERED || event.kind == EVENT_SKIPPED)
                return true;
            if (event.kind == EVENT_NACKED)
                *reason = event.detail;
        }
    return false;
}

/* False while its outcome is open. */
static bool conclude(struct loop *loop, int64_t ref, struct arena *arena)
{
    struct errand *errand = loop->context;
    struct work work;
    bool unsettled = work_find(loop->journal, ref, &work, arena);

    if (unsettled && work.status != WORK_SUSPENDED)
        return false;
    if (!unsettled && has_arrived(loop->journal, ref, &work.reason, arena))
        return true;
    /* One in doubt stays, for a person to find out. */
    if (unsettled && !(work.flags & WORK_DOUBT)) {
        work_narrow(loop->journal, &work, ref, 1);
        settle_nacked(loop->journal, &work);
    }
    alerts_add(&loop->alerts, 0, "%s: not acknowledged: %.*s",
               label_of(loop->journal, &(struct work){.ref = ref}, arena), SPAN_ARGS(work.reason));
    errand->nacked++;
    return true;
}

static bool is_done(struct loop *loop)
{
    struct errand *errand = loop->context;
    struct arena arena = {0};

    for (; errand->next < errand->open.count; arena_reset(&arena)) {
        struct range *range = &errand->open.items[errand->next];
        if (!conclude(loop, ref_make(errand->port, range->first), &arena))
            break;
        errand->next += ++range->first == range->end;
    }
    arena_release(&arena);
    return errand->next == errand->open.count;
}

bool deliver_now(struct journal *journal, const char *port, struct parcel *parcel, int64_t *nacked,
                 struct error *error)
{
    struct delivery_options options = {.jobs = 1, .most = UNSET, .answers_for = answers_for};
    struct errand errand = {.journal = journal};
    struct loop loop = {
        .journal = journal, .mode = {.wait = true}, .is_done = is_done, .context = &errand};
    struct arena arena = {0};
    struct queue queue = {0};

    bool found = queue_find(journal, port, &queue, &arena), ok = journal_check(journal, error);
    errand.port = queue.id;
    parcel_visit(parcel, add_message, &errand);
    if (found) {
        delivery_add(&loop, &queue, &options);
        ok = loop_run(&loop, error);
    }
    arena_release(&arena);
    free(errand.open.items);
    *nacked += errand.nacked;
    if (ok && errand.next < errand.open.count)
        return error_set(error, loop.status ? loop.status : STATUS_LATER,
                         "%s: the message is in the box, but could not be delivered now; "
                         "mbox-send will go on with it",
                         port);
    return ok;
}
