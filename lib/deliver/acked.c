#include <stdlib.h>

#include "deliver/delivery.h"
#include "journal/log.h"

/*
 * Notes a published message as one whose outcome is awaited. An input's notice (sagabox.input) is
 * in the same parcel as its messages, so it is skipped unless the port has work for it.
 */
static bool add_message(void *context, const struct stored *stored)
{
    const struct loop *loop = context;
    struct acked *acked = loop->context;
    SCOPED_ARENA arena = {0};

    if (!span_is(stored->type, "sagabox.input") ||
        work_find(loop->journal, ref_make(acked->port, stored->id), &(struct work){0}, &arena))
        ranges_add(&acked->open, stored->id);
    return true;
}

static bool answers_for(const struct loop *loop, int64_t id)
{
    const struct acked *acked = loop->context;

    for (size_t i = acked->next; i < acked->open.count; i++)
        if (id >= acked->open.items[i].first && id < acked->open.items[i].end)
            return true;
    return false;
}

/*
 * A delivery with no work left may still not have arrived, so this reads its trail to find out. If
 * it did not arrive, *reason says why.
 */
static bool has_arrived(struct journal *journal, int64_t ref, struct span *reason,
                        struct arena *arena)
{
    struct event event;

    *reason = SPAN("it did not go to this port, or was discarded");
    for (struct log_entry entry = {0}; log_next(journal, ref, &entry, arena);)
        while (entry.events.size > 0 && event_unpack(&entry.events, &event)) {
            if (event.kind == EVENT_DELIVERED || event.kind == EVENT_SKIPPED)
                return true;
            if (event.kind == EVENT_EXPIRED)
                *reason = SPAN("it expired");
            if (event.kind == EVENT_NACKED)
                *reason = event.detail;
        }
    return false;
}

/* Deals with the outcome of one delivery. Returns false if the delivery has no outcome yet. */
static bool conclude(struct loop *loop, int64_t ref, struct arena *arena)
{
    const struct acked *acked = loop->context;
    struct work work;
    bool unsettled = work_find(loop->journal, ref, &work, arena);

    if (unsettled && work.status != WORK_SUSPENDED)
        return false;
    if (!unsettled && has_arrived(loop->journal, ref, &work.reason, arena))
        return true;
    /* A delivery in doubt stays suspended, so that a person can find out whether it arrived. */
    if (unsettled && !(work.flags & WORK_DOUBT) && !acked->suspends) {
        work_narrow(loop->journal, &work, ref, 1);
        settle_nacked(loop->journal, &work);
    }
    alerts_add(&loop->alerts, 0, "%s: not acknowledged: %.*s",
               label_of(loop->journal, &(struct work){.ref = ref}, arena), SPAN_ARGS(work.reason));
    loop_fail(loop, STATUS_ATTENTION);
    return true;
}

static bool is_done(struct loop *loop)
{
    struct acked *acked = loop->context;
    SCOPED_ARENA arena = {0};

    for (; acked->next < acked->open.count; arena_reset(&arena)) {
        struct range *range = &acked->open.items[acked->next];
        if (!conclude(loop, ref_make(acked->port, range->first), &arena))
            break;
        acked->next += ++range->first == range->end;
    }
    if (acked->next < acked->open.count)
        return false;
    acked->next = acked->open.count = 0;
    return true;
}

static void published(struct loop *loop, struct parcel *parcel)
{
    parcel_visit(parcel, add_message, loop);
}

void acked_join(struct acked *acked, struct loop *loop)
{
    struct delivery_options options = {
        .jobs = 1, .most = UNSET, .answers_for = acked->suspends ? NULL : answers_for};
    SCOPED_ARENA arena = {0};
    struct queue queue;

    loop->mode.wait = true;
    loop->is_done = is_done;
    loop->published = published;
    loop->context = acked;
    loop->woken = acked->open.count > 0; /* left open by a run that lost its connection */
    if (queue_find(loop->journal, acked->name, &queue, &arena)) {
        acked->port = queue.id;
        delivery_add(loop, &queue, &options);
    }
}

bool acked_finish(struct acked *acked, const struct loop *loop, struct error *error)
{
    free(acked->open.items);
    return acked->next == acked->open.count ||
           error_set(error, loop->status ? loop->status : STATUS_LATER,
                     "%s: the message is in the box, but could not be delivered now; "
                     "mbox-send will go on with it",
                     acked->name);
}
