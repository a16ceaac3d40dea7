/* Waiting for mail and for times: `receive`, `delay` and `listen`. */
#include "base/clock.h"
#include "expr/equality.h"
#include "flow/run/execute.h"
#include "journal/queue.h"

#include <stdlib.h>

void mail_load(struct instance *instance)
{
    struct journal *journal = instance->engine->journal;

    instance->mail.count = 0;
    arena_reset(&instance->mail.arena);
    for (struct mail mail = {.instance = instance->work.ref};
         mail_next(journal, &mail, &instance->mail.arena);) {
        mail.at = mail_arrival(journal, mail.ref, mail.at);
        *APPEND(instance->mail.items, instance->mail.count) = mail;
    }
}

static bool expects(const struct thread *thread, const struct mail *mail)
{
    if (mail->kind == MAIL_REPLY)
        return thread->state == THREAD_WAITING && thread->wait.ticket == mail->ticket;
    return thread_has_send_out(thread) && thread->sends.items->message > 0 &&
           mail->ref == send_ref(thread->sends.items);
}

struct mail *mail_expected(const struct thread *thread)
{
    const struct instance *instance = thread->instance;
    struct mail *first = NULL;

    for (size_t i = 0; i < instance->mail.count; i++) {
        struct mail *mail = &instance->mail.items[i];
        if (expects(thread, mail) &&
            (!first || mail->at < first->at || (mail->at == first->at && mail->ref < first->ref)))
            first = mail;
    }
    return first;
}

void mail_settle(struct instance *instance, struct mail *mail, bool taken)
{
    change_add(instance, taken ? CHANGE_TAKE_MAIL : CHANGE_RETURN_MAIL)->mail = *mail;
    *mail = instance->mail.items[--instance->mail.count];
}

void mail_sort(struct instance *instance)
{
    mail_load(instance);
    for (size_t i = instance->mail.count; i-- > 0;) {
        struct thread *thread = instance->root;
        while (thread && !expects(thread, &instance->mail.items[i]))
            thread = thread_after(thread, instance->root);
        if (!thread)
            mail_settle(instance, &instance->mail.items[i], false);
    }
    changes_apply(instance);
}

const struct statement *wait_first_way(const struct statement *statement)
{
    return statement->kind == STATEMENT_LISTEN ? statement->body : statement;
}

const struct statement *wait_next_way(const struct statement *way)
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
    struct value value = datum_value(thread->instance, thread->variables->input);
    struct message message = {0};
    struct error error;

    if (receive->value)
        return thread_evaluate(thread, receive->value, NULL, &value) &&
               thread_accept(thread, value_to_key(value, scratch, key, &error), &error);
    const struct expression *convoy = opening_choose(thread)->key;

    return thread_accept(
        thread,
        value_to_message(value, scratch, &message, &error) &&
            expression_key(convoy, value.message ? value.message : &message, scratch, key, &error),
        &error);
}

/*
 * Whether a receive may wait by tag. The tag is computed only once, so no other branch may be able
 * to set the variables meanwhile. Also, the ways of a listen that receive the same type must stay
 * on one key, so that the first way that accepts a reply gets it.
 */
static bool may_wait_by_tag(const struct thread *thread, const struct statement *receive)
{
    for (const struct statement *way = wait_first_way(thread->statement); way;
         way = wait_next_way(way))
        if (way != receive && way->kind == STATEMENT_RECEIVE &&
            strcmp(way->name, receive->name) == 0)
            return false;
    return (!thread->parent || thread->parent->variables != thread->variables) &&
           !(thread->instance->work.flags & WORK_LENIENT);
}

/* Replies have no tags if the flow was deployed by a release that gave none. */
static bool are_tagged(struct thread *thread, const struct statement *receive, struct span field)
{
    struct engine *engine = thread->instance->engine;
    struct routes routes =
        routes_of_queue(engine->journal, thread->variables->program->queue, &engine->scratch);

    for (size_t i = 0; i < routes.count; i++) {
        const struct route *route = &routes.items[i];
        if (route->role == ROUTE_REPLY_TAG && strcmp(route->pattern, receive->name) == 0 &&
            span_is(field, route->filter) && span_is(expression_source(receive->key), route->key))
            return true;
    }
    return false;
}

static void wait_on(struct thread *thread, const struct statement *receive, struct span key)
{
    *APPEND(thread->wait.keys, thread->wait.key_count) =
        (struct wait_key){receive, datum_of_text(key), 0};
}

/*
 * Narrows a wait to the parts of a key that hold the replies which its `where` may accept or fault
 * on. Returns false if it cannot.
 */
static bool wait_by_tag(struct thread *thread, const struct statement *receive, struct span key)
{
    SCOPED_BUFFER part = {0};
    struct equality equality;

    if (!equality_find(receive->where, &equality) || !may_wait_by_tag(thread, receive))
        return false;
    struct span field = expression_source(equality.field);
    const int64_t tags[] = {thread_tag(thread, equality.wanted), TAG_UNKNOWN};
    if (tags[0] == TAG_UNKNOWN || !are_tagged(thread, receive, field))
        return false;
    for (size_t i = 0; i < COUNT_OF(tags); i++, part.size = 0) {
        equality_add_key(&part, key, field, tags[i]);
        wait_on(thread, receive, buffer_span(&part));
    }
    return true;
}

static bool add_wait_key(struct thread *thread, const struct statement *receive,
                         struct buffer *story)
{
    struct buffer *bytes = &thread->instance->engine->bytes;
    struct span source = expression_source(receive->key), key = {0};

    if (!find_key(thread, receive, &key))
        return false;
    bytes->size = 0;
    mail_add_key(bytes, thread->variables->program->queue, receive->name, source, key);
    if (!wait_by_tag(thread, receive, buffer_span(bytes)))
        wait_on(thread, receive, buffer_span(bytes));
    buffer_printf(story, "%s by %.*s = %.*s", receive->name, SPAN_ARGS(source), SPAN_ARGS(key));
    return true;
}

static void tell_time(struct buffer *story, int64_t due)
{
    buffer_add_text(story, "until ");
    clock_add_instant(story, due);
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
        thread->wait.timer = delay;
    }
    tell_time(story, due);
    return true;
}

/* If a timer is `kept`, it stays due when it was, and the other delays are ignored. */
static bool begin_wait(struct thread *thread, const struct statement *kept)
{
    struct instance *instance = thread->instance;
    SCOPED_BUFFER story = {0};
    bool ok = true;

    thread->began = thread->began ? thread->began : instance->engine->now;
    thread->due = kept ? thread->due : NEVER;
    thread->wait.timer = kept;
    for (const struct statement *way = wait_first_way(thread->statement); ok && way;
         way = wait_next_way(way)) {
        if (kept && way != kept && way->kind == STATEMENT_DELAY)
            continue;
        buffer_add_text(&story, story.size ? ", or " : "");
        if (way == kept)
            tell_time(&story, thread->due);
        else
            ok = (way->kind == STATEMENT_DELAY ? add_delay : add_wait_key)(thread, way, &story);
    }
    if (ok) {
        thread->state = THREAD_WAITING;
        thread->wait.ticket = instance_count(instance);
        thread->wait.registered = false;
        datum_put(&thread->awaits, datum_of_text(buffer_span(&story)));
        thread_event(thread, EVENT_WAITING, buffer_span(&story))->point = instance_point(instance);
    } else {
        wait_cancel(thread);
    }
    return ok;
}

void wait_execute(struct thread *thread)
{
    if (thread->statement != thread->variables->program->flow->opening)
        begin_wait(thread, NULL);
    else if (opening_check(thread))
        opening_execute(thread);
}

bool wait_renew(struct thread *thread, const struct statement *timer)
{
    wait_cancel(thread);
    thread->wait.renewed = true;
    return begin_wait(thread, timer);
}

/*
 * The latest time at which a reply may arrive. A reply that was there before the wait began beats
 * any delay.
 */
static int64_t time_limit(struct thread *thread)
{
    int64_t deadline = deadline_of(thread, false);

    return MIN(MAX(thread->due, thread->began), deadline);
}

static struct wait wait_of(struct thread *thread, const struct wait_key *wait_key)
{
    /* A listen may be sent a reply on each of its keys, and takes only one. */
    bool may_decline = thread->wait.key_count > 1;

    for (size_t i = 0; i < thread->wait.key_count; i++)
        may_decline |= thread->wait.keys[i].receive->where || thread->wait.keys[i].receive->fresh;
    return (struct wait){.instance = thread->instance->work.ref,
                         .ticket = thread->wait.ticket,
                         .key = datum_value(thread->instance, wait_key->key).text,
                         .end = time_limit(thread),
                         .may_decline = may_decline,
                         .has_declined = wait_key->declined != 0,
                         .before = NEVER,
                         .began = thread->began};
}

/* The ways of a listen that share a key share the first one's wait_key. */
static struct wait_key *wait_key_for(struct thread *thread, struct span key)
{
    for (size_t i = 0; i < thread->wait.key_count; i++)
        if (span_equal(wait_of(thread, &thread->wait.keys[i]).key, key))
            return &thread->wait.keys[i];
    return NULL;
}

void waits_foresee(struct journal *journal, struct instance *const *instances, size_t count)
{
    struct mail_outlook outlook = {.saves = true};
    int64_t *refs = NULL;
    struct span *keys = NULL;

    for (size_t i = 0; i < count; i++) {
        struct instance *instance = instances[i];
        bool listens = instance->mail.unsorted || instance->mail.awaited;
        EACH_THREAD (thread, instance->schedule.dirty ? instance->root : NULL) {
            listens |= thread->wait.key_count > 0 || thread_has_send_out(thread);
            for (size_t j = 0; !thread->wait.registered && j < thread->wait.key_count; j++)
                *APPEND(keys, outlook.key_count) =
                    datum_value(instance, thread->wait.keys[j].key).text;
        }
        if (listens)
            *APPEND(refs, outlook.count) = instance->work.ref;
    }
    outlook.instances = refs;
    outlook.keys = keys;
    mail_foresee(journal, &outlook);
    free(refs);
    free(keys);
}

bool waits_store_renewed(struct instance *instance)
{
    bool any = false;

    EACH_THREAD (thread, instance->root) {
        for (size_t i = 0; thread->wait.renewed && i < thread->wait.key_count; i++) {
            struct wait wait = wait_of(thread, &thread->wait.keys[i]);
            wait_store(instance->engine->journal, &wait);
            any = true;
        }
        thread->wait.renewed = false;
    }
    return any;
}

void wait_register(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct journal *journal = instance->engine->journal;

    for (size_t i = 0; !thread->wait.registered && i < thread->wait.key_count; i++) {
        struct wait wait = wait_of(thread, &thread->wait.keys[i]);
        for (size_t j = 0; j < instance->mail.count; j++) {
            const struct mail *mail = &instance->mail.items[j];
            if (mail->ticket == wait.ticket && span_equal(mail->data, wait.key))
                wait.before = MIN(wait.before, mail->at);
        }
        if (wait.before > journal_time(journal) &&
            wait_key_for(thread, wait.key) == &thread->wait.keys[i])
            wait_begin(journal, &wait);
    }
    thread->wait.registered = true;
}

/* The mail that came in time, and that the thread would read next; or NULL. */
static struct mail *mail_due(struct thread *thread, int64_t now)
{
    struct mail *mail = mail_expected(thread);

    return mail && mail->at <= now && mail->at <= time_limit(thread) ? mail : NULL;
}

/*
 * Before a thread takes its mail or times out, asks whether another wait holds an earlier reply.
 * Replies that are passed between waits must not overtake each other, or lose to a time-out that
 * they came before.
 */
static enum wait_standing look_back(struct thread *thread)
{
    struct journal *journal = thread->instance->engine->journal;
    const struct mail *mail = mail_due(thread, journal_time(journal));
    enum wait_standing standing = WAIT_CLEAR;

    if (!mail && time_limit(thread) > journal_time(journal))
        return WAIT_CLEAR;
    for (size_t i = 0; standing == WAIT_CLEAR && i < thread->wait.key_count; i++) {
        struct wait wait =
            wait_of(thread, wait_key_for(thread, wait_of(thread, &thread->wait.keys[i]).key));
        standing = wait_look_back(journal, &wait, mail);
    }
    return standing;
}

void waits_check_time(struct instance *instance)
{
    EACH_THREAD (thread, instance->root) {
        enum wait_standing standing = WAIT_CLEAR;
        while (thread->state == THREAD_WAITING && thread->wait.key_count > 0 &&
               (standing = look_back(thread)) == WAIT_MAILED)
            mail_load(instance);
        thread->wait.contested = standing == WAIT_CONTESTED;
    }
}

void waits_revive(struct instance *instance)
{
    int64_t now = journal_time(instance->engine->journal);

    waits_check_time(instance);
    /*
     * Register again a wait that has time left and no mail. It may have been woken for a reply that
     * a fast clock dated after its time limit.
     */
    EACH_THREAD (thread, instance->root)
        if (thread->wait.key_count > 0 && time_limit(thread) > now && !mail_expected(thread))
            thread->wait.registered = false;
}

void wait_cancel(struct thread *thread)
{
    struct instance *instance = thread->instance;

    for (size_t i = 0; i < thread->wait.key_count; i++) {
        struct wait wait = wait_of(thread, &thread->wait.keys[i]);
        wait.key = arena_copy(&instance->engine->pending, wait.key);
        change_add(instance, CHANGE_END_WAIT)->wait = wait;
        datum_drop(thread->wait.keys[i].key);
    }
    instance->mail.unsorted |= thread->wait.key_count > 0;
    datum_put(&thread->awaits, NULL);
    thread->wait.key_count = 0;
    thread->wait.timer = NULL;
    thread->wait.ticket = 0;
    thread->wait.contested = false;
    if (thread->state == THREAD_WAITING)
        thread->state = THREAD_READY;
}

/* The first way on the mail's key whose `where` and --fresh let it take the reply, or NULL. */
static const struct statement *choose_way(struct thread *thread, const struct mail *mail,
                                          const struct message *reply)
{
    for (const struct wait_key *wait_key = thread->wait.keys;
         wait_key < thread->wait.keys + thread->wait.key_count; wait_key++) {
        const struct expression *where = wait_key->receive->where;
        bool matches = true;
        if (!span_equal(wait_of(thread, wait_key).key, mail->data))
            continue;
        if (wait_key->receive->fresh &&
            !message_came_after(thread->instance->engine->journal, reply->id,
                                thread->instance->message.id))
            continue;
        if (where && !thread_test(thread, where, reply, &matches))
            return NULL;
        if (matches)
            return wait_key->receive;
    }
    return NULL;
}

static void read_reply(struct thread *thread, struct mail *mail)
{
    struct instance *instance = thread->instance;
    struct datum *datum = datum_of_stored(ref_message(mail->ref));
    const struct message *reply = datum_value(instance, datum).message;
    const struct statement *way = reply ? choose_way(thread, mail, reply) : NULL;
    struct wait_key *wait_key = wait_key_for(thread, mail->data);

    if (way) {
        struct event *event = thread_event(thread, EVENT_RECEIVED, reply->type);
        event->message = reply->id;
        if (ref_queue(mail->ref) != ref_queue(instance->work.ref))
            event->queue = ref_queue(mail->ref);
        deadline_allow(thread, MAX(mail->at, thread->began));
        questions_take(instance, reply);
        thread_assign(thread, way, datum_share(datum));
        take_way(thread, way);
    } else if (wait_key) {
        wait_key->declined = mail->ref;
        thread->wait.registered = false;
        mail->declined = true;
    }
    mail_settle(instance, mail, way);
    datum_drop(datum);
}

bool wait_absorb(struct thread *thread)
{
    struct instance *instance = thread->instance;
    int64_t limit = MIN(instance->mail.checked, deadline_of(thread, false));
    struct mail *mail = mail_due(thread, instance->mail.checked);

    if (!thread->wait.registered || thread->wait.contested)
        return false;
    if (mail) {
        read_reply(thread, mail);
        return true;
    }
    if (thread->due > limit || !thread->wait.timer)
        return false;
    instance->rested |= thread->due > thread->began;
    deadline_allow(thread, MAX(thread->due, thread->began));
    take_way(thread, thread->wait.timer);
    return true;
}

int64_t wait_wake(struct thread *thread)
{
    const struct mail *mail = mail_expected(thread);

    /* The box wakes a contested wait once the other wait has taken or declined its reply. */
    if (thread->wait.contested)
        return NEVER;
    return mail ? MIN(mail->at, thread->due) : thread->due;
}
