#include "repair/doubt.h"

#include "flow/run/visit.h"
#include "journal/log.h"
#include "script/script.h"

bool doubt_surrounds(const struct work *delivery)
{
    bool prepared = delivery->state.size > 0 && ref_queue(delivery->ref) >= QUEUE_FIRST_DECLARED &&
                    !(delivery->flags & (WORK_REPLY | WORK_UNMATCHED));

    return prepared || delivery->status == WORK_RUNNING ||
           (delivery->flags & (WORK_DOUBT | WORK_ORPHANED));
}

static bool flow_has_stopped_at(struct journal *journal, const struct work *work,
                                const struct record *record)
{
    struct visit visit;
    bool stopped = false;

    if (visit_begin(&visit, journal, work, &(struct error){0}))
        EACH_THREAD (thread, visit.instance->root)
            stopped |= thread->doubt == record->seq;
    visit_end(&visit);
    return stopped;
}

bool doubt_find_stop(struct journal *journal, const struct work *work, struct record *record,
                     struct arena *arena)
{
    bool script = ref_queue(work->ref) == QUEUE_SCRIPTS;

    if ((work->status != WORK_SUSPENDED && work->status != WORK_INTERRUPTED) ||
        (work->flags & WORK_SPENT))
        return false;
    for (record->seq = INT64_MAX; doubt_next(journal, work->ref, record, arena);)
        if (script ? script_has_stopped_at(journal, record)
                   : flow_has_stopped_at(journal, work, record))
            return true;
    return false;
}

int64_t doubt_since(struct journal *journal, const struct work *work)
{
    struct log_entry entry = {0};
    struct arena arena = {0};
    struct event event;
    int64_t since = work->since;

    for (; log_next(journal, work->ref, &entry, &arena); arena_reset(&arena))
        while (entry.events.size > 0 && event_unpack(&entry.events, &event))
            since = event.kind == EVENT_IN_DOUBT ? event.at : since;
    arena_release(&arena);
    return since;
}
