/*
 * A broker that speaks AMQP 1.0, as sources and ports reach it: through the helper `amqp`. This
 * header also has the fields of that helper's calls, which are in the form of base/pack.h.
 */
#pragma once

#include "expr/expression.h"
#include "process/helper.h"

extern const struct helper_kind amqp_helper;

/* A call's arguments are the broker (see amqp_call), one of these, and then what it lists. */
enum amqp_action {
    /*
     * Takes the address, a count, and a size. The helper sends an item whose data is a packet for
     * each message that is there, up to that count: an enum amqp_arrival, a digest, whether it is
     * certainly a first delivery, its properties or the reason against it, and the rest is its
     * body. The digest is 0 for a message with no id. The credit that is left is taken back.
     */
    AMQP_TAKE,
    /*
     * Takes a byte for each message of the last AMQP_TAKE, which is 1 to accept it, or 0 to leave
     * it with the broker. It succeeds once the broker has confirmed each acceptance.
     */
    AMQP_ACCEPT,
    /* Takes the address and a time-out. It ends then, or as soon as there is a message to take. */
    AMQP_AWAIT,
    /*
     * Takes a time-out, whether --once holds, and the largest size of a reply. Then, for each
     * message: its address, whether the message has chosen that, its id, whether a reply is
     * awaited, its type, its enum format, its properties and its body. For each, the output has an
     * enum outcome_kind, `doubtful`, `timed_out`, and the reason or the reply.
     */
    AMQP_SEND,
};

enum amqp_arrival {
    AMQP_SOUND,
    AMQP_UNREADABLE, /* its body is all of the message, as it was encoded */
    AMQP_TOO_LARGE,  /* it has no body */
};

struct amqp_url {
    const char *name;                     /* with no secret filled in */
    const struct template_piece *broker;  /* the URL without its address */
    const struct template_piece *address; /* NULL if it has none */
    bool is_chosen_by_message;
};

bool amqp_is_named(const char *url);

/* Checks a URL, touching nothing. It must outlive the result. Fails with STATUS_USAGE. */
bool amqp_compile(struct amqp_url *compiled, const char *url, bool takes_message,
                  struct arena *arena, struct error *error);

/* The URL must have an address. This fails as address_fill does. */
bool amqp_address(const struct amqp_url *url, const struct message *message, struct words *secrets,
                  struct arena *arena, struct span *address, struct error *error);

/* Gives a text that identifies this address at this broker. It is the same for every user. */
const char *amqp_identify(const struct amqp_url *url, struct arena *arena, struct error *error);

/*
 * The caller has set the call's arena and `ended`. The broker goes to the helper as one string of
 * fields: whether to use TLS, host, port, user, password, virtual host, and the address for
 * replies. Fails, with no call made, if a secret is not set.
 */
bool amqp_call(struct supervisor *supervisor, const struct amqp_url *url, const void *client,
               enum amqp_action action, struct span arguments, struct call *call,
               struct error *error);
