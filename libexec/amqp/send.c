/* A port's side: a call's messages are all sent, and then their outcomes and replies are awaited.
 */
#include "actions.h"

#include "base/clock.h"
#include "broker.h"
#include "codec.h"
#include "value/json.h"

#include <inttypes.h>
#include <stdlib.h>

/* How long a reply to another asker is kept from it, so that it does not just bounce back here. */
#define HOLD (SECOND / 10)

enum { MOST_KEPT_LINKS = 16, SENDS_PER_WRITE = 64, REPLY_CREDIT = 256 };

struct kept_link {
    char *address;
    pn_link_t *link;
};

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
    size_t open; /* all before this one have ended */
    int64_t deadline;
    bool once;
    int64_t largest_reply;
    pn_link_t *replies;
    int64_t release_at;
    struct arena *arena;
};

static struct kept_link *routes;
static size_t route_count;
static struct incoming reply;

void send_forget(void)
{
    while (route_count > 0)
        free(routes[--route_count].address);
}

static pn_link_t *find_link(struct span address, int64_t deadline)
{
    for (size_t i = 0; i < route_count; i++)
        if (span_is(address, routes[i].address))
            return routes[i].link;
    struct kept_link *route = APPEND(routes, route_count);
    route->address = span_copy(address);
    return route->link = link_attach(route->address, true, deadline);
}

/* A link that has failed is made anew by the next call. */
static void prune_links(void)
{
    size_t kept = 0;

    for (size_t i = 0; i < route_count; i++) {
        if (link_is_open(routes[i].link) && route_count - i <= MOST_KEPT_LINKS) {
            routes[kept++] = routes[i];
        } else {
            link_detach(routes[i].link);
            free(routes[i].address);
        }
    }
    route_count = kept;
}

static void end(struct transfer *transfer, struct outcome outcome)
{
    transfer->outcome = outcome;
    transfer->is_ended = true;
}

static struct outcome outcome_of(enum outcome_kind kind, const char *reason, struct arena *arena)
{
    return (struct outcome){kind, .reason = arena_copy(arena, span_of(reason))};
}

/* Whether an error is the broker's own trouble, which may pass, and not a verdict. */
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

/* It was not sent. An address that the port names may yet be mended, but not a message's own. */
static void end_unsent(struct round *round, struct transfer *transfer)
{
    pn_condition_t *objection = link_objection(transfer->link);

    end(transfer, broker_outage(transfer->link, round->arena));
    if (transfer->is_chosen_by_message && objection && !is_passing(objection))
        transfer->outcome.kind = OUTCOME_BAD;
}

/* It was sent, and no answer will come. If the broker has objected, it may be the cause. */
static void end_unanswered(struct round *round, struct transfer *transfer)
{
    pn_condition_t *objection = link_objection(transfer->link);
    struct outcome outcome = broker_outage(transfer->link, round->arena);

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
    pn_link_t *link = transfer->link = find_link(transfer->departure.address, round->deadline);
    uint64_t largest = pn_link_remote_max_message_size(link);
    struct span encoded;
    struct error error;

    while (link_is_open(link) && pn_link_credit(link) <= 0 && broker_wait(round->deadline, false))
        continue;
    if (!link_is_open(link) || pn_link_credit(link) <= 0) {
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
                          "the broker gave it back; no queue may be there to take it", arena);
    if (!pn_condition_is_set(why))
        return outcome_of(OUTCOME_LATER, "the broker rejected it; its queue may be full", arena);
    return outcome_of(
        is_passing(why) ? OUTCOME_LATER : OUTCOME_BAD,
        arena_printf(arena, "the broker rejected it: %s", condition_describe(why, arena)), arena);
}

static void look_at(struct round *round, struct transfer *transfer, bool is_last_look)
{
    pn_delivery_t *delivery = transfer->delivery;
    uint64_t state = delivery ? pn_delivery_remote_state(delivery) : PN_ACCEPTED;

    if (state == 0 || state == PN_RECEIVED) {
        if (is_last_look || !link_is_open(transfer->link))
            end_unanswered(round, transfer);
        return;
    }
    if (state != PN_ACCEPTED)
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

/* Others may share a named queue of replies, so what is not for this call goes back to it. */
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

/* Gives the request its reply-to, or else ends it. */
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
    bool is_stuck = false;

    for (size_t i = 0; i < round->count; i++) {
        const struct transfer *transfer = &round->transfers[i];
        const struct outcome *outcome = &transfer->outcome;
        pack_number(&packed, outcome->kind);
        pack_number(&packed, outcome->doubtful);
        pack_number(&packed, outcome->timed_out);
        pack_span(&packed, outcome->kind == OUTCOME_OK
                               ? (struct span){outcome->output.bytes, (size_t)outcome->output.size}
                               : outcome->reason);
        pack_span(&packed, outcome->props);
        /* A reply may overtake the acceptance of its request. */
        if (transfer->delivery && (outcome->kind == OUTCOME_OK || transfer->is_answered))
            pn_delivery_settle(transfer->delivery);
        else
            is_stuck |= transfer->delivery && link_is_open(transfer->link);
    }
    /* What is still queued here must not go out after it has been reported as failed. */
    if (is_stuck)
        broker_abandon("the broker did not answer in time");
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
    prune_links();
    while (arguments->rest.size > 0) {
        struct transfer *transfer = APPEND(round.transfers, round.count);
        unpack_transfer(arguments, transfer);
        if (transfer->is_asked)
            expect_reply(&round, transfer);
        if (!transfer->is_ended)
            transmit(&round, transfer);
    }
    await_outcomes(&round);
    struct span outcomes = report(&round);
    if (round.replies)
        link_detach(round.replies);
    free(round.transfers);
    return (struct outcome){OUTCOME_OK, .output = body_of(outcomes)};
}
