/*
 * Sending, for a port. All of a call's messages are sent, and then their outcomes and replies are
 * awaited. A call with more addresses than routes.h has room for is sent in several such parts.
 */
#include "actions.h"

#include "base/clock.h"
#include "broker.h"
#include "codec.h"
#include "routes.h"
#include "value/json.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * How long another process's reply is held before its release, so that it does not bounce back at
 * once.
 */
#define HOLD (SECOND / 10)

enum { SENDS_PER_WRITE = 64, REPLY_CREDIT = 256 };

struct transfer {
    struct departure departure;
    bool is_chosen_by_message, is_asked;
    pn_link_t *link;
    pn_delivery_t *delivery; /* from when it is sent until the broker has answered */
    bool is_ended, is_answered;
    struct outcome outcome;
};

struct round {
    struct transfer *transfers;
    size_t count;
    size_t open;     /* all before this one have ended */
    size_t released; /* all before this one have let go of their links and deliveries */
    int64_t deadline;
    bool once;
    int64_t largest_reply;
    pn_link_t *replies;
    int64_t release_at;
    struct arena *arena;
};

static struct incoming reply;

static void end(struct transfer *transfer, struct outcome outcome)
{
    transfer->outcome = outcome;
    transfer->is_ended = true;
}

static struct outcome outcome_of(enum outcome_kind kind, const char *reason, struct arena *arena)
{
    return (struct outcome){kind, .reason = arena_copy(arena, span_of(reason))};
}

/* Whether an error is a passing trouble of the broker's, and no fault of the message. */
static bool is_passing(pn_condition_t *condition)
{
    static const char *const names[] = {"amqp:internal-error", "amqp:resource-limit-exceeded",
                                        "amqp:link:detach-forced", "com.microsoft:server-busy",
                                        "com.microsoft:timeout"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (span_is(span_of(pn_condition_get_name(condition)), names[i]))
            return true;
    return false;
}

/*
 * Ends a transfer that was never sent. If the broker refuses the port's own address, an operator
 * can mend that, so the message waits. If it refuses an address that the message chose, the message
 * is at fault.
 */
static void end_unsent(struct round *round, struct transfer *transfer)
{
    pn_condition_t *objection = link_objection(transfer->link);

    end(transfer, broker_outage(transfer->link, round->arena));
    if (transfer->is_chosen_by_message && objection && !is_passing(objection))
        transfer->outcome.kind = OUTCOME_BAD;
}

static bool has_outcome(pn_delivery_t *delivery)
{
    return pn_delivery_remote_state(delivery) != 0 &&
           pn_delivery_remote_state(delivery) != PN_RECEIVED;
}

/*
 * Ends a transfer that was sent, and will get no answer. If the broker has closed the link with an
 * error, this message may have caused that.
 */
static void end_unanswered(struct round *round, struct transfer *transfer)
{
    pn_condition_t *objection = link_objection(transfer->link);
    struct outcome outcome = broker_outage(transfer->link, round->arena);

    if (transfer->delivery && pn_delivery_settled(transfer->delivery) &&
        !has_outcome(transfer->delivery))
        outcome.reason = SPAN("the broker settled it with no outcome");
    outcome.reason = span_of(
        arena_printf(round->arena, "sent, but not accepted: %.*s", SPAN_ARGS(outcome.reason)));
    outcome.doubtful = true;
    if (round->once || (objection && !is_passing(objection)))
        outcome.kind = OUTCOME_UNKNOWN;
    end(transfer, outcome);
}

static void transmit(struct round *round, struct transfer *transfer)
{
    static uint64_t tag;
    pn_link_t *link = transfer->link = routes_find(transfer->departure.address, round->deadline);
    uint64_t largest = pn_link_remote_max_message_size(link);
    struct span encoded;
    struct error error;

    while (link_is_open(link) && pn_link_credit(link) <= 0 && broker_wait(round->deadline, false))
        continue;
    if (!link_is_open(link) || pn_link_credit(link) <= 0 || clock_steady() >= round->deadline) {
        end_unsent(round, transfer);
    } else if (!departure_encode(&transfer->departure, &encoded, &error)) {
        end(transfer, outcome_of(OUTCOME_BAD, error.text, round->arena));
    } else if (largest > 0 && encoded.size > largest) {
        error_fill(&error, STATUS_ATTENTION, "the broker takes at most %" PRIu64 " bytes", largest);
        end(transfer, outcome_of(OUTCOME_BAD, error.text, round->arena));
    } else {
        tag++;
        transfer->delivery = pn_delivery(link, pn_dtag((const char *)&tag, sizeof tag));
        pn_link_send(link, encoded.data, encoded.size);
        pn_link_advance(link);
        if (tag % SENDS_PER_WRITE == 0)
            broker_wait(0, false);
    }
}

/* RabbitMQ rejects with no error when a queue is full, and releases what it cannot route. */
static struct outcome judge_refusal(pn_delivery_t *delivery, struct arena *arena)
{
    pn_condition_t *why = pn_disposition_condition(pn_delivery_remote(delivery));

    if (pn_delivery_remote_state(delivery) != PN_REJECTED)
        return outcome_of(OUTCOME_FAILED,
                          "the broker gave the message back; perhaps no queue is there to take it",
                          arena);
    if (!pn_condition_is_set(why))
        return outcome_of(OUTCOME_LATER, "the broker rejected the message; its queue may be full",
                          arena);
    return outcome_of(
        is_passing(why) ? OUTCOME_LATER : OUTCOME_BAD,
        arena_printf(arena, "the broker rejected the message: %s", condition_describe(why, arena)),
        arena);
}

static void look_at(struct round *round, struct transfer *transfer, bool is_last_look)
{
    pn_delivery_t *delivery = transfer->delivery;

    if (delivery && !has_outcome(delivery)) {
        if (is_last_look || !link_is_open(transfer->link) || pn_delivery_settled(delivery))
            end_unanswered(round, transfer);
        return;
    }
    if (delivery && pn_delivery_remote_state(delivery) != PN_ACCEPTED)
        end(transfer, judge_refusal(delivery, round->arena));
    else if (!transfer->is_asked)
        end(transfer, (struct outcome){.kind = OUTCOME_OK});
    else if (!link_is_open(round->replies))
        end_unanswered(round, transfer);
    else if (is_last_look)
        end(transfer, (struct outcome){OUTCOME_UNKNOWN, .timed_out = true,
                                       .reason = SPAN("accepted, but no reply came in time")});
    if (delivery)
        pn_delivery_settle(delivery);
    transfer->delivery = NULL;
}

static struct transfer *find_asker(struct round *round)
{
    struct span id;

    if (!incoming_decode(&reply, &(struct error){0}) ||
        !json_find(buffer_span(&reply.props), SPAN("correlation_id"), &id) || id.data[0] != '"')
        return NULL;
    for (size_t i = 0; i < round->count; i++)
        if (round->transfers[i].is_asked && json_string_is(id, round->transfers[i].departure.id))
            return &round->transfers[i];
    return NULL;
}

/* A flow that stops before it has replied sends its reason, which must not pass for an answer. */
static struct outcome judge_reply(struct arena *arena)
{
    struct span props = buffer_span(&reply.props), subject, outcome;
    struct span body = arena_copy(arena, buffer_span(&reply.body));

    if (json_find(props, SPAN("subject"), &subject) && span_is(subject, "\"sagabox.answer\"") &&
        json_find(props, SPAN("outcome"), &outcome) &&
        (span_is(outcome, "\"suspended\"") || span_is(outcome, "\"terminated\"") ||
         span_is(outcome, "\"compensated\"")))
        return outcome_of(OUTCOME_BAD,
                          arena_printf(arena, "the flow that was asked is %.*s: %.1000s",
                                       SPAN_ARGS(json_unquote(outcome, arena)), body.data),
                          arena);
    return (struct outcome){OUTCOME_OK, .output = body_of(body), .props = arena_copy(arena, props)};
}

/* Other processes may share a named queue of replies, so their replies are released back to it. */
static void read_replies(struct round *round)
{
    pn_link_t *link = round->replies;

    if (clock_steady() >= round->release_at) {
        for (pn_delivery_t *held; (held = pn_unsettled_head(link)) && !pn_delivery_current(held);) {
            pn_delivery_update(held, PN_RELEASED);
            pn_delivery_settle(held);
        }
        round->release_at = NEVER;
    }
    for (pn_delivery_t *delivery; (delivery = incoming_read(&reply, link, round->largest_reply));) {
        struct transfer *asker = find_asker(round);
        if (!asker) {
            round->release_at = MIN(round->release_at, clock_steady() + HOLD);
            continue;
        }
        asker->is_answered = true;
        end(asker, judge_reply(round->arena));
        pn_delivery_update(delivery, PN_ACCEPTED);
        pn_delivery_settle(delivery);
    }
    if (pn_link_credit(link) <= 0)
        pn_link_flow(link, REPLY_CREDIT);
}

/* Sets the request's reply-to, or ends the transfer if there is no queue for replies. */
static void expect_reply(struct round *round, struct transfer *transfer)
{
    const char *named = broker_reply_address();

    if (!round->replies) {
        round->replies = link_attach(named, false, round->deadline);
        reply.is_whole = true;
    }
    if (link_is_open(round->replies)) {
        transfer->departure.reply_to =
            named ? named : pn_terminus_get_address(pn_link_remote_source(round->replies));
        return;
    }
    end(transfer, broker_outage(round->replies, round->arena));
    pn_condition_t *objection = link_objection(round->replies);
    if (!named && objection && !is_passing(objection))
        end(transfer, outcome_of(OUTCOME_STALLED,
                                 arena_printf(round->arena,
                                              "the broker makes no temporary queue for the reply "
                                              "(%.*s); add ?reply-to=ADDRESS to the URL",
                                              SPAN_ARGS(transfer->outcome.reason)),
                                 round->arena));
}

static void await_outcomes(struct round *round)
{
    for (;;) {
        bool is_last_look = !broker_is_open() || clock_steady() >= round->deadline;
        if (round->replies && link_is_open(round->replies))
            read_replies(round);
        for (; round->open < round->count; round->open++) {
            struct transfer *transfer = &round->transfers[round->open];
            if (!transfer->is_ended)
                look_at(round, transfer, is_last_look);
            if (!transfer->is_ended)
                break;
        }
        if (round->open == round->count)
            return;
        broker_wait(MIN(round->deadline, round->release_at), false);
    }
}

/* Ends all transfers so far, so that their links may be freed. */
static void finish_transfers(struct round *round)
{
    bool is_stuck = false;

    await_outcomes(round);
    for (; round->released < round->count; round->released++) {
        const struct transfer *transfer = &round->transfers[round->released];
        /* A reply may overtake the acceptance of its request. */
        if (transfer->delivery &&
            (transfer->is_answered || pn_delivery_settled(transfer->delivery)))
            pn_delivery_settle(transfer->delivery);
        else
            is_stuck |= transfer->delivery && link_is_open(transfer->link);
    }
    /* A message that Proton still holds must not go out after it has been reported as failed. */
    if (is_stuck)
        broker_abandon("the broker did not answer in time");
}

static void unpack_transfer(struct unpacker *from, struct transfer *transfer)
{
    *transfer = (struct transfer){.departure.address = unpack_span(from)};
    transfer->is_chosen_by_message = unpack_number(from);
    transfer->departure.id = unpack_span(from);
    transfer->is_asked = unpack_number(from);
    transfer->departure.type = unpack_span(from);
    transfer->departure.format = (enum format)unpack_upto(from, FORMAT_XML);
    transfer->departure.props = unpack_span(from);
    transfer->departure.body = unpack_span(from);
}

static struct span report(struct round *round)
{
    struct buffer packed = {0};

    for (size_t i = 0; i < round->count; i++) {
        const struct outcome *outcome = &round->transfers[i].outcome;
        pack_number(&packed, outcome->kind);
        pack_number(&packed, outcome->doubtful);
        pack_number(&packed, outcome->timed_out);
        pack_span(&packed, outcome->kind == OUTCOME_OK
                               ? (struct span){outcome->output.bytes, (size_t)outcome->output.size}
                               : outcome->reason);
        pack_span(&packed, outcome->props);
    }
    return arena_keep(&packed, round->arena);
}

struct outcome send_messages(struct unpacker *arguments, struct arena *arena)
{
    int64_t timeout = unpack_number(arguments);
    struct round round = {.deadline = timeout > 0 ? clock_steady() + timeout : NEVER,
                          .release_at = NEVER,
                          .arena = arena};

    round.once = unpack_number(arguments);
    round.largest_reply = unpack_number(arguments);
    routes_prune();
    while (arguments->rest.size > 0) {
        struct transfer next;
        unpack_transfer(arguments, &next);
        if (!routes_have_room(next.departure.address)) {
            finish_transfers(&round);
            routes_prune();
        }
        struct transfer *transfer = APPEND(round.transfers, round.count);
        *transfer = next;
        if (transfer->is_asked)
            expect_reply(&round, transfer);
        if (!transfer->is_ended)
            transmit(&round, transfer);
    }
    finish_transfers(&round);
    struct span outcomes = report(&round);
    if (round.replies)
        link_detach(round.replies);
    free(round.transfers);
    return (struct outcome){OUTCOME_OK, .output = body_of(outcomes)};
}
