/* Instances, of flows and of scripts. */
#include "report/listing.h"

#include "journal/chunk_cache.h"
#include "journal/label.h"
#include "report/table.h"

struct roll {
    const struct listing *listing;
    struct table table;
    struct chunk_cache chunk_cache;
    struct arena arena;
};

static void add_instance(struct roll *roll, const struct queue *queue, const struct work *work)
{
    const struct listing *listing = roll->listing;
    bool waits = work->status == WORK_WAITING || work->status == WORK_RETRYING;
    bool script = queue->id == QUEUE_SCRIPTS, narrowed = listing->where || listing->types.count;
    int64_t id = ref_message(work->ref);
    const struct cell none = {0};

    if (!(work->flags & WORK_INSTANCE))
        return;
    enum state state = state_of_instance(listing->journal, work);
    if ((listing->state != STATES && state != listing->state) ||
        (narrowed &&
         !listing_takes(listing, chunk_cache_get(&roll->chunk_cache, id), &roll->arena)))
        return;
    table_add(&roll->table,
              (struct cell[]){cell_text(span_of(label_of(listing->journal, work, &roll->arena))),
                              script ? none : cell_text(span_of(queue->name)),
                              script ? none : cell_number(work->version),
                              cell_word(state_name(state), state_tone(state)),
                              waits ? none : cell_optional(work->reason),
                              script ? none : cell_number(id), cell_age(work->since),
                              waits ? cell_optional(work->reason) : none,
                              waits ? cell_age(work->due) : none,
                              cell_count(work->undone, TONE_WARNING), cell_text(work->reason)});
}

/* Most instances are at rest, and the index finds or passes over those without reading them. */
static bool may_have(enum state state, enum work_status status)
{
    static const enum work_status at_rest[STATES] = {[STATE_COMPLETED] = WORK_COMPLETED,
                                                     [STATE_COMPENSATED] = WORK_COMPENSATED,
                                                     [STATE_TERMINATED] = WORK_TERMINATED};

    if (status == WORK_WAITING)
        return state == STATE_WAITING;
    return state >= STATE_COMPLETED ? status == at_rest[state] : !work_has_ended(status);
}

static void add_queue(struct roll *roll, const struct queue *queue)
{
    const struct listing *listing = roll->listing;
    struct arena *arena = &roll->arena;
    struct work work = {0};

    for (; listing->state == STATES && !listing->screen->failure &&
           work_next(listing->journal, queue->id, work.ref, &work, arena);
         arena_reset(arena))
        add_instance(roll, queue, &work);
    for (enum work_status status = 0; listing->state != STATES && status <= WORK_TERMINATED;
         status++)
        for (work.ref = 0; may_have(listing->state, status) && !listing->screen->failure &&
                           work_next_with(listing->journal, queue->id, status, &work, arena);
             arena_reset(arena))
            add_instance(roll, queue, &work);
}

void listing_instances(const struct listing *listing)
{
    static const struct column columns[] = {{"id", "INSTANCE", FIT_KEEP},
                                            {"flow", NULL, FIT_KEEP},
                                            {"version", "VERSION", FIT_KEEP},
                                            {"state", "STATE", FIT_KEEP},
                                            {"reason", NULL, FIT_KEEP},
                                            {"message", NULL, FIT_KEEP},
                                            {"since", "SINCE", FIT_KEEP},
                                            {"waiting_for", NULL, FIT_KEEP},
                                            {"deadline", "DEADLINE", FIT_KEEP},
                                            {"undone", "UNDONE", FIT_KEEP},
                                            {NULL, "WHY", FIT_CUT},
                                            {0}};
    struct roll roll = {listing, .table = {.screen = listing->screen, .columns = columns},
                        .chunk_cache = {listing->journal, .loads = listing->where}};
    struct arena arena = {0};
    struct queue queue = {0};

    for (; queue_next(listing->journal, &queue, &arena); arena_reset(&arena))
        if (listing->queue ? queue.id == listing->queue
                           : queue.id >= QUEUE_SCRIPTS && queue.kind >= QUEUE_FLOW)
            add_queue(&roll, &queue);
    table_end(&roll.table);
    chunk_cache_release(&roll.chunk_cache);
    arena_release(&roll.arena);
    arena_release(&arena);
}
