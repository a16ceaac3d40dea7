/* Waiting for replies and for times: `receive`, `delay` and `listen`. */
#include "flow/run/execute.h"

#include "base/clock.h"
#include "base/memory.h"

/* The ways in which a waiting statement can end: a listen's, or else just itself. */
static const struct statement *first_way(const struct statement *statement)
{
    return statement->kind == STATEMENT_LISTEN ? statement->body : statement;
}

static const struct statement *next_way(const struct statement *way)
{
    return way->parent->kind == STATEMENT_LISTEN ? way->next : NULL;
}

static void take_way(struct thread *thread, const struct statement *way)
{
    wait_cancel(thread);
    thread->instance->moved = true;
    if (way->parent->kind == STATEMENT_LISTEN)
        thread_enter(thread, way);
    else
        thread_pass(thread, way);
}

/* In a convoy, a receive with no value waits on the key that activated the flow. */
static bool find_key(struct thread *thread, const struct statement *receive, struct span *key)
{
    struct arena *scratch = &thread->instance->engine->scratch;
    struct value value = cell_value(thread->instance, thread->variables->input);
    const struct expression *convoy = thread->variables->program->flow->activation->key;
    struct message message = {0};
    struct error error;

    if (receive->value)
        return thread_evaluate(thread, receive->value, NULL, &value) &&
               thread_accept(thread, value_to_key(value, scratch, key, &error), &error);
    return thread_accept(
        thread,
        value_to_message(value, scratch, &message, &error) &&
            expression_key(convoy, value.message ? value.message : &message, scratch, key, &error),
        &error);
}

static bool add_heed(struct thread *thread, const struct statement *receive, struct buffer *story)
{
    struct buffer *bytes = &thread->instance->engine->bytes;
    struct span source = expression_source(receive->key), key = {0};

    if (!find_key(thread, receive, &key))
        return false;
    bytes->size = 0;
    mail_add_key(bytes, thread->variables->program->queue, receive->name, source, key);
    *APPEND(thread->heeds, thread->heed_count) =
        (struct heed){receive, cell_of_text(buffer_span(bytes)), 0};
    buffer_printf(story, "%s by %.*s = %.*s", receive->name, SPAN_ARGS(source), SPAN_ARGS(key));
    return true;
}

static bool add_delay(struct thread *thread, const struct statement *delay, struct buffer *story)
{
    struct arena *scratch = &thread->instance->engine->scratch;
    struct value value;
    struct error error;
    int64_t due;

    if (!thread_evaluate(thread, delay->value, NULL, &value) ||
        !thread_accept(
            thread,
            (delay->until ? value_to_instant : value_to_duration)(value, scratch, &due, &error),
            &error))
        return false;
    due += delay->until ? 0 : thread->began;
    if (due < thread->due) {
        thread->due = due;
        thread->timer = delay;
    }
    buffer_add_text(story, "until ");
    clock_add_instant(story, due);
    return true;
}

void wait_execute(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct instance *instance = thread->instance;
    struct buffer story = {0};
    bool ok = true;

    if (statement == thread->variables->program->flow->activation) {
        thread_assign(thread, statement, cell_share(thread->variables->input));
        thread_pass(thread, statement);
        return;
    }
    thread->began = thread->began ? thread->began : instance->engine->now;
    thread->due = NEVER;
    for (const struct statement *way = first_way(statement); ok && way; way = next_way(way)) {
        buffer_add_text(&story, story.size ? ", or " : "");
        ok = (way->kind == STATEMENT_DELAY ? add_delay : add_heed)(thread, way, &story);
    }
    if (ok) {
        thread->state = THREAD_WAITING;
        thread->ticket = instance_count(instance);
        thread->registered = false;
        cell_put(&thread->awaits, cell_of_text(buffer_span(&story)));
        thread_event(thread, EVENT_WAITING, buffer_span(&story))->point = instance_point(instance);
    } else {
        wait_cancel(thread);
    }
    buffer_release(&story);
}

static struct wait wait_of(struct thread *thread, const struct heed *heed)
{
    return (struct wait){thread->instance->work.ref, thread->ticket,
                         cell_value(thread->instance, heed->key).text, heed->after};
}

/* The ways of a listen that share a key share the first one's heed. */
static struct heed *heed_for(struct thread *thread, struct span key)
{
    for (size_t i = 0; i < thread->heed_count; i++)
        if (span_equal(wait_of(thread, &thread->heeds[i]).key, key))
            return &thread->heeds[i];
    return NULL;
}

void wait_register(struct thread *thread)
{
    struct instance *instance = thread->instance;

    for (size_t i = 0; !thread->registered && i < thread->heed_count; i++) {
        struct wait wait = wait_of(thread, &thread->heeds[i]);
        bool answered = heed_for(thread, wait.key) != &thread->heeds[i];
        for (size_t j = 0; j < instance->mail_count; j++)
            answered |= instance->mail[j].ticket == wait.ticket &&
                        span_equal(instance->mail[j].data, wait.key);
        if (!answered) {
            wait_end(instance->engine->journal, &wait);
            wait_begin(instance->engine->journal, &wait);
        }
    }
    thread->registered = true;
}

void wait_cancel(struct thread *thread)
{
    struct instance *instance = thread->instance;

    for (size_t i = 0; i < thread->heed_count; i++) {
        struct wait wait = wait_of(thread, &thread->heeds[i]);
        wait.key = arena_copy(&instance->engine->pending, wait.key);
        change_add(instance, CHANGE_END_WAIT)->wait = wait;
        cell_drop(thread->heeds[i].key);
    }
    instance->expects_mail |= thread->heed_count > 0;
    cell_put(&thread->awaits, NULL);
    thread->heed_count = 0;
    thread->timer = NULL;
    thread->ticket = 0;
    if (thread->state == THREAD_WAITING)
        thread->state = THREAD_READY;
}

/* The first way on the mail's key whose `where` takes it, or NULL. */
static const struct statement *choose_way(struct thread *thread, const struct mail *mail,
                                          const struct message *reply)
{
    for (const struct heed *heed = thread->heeds; heed < thread->heeds + thread->heed_count;
         heed++) {
        const struct expression *where = heed->receive->where;
        bool matches = true;
        if (!span_equal(wait_of(thread, heed).key, mail->data))
            continue;
        if (where && !thread_test(thread, where, reply, &matches))
            return NULL;
        if (matches)
            return heed->receive;
    }
    return NULL;
}

static void read_reply(struct thread *thread, struct mail *mail)
{
    struct instance *instance = thread->instance;
    struct cell *cell = cell_of_stored(ref_message(mail->ref));
    const struct message *reply = cell_value(instance, cell).message;
    const struct statement *way = reply ? choose_way(thread, mail, reply) : NULL;
    struct heed *heed = heed_for(thread, mail->data);

    if (way) {
        thread_event(thread, EVENT_RECEIVED, reply->type)->message = reply->id;
        deadline_allow(thread, MAX(mail->at, thread->began));
        thread_assign(thread, way, cell_share(cell));
        take_way(thread, way);
    } else if (heed) {
        heed->after = mail->ref;
        thread->registered = false;
    }
    mail_settle(instance, mail, way);
    cell_drop(cell);
}

bool wait_absorb(struct thread *thread)
{
    struct instance *instance = thread->instance;
    int64_t limit = MIN(instance->checked, deadline_of(thread, false));
    struct mail *mail = mail_expected(thread);

    if (!thread->registered)
        return false;
    /* A reply that was there before the wait began is in time, whatever the delay. */
    if (mail && mail->at <= MIN(limit, MAX(thread->due, thread->began))) {
        read_reply(thread, mail);
        return true;
    }
    if (thread->due > limit || !thread->timer)
        return false;
    instance->rested |= thread->due > thread->began;
    deadline_allow(thread, MAX(thread->due, thread->began));
    take_way(thread, thread->timer);
    return true;
}

int64_t wait_wake(const struct thread *thread)
{
    const struct mail *mail = mail_expected(thread);

    return mail ? MIN(mail->at, thread->due) : thread->due;
}
