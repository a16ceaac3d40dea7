/* Deliveries to a broker. libexec/amqp/send.c sends them, and says what its answers mean. */
#include "client/amqp.h"

#include "base/file.h"
#include "base/limit.h"
#include "sink/sink.h"
#include "value/json.h"

enum { BATCH = 1024, CALL_BYTES = 4 << 20 };

/* A batch goes in one call after another, so that few of its large bodies are in memory. */
struct sending {
    struct batch *batch;
    size_t first, end; /* the items of the call */
    int64_t count;     /* how many of those it has sent */
    struct call call;
    struct arena arena; /* of the call */
};

static bool open_amqp(struct sink *sink, struct arena *arena, struct error *error)
{
    return amqp_compile(sink->compiled,
                        arena_printf(arena, "%s%s", sink->type->scheme, sink->target), true, arena,
                        error);
}

static bool find_address(struct sending *sending, const struct message *message,
                         struct span *address, struct error *error)
{
    const struct amqp_url *url = sending->batch->sink->compiled;
    struct arena *arena = &sending->arena;

    if (url->address) {
        if (!amqp_address(url, message, &sending->call.secrets, arena, address, error))
            return false;
    } else if (message_find_prop(message, SPAN("reply_to"), arena, address) &&
               span_starts(*address, SPAN("\""))) {
        *address = json_unquote(*address, arena);
    } else {
        return error_set(error, STATUS_ATTENTION,
                         "the URL has no address, and the message has no property reply_to");
    }
    return (address->size > 0 && !span_has(*address, '\0')) ||
           error_set(error, STATUS_ATTENTION, "its address is empty, or has a NUL in it");
}

static bool add_item(struct sending *sending, const struct item *item, struct buffer *to,
                     struct buffer *props, struct error *error)
{
    struct batch *batch = sending->batch;
    const struct amqp_url *url = batch->sink->compiled;
    const struct message *message = item->message;
    struct span address, bytes;
    struct body body;
    int file = -1;
    bool ok = find_address(sending, message, &address, error) &&
              batch_body(batch, item, &body, &file, error) &&
              body_load(&body, &sending->arena, &bytes, error);

    file_close(&file);
    if (!ok)
        return false;
    props->size = 0;
    message_add_props(message, props);
    pack_span(to, address);
    pack_number(to, !url->address || url->is_chosen_by_message);
    pack_span(to, batch_key(batch, item));
    pack_number(to, item->is_asked);
    pack_span(to, message->type);
    pack_number(to, batch->sink->framing == FRAMING_ENVELOPE ? FORMAT_JSON : message->format);
    pack_span(to, buffer_span(props));
    pack_span(to, bytes);
    return true;
}

static void finish(struct sending *sending, const struct outcome *outcome)
{
    arena_release(&sending->arena);
    batch_end(sending->batch, outcome);
}

/* Neighbours that share an outcome are settled, logged and reported as one run. */
static void give_outcome(struct sending *sending, struct item *item, struct outcome outcome)
{
    struct batch *batch = sending->batch;
    const struct outcome *last = item > batch->items ? item[-1].outcome : NULL;
    struct span reply = {outcome.output.bytes, (size_t)outcome.output.size};

    /* One message may have made the broker hang up on all that were sent with it. */
    if (outcome.kind == OUTCOME_UNKNOWN && !outcome.timed_out && sending->count > 1)
        outcome.max_in_flight = sending->count;
    if (last && last->kind == outcome.kind && last->doubtful == outcome.doubtful &&
        last->output.size == 0 && reply.size == 0 && last->props.size == 0 &&
        outcome.props.size == 0 && span_equal(last->reason, outcome.reason)) {
        item->outcome = last;
        return;
    }
    struct outcome *kept = arena_take(&batch->arena, sizeof *kept);
    *kept = outcome;
    kept->reason = arena_copy(&batch->arena, outcome.reason);
    kept->output = body_of(arena_copy(&batch->arena, reply));
    kept->props = arena_copy(&batch->arena, outcome.props);
    item->outcome = kept;
}

static struct outcome unpack_outcome(struct unpacker *from)
{
    struct outcome outcome = {.kind = (enum outcome_kind)unpack_number(from)};

    outcome.doubtful = unpack_number(from);
    outcome.timed_out = unpack_number(from);
    if (outcome.kind == OUTCOME_OK)
        outcome.output = body_of(unpack_span(from));
    else
        outcome.reason = unpack_span(from);
    outcome.props = unpack_span(from);
    return outcome;
}

static void send_next(struct sending *sending);

static void end_call(void *context)
{
    static const struct outcome untried = {.kind = OUTCOME_UNTRIED};
    struct sending *sending = context;
    struct item *items = sending->batch->items;
    const struct outcome *whole = &sending->call.outcome;
    struct unpacker from = {.rest = {whole->output.bytes, (size_t)whole->output.size}};

    for (size_t i = sending->first; i < sending->end; i++)
        if (!items[i].outcome)
            give_outcome(sending, &items[i],
                         whole->kind == OUTCOME_OK ? unpack_outcome(&from) : *whole);
    if (whole->kind == OUTCOME_OK)
        send_next(sending);
    else
        finish(sending, &untried);
}

static void send_next(struct sending *sending)
{
    struct batch *batch = sending->batch;
    const struct policy *policy = &batch->sink->policy;
    SCOPED_BUFFER arguments = {0}, messages = {0}, props = {0};
    struct error error;

    arena_reset(&sending->arena);
    sending->call = (struct call){.arena = &sending->arena, .ended = end_call, .context = sending};
    sending->count = 0;
    for (sending->first = sending->end; sending->end < batch->count && messages.size < CALL_BYTES;
         sending->end++) {
        struct item *item = &batch->items[sending->end];
        if (item->outcome)
            continue;
        if (add_item(sending, item, &messages, &props, &error))
            sending->count++;
        else
            item->outcome = batch_refusal(batch, &error);
    }
    pack_number(&arguments, transfer_timeout(policy->timeout, (int64_t)messages.size));
    pack_number(&arguments, policy->once);
    pack_number(&arguments, limit_of(LIMIT_PARSED));
    buffer_add(&arguments, buffer_span(&messages));
    if (sending->count == 0)
        finish(sending, NULL);
    else if (!amqp_call(batch->supervisor, batch->sink->compiled, batch, AMQP_SEND,
                        buffer_span(&arguments), &sending->call, &error))
        finish(sending, batch_refusal(batch, &error));
}

static void start(struct batch *batch)
{
    struct sending *sending = arena_new(&batch->arena, sizeof *sending);

    sending->batch = batch;
    send_next(sending);
}

#define AMQP_SINK(name)                                                                            \
    {                                                                                              \
        .scheme = (name), .size = sizeof(struct amqp_url), .batch = BATCH, .open = open_amqp,      \
        .helper = &amqp_helper, .start = start                                                     \
    }

const struct sink_type amqp_sink = AMQP_SINK("amqp://");
const struct sink_type amqps_sink = AMQP_SINK("amqps://");
