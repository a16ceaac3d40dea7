#include "flow/run/change.h"

#include "flow/run/execute.h"
#include "publish/reroute.h"

struct change *change_add(struct instance *instance, enum change_kind kind)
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

static int64_t delivery_of(const struct instance *instance, const struct send *send)
{
    return ref_make(send->queue, instance_message_id(instance, send->message));
}

static void apply(struct instance *instance, struct change *change, struct buffer *events)
{
    struct journal *journal = instance->engine->journal;

    switch (change->kind) {
    case CHANGE_EVENT:
        change->event.message = instance_message_id(instance, change->event.message);
        event_pack(events, &change->event);
        break;
    case CHANGE_RECORD:
        record_insert(journal, &change->record);
        break;
    case CHANGE_UNRECORD:
        record_delete(journal, &change->record);
        break;
    case CHANGE_STASH:
        stash_put(journal, instance->work.ref, change->stash.seq, change->stash.bytes);
        cell_drop(change->stash.cell);
        break;
    case CHANGE_END_WAIT:
        wait_end(journal, &change->wait);
        break;
    case CHANGE_TAKE_MAIL:
    case CHANGE_RETURN_MAIL:
        mail_remove(journal, &change->mail, change->kind == CHANGE_TAKE_MAIL);
        break;
    case CHANGE_RELEASE:
        reroute_release(journal, delivery_of(instance, &change->send), instance->work.ref);
        engine_serve_port(instance->engine, change->send.queue);
        break;
    case CHANGE_VOUCH:
        log_event(journal, delivery_of(instance, &change->send), 1, EVENT_DELIVERED,
                  SPAN("a person says so"));
        break;
    case CHANGE_NOTE_CALL:
        program_note_call(journal, change->version);
        break;
    case CHANGE_NOTE_SEND:
        delivered_store(instance, change->scope, delivery_of(instance, &change->send));
        break;
    }
}

void changes_apply(struct instance *instance)
{
    struct buffer *events = &instance->engine->more_bytes;

    events->size = 0;
    for (struct change *change = instance->changes; change; change = change->next)
        apply(instance, change, events);
    if (events->size > 0)
        log_add(instance->engine->journal, instance->work.ref, 1, buffer_span(events));
    instance->changes = NULL;
    instance->last_change = &instance->changes;
    instance->change_count = 0;
    instance->records_changed = false;
}

void changes_drop(struct instance *instance)
{
    for (const struct change *change = instance->changes; change; change = change->next)
        if (change->kind == CHANGE_STASH)
            cell_drop(change->stash.cell);
}
