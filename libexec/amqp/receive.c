/*
 * Receiving, for mbox-put. Messages are passed to the tool as they come, and stay unsettled until
 * the tool has stored them and asks for them to be accepted.
 */
#include "actions.h"

#include "base/clock.h"
#include "broker.h"
#include "codec.h"

#include <stdlib.h>

#define LONGEST_WAIT MINUTE
#define LONGEST_LULL (5 * SECOND) /* After this much silence, a partial batch is handed over. */

enum { BLOCK = 1 << 16, MOST_UNASKED = 16 << 20, SHORT_SILENCE = 5, LONG_SILENCE = 50 };

static pn_link_t *receiver;
static struct incoming incoming;
static pn_delivery_t **batch;
static size_t count;

void receive_forget(void)
{
    receiver = NULL;
    count = 0;
    incoming.is_whole = true;
}

bool receive_is_full(void)
{
    return receiver && pn_link_queued(receiver) > 1 &&
           pn_session_incoming_bytes(pn_link_session(receiver)) > MOST_UNASKED;
}

static struct outcome give_up(struct arena *arena)
{
    struct outcome outage = broker_outage(receiver, arena);

    broker_close();
    receive_forget();
    return outage;
}

static bool attach(struct unpacker *arguments, struct arena *arena)
{
    const char *address = arena_text(arena, unpack_span(arguments));

    if (!receiver)
        receiver = link_attach(address, false, clock_steady() + LONGEST_WAIT);
    return link_is_open(receiver);
}

static void describe(int64_t most, struct buffer *to)
{
    static struct buffer head;
    struct error error;
    enum amqp_arrival arrival = !incoming_decode(&incoming, &error) ? AMQP_UNREADABLE
                                : incoming.size > most              ? AMQP_TOO_LARGE
                                                                    : AMQP_SOUND;
    bool is_sound = arrival != AMQP_UNREADABLE;

    head.size = 0;
    pack_number(&head, arrival);
    pack_number(&head, incoming.digest);
    pack_number(&head, incoming.is_first_delivery);
    pack_span(&head, is_sound ? buffer_span(&incoming.props) : span_of(error.text));
    packet_add(to, PACKET_ITEM, buffer_span(&head),
               buffer_span(is_sound ? &incoming.body : &incoming.encoded));
}

static void hand_on(struct buffer *packets)
{
    for (struct span rest = buffer_span(packets); rest.size > 0;) {
        struct span part = {rest.data, MIN(rest.size, 4 * (size_t)BLOCK)};
        serve_send(PACKET_DATA, part, SPAN(""));
        rest = span_after(rest, part.size);
    }
    packets->size = 0;
}

struct taking {
    size_t wanted;
    int64_t largest;
    int64_t heard_at;
    struct buffer packets;
};

/* Passes the messages that have come to the tool. It returns false if the link is lost. */
static bool collect(struct taking *taking)
{
    pn_delivery_t *delivery = pn_link_current(receiver);

    if (delivery && pn_delivery_pending(delivery) > 0)
        taking->heard_at = clock_steady();
    while (count < taking->wanted &&
           (delivery = incoming_read(&incoming, receiver, taking->largest))) {
        *APPEND(batch, count) = delivery;
        describe(taking->largest, &taking->packets);
    }
    if (taking->packets.size >= BLOCK)
        hand_on(&taking->packets);
    return link_is_open(receiver);
}

/* Asked to drain, a broker sends the messages that it has, and then gives the spare credit back. */
static bool take_by_draining(struct taking *taking)
{
    pn_link_drain(receiver, MAX((int)taking->wanted - pn_link_credit(receiver), 0));
    while (collect(taking)) {
        int64_t deadline = taking->heard_at + (count > 0 ? LONGEST_LULL : LONGEST_WAIT);
        if (pn_link_credit(receiver) <= 0 || count == taking->wanted)
            return true;
        if (clock_steady() >= deadline)
            return count > 0;
        broker_wait(deadline, false);
    }
    return false;
}

/*
 * For RabbitMQ 3, which cannot drain. The queue counts as empty once the broker has answered
 * link_catch_up and then stayed silent. Credit is given only when there is none left, since that
 * broker miscounts the messages that are under way.
 */
static bool take_until_silence(struct taking *taking)
{
    for (bool has_caught_up = false; collect(taking);) {
        if (count == taking->wanted)
            return true;
        if (pn_link_credit(receiver) <= 0)
            pn_link_flow(receiver, (int)(taking->wanted - count));
        int64_t deadline = taking->heard_at + (count > 0                   ? SHORT_SILENCE
                                               : pn_link_current(receiver) ? LONGEST_WAIT
                                                                           : LONG_SILENCE);
        if (broker_wait(deadline, false) || !link_is_open(receiver) ||
            (pn_link_current(receiver) && pn_delivery_pending(pn_link_current(receiver)) > 0))
            continue;
        if (count > 0 || has_caught_up)
            return true;
        if (!(has_caught_up = link_catch_up(receiver, clock_steady() + LONGEST_WAIT)))
            return false;
        taking->heard_at = clock_steady();
    }
    return false;
}

struct outcome receive_take(struct unpacker *arguments, struct arena *arena)
{
    if (!attach(arguments, arena))
        return give_up(arena);
    struct taking taking = {(size_t)unpack_number(arguments), .heard_at = clock_steady()};
    taking.largest = unpack_number(arguments);
    count = 0;
    serve_send(PACKET_ITEM, SPAN(""), SPAN(""));
    bool ok = (broker_make() == BROKER_RABBITMQ_3 ? take_until_silence : take_by_draining)(&taking);
    hand_on(&taking.packets);
    buffer_release(&taking.packets);
    return ok ? (struct outcome){.kind = OUTCOME_OK} : give_up(arena);
}

/*
 * The broker confirms an acceptance by settling the delivery. Service Bus settles it with another
 * outcome if its lock on the message had already expired.
 */
static bool await_confirmation(pn_delivery_t *delivery, int64_t deadline)
{
    while (!pn_delivery_settled(delivery))
        if (!link_is_open(receiver) || !broker_wait(deadline, false))
            return false;
    uint64_t state = pn_delivery_remote_state(delivery);
    if (state != 0 && state != PN_ACCEPTED)
        broker_abandon("the broker has taken a message back before it was accepted");
    return state == 0 || state == PN_ACCEPTED;
}

struct outcome receive_accept(struct unpacker *arguments, struct arena *arena)
{
    struct span verdicts = arguments->rest;
    int64_t deadline = clock_steady() + LONGEST_WAIT;

    if (!receiver || verdicts.size != count)
        return (struct outcome){OUTCOME_LATER, .reason = SPAN("the connection broke")};
    bool confirms_each = broker_make() == BROKER_STANDARD;
    for (size_t i = 0; i < count; i++)
        if (verdicts.data[i])
            pn_delivery_update(batch[i], PN_ACCEPTED);
    for (size_t i = 0; i < count; i++) {
        if (!verdicts.data[i])
            continue;
        if (confirms_each && !await_confirmation(batch[i], deadline))
            return give_up(arena);
        pn_delivery_settle(batch[i]);
    }
    count = 0;
    return confirms_each || link_catch_up(receiver, deadline) ? (struct outcome){.kind = OUTCOME_OK}
                                                              : give_up(arena);
}

struct outcome receive_await(struct unpacker *arguments, struct arena *arena)
{
    if (!attach(arguments, arena))
        return give_up(arena);
    int64_t deadline = clock_steady() + unpack_number(arguments);
    if (pn_link_credit(receiver) <= 0)
        pn_link_flow(receiver, 1 - pn_link_credit(receiver));
    while (link_is_open(receiver) && !pn_link_current(receiver) && !serve_has_more() &&
           broker_wait(deadline, true))
        continue;
    return link_is_open(receiver) ? (struct outcome){.kind = OUTCOME_OK} : give_up(arena);
}
