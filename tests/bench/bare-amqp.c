/*
 * usage: bare-amqp send|take HOST:PORT ADDRESS
 *
 * The least that a durable client of Qpid Proton does. `send` sends each line of stdin as a durable
 * message with an id, and ends once all are accepted. `take` writes each body to stdout, which must
 * be a file, and accepts the messages once that is synced. It ends at the body "end".
 */
#include <err.h>
#include <proton/engine.h>
#include <proton/message.h>
#include <proton/proactor.h>
#include <proton/sasl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW = 1024, LARGEST = 1 << 16 };

static pn_message_t *message;
static char bytes[LARGEST];
static size_t unsettled;
static bool is_finished;

static void send_some(pn_link_t *link)
{
    static char line[LARGEST / 2], id[32];
    static unsigned long sent;

    while (!is_finished && unsettled < WINDOW && pn_link_credit(link) > 0) {
        size_t size = sizeof bytes;
        if ((is_finished = !fgets(line, sizeof line, stdin)))
            break;
        size_t id_size = (size_t)snprintf(id, sizeof id, "%lu", ++sent);
        pn_message_clear(message);
        pn_message_set_durable(message, true);
        pn_message_set_id(message, (pn_msgid_t){PN_STRING, .u.as_bytes = {id_size, id}});
        pn_message_set_inferred(message, true);
        pn_data_put_binary(pn_message_body(message), pn_bytes(strcspn(line, "\n"), line));
        pn_message_encode(message, bytes, &size);
        pn_delivery(link, pn_dtag(id, id_size));
        pn_link_send(link, bytes, size);
        pn_link_advance(link);
        unsettled++;
    }
}

static void take_one(pn_link_t *link)
{
    ssize_t size = pn_link_recv(link, bytes, sizeof bytes);

    if (size <= 0 || pn_message_decode(message, bytes, (size_t)size) != 0)
        errx(1, "a message cannot be read");
    pn_link_advance(link);
    pn_data_next(pn_message_body(message));
    pn_bytes_t body = pn_data_get_bytes(pn_message_body(message));
    if (!(is_finished = body.size == 3 && memcmp(body.start, "end", 3) == 0))
        printf("%.*s\n", (int)body.size, body.start);
    if (++unsettled < WINDOW && !is_finished)
        return;
    if (fflush(stdout) != 0 || fdatasync(STDOUT_FILENO) != 0)
        err(1, "stdout");
    for (; unsettled > 0; unsettled--) {
        pn_delivery_update(pn_unsettled_head(link), PN_ACCEPTED);
        pn_delivery_settle(pn_unsettled_head(link));
    }
    pn_link_flow(link, WINDOW);
}

static void handle(pn_event_t *event, pn_link_t *link, pn_connection_t *connection)
{
    pn_event_type_t type = pn_event_type(event);
    pn_delivery_t *delivery = type == PN_DELIVERY ? pn_event_delivery(event) : NULL;

    if (type == PN_TRANSPORT_CLOSED)
        exit(!is_finished || unsettled > 0);
    if (type == PN_LINK_REMOTE_CLOSE || type == PN_SESSION_REMOTE_CLOSE)
        errx(1, "the broker has ended the link");
    if (pn_link_is_receiver(link)) {
        if (delivery && pn_delivery_readable(delivery) && !pn_delivery_partial(delivery))
            take_one(link);
    } else if (delivery || type == PN_LINK_FLOW) {
        if (delivery && pn_delivery_remote_state(delivery) != PN_ACCEPTED)
            errx(1, "the broker has refused a message");
        if (delivery) {
            pn_delivery_settle(delivery);
            unsettled--;
        }
        send_some(link);
    }
    if (is_finished && unsettled == 0)
        pn_connection_close(connection);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: bare-amqp send|take HOST:PORT ADDRESS");
    bool sends = strcmp(argv[1], "send") == 0;
    pn_proactor_t *proactor = pn_proactor();
    pn_connection_t *connection = pn_connection();
    pn_transport_t *transport = pn_transport();
    pn_session_t *session = pn_session(connection);
    pn_link_t *link = (sends ? pn_sender : pn_receiver)(session, "bare");
    pn_terminus_t *far = sends ? pn_link_target(link) : pn_link_source(link);

    message = pn_message();
    pn_sasl_allowed_mechs(pn_sasl(transport), "ANONYMOUS");
    pn_terminus_set_address(far, argv[3]);
    pn_terminus_set_durability(far, PN_DELIVERIES);
    pn_link_set_snd_settle_mode(link, PN_SND_UNSETTLED);
    pn_connection_set_container(connection, "bare");
    pn_connection_open(connection);
    pn_session_open(session);
    pn_link_open(link);
    if (!sends)
        pn_link_flow(link, WINDOW);
    pn_proactor_connect2(proactor, connection, transport, argv[2]);
    for (;;) {
        pn_event_batch_t *events = pn_proactor_wait(proactor);
        for (pn_event_t *event; (event = pn_event_batch_next(events));)
            handle(event, link, connection);
        pn_proactor_done(proactor, events);
    }
}
