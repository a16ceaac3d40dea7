/* What an instance sends, publishes and starts. */
#include "flow/run/execute.h"

#include "base/memory.h"

#include <stdlib.h>

static void posting_release(const struct posting *posting)
{
    cell_drop(posting->to);
    cell_drop(posting->type);
    cell_drop(posting->body);
    cell_drop(posting->with);
}

void postings_drop(struct instance *instance)
{
    for (size_t i = 0; i < instance->posting_count; i++)
        posting_release(&instance->postings[i]);
    free(instance->postings);
    instance->postings = NULL;
    instance->posting_count = 0;
}

/* Keeps track of a send, for the thread if it is to wait for it, and for delivered(). */
static void track(struct thread *thread, const struct posting *posting, struct span port,
                  int64_t message)
{
    struct engine *engine = thread->instance->engine;
    bool noted = thread->variables->program->asks_delivered;
    struct queue queue = {0};

    if (posting->kind != POSTING_ACKED && !noted)
        return;
    if (!queue_find(engine->journal, port.data, &queue, &engine->scratch))
        journal_damaged(engine->journal, "a flow's port");
    if (posting->kind == POSTING_ACKED)
        *APPEND(thread->sends, thread->send_count) = (struct send){queue.id, message};
    if (noted)
        delivered_track(thread, (struct send){queue.id, message});
}

/* A message that is passed on keeps its properties, under those that `with` gives. */
static struct span props_of(struct instance *instance, struct value body, struct cell *with)
{
    struct buffer *own = &instance->engine->more_bytes, *both = &instance->engine->bytes;
    struct span given = with ? cell_value(instance, with).text : (struct span){0};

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

static void publish(struct thread *thread, const struct posting *posting, int64_t point)
{
    struct instance *instance = thread->instance;
    struct engine *engine = instance->engine;
    struct parcel *parcel = engine->loop->parcel;
    struct value body = cell_value(instance, posting->body);
    struct span to = cell_value(instance, posting->to).text;
    struct draft draft = {.port = posting->kind == POSTING_PUBLISH ? (struct span){0} : to,
                          .held = posting->kind == POSTING_ACKED};
    int64_t message = -1 - parcel_count(parcel);
    struct error error;
    bool ok;

    if (posting->kind == POSTING_STAGED) {
        ok = parcel_import(parcel, &(struct body){(int64_t)body.text.size, .bytes = body.text.data},
                           instance->work.ref, instance_hops(instance), &error);
    } else {
        draft.message = (struct message){.type = cell_value(instance, posting->type).text,
                                         .own_props = props_of(instance, body, posting->with),
                                         .cause = instance->work.ref,
                                         .hops = instance_hops(instance)};
        ok = value_to_message(body, &engine->scratch, &draft.message, &error) &&
             parcel_add(parcel, &draft, &error);
    }
    if (!ok)
        journal_fail(engine->journal, &error);
    if (posting->kind == POSTING_STAGED) {
        note_staged(thread, -1 - message);
        return;
    }
    struct event *event =
        thread_event(thread, posting->kind == POSTING_PUBLISH ? EVENT_PUBLISHED : EVENT_SENT, to);
    event->point = point;
    event->message = message;
    if (posting->kind != POSTING_PUBLISH)
        track(thread, posting, to, message);
}

void postings_commit(struct thread *thread, int64_t point)
{
    struct instance *instance = thread->instance;

    for (size_t i = 0; i < instance->posting_count; i++)
        if (instance->postings[i].kind != POSTING_SQL)
            publish(thread, &instance->postings[i], point);
    postings_drop(instance);
}

static bool find_props(struct thread *thread, struct cell **with)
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
    *with = cell_of_value(value);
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

void post_execute(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct instance *instance = thread->instance;
    bool awaited = statement->acked || statement->kind == STATEMENT_ASK;
    struct posting posting = {.kind = statement->kind == STATEMENT_PUBLISH ? POSTING_PUBLISH
                                      : awaited                            ? POSTING_ACKED
                                                                           : POSTING_SEND};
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
        !(type = find_type(thread, body)) || !find_props(thread, &posting.with))
        return;
    posting.to = cell_of_text(span_of(statement->name));
    posting.type = cell_of_text(span_of(type));
    posting.body = cell_of_value(body);
    if (instance->atomic) {
        *APPEND(instance->postings, instance->posting_count) = posting;
    } else {
        publish(thread, &posting, instance_point(instance));
        posting_release(&posting);
    }
    if (thread->send_count > 0)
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
    *APPEND(instance->postings, instance->posting_count) =
        (struct posting){POSTING_STAGED, .body = cell_of_text(bytes)};
    return true;
}

bool post_staged(struct thread *thread, const struct staged *staged)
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
