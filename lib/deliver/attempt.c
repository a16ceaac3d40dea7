/* What becomes of deliveries once their attempt has ended. */
#include "deliver/attempt.h"

#include "loop/verdict.h"
#include "value/json.h"

#include <inttypes.h>

/* A run of messages with one outcome. */
struct result {
    struct delivery *delivery;
    struct journal *journal;
    const struct sink *sink;
    const struct outcome *outcome;
    struct work work;
    struct arena *arena;
};

static void print_outcome(struct delivery *delivery, const struct work *work, const char *word)
{
    struct loop *loop = delivery->consumer.loop;

    for (int64_t i = 0; delivery->options.prints_outcomes && i < work->n; i++) {
        buffer_add_byte(&loop->output, '{');
        json_member_text(&loop->output, "box", span_of(journal_box(loop->journal)));
        json_member_number(&loop->output, "id", ref_message(work->ref) + i);
        json_member_text(&loop->output, "port", span_of(delivery->consumer.name));
        json_member_text(&loop->output, "outcome", span_of(word));
        buffer_add_text(&loop->output, "}\n");
    }
}

static void give_up(struct delivery *delivery, struct work *work)
{
    struct loop *loop = delivery->consumer.loop;

    work->max_in_flight = 0;
    print_outcome(delivery, work, "nack");
    if (delivery->options.answers_for && work->n == 1 && !(work->flags & WORK_DOUBT) &&
        delivery->options.answers_for(loop, ref_message(work->ref)))
        settle_nacked(loop->journal, work);
    else
        settle_failed(loop->journal, work, &loop->alerts);
}

/*
 * Whether the work may move to the port's backup. A delivery that may already be in the primary
 * database must not go to the backup too, since repeating it there will settle the doubt.
 */
static bool has_backup(const struct delivery *delivery, const struct work *work)
{
    if (delivery->binding->primary.type->keyed && (work->flags & WORK_DOUBT))
        return false;
    return delivery->binding->backup.type && !(work->flags & WORK_BACKUP) && work->state.size == 0;
}

static void move_to_backup(struct journal *journal, struct work *work)
{
    log_event(journal, work->ref, work->n, EVENT_BACKUP, work->reason);
    work->flags |= WORK_BACKUP;
    work->tries = work->outage_tries = work->outage_since = 0;
    work_set(journal, work, WORK_READY, 0);
    work_update(journal, work);
}

bool attempt_may_repeat(struct delivery *delivery, struct work *work, const struct sink *sink)
{
    const struct policy *policy = &delivery->consumer.policy;
    int64_t deaths = policy->retry + (sink->type->runs_command ? 0 : SPARE_DEATHS);

    work->flags &= ~(unsigned)WORK_ORPHANED;
    if (!sink->type->exactly_once || sink->type->keyed)
        work->flags |= WORK_DOUBT;
    if (policy->once && !sink->type->exactly_once) {
        work_explain(
            work, CAUSE_IN_DOUBT,
            SPAN("in doubt: its runner died during the attempt, and --once forbids another"));
        give_up(delivery, work);
    } else if (work->tries <= deaths || work->state.size > 0) {
        return true;
    } else if (has_backup(delivery, work)) {
        move_to_backup(delivery->consumer.loop->journal, work);
    } else {
        work_explain(work, CAUSE_OTHER,
                     SPAN("poison: the process that runs it keeps being killed; outcome unknown"));
        give_up(delivery, work);
    }
    return false;
}

static void note_availability(const struct result *result, enum verdict_kind verdict)
{
    struct consumer *consumer = &result->delivery->consumer;
    struct outage outage = consumer->outage;
    bool primary = !(result->work.flags & WORK_BACKUP);
    bool later = result->outcome->kind == OUTCOME_LATER && !result->outcome->short_of_room;
    /*
     * If other messages have gone through, and this one is answered "later" yet again, the trouble
     * is with this message. So it does not begin an outage of the whole port.
     */
    bool telling = outage.since || result->work.outage_tries <= 1;
    int64_t now = journal_time(result->journal);

    if (primary && verdict == VERDICT_DONE)
        outage = (struct outage){0};
    else if (primary && later && telling)
        outage = (struct outage){outage.since ? outage.since : now,
                                 outage.since ? outage.probes + consumer->probing : 1, now};
    /*
     * The other messages wait for the next probe only if the primary destination answered "later"
     * and this message is to be retried.
     */
    if (!primary || !later || verdict != VERDICT_RETRY)
        outage.probed = 0;
    if (primary && later && result->outcome->retry_after > 0)
        pace_hold(result->journal, consumer->queue, result->outcome->retry_after);
    consumer->probing = false;
    if (memcmp(&outage, &consumer->outage, sizeof outage) != 0)
        queue_save_outage(result->journal, consumer->queue, &outage);
    consumer->outage = outage;
}

/* Whether an instance waits, and the destination's answer has properties for it. */
static bool has_response(const struct result *result)
{
    return result->work.waiter > 0 && result->outcome->props.size > 0;
}

/* What an instance that waits is told: the output, after its properties if it has any. */
static struct span response_of(const struct result *result)
{
    struct buffer packed = {0};
    struct span body = {0};
    struct error error;

    if (result->work.waiter > 0 &&
        !body_load(&result->outcome->output, result->arena, &body, &error))
        journal_fail(result->journal, &error);
    if (!has_response(result))
        return body;
    pack_span(&packed, result->outcome->props);
    buffer_add(&packed, body);
    return arena_keep(&packed, result->arena);
}

static void succeed(struct result *result)
{
    const struct sink *sink = result->sink;
    struct span detail = result->outcome->reason;
    if (detail.size == 0 && sink->target)
        detail = span_of(arena_printf(result->arena, "%s%s", sink->type->scheme, sink->target));
    result->delivery->consumer.stalls = 0;
    print_outcome(result->delivery, &result->work, "ack");
    (has_response(result) ? settle_responded : settle_delivered)(result->journal, &result->work,
                                                                 detail, response_of(result));
}

static void put_back(struct result *result, enum work_status status, int64_t due)
{
    work_set(result->journal, &result->work, status, due);
    work_update(result->journal, &result->work);
}

/* Records a failed attempt, in the trail and in the work. */
static void note_failure(struct result *result, const struct verdict *verdict,
                         const struct account *account)
{
    struct consumer *consumer = &result->delivery->consumer;
    const struct outcome *outcome = result->outcome;
    struct work *work = &result->work;
    struct buffer text = {0};

    buffer_printf(&text, "attempt %" PRId64 ": ", MAX(account->attempts, 1));
    outcome_describe(&text, outcome);
    if (verdict->kind == VERDICT_RETRY) {
        verdict_describe(&text, verdict, outcome, &consumer->policy, account);
        if (!consumer->loop->quiet)
            alerts_add(&consumer->loop->alerts, 0, "%s: %s",
                       label_of(result->journal, work, result->arena), buffer_text(&text));
    }
    if (verdict->max_in_flight)
        buffer_printf(&text, "; one of %" PRId64 " together, so not charged",
                      outcome->max_in_flight);
    log_event(result->journal, work->ref, work->n, outcome_event(outcome), buffer_span(&text));
    buffer_release(&text);
    work->stderr_tail = outcome->stderr_tail;
    static const char *const prefaces[CAUSES] = {[CAUSE_OTHER] = "",
                                                 [CAUSE_BAD_MESSAGE] = "bad message: ",
                                                 [CAUSE_UNAVAILABLE] = "unavailable: ",
                                                 [CAUSE_IN_DOUBT] = "in doubt: "};
    enum cause cause = verdict->kind == VERDICT_DOUBT   ? CAUSE_IN_DOUBT
                       : outcome->kind == OUTCOME_LATER ? CAUSE_UNAVAILABLE
                       : outcome->kind == OUTCOME_BAD   ? CAUSE_BAD_MESSAGE
                                                        : CAUSE_OTHER;
    work_explain(
        work, cause,
        span_of(arena_printf(result->arena, "%s%.*s%s", prefaces[cause], SPAN_ARGS(outcome->reason),
                             account->doubt ? "; outcome unknown" : "")));
}

static void follow_failure(struct result *result, const struct verdict *verdict)
{
    struct delivery *delivery = result->delivery;
    struct work *work = &result->work;

    if (verdict->kind == VERDICT_RETRY) {
        print_outcome(delivery, work, "retry");
        put_back(result, WORK_RETRYING, journal_time(result->journal) + verdict->delay);
    } else if (verdict->kind == VERDICT_AGAIN) {
        delivery->taken -= work->n;
        work->max_in_flight = verdict->max_in_flight;
        put_back(result, WORK_READY, 0);
    } else if (verdict->kind == VERDICT_STALL) {
        consumer_stall(&delivery->consumer, result->outcome, result->outcome->status == 0);
        put_back(result, WORK_STALLED, 0);
    } else if (verdict->kind == VERDICT_EXHAUSTED && has_backup(delivery, work)) {
        move_to_backup(result->journal, work);
    } else if (has_response(result) && !(work->flags & WORK_DOUBT)) {
        print_outcome(delivery, work, "nack");
        settle_refused(result->journal, work, response_of(result));
    } else {
        give_up(delivery, work);
    }
}

static void keep_draft(struct result *result)
{
    SCOPED_BUFFER state = {0};

    if (result->outcome->draft.size > 0) {
        pack_span(&state, span_of(result->sink->type->scheme));
        buffer_add(&state, result->outcome->draft);
    }
    result->work.state = arena_copy(result->arena, buffer_span(&state));
}

static void settle(struct result *result)
{
    struct consumer *consumer = &result->delivery->consumer;
    struct work *work = &result->work;
    struct outcome outcome = *result->outcome;
    struct account account = {work->attempts, work->tries, work->outage_tries, work->outage_since,
                              work->flags & WORK_DOUBT};

    /*
     * A full disk stalls the delivery. The message is not charged, and has no retry delay to sit
     * out once there is room.
     */
    if (outcome.short_of_room)
        outcome.kind = OUTCOME_STALLED;
    struct verdict verdict =
        verdict_of(&outcome, &consumer->policy, journal_time(result->journal), &account);
    work->attempts = account.attempts;
    work->tries = account.tries;
    work->outage_tries = account.outage_tries;
    work->outage_since = account.outage_since;
    work->flags = (work->flags & ~(unsigned)WORK_DOUBT) | (account.doubt ? WORK_DOUBT : 0);
    keep_draft(result);
    if (outcome.kind == OUTCOME_DRAFTED) {
        work_update(result->journal, work);
        attempt_add(result->delivery, work);
        return;
    }
    if (outcome.kind == OUTCOME_UNTRIED) {
        follow_failure(result, &verdict);
        return;
    }
    note_availability(result, verdict.kind);
    if (verdict.kind == VERDICT_DONE) {
        succeed(result);
        return;
    }
    work->max_in_flight = 0;
    note_failure(result, &verdict, &account);
    follow_failure(result, &verdict);
}

static void settle_work(struct result *result, struct work rest, const struct item *items)
{
    while (rest.n > 0) {
        int64_t n = 1;
        while (n < rest.n && items[n].outcome == items->outcome)
            n++;
        result->outcome = items->outcome;
        result->work = rest;
        work_narrow(result->journal, &result->work, rest.ref, n);
        settle(result);
        rest.ref += n;
        rest.n -= n;
        items += n;
    }
}

/*
 * Suspends the leased messages that could not be written, such as damaged ones. No reader has seen
 * them, so no receipt will ever come back to settle them.
 */
static void reject_unwritten(struct loop *loop, const struct work *work, const struct item *items)
{
    for (const struct item *item = items; item < items + work->n; item++) {
        struct receipt receipt = {work->ref + (item - items), work->owner, work->attempts};
        if (!item->outcome || item->outcome->kind != OUTCOME_BAD)
            continue;
        SCOPED_ARENA arena = {0};
        if (receipts_settle(loop->journal, &receipt, 1, SETTLE_INVALID, item->outcome->reason,
                            &loop->alerts) == 0)
            alerts_add(&loop->alerts, 1, "%s: suspended: %.*s",
                       label_of(loop->journal, &(struct work){.ref = receipt.ref}, &arena),
                       SPAN_ARGS(item->outcome->reason));
    }
}

/*
 * What a batch's command publishes names only the first message as its cause. This records in the
 * trail that it was made from the batch's other messages too.
 */
static void note_members(const struct delivery *delivery, const struct command *command,
                         const struct work *work, const struct item *items)
{
    if (!command || command->outcome.kind != OUTCOME_OK ||
        (command->staged.count == 0 &&
         (!delivery->options.publish || command->outcome.output.size == 0)))
        return;
    for (int64_t i = work->ref == command->cause, n; i < work->n; i += n + 1) {
        /* An item with an outcome of its own never reached the command. */
        for (n = 0; i + n < work->n && items[i + n].outcome == &command->outcome;)
            n++;
        if (n > 0)
            log_members(delivery->consumer.loop->journal, command->cause, work->ref + i, n);
    }
}

static void vacate(struct delivery *delivery, struct attempt *attempt)
{
    attempt->saved = true;
    gate_leave(delivery->consumer.gate);
    for (size_t i = 0; i < attempt->work_count; i++)
        consumer_let_go(&delivery->consumer, &attempt->works[i]);
}

static struct result result_of(struct delivery *delivery, struct attempt *attempt)
{
    return (struct result){delivery, delivery->consumer.loop->journal, attempt->batch.sink,
                           .arena = &attempt->batch.arena};
}

static void settle_attempt(struct delivery *delivery, struct attempt *attempt)
{
    struct loop *loop = delivery->consumer.loop;
    struct batch *batch = &attempt->batch;
    struct result result = result_of(delivery, attempt);
    const struct item *items = batch->items;

    if (batch->count > 0 && items->outcome->fatal) {
        error_fill(&loop->output_error, items->outcome->fatal, "%.*s",
                   SPAN_ARGS(items->outcome->reason));
        loop_stop(loop);
    }
    for (size_t i = 0; i < attempt->work_count; items += attempt->works[i++].n) {
        if (batch->sink->leases)
            reject_unwritten(loop, &attempt->works[i], items);
        else
            settle_work(&result, attempt->works[i], items);
        note_members(delivery, batch->command, &attempt->works[i], items);
    }
}

/* Whether an attempt shares the row of the one before it, and both have succeeded in one way. */
static bool succeeded_alike(const struct attempt *before, const struct attempt *attempt)
{
    if (!attempt->shares_row || !attempt->prepared)
        return false;
    const struct outcome *one = before->batch.items->outcome;
    const struct outcome *other = attempt->batch.items->outcome;
    return one->kind == OUTCOME_OK && other->kind == OUTCOME_OK &&
           span_equal(one->reason, other->reason);
}

/* Settles `count` attempts that have succeeded alike, as one piece of work. */
static void settle_alike(struct delivery *delivery, struct attempt *first, size_t count)
{
    struct result result = result_of(delivery, first);

    result.outcome = first->batch.items->outcome;
    result.work = *first->works;
    result.work.n = (int64_t)count;
    settle(&result);
}

/*
 * If the attempts from `first` up to, but not including, `end` are part of a longer row of work,
 * cuts that row so that they have one of their own.
 */
static void cut_row(struct delivery *delivery, size_t first, size_t end)
{
    struct attempt **attempts = delivery->attempts;
    size_t row_first = first, row_end = end;

    while (attempts[row_first]->shares_row)
        row_first--;
    while (row_end < delivery->attempt_count && attempts[row_end]->shares_row)
        row_end++;
    if (row_first == first && row_end == end)
        return;
    struct work row = *attempts[row_first]->works;
    row.n = (int64_t)(row_end - row_first);
    work_narrow(delivery->consumer.loop->journal, &row, attempts[first]->works->ref,
                (int64_t)(end - first));
    attempts[first]->shares_row = false;
    if (end < row_end)
        attempts[end]->shares_row = false;
}

/* Settling a draft adds an attempt, which may reallocate delivery->attempts during this loop. */
void attempts_settle(struct delivery *delivery)
{
    for (size_t first = 0, end; first < delivery->attempt_count; first = end) {
        end = first + 1;
        if (!delivery->attempts[first]->prepared)
            continue;
        while (end < delivery->attempt_count &&
               succeeded_alike(delivery->attempts[end - 1], delivery->attempts[end]))
            end++;
        cut_row(delivery, first, end);
        for (size_t i = first; i < end; i++)
            vacate(delivery, delivery->attempts[i]);
        if (end - first > 1)
            settle_alike(delivery, delivery->attempts[first], end - first);
        else
            settle_attempt(delivery, delivery->attempts[first]);
    }
}
