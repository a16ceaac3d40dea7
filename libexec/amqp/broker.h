/*
 * The helper's one connection. Proton speaks the protocol, and this module moves its bytes. Callers
 * do not handle events: they call broker_wait until their links and deliveries are as they want.
 * Those stay valid, even if the connection is lost, until the next broker_connect.
 */
#pragma once

#include "process/outcome.h"

#include <proton/engine.h>

/* `fields` is the broker as amqp_call packs it. If this fails, broker_outage says why. */
bool broker_connect(struct span fields);
bool broker_is_open(void);
pn_connection_t *broker_connection(void);
/* How many flow frames, which give the state of a link's credit, have come from the broker. */
int64_t broker_flows_heard(void);

/*
 * RabbitMQ ends the session if Proton gives it an acceptance that is not settled. RabbitMQ 3 does
 * so too if it is told to drain an empty queue.
 */
enum broker_make { BROKER_STANDARD, BROKER_RABBITMQ, BROKER_RABBITMQ_3 };
enum broker_make broker_make(void);

/* The address that the URL gives for replies, or NULL. */
const char *broker_reply_address(void);

/*
 * Sends what is queued, and waits until bytes come, or until a time by clock_steady. With
 * `heeds_tool`, a call from the tool ends the wait too. It returns false if the connection is lost,
 * or the time has come.
 */
bool broker_wait(int64_t deadline, bool heeds_tool);

/* Ends the connection at once, so that the broker takes back all that is unsettled. */
void broker_abandon(const char *why);
/* Closes the connection in an orderly way, and frees it. */
void broker_close(void);

/*
 * Makes a link and waits for the broker's answer; link_is_open then says whether it agreed. A
 * receiver with no address asks for a temporary queue. Each link has its own session, since
 * RabbitMQ 3 ends the session for a link's error.
 */
pn_link_t *link_attach(const char *address, bool is_sender, int64_t deadline);
bool link_is_open(pn_link_t *link);
/* The broker's error that has ended a link or its session; or NULL. */
pn_condition_t *link_objection(pn_link_t *link);
/* Waits until the broker has dealt with all that was sent on a receiver's session. */
bool link_catch_up(pn_link_t *link, int64_t deadline);
/* Closes and frees a link. What it has received and not settled goes back to the broker. */
void link_detach(pn_link_t *link);

/*
 * Gives OUTCOME_LATER, and the reason why the connection or `link` has failed. `link` may be NULL.
 */
struct outcome broker_outage(pn_link_t *link, struct arena *arena);
const char *condition_describe(pn_condition_t *condition, struct arena *arena);
