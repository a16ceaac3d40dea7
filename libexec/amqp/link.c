/* The links of broker.h. */
#include "broker.h"

#include "base/random.h"

#include <inttypes.h>

static pn_link_t *attach_on(pn_session_t *session, const char *address, bool is_sender,
                            int64_t deadline)
{
    SCOPED_BUFFER name = {0};

    buffer_printf(&name, "sagabox-%016" PRIx64, random_id());
    pn_link_t *link = (is_sender ? pn_sender : pn_receiver)(session, buffer_text(&name));
    pn_terminus_t *far = is_sender ? pn_link_target(link) : pn_link_source(link);
    pn_link_set_snd_settle_mode(link, PN_SND_UNSETTLED);
    if (address) {
        pn_terminus_set_address(far, address);
        /* RabbitMQ creates a missing queue, which outlasts a restart only with this setting. */
        pn_terminus_set_durability(far, PN_DELIVERIES);
    } else {
        pn_terminus_set_dynamic(far, true);
        pn_terminus_set_expiry_policy(far, PN_EXPIRE_WITH_LINK);
        pn_data_put_array(pn_terminus_capabilities(far), false, PN_SYMBOL);
        pn_data_enter(pn_terminus_capabilities(far));
        pn_data_put_symbol(pn_terminus_capabilities(far), pn_bytes(15, "temporary-queue"));
    }
    /* In this mode the broker confirms each acceptance. */
    if (!is_sender && broker_make() == BROKER_STANDARD)
        pn_link_set_rcv_settle_mode(link, PN_RCV_SECOND);
    pn_link_open(link);
    while (!link_is_open(link) && !(pn_link_state(link) & (PN_REMOTE_CLOSED | PN_LOCAL_CLOSED)) &&
           !(pn_session_state(session) & PN_REMOTE_CLOSED) && broker_wait(deadline, false))
        continue;
    return link;
}

pn_link_t *link_attach(const char *address, bool is_sender, int64_t deadline)
{
    pn_session_t *session = pn_session(broker_connection());

    pn_session_open(session);
    return attach_on(session, address, is_sender, deadline);
}

/*
 * A broker handles a session's frames in order. So this sends a frame that changes nothing but must
 * be answered: a drain, or for RabbitMQ 3 the attachment of a spare link.
 */
bool link_catch_up(pn_link_t *link, int64_t deadline)
{
    /* Proton would write that frame ahead of the dispositions that are queued. */
    broker_wait(0, false);
    if (broker_make() != BROKER_RABBITMQ_3) {
        int64_t before = broker_flows_heard();
        pn_link_drain(link, 0);
        while (broker_flows_heard() == before && link_is_open(link) && broker_wait(deadline, false))
            continue;
        return broker_flows_heard() != before;
    }
    pn_link_t *probe = attach_on(pn_link_session(link),
                                 pn_terminus_get_address(pn_link_source(link)), true, deadline);
    bool has_answered = link_is_open(probe);

    pn_link_close(probe);
    pn_link_free(probe);
    return has_answered;
}

/* A broker refuses a link by attaching it to nothing, and only then gives its reason. */
bool link_is_open(pn_link_t *link)
{
    pn_terminus_t *far =
        pn_link_is_sender(link) ? pn_link_remote_target(link) : pn_link_remote_source(link);

    return broker_is_open() && pn_link_state(link) == (PN_LOCAL_ACTIVE | PN_REMOTE_ACTIVE) &&
           (pn_session_state(pn_link_session(link)) & PN_REMOTE_ACTIVE) &&
           pn_terminus_get_address(far);
}

pn_condition_t *link_objection(pn_link_t *link)
{
    pn_condition_t *own = pn_link_remote_condition(link);
    pn_condition_t *wider = pn_session_remote_condition(pn_link_session(link));

    return pn_condition_is_set(own) ? own : pn_condition_is_set(wider) ? wider : NULL;
}

void link_detach(pn_link_t *link)
{
    pn_session_t *session = pn_link_session(link);

    /* Freeing a link settles its deliveries, and with no outcome a broker might drop them. */
    for (pn_delivery_t *each = pn_unsettled_head(link), *next; each; each = next) {
        next = pn_unsettled_next(each);
        if (pn_link_is_receiver(link))
            pn_delivery_update(each, PN_RELEASED);
        pn_delivery_settle(each);
    }
    pn_link_close(link);
    pn_session_close(session);
    broker_wait(0, false);
    pn_session_free(session);
}
