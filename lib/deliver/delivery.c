#include <stdlib.h>

#include "base/clock.h"
#include "deliver/affinity.h"
#include "deliver/gather.h"
#include "deliver/mock.h"
#include "expr/expression.h"
#include "loop/verdict.h"
#include "process/worker.h"
#include "publish/members.h"
#include "value/format.h"

enum { USUAL_RETRIES = 3, MOST_IN_MEMORY = 8 << 20 };

static struct delivery *own(struct consumer *consumer)
{
    return (struct delivery *)consumer;
}

static int64_t count_in_flight(const struct delivery *delivery)
{
    int64_t count = 0;

    for (size_t i = 0; i < delivery->attempt_count; i++)
        count += !delivery->attempts[i]->saved;
    return count;
}

static bool configure_gate(struct consumer *consumer, const struct throttle *throttle,
                           struct error *error)
{
    if (!consumer->gate && !throttle->rate && throttle->concurrency == UNSET)
        return true;
    struct gate *gate = gate_get(consumer->loop, consumer->queue, "");

    /* The limit may be new, and what is already under way counts against it. */
    gate->held = count_in_flight(own(consumer));
    gate->limits.concurrency = MAX(throttle->concurrency, 0);
    gate->is_counted |= gate->limits.concurrency > 0;
    consumer->gate = gate;
    return rate_parse(throttle->rate, &gate->limits.rate, error);
}

static void configure(struct consumer *consumer, const struct queue *queue)
{
    struct delivery *delivery = own(consumer);
    struct arena *arena = &delivery->bindings;
    struct settings settings;
    struct error error;

    if (!delivery->options.sink)
        affinity_check_port(consumer, queue);
    if (delivery->binding && span_equal(delivery->binding->declared, queue->declared) &&
        span_equal(delivery->binding->bound, queue->bound))
        return;
    struct binding *binding = arena_new(arena, sizeof *binding);
    binding->declared = arena_copy(arena, queue->declared);
    binding->bound = arena_copy(arena, queue->bound);
    queue_settings(queue, &settings, arena);
    mock_apply(queue->name, &settings.port, arena);
    if (settings.port.backup && settings.policy.retry_for == UNSET)
        settings.policy.retry_for = MINUTE;
    consumer->policy = settings.policy = policy_complete(settings.policy, USUAL_RETRIES);
    delivery->binding = binding;
    binding->port = settings.port;
    consumer->window = settings.port.window;
    consumer->offer_due = settings.port.gather && !delivery->options.sink ? cutoff_offer : NULL;
    if (!configure_gate(consumer, &settings.throttle, &error) ||
        !gather_configure(binding, arena, &error))
        journal_fail(consumer->loop->journal, &error);
    if (delivery->options.sink) {
        binding->primary = *delivery->options.sink;
        binding->primary.policy = settings.policy;
    } else if ((settings.port.to &&
                !sink_open(&binding->primary, &settings, false, arena, &error)) ||
               (settings.port.backup &&
                !sink_open(&binding->backup, &settings, true, arena, &error))) {
        journal_fail(consumer->loop->journal, &error);
    }
    if (settings.port.map &&
        !(binding->map = (settings.port.gather ? expression_compile_stored : expression_compile)(
              span_of(settings.port.map), arena, &error)))
        journal_fail(consumer->loop->journal, &error);
}

static const struct sink *sink_for(const struct delivery *delivery, const struct work *work)
{
    const struct binding *binding = delivery->binding;
    const struct sink *finisher = NULL;

    if (work->state.size > 0)
        finisher = sink_finisher(unpack_span(&(struct unpacker){.rest = work->state}));
    if (finisher)
        return finisher;
    return (work->flags & WORK_BACKUP) && binding->backup.type ? &binding->backup
                                                               : &binding->primary;
}

/* The attempt that is being filled in this turn, if this work can join it. */
static struct attempt *open_attempt(const struct delivery *delivery, const struct work *work)
{
    struct attempt *last =
        delivery->attempt_count ? delivery->attempts[delivery->attempt_count - 1] : NULL;

    if (!last || last->recorded || last->batch.count >= last->batch.sink->batch ||
        last->size >= MOST_IN_MEMORY || (work && last->batch.sink != sink_for(delivery, work)))
        return NULL;
    return last;
}

/*
 * Whether several attempts, of one message each, may be claimed as one row. That costs no more than
 * to claim one. Orphaned work is taken a message at a time, since each may have to be given up.
 */
static bool may_share_row(const struct sink *sink, const struct work *work)
{
    return sink->batch == 1 && !sink->leases && !(work->flags & WORK_ORPHANED);
}

/*
 * An attempt keeps its place until its outcome is saved, and none is recorded before it can start.
 * So a kill repeats only what was running, and a pause stops the very next one.
 */
static int64_t room(struct consumer *consumer, const struct work *work)
{
    const struct delivery *delivery = own(consumer);
    const struct attempt *open = open_attempt(delivery, work);
    int64_t left =
        delivery->options.most == UNSET ? INT64_MAX : delivery->options.most - delivery->taken;

    if (!delivery->binding || !delivery->binding->primary.type)
        return 0;
    if (open)
        return MIN(left, (int64_t)(open->batch.sink->batch - open->batch.count));
    int64_t places = delivery->options.jobs - count_in_flight(delivery);
    if (places > 0 && work && consumer->gate) {
        int64_t free_places = gate_free_places(consumer->gate, consumer);
        places = MIN(places, free_places);
    }
    if (places <= 0)
        return 0;
    if (!work)
        return MIN(left, 1);
    const struct sink *sink = sink_for(delivery, work);
    return MIN(left, may_share_row(sink, work) ? places : (int64_t)sink->batch);
}

static struct attempt *new_attempt(struct delivery *delivery, const struct work *work)
{
    struct attempt *attempt = memory_new(sizeof *attempt);

    attempt->batch = (struct batch){.sink = sink_for(delivery, work),
                                    .supervisor = &delivery->consumer.loop->supervisor};
    gate_enter(delivery->consumer.gate);
    return *APPEND(delivery->attempts, delivery->attempt_count) = attempt;
}

static const struct message *read_messages(const struct delivery *delivery, const struct work *work,
                                           struct arena *arena)
{
    bool loads = !sink_for(delivery, work)->type->streams_bodies && work->state.size == 0;

    return (loads ? work_messages : work_messages_unread)(delivery->consumer.loop->journal, work,
                                                          arena);
}

/* The messages must be in the arena of the attempt's batch. */
static void fill_attempt(struct delivery *delivery, struct attempt *attempt,
                         const struct work *work, const struct message *messages)
{
    struct batch *batch = &attempt->batch;
    struct work *kept = APPEND(attempt->works, attempt->work_count);
    *kept = work_copy(work, &batch->arena);
    struct unpacker state = {.rest = kept->state};
    if (state.rest.size > 0)
        unpack_span(&state);
    for (int64_t i = 0; i < work->n; i++) {
        *APPEND(batch->items, batch->count) = (struct item){&messages[i],
                                                            work->ref + i,
                                                            work->epoch,
                                                            work->attempts,
                                                            state.rest,
                                                            .doubt = work->flags & WORK_DOUBT,
                                                            .is_asked = work->flags & WORK_ASKED};
        attempt->size += messages[i].body.bytes ? messages[i].body.size : 0;
    }
    batch->wants_response |= work->waiter > 0;
    consumer_hold(&delivery->consumer, work);
}

void attempt_add(struct delivery *delivery, const struct work *work)
{
    struct attempt *attempt = open_attempt(delivery, work);

    attempt = attempt ? attempt : new_attempt(delivery, work);
    const struct message *messages = read_messages(delivery, work, &attempt->batch.arena);
    if (messages)
        fill_attempt(delivery, attempt, work, messages);
}

static void add_attempt_for_each(struct delivery *delivery, const struct work *work)
{
    SCOPED_ARENA arena = {0};
    const struct message *messages = read_messages(delivery, work, &arena);
    struct work one = *work;

    one.n = 1;
    for (int64_t i = 0; messages && i < work->n; i++, one.ref++) {
        struct attempt *attempt = new_attempt(delivery, &one);
        struct message *message = arena_take(&attempt->batch.arena, sizeof *message);
        *message = message_copy(&messages[i], &attempt->batch.arena);
        attempt->shares_row = i > 0;
        fill_attempt(delivery, attempt, &one, message);
    }
}

/*
 * Delays a message that this run wrote down a pipe, and that has come back to it as ready. Taken
 * again at once, the message would go round for ever. So it waits for a retry delay, or until this
 * run ends.
 */
static void rest(struct consumer *consumer, struct work *work)
{
    struct journal *journal = consumer->loop->journal;
    int64_t due = journal_time(journal) + policy_probe_delay(&consumer->policy, work->attempts);

    work_set(journal, work, WORK_RETRYING, due);
    work->owner = owner_id(journal);
    work_update(journal, work);
    consumer->due = MIN(consumer->due, due);
}

static void take(struct consumer *consumer, struct work *work)
{
    struct delivery *delivery = own(consumer);
    struct journal *journal = consumer->loop->journal;
    const struct sink *sink = sink_for(delivery, work);

    if (work->status == WORK_READY && work->owner == owner_id(journal)) {
        rest(consumer, work);
        return;
    }
    if ((work->flags & WORK_BATCH) && !work->substitute) {
        gather_dissolve(consumer->loop, work);
        return;
    }
    if ((work->flags & WORK_ORPHANED) && !attempt_may_repeat(delivery, work, sink))
        return;
    work->attempts++;
    delivery->taken += work->n;
    /* A lease is recorded first, since its receipt may be used before this process goes on. */
    if (sink->leases) {
        work->max_in_flight = 0;
        work_set(journal, work, WORK_LEASED, journal_time(journal) + delivery->options.lease);
        log_event(journal, work->ref, work->n, EVENT_LEASED, (struct span){0});
    } else {
        work_set(journal, work, WORK_RUNNING, 0);
    }
    work_update_claimed(journal, work);
    if (sink->batch == 1 && work->n > 1)
        add_attempt_for_each(delivery, work);
    else
        attempt_add(delivery, work);
}

static void map_item(const struct expression *map, struct batch *batch, struct item *item)
{
    struct evaluation evaluation = {.arena = &batch->arena, .subject = item->message};
    struct message *mapped = arena_take(&batch->arena, sizeof *mapped);
    struct error error;
    struct value value;

    *mapped = *item->message;
    if (expression_evaluate(map, &evaluation, &value, &error) &&
        value_to_message(value, &batch->arena, mapped, &error))
        item->message = mapped;
    else
        item->outcome =
            batch_outcome(batch, error.status == STATUS_ATTENTION ? OUTCOME_BAD : OUTCOME_FAILED,
                          "--map: %s", error.text);
}

/* No destination gets any part of a body that is lost or has changed. */
static void check_item(struct batch *batch, struct item *item)
{
    struct message *checked = arena_take(&batch->arena, sizeof *checked);
    struct error error;

    *checked = *item->message;
    item->message = checked;
    if (!body_check(&checked->body, &error))
        item->outcome =
            batch_outcome(batch, error.status == STATUS_ATTENTION ? OUTCOME_BAD : OUTCOME_FAILED,
                          "%s", error.text);
}

static void start_attempt(const struct delivery *delivery, struct batch *batch)
{
    size_t left = 0;

    for (struct item *item = batch->items; item < batch->items + batch->count; item++) {
        if (item->message->body.unchecked && item->draft.size == 0)
            check_item(batch, item);
        if (delivery->binding->map && item->draft.size == 0 && !item->outcome &&
            !span_is(item->message->type, TYPE_BATCH))
            map_item(delivery->binding->map, batch, item);
        left += !item->outcome;
    }
    if (left > 0)
        batch->sink->type->start(batch);
    else
        batch->ended = true;
}

static void free_attempt(struct attempt *attempt)
{
    if (attempt->batch.command)
        command_release(attempt->batch.command);
    arena_release(&attempt->batch.arena);
    free(attempt->batch.items);
    free(attempt->works);
    free(attempt);
}

/*
 * Once the run is stopping, no new command or request is begun. The other sinks are still started,
 * since they end at once.
 */
static void launch(const struct delivery *delivery, struct batch *batch)
{
    static const struct outcome untried = {.kind = OUTCOME_UNTRIED};
    const struct sink_type *type = batch->sink->type;

    if (delivery->consumer.loop->stopping && type->batch == 1 && !type->exactly_once)
        batch_end(batch, &untried);
    else
        start_attempt(delivery, batch);
}

static void start(struct consumer *consumer)
{
    struct delivery *delivery = own(consumer);
    size_t kept = 0;

    for (size_t i = 0; i < delivery->attempt_count; i++) {
        struct attempt *attempt = delivery->attempts[i];
        if (attempt->saved) {
            if (attempt->batch.sink->type->clean_up)
                attempt->batch.sink->type->clean_up(&attempt->batch);
            free_attempt(attempt);
            continue;
        }
        delivery->attempts[kept++] = attempt;
        if (!attempt->recorded)
            launch(delivery, &attempt->batch);
        attempt->recorded = true;
    }
    delivery->attempt_count = kept;
}

static bool publish_output(struct delivery *delivery, struct batch *batch, struct error *error)
{
    const struct command *command = batch->command;
    struct new_message draft = {.message = {.type = span_of(delivery->options.publish),
                                            .body = command->outcome.output,
                                            .cause = command->cause,
                                            .hops = command->hops}};
    SCOPED_BUFFER props = {0};

    if (!batch->sink->batched)
        message_add_props(batch->items->message, &props);
    draft.message.own_props = buffer_span(&props);
    return body_detect(&draft.message.body, &draft.message.format, error) &&
           parcel_add(delivery->consumer.loop->parcel, &draft, error);
}

static void publish(struct delivery *delivery, struct batch *batch)
{
    struct command *command = batch->command;
    struct loop *loop = delivery->consumer.loop;
    bool has_output = delivery->options.publish && command->outcome.output.size > 0;
    struct error error;

    if (has_output && !parcel_check_hops(command->hops, &error)) {
        command->outcome.kind = OUTCOME_BAD;
        command->outcome.reason = span_of(arena_printf(&batch->arena, "--publish: %s", error.text));
    } else if (!staged_import(&command->staged, loop->parcel, command->cause, command->hops,
                              &error) ||
               (has_output && !publish_output(delivery, batch, &error))) {
        journal_fail(loop->journal, &error);
    }
}

static void prepare(struct consumer *consumer)
{
    struct delivery *delivery = own(consumer);

    for (size_t i = 0; i < delivery->attempt_count; i++) {
        struct attempt *attempt = delivery->attempts[i];
        const struct command *command = attempt->batch.command;
        attempt->prepared = attempt->batch.ended;
        if (attempt->prepared && command && command->outcome.kind == OUTCOME_OK)
            publish(delivery, &attempt->batch);
    }
    if (delivery->gathering)
        gather_prepare(delivery);
}

static void save(struct consumer *consumer)
{
    struct delivery *delivery = own(consumer);

    attempts_settle(delivery);
    if (delivery->gathering)
        gather_save(delivery);
    if (delivery->taken == delivery->options.most && consumer->held == 0)
        loop_stop(consumer->loop);
}

static struct worker *worker_of(const struct delivery *delivery)
{
    return delivery->options.sink ? delivery->options.sink->worker : NULL;
}

static int64_t deadline(struct consumer *consumer)
{
    const struct delivery *delivery = own(consumer);
    int64_t next = worker_of(delivery) ? worker_send(worker_of(delivery)) : NEVER;

    for (size_t i = 0; i < delivery->attempt_count; i++)
        if (delivery->attempts[i]->batch.ended)
            return 0;
    return MIN(next, gather_deadline(delivery->gathering));
}

/*
 * Ends the worker, if any, and restarts the time of this run's leases, since a lease runs from the
 * end of the process that gave it.
 */
static void dismiss(struct consumer *consumer)
{
    const struct delivery *delivery = own(consumer);
    struct journal *journal = consumer->loop->journal;

    if (worker_of(delivery))
        worker_dismiss(worker_of(delivery));
    if (!delivery->options.sink || !delivery->options.sink->leases || delivery->taken == 0)
        return;
    journal_begin(journal);
    work_leave_leases(journal, consumer->queue, journal_time(journal) + delivery->options.lease);
    journal_commit(journal, &(struct error){0});
}

static void release(struct consumer *consumer)
{
    struct delivery *delivery = own(consumer);

    for (size_t i = 0; i < delivery->attempt_count; i++)
        free_attempt(delivery->attempts[i]);
    if (delivery->gathering)
        gather_release(delivery);
    consumer->loop->spent += delivery->taken;
    free(delivery->attempts);
    arena_release(&delivery->bindings);
    free(delivery);
}

struct consumer *delivery_add(struct loop *loop, const struct queue *queue,
                              const struct delivery_options *options)
{
    static const struct consumer_type type = {configure, prepare,  save,    room,    take,
                                              start,     deadline, dismiss, release, NULL};
    struct delivery *delivery = memory_new(sizeof *delivery);

    delivery->options = *options;
    loop_add(loop, &delivery->consumer, &type, queue);
    return &delivery->consumer;
}
