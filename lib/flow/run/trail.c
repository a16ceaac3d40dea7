/*
 * Entries of the trail that instances share.
 *
 * Instances that begin together mostly go on to take the same steps in the same turns. One entry
 * then tells of all of them, as it does of a run of deliveries.
 *
 * A trail is read in the order of each entry's first ref. To keep that order, an instance never
 * joins an entry that begins at an earlier ref than its previous entry did. So instances that have
 * parted stay apart.
 */
#include "flow/run/instance.h"

struct run {
    int64_t ref;
    int64_t n;
    struct buffer events;
};

/* Packs an instance's new events. Returns false if it has none, or has one that is not routine. */
static bool pack_routine_events(const struct instance *instance, struct buffer *to)
{
    to->size = 0;
    for (const struct change *change = instance->changes.first; change; change = change->next) {
        if (change->kind != CHANGE_EVENT)
            continue;
        if (!event_is_routine(change->event.kind))
            return false;
        event_pack(to, &change->event);
    }
    return to->size > 0;
}

static bool may_join(const struct run *run, const struct instance *instance, struct span events)
{
    return instance->work.ref == run->ref + run->n && instance->trail_from <= run->ref &&
           span_equal(events, buffer_span(&run->events));
}

static void store_run(struct journal *journal, const struct run *run)
{
    if (run->n > 0)
        log_add(journal, run->ref, run->n, buffer_span(&run->events));
}

void trail_store_routine(struct engine *engine, struct instance *const *instances, size_t count)
{
    struct buffer *events = &engine->more_bytes;
    struct run run = {0};

    for (size_t i = 0; i < count; i++) {
        struct instance *instance = instances[i];
        if (!pack_routine_events(instance, events))
            continue;
        if (!may_join(&run, instance, buffer_span(events))) {
            store_run(engine->journal, &run);
            run.ref = instance->work.ref;
            run.n = 0;
            run.events.size = 0;
            buffer_add(&run.events, buffer_span(events));
        }
        run.n++;
        instance->trail_from = run.ref;
        instance->changes.events_are_stored = true;
    }
    store_run(engine->journal, &run);
    buffer_release(&run.events);
}
