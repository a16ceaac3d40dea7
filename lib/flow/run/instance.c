#include "flow/run/instance.h"

#include "base/clock.h"
#include "base/memory.h"
#include "flow/run/execute.h"

#include <inttypes.h>
#include <stdlib.h>

struct instance *instance_new(struct engine *engine, const struct work *work,
                              const struct message *message)
{
    struct instance *instance = memory_new(sizeof *instance);
    struct message *own = &instance->message;
    struct span *const spans[] = {&own->type, &own->key, &own->shared_props, &own->own_props};

    instance->engine = engine;
    instance->work = *work;
    instance->work.state = instance->work.reason = instance->work.stderr_tail = (struct span){0};
    instance->work = work_copy(&instance->work, &instance->arena);
    *own = *message;
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        if (spans[i]->size > 0)
            *spans[i] = arena_copy(&instance->arena, *spans[i]);
    if (own->body.bytes)
        own->body.bytes =
            arena_text(&instance->arena, (struct span){own->body.bytes, (size_t)own->body.size});
    instance->counter = UNDO_FIRST_FREE;
    instance->last_change = &instance->changes;
    instance->ending = WORK_RUNNING;
    instance->wake = NEVER;
    return instance;
}

void instance_free(struct instance *instance)
{
    changes_drop(instance);
    if (instance->root)
        thread_free(instance->root);
    postings_drop(instance);
    cell_drop(instance->tail);
    cell_drop(instance->only);
    free(instance->remains.items);
    free(instance->mail);
    arena_release(&instance->mail_arena);
    arena_release(&instance->arena);
    free(instance);
}

void instance_begin(struct instance *instance, struct program *program)
{
    struct thread *thread = instance->root = thread_new(instance, NULL);
    struct buffer *detail = &instance->engine->bytes;

    instance->work.flags |= WORK_INSTANCE;
    instance->work.version = program->version;
    instance->moved = true;
    thread_push(thread, FRAME_FLOW, NULL)->scope = UNDO_OUTSIDE;
    thread_own(thread, variables_new(program, cell_of_stored(instance->message.id)));
    thread_go(thread, program->flow->root);
    detail->size = 0;
    buffer_add(detail, SPAN("version "));
    buffer_add_number(detail, program->version);
    thread_event(thread, EVENT_STARTED, buffer_span(detail));
}

int64_t instance_count(struct instance *instance)
{
    return ++instance->counter;
}

int64_t instance_point(struct instance *instance)
{
    instance->point += instance->moved;
    instance->moved = false;
    instance->progressed = true;
    return instance->point;
}

void instance_tell(struct instance *instance, struct span text)
{
    alerts_add(&instance->engine->loop->alerts, 0, "%s/%" PRId64 ": %.*s", instance->consumer->name,
               instance->message.id, SPAN_ARGS(text));
}

int64_t instance_message_id(const struct instance *instance, int64_t message)
{
    return message < 0 ? parcel_id(instance->engine->loop->parcel, -1 - message) : message;
}

int64_t instance_hops(const struct instance *instance)
{
    int64_t hops = instance->message.hops;

    return instance->rested ? hops & HOPS_FROM_NOTICE : hops + 1;
}

void instance_end(struct instance *instance, enum work_status status, struct span reason)
{
    static const enum event_kind events[] = {[WORK_SUSPENDED] = EVENT_SUSPENDED,
                                             [WORK_COMPLETED] = EVENT_COMPLETED,
                                             [WORK_COMPENSATED] = EVENT_COMPENSATED,
                                             [WORK_TERMINATED] = EVENT_TERMINATED};

    instance->ending = status;
    instance->completed |= status == WORK_COMPLETED;
    instance->work.reason = reason.size ? arena_copy(&instance->arena, reason) : reason;
    thread_event(instance->root, events[status], reason)->point = instance_point(instance);
    if (status == WORK_TERMINATED && instance->consumer)
        instance_tell(instance, span_of(arena_printf(&instance->engine->scratch, "terminated: %.*s",
                                                     SPAN_ARGS(reason))));
    if (status == WORK_SUSPENDED && !(instance->work.flags & WORK_SPENT))
        return;
    thread_free(instance->root);
    instance->root = NULL;
}
