/* What an instance sends, publishes and starts, and what becomes of its sends. */
#include <stdlib.h>

#include "flow/run/execute.h"
#include "journal/name.h"
#include "value/json.h"
#include "value/trace.h"

static void delivered_track(struct thread *thread, struct send send)
{
    struct climb climb = {thread, thread->depth};

    for (const struct thread_frame *frame; (frame = climb_out(&climb));) {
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
    SCOPED_BUFFER key = {0};

    name_put(
        instance->engine->journal,
        &(struct name){NAME_SENT, sends_key(&key, instance->work.ref, scope), .ref = delivery});
}

bool delivered_to(void *context, struct span port)
{
    struct thread *thread = context;
    struct engine *engine = thread->instance->engine;
    struct arena *arena = &engine->scratch;
    const struct thread_frame *undo = thread_find(thread, FRAME_UNDO);
    SCOPED_BUFFER key = {0};
    struct name name = {.space = NAME_SENT};
    struct queue queue;
    bool delivered = false;

    if (!undo || !queue_find_last(engine->journal, port, &queue, arena))
        return false;
    name.key = sends_key(&key, thread->instance->work.ref, undo->record_scope);
    name.ref = ref_make(queue.id, 0);
    while (!delivered && name_next(engine->journal, &name, arena) &&
           ref_queue(name.ref) == queue.id)
        delivered = log_last_time(engine->journal, name.ref, EVENT_DELIVERED) != 0;
    return delivered;
}

void outgoing_release(const struct outgoing *item)
{
    datum_drop(item->to);
    datum_drop(item->type);
    datum_drop(item->body);
    datum_drop(item->with);
}

void outgoing_drop(struct instance *instance)
{
    for (size_t i = 0; i < instance->outgoing_count; i++)
        outgoing_release(&instance->outgoing[i]);
    free(instance->outgoing);
    instance->outgoing = NULL;
    instance->outgoing_count = 0;
}

/* Keeps track of a send, for the thread if it is to wait for it, and for delivered(). */
static void track(struct thread *thread, const struct outgoing *item, struct span port,
                  int64_t message)
{
    struct engine *engine = thread->instance->engine;
    bool noted = thread->variables->program->asks_delivered;
    struct queue queue = {0};

    if (item->kind != OUTGOING_ACKED && !noted)
        return;
    if (!queue_find_last(engine->journal, port, &queue, &engine->scratch))
        journal_damaged(engine->journal, "a flow's port");
    if (item->kind == OUTGOING_ACKED)
        *APPEND(thread->sends.items, thread->sends.count) = (struct send){queue.id, message};
    if (noted)
        delivered_track(thread, (struct send){queue.id, message});
}

/* A message that is passed on keeps its properties, under those that `with` gives. */
static struct span props_of(struct instance *instance, struct value body, struct datum *with)
{
    struct buffer *own = &instance->engine->more_bytes, *both = &instance->engine->bytes;
    struct span given = with ? datum_value(instance, with).text : (struct span){0};

    if (body.kind != VALUE_MESSAGE || !body.message->id)
        return given;
    own->size = both->size = 0;
    message_add_props(body.message, own);
    if (!with)
        return own->size > 2 ? buffer_span(own) : given;
    message_add_props(&(struct message){.shared_props = buffer_span(own), .own_props = given},
                      both);
    return buffer_span(both);
}

/* Puts in the trail what a step has published, from an index of the parcel on. */
static void note_staged(struct thread *thread, int64_t index)
{
    enum { MOST_NOTED = 100 };
    int64_t end = parcel_count(thread->instance->engine->loop->parcel);

    for (end = MIN(end, index + MOST_NOTED); index < end; index++)
        thread_event(thread, EVENT_PUBLISHED, SPAN("by a step"))->message = -1 - index;
}

static void publish(struct thread *thread, const struct outgoing *item, int64_t point)
{
    struct instance *instance = thread->instance;
    struct engine *engine = instance->engine;
    struct parcel *parcel = engine->loop->parcel;
    struct value body = datum_value(instance, item->body);
    struct span to = datum_value(instance, item->to).text;
    struct new_message draft = {.port = item->kind == OUTGOING_PUBLISH ? (struct span){0} : to,
                                .held = item->kind == OUTGOING_ACKED};
    int64_t message = -1 - parcel_count(parcel);
    struct error error;
    bool ok;

    if (item->kind == OUTGOING_STAGED) {
        ok = parcel_import(parcel, &(struct body){(int64_t)body.text.size, .bytes = body.text.data},
                           instance->work.ref, instance_hops(instance), &error);
    } else {
        draft.message = (struct message){.type = datum_value(instance, item->type).text,
                                         .own_props = props_of(instance, body, item->with),
                                         .cause = instance->work.ref,
                                         .hops = instance_hops(instance)};
        draft.message.own_props =
            trace_inherit(trace_of_message(&instance->message, &engine->scratch),
                          draft.message.own_props, &engine->scratch);
        ok = value_to_message(body, &engine->scratch, &draft.message, &error) &&
             parcel_add(parcel, &draft, &error);
    }
    if (!ok)
        journal_fail(engine->journal, &error);
    if (item->kind == OUTGOING_STAGED) {
        note_staged(thread, -1 - message);
        return;
    }
    struct event *event =
        thread_event(thread, item->kind == OUTGOING_PUBLISH ? EVENT_PUBLISHED : EVENT_SENT, to);
    event->point = point;
    event->message = message;
    if (item->kind != OUTGOING_PUBLISH)
        track(thread, item, to, message);
}

static void commit_one(struct thread *thread, const struct outgoing *item, int64_t point)
{
    if (item->kind == OUTGOING_REPLY)
        reply_commit(thread, item, point);
    else if (!outgoing_is_sql(item))
        publish(thread, item, point);
}

void outgoing_post(struct thread *thread, const struct outgoing *item)
{
    struct instance *instance = thread->instance;

    if (instance->atomic) {
        *APPEND(instance->outgoing, instance->outgoing_count) = *item;
        return;
    }
    commit_one(thread, item, instance_point(instance));
    outgoing_release(item);
}

void outgoing_commit(struct thread *thread, int64_t point)
{
    struct instance *instance = thread->instance;

    for (size_t i = 0; i < instance->outgoing_count; i++)
        commit_one(thread, &instance->outgoing[i], point);
    outgoing_drop(instance);
}

bool outgoing_find_props(struct thread *thread, struct datum **with)
{
    struct value value;
    struct error error;

    if (!thread->statement->with)
        return true;
    if (!thread_evaluate(thread, thread->statement->with, NULL, &value) ||
        !thread_accept(thread,
                       value_open(&value, &thread->instance->engine->scratch, &error) &&
                           (value.kind == VALUE_OBJECT ||
                            error_set(&error, STATUS_ATTENTION, "`with` needs an object")),
                       &error))
        return false;
    *with = datum_of_value(value);
    return true;
}

/* The type of what a statement posts, or NULL if it cannot be posted yet. */
static const char *find_type(struct thread *thread, struct value body)
{
    const struct statement *statement = thread->statement;

    if (statement->kind == STATEMENT_START && !thread_need_flow(thread))
        return NULL;
    if (statement->kind != STATEMENT_PUBLISH && body.kind == VALUE_MESSAGE && body.message->id)
        return arena_text(&thread->instance->engine->scratch, body.message->type);
    return statement->name;
}

void send_execute(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct instance *instance = thread->instance;
    bool awaited = statement->acked || statement->kind == STATEMENT_ASK;
    struct outgoing item = {.kind = statement->kind == STATEMENT_PUBLISH ? OUTGOING_PUBLISH
                                    : awaited                            ? OUTGOING_ACKED
                                                                         : OUTGOING_SEND};
    struct message message = {0};
    struct value body;
    struct error error;
    const char *type;

    if (thread->skip) {
        step_commit(thread, NULL);
        return;
    }
    if (step_may_have_happened(thread))
        return;
    if (!parcel_check_hops(instance_hops(instance), &error)) {
        fault_suspend(thread, "line %zu: %s", statement->line, error.text);
        return;
    }
    if (!thread_evaluate(thread, statement->value, NULL, &body) ||
        !thread_accept(thread,
                       value_to_message(body, &instance->engine->scratch, &message, &error) &&
                           limit_check(LIMIT_BODY, message.body.size, &error),
                       &error) ||
        !(type = find_type(thread, body)) || !outgoing_find_props(thread, &item.with))
        return;
    item.to = datum_of_text(span_of(statement->name));
    item.type = datum_of_text(span_of(type));
    item.body = datum_of_value(body);
    outgoing_post(thread, &item);
    if (thread->sends.count > 0)
        thread->state = THREAD_SENDING;
    else
        thread_pass(thread, statement);
}

static bool hold_staged(void *context, const struct body *exported, struct error *error)
{
    struct instance *instance = context;
    struct span bytes;

    if (!body_load(exported, &instance->engine->scratch, &bytes, error))
        return false;
    *APPEND(instance->outgoing, instance->outgoing_count) =
        (struct outgoing){OUTGOING_STAGED, .body = datum_of_text(bytes)};
    return true;
}

bool send_staged(struct thread *thread, const struct staged *staged)
{
    struct instance *instance = thread->instance;
    struct parcel *parcel = instance->engine->loop->parcel;
    int64_t before = parcel_count(parcel);
    struct error error;

    if (instance->atomic)
        return thread_accept(thread, staged_read(staged, hold_staged, instance, &error), &error);
    if (!staged_import(staged, parcel, instance->work.ref, instance_hops(instance), &error))
        journal_fail(instance->engine->journal, &error);
    note_staged(thread, before);
    return true;
}

static struct queue port_of(struct thread *thread)
{
    struct engine *engine = thread->instance->engine;
    struct queue port = {.name = "?"};

    queue_get(engine->journal, thread->sends.items->queue, &port, &engine->scratch);
    return port;
}

static const char *port_name(struct thread *thread)
{
    return port_of(thread).name;
}

/* A port that was dropped may have been declared again since the send was made. */
static const char *renew_port(struct thread *thread)
{
    struct engine *engine = thread->instance->engine;
    struct queue port = port_of(thread);

    if (queue_is_dropped(&port) &&
        queue_find_last(engine->journal, queue_declared_name(&port), &port, &engine->scratch))
        thread->sends.items->queue = port.id;
    return port.name;
}

static void delivered(struct thread *thread, struct datum *response)
{
    thread_event(thread, EVENT_DELIVERED, span_of(port_name(thread)))->message =
        thread->sends.items->message;
    thread->sends.state = SEND_HELD;
    thread->skip = thread->account.doubt = false;
    memmove(thread->sends.items, thread->sends.items + 1,
            --thread->sends.count * sizeof *thread->sends.items);
    if (thread->statement->kind != STATEMENT_SCOPE)
        step_commit(thread, response);
    else
        datum_drop(response);
}

bool sends_release(struct thread *thread)
{
    if (thread_has_send_out(thread))
        return false;
    if (thread->sends.count == 0) {
        scope_finish(thread);
    } else if (thread->skip) {
        change_add(thread->instance, CHANGE_VOUCH)->send = *thread->sends.items;
        delivered(thread, NULL);
    } else {
        const char *story =
            arena_printf(&thread->instance->engine->scratch, "delivery to %s", renew_port(thread));
        datum_put(&thread->awaits, datum_of_text(span_of(story)));
        bool is_asked = thread->statement->kind == STATEMENT_ASK;
        change_add(thread->instance, is_asked ? CHANGE_ASK : CHANGE_RELEASE)->send =
            *thread->sends.items;
        thread->sends.state = SEND_OUT;
    }
    return true;
}

/* Raises the fault of a refusal, whose $error has the response's status, headers and body. */
static void raise_refusal(struct thread *thread, struct span reason, struct span packed)
{
    struct instance *instance = thread->instance;
    struct datum *datum = datum_of_response(packed);
    struct value response = datum_value(instance, datum);
    struct span status = {0}, headers = SPAN("null");
    SCOPED_BUFFER fault = {0};
    int64_t number = 0;

    json_find(response.message->own_props, SPAN("status"), &status);
    json_find(response.message->own_props, SPAN("headers"), &headers);
    span_to_count(status, &number);
    fault_raise(thread, "delivery", (int)number, "%s: %.*s", port_name(thread), SPAN_ARGS(reason));
    /* Add two members to the fault's JSON object, in place of its closing brace. */
    struct span usual = datum_value(instance, thread->fault.value).text;
    buffer_printf(&fault, "%.*s", (int)usual.size - 1, usual.data);
    json_member_raw(&fault, "headers", headers);
    json_member(&fault, "body");
    if (response.message->body.size == 0 ||
        !value_add_json(response, &fault, &instance->engine->scratch, &(struct error){0}))
        buffer_add_text(&fault, "null");
    buffer_add_byte(&fault, '}');
    datum_put(&thread->fault.value,
              datum_of_value((struct value){.kind = VALUE_OBJECT, .text = buffer_span(&fault)}));
    datum_drop(datum);
}

static void send_failed(struct thread *thread, const struct mail *mail)
{
    struct unpacker refusal = {.rest = mail->data};
    struct span reason = mail->kind == MAIL_REFUSAL ? unpack_span(&refusal) : mail->data;
    const char *port = port_name(thread);
    bool doubt = mail->kind == MAIL_DOUBT || thread->account.doubt;
    bool wanted = thread->sends.state != SEND_WITHDRAWING;
    enum event_kind event = mail->kind == MAIL_WITHDRAWN ? EVENT_WITHDRAWN
                            : mail->kind == MAIL_DOUBT   ? EVENT_UNKNOWN
                                                         : EVENT_NACKED;

    thread->sends.state = SEND_HELD;
    thread->account.doubt = doubt;
    thread_eventf(thread, event, "%s%s%.*s", port, reason.size ? ": " : "", SPAN_ARGS(reason))
        ->message = thread->sends.items->message;
    if (mail->kind == MAIL_DOUBT)
        step_doubt(thread, mail->data);
    /*
     * A send in doubt suspends the instance. Otherwise a fault that is under way would go on to
     * undo things as if the message had not been sent.
     */
    if (mail->kind == MAIL_DOUBT && !(thread->instance->work.flags & WORK_COMPENSATE))
        fault_suspend(thread, "delivery to %s: %.*s", port, SPAN_ARGS(mail->data));
    else if (wanted && mail->kind == MAIL_REFUSAL)
        raise_refusal(thread, reason, refusal.rest);
    else if (wanted)
        fault_raise(thread, "delivery", 0, "%s: %.*s", port, SPAN_ARGS(mail->data));
}

bool sends_absorb(struct thread *thread)
{
    struct mail *mail = mail_expected(thread);

    if (!mail || (thread->sends.state != SEND_WITHDRAWING && mail->at > deadline_of(thread, true)))
        return false;
    datum_put(&thread->awaits, NULL);
    deadline_allow(thread, mail->at);
    if (mail->kind == MAIL_ACK || mail->kind == MAIL_RESPONSE) {
        thread->instance->schedule.progressed = true;
        delivered(thread, thread->statement->kind != STATEMENT_ASK ? NULL
                          : mail->kind == MAIL_RESPONSE            ? datum_of_response(mail->data)
                                                                   : datum_of_output(mail->data));
    } else {
        send_failed(thread, mail);
    }
    mail_settle(thread->instance, mail, true);
    return true;
}
