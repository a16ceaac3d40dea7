#include "flow/instance.h"

#include "base/clock.h"
#include "base/memory.h"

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
    for (const struct change *change = instance->changes; change; change = change->next)
        if (change->kind == CHANGE_STASH)
            cell_drop(change->stash.cell);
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

struct change *instance_change(struct instance *instance, enum change_kind kind)
{
    struct change *change = arena_take(&instance->engine->pending, sizeof *change);

    change->kind = kind;
    change->next = NULL;
    *instance->last_change = change;
    instance->last_change = &change->next;
    instance->change_count++;
    instance->records_changed |= kind == CHANGE_RECORD || kind == CHANGE_UNRECORD;
    return change;
}

int64_t instance_point(struct instance *instance)
{
    instance->point += instance->moved;
    instance->moved = false;
    instance->progressed = true;
    return instance->point;
}

struct event *thread_event(struct thread *thread, enum event_kind kind, struct span detail)
{
    struct engine *engine = thread->instance->engine;
    struct event *event = &instance_change(thread->instance, CHANGE_EVENT)->event;

    *event =
        (struct event){.kind = kind,
                       .at = engine->now,
                       .scope = arena_copy(&engine->pending, span_of(thread_scope_name(thread))),
                       .detail = detail.size ? arena_copy(&engine->pending, detail) : detail};
    return event;
}

struct event *thread_eventf(struct thread *thread, enum event_kind kind, const char *format, ...)
{
    struct buffer detail = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&detail, format, arguments);
    va_end(arguments);
    struct event *event = thread_event(thread, kind, buffer_span(&detail));
    buffer_release(&detail);
    return event;
}

void instance_tell(struct instance *instance, struct span text)
{
    alerts_add(&instance->engine->loop->alerts, 0, "%s/%" PRId64 ": %.*s", instance->lane->name,
               instance->message.id, SPAN_ARGS(text));
}

void engine_release(struct engine *engine)
{
    programs_release(&engine->programs);
    arena_release(&engine->scratch);
    arena_release(&engine->pending);
    buffer_release(&engine->bytes);
    buffer_release(&engine->more_bytes);
}
