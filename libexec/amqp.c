/* The helper for client/amqp.h. It keeps one connection, and sends heartbeats between calls too. */
#include "amqp/actions.h"
#include "amqp/broker.h"
#include "amqp/routes.h"
#include "base/clock.h"

#include <stdlib.h>

static struct outcome perform(struct unpacker *arguments, struct arena *arena)
{
    struct span broker = unpack_span(arguments);
    enum amqp_action action = (enum amqp_action)unpack_number(arguments);

    /* A new connection would know nothing of the messages that are to be accepted. */
    if (action == AMQP_ACCEPT)
        return receive_accept(arguments, arena);
    if (!broker_is_open()) {
        receive_forget();
        routes_forget();
        if (!broker_connect(broker))
            return broker_outage(NULL, arena);
    }
    return action == AMQP_TAKE    ? receive_take(arguments, arena)
           : action == AMQP_AWAIT ? receive_await(arguments, arena)
                                  : send_messages(arguments, arena);
}

int main(void)
{
    SCOPED_ARENA arena = {0};

    for (struct served_call call;; arena_reset(&arena)) {
        while (broker_is_open() && !receive_is_full() && !serve_has_more())
            broker_wait(NEVER, true);
        if (!serve_next(&call, &arena))
            break;
        struct outcome outcome = perform(&call.arguments, &arena);
        serve_reply(call.key, &outcome);
        serve_flush();
    }
    broker_close();
    return EXIT_SUCCESS;
}
