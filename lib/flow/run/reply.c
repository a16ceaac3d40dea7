/* The questions that an instance has taken, and how it answers them. */
#include <inttypes.h>

#include "base/limit.h"
#include "flow/run/execute.h"

/*
 * Past this many open questions the oldest is closed, so that a long convoy which never replies
 * keeps a small state.
 */
enum { MOST_OPEN = 1000 };

static const struct message *question_read(struct instance *instance, int64_t id)
{
    struct engine *engine = instance->engine;

    return id == instance->message.id
               ? &instance->message
               : messages_find(engine->journal, id, 1, false, &engine->scratch);
}

/* Returns false if the question was not open. */
static bool questions_remove(struct instance_questions *questions, int64_t id)
{
    for (size_t i = 0; i < questions->count; i++) {
        if (questions->ids[i] != id)
            continue;
        memmove(questions->ids + i, questions->ids + i + 1,
                (--questions->count - i) * sizeof *questions->ids);
        return true;
    }
    return false;
}

/* An instance that was restarted takes its messages again, and may have answered them before. */
static bool was_answered(struct instance *instance, int64_t id)
{
    struct engine *engine = instance->engine;

    return instance->work.epoch != 0 &&
           answer_find(engine->journal, id, (struct span){0}, &engine->scratch).state ==
               ANSWER_GIVEN;
}

void questions_take(struct instance *instance, const struct message *message)
{
    struct instance_questions *questions = &instance->questions;

    if (span_equal(message->type, instance->message.type))
        questions->request = message->id;
    if (message->asker.size == 0 || was_answered(instance, message->id))
        return;
    if (questions->count == MOST_OPEN) {
        int64_t oldest = questions->ids[questions->ids[0] == instance->message.id];
        change_add(instance, CHANGE_CLOSE_QUESTION)->question = oldest;
        questions_remove(questions, oldest);
    }
    *APPEND(questions->ids, questions->count) = message->id;
}

void question_close(struct instance *instance, const struct work *work, int64_t id)
{
    const struct message *question = question_read(instance, id);

    if (question)
        closing_add(&instance->engine->closing, work, question);
}

void questions_close(struct instance *instance, const struct work *work)
{
    struct instance_questions *questions = &instance->questions;
    bool suspended = work->status == WORK_SUSPENDED;

    /*
     * The message that began the instance is skipped on a suspension, since suspend_announce closes
     * that question for every kind of suspension.
     */
    for (size_t i = 0; i < questions->count; i++)
        if (!suspended || questions->ids[i] != instance->message.id)
            question_close(instance, work, questions->ids[i]);
    if (!suspended)
        questions->count = 0;
}

/* A NULL body is an empty one. */
static void answer(struct thread *thread, int64_t id, struct datum *body, struct datum *with,
                   int64_t point)
{
    struct instance *instance = thread->instance;
    struct engine *engine = instance->engine;
    struct message reply = {.format = FORMAT_TEXT, .body = body_of(SPAN(""))};
    int64_t message = -1 - parcel_count(engine->loop->parcel);
    struct error error;

    if (!questions_remove(&instance->questions, id)) {
        thread_event(thread, EVENT_REPLIED, SPAN("to nobody: it was not asked, or has its answer"))
            ->point = point;
        return;
    }
    const struct message *question = question_read(instance, id);
    reply.cause = instance->work.ref;
    reply.own_props = with ? datum_value(instance, with).text : (struct span){0};
    if (question && ((body && !value_to_message(datum_value(instance, body), &engine->scratch,
                                                &reply, &error)) ||
                     !answering_reply(engine->loop->parcel, question, &reply, &error)))
        journal_fail(engine->journal, &error);
    struct event *event = thread_eventf(thread, EVENT_REPLIED, "to message %" PRId64, id);
    event->point = point;
    event->message = message;
}

void reply_commit(struct thread *thread, const struct outgoing *item, int64_t point)
{
    int64_t id = 0;

    span_to_count(datum_value(thread->instance, item->to).text, &id);
    answer(thread, id, item->body, item->with, point);
}

bool reply_check(struct thread *thread, struct value body)
{
    struct message message = {0};
    struct error error;

    return thread_accept(
        thread,
        value_to_message(body, &thread->instance->engine->scratch, &message, &error) &&
            limit_check(LIMIT_BODY, message.body.size, &error),
        &error);
}

static bool find_question(struct thread *thread, int64_t *id)
{
    struct value value;
    struct error error;

    *id = thread->instance->questions.request;
    if (!thread->statement->question)
        return true;
    if (!thread_evaluate(thread, thread->statement->question, NULL, &value))
        return false;
    *id = value.kind == VALUE_MESSAGE ? value.message->id : 0;
    return thread_accept(
        thread,
        *id || error_set(&error, STATUS_ATTENTION, "`to` needs a message that was received"),
        &error);
}

void reply_execute(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct instance *instance = thread->instance;
    struct outgoing item = {.kind = OUTGOING_REPLY};
    struct value body = {.kind = VALUE_NULL};
    int64_t id;

    if ((statement->value &&
         (!thread_evaluate(thread, statement->value, NULL, &body) || !reply_check(thread, body))) ||
        !find_question(thread, &id) || !outgoing_find_props(thread, &item.with))
        return;
    item.to = datum_of_text(span_of(arena_printf(&instance->engine->scratch, "%" PRId64, id)));
    item.body = datum_of_value(body);
    outgoing_post(thread, &item);
    thread_pass(thread, statement);
}

void reply_with_result(struct thread *thread, struct datum *result)
{
    struct instance *instance = thread->instance;
    const struct instance_questions *questions = &instance->questions;

    for (size_t i = 0; result && i < questions->count;) {
        const struct message *question = question_read(instance, questions->ids[i]);
        if (question && opening_has_type(thread, question))
            answer(thread, question->id, result, NULL, 0);
        else
            i++;
    }
}
