/* Which scope made which delivery, so that its compensation can ask what became of them. */
#include "flow/run/execute.h"

#include "journal/name.h"

void delivered_track(struct thread *thread, struct send send)
{
    struct climb climb = {thread, thread->depth};

    for (const struct frame *frame; (frame = climb_out(&climb));) {
        if (frame->kind != FRAME_SCOPE || !frame->statement->compensation)
            continue;
        struct change *change = change_add(thread->instance, CHANGE_NOTE_SEND);
        change->send = send;
        change->scope = frame->scope;
    }
}

static struct span sends_key(struct buffer *key, int64_t ref, int64_t scope)
{
    pack_number(key, ref);
    pack_number(key, scope);
    return buffer_span(key);
}

void delivered_store(struct instance *instance, int64_t scope, int64_t delivery)
{
    struct buffer key = {0};

    name_put(
        instance->engine->journal,
        &(struct name){NAME_SENT, sends_key(&key, instance->work.ref, scope), .ref = delivery});
    buffer_release(&key);
}

static bool was_delivered(struct journal *journal, int64_t ref, struct arena *arena)
{
    struct event event;

    for (struct log_entry entry = {0}; log_next(journal, ref, &entry, arena);)
        while (entry.events.size > 0 && event_unpack(&entry.events, &event))
            if (event.kind == EVENT_DELIVERED)
                return true;
    return false;
}

bool delivered_to(void *context, struct span port)
{
    struct thread *thread = context;
    struct engine *engine = thread->instance->engine;
    struct arena *arena = &engine->scratch;
    const struct frame *undo = thread_find(thread, FRAME_UNDO);
    struct buffer key = {0};
    struct name name = {.space = NAME_SENT};
    struct queue queue;
    bool delivered = false;

    if (!undo || !queue_find(engine->journal, arena_text(arena, port), &queue, arena))
        return false;
    name.key = sends_key(&key, thread->instance->work.ref, undo->record_scope);
    name.ref = ref_make(queue.id, 0);
    while (!delivered && name_next(engine->journal, &name, arena) &&
           ref_queue(name.ref) == queue.id)
        delivered = was_delivered(engine->journal, name.ref, arena);
    buffer_release(&key);
    return delivered;
}
