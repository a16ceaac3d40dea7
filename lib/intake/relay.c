#include "base/limit.h"
#include "intake/reading.h"
#include "value/envelope.h"
#include "value/json.h"

#include <stdlib.h>

enum { MOST_WAITING = 4096, MOST_WAITING_BYTES = 4 << 20 };

struct waiting {
    struct message message;
    struct receipt receipt; /* its ref is 0 if there is none to settle */
    bool stale;
};

struct relay {
    struct journal *journal;
    struct parcel *parcel;
    struct waiting *items;
    size_t count, bytes;
    struct arena arena;     /* holds what the items point to */
    struct buffer receipts; /* those of the batch that is being committed */
    struct alerts stale;

    /* Cached for hops_after: a range of message ids, and the hops of what they cause. */
    int64_t first, last, hops;
};

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    parcel_free(relay->parcel);
    free(relay->items);
    arena_release(&relay->arena);
    buffer_release(&relay->receipts);
    free(relay);
}

static bool add_message(struct reading *reading, const struct message *message, struct error *error)
{
    struct record record = {.bytes = {message->body.bytes, (size_t)message->body.size},
                            .line = message->line,
                            .envelope = message};

    return record_add(&reading->splitting, &record, error);
}

static bool build_batch(struct reading *reading, struct error *error)
{
    struct relay *relay = reading->relay;
    struct parcel *own = reading->parcel;
    bool ok = true;

    reading->parcel = relay->parcel;
    relay->receipts.size = 0;
    for (const struct waiting *item = relay->items; ok && item < relay->items + relay->count;
         item++) {
        ok = item->stale || add_message(reading, &item->message, error);
        if (!item->stale && item->receipt.ref != 0)
            buffer_add(&relay->receipts,
                       (struct span){(const char *)&item->receipt, sizeof item->receipt});
    }
    reading->parcel = own;
    return ok;
}

static bool settle_batch(void *context)
{
    struct relay *relay = context;

    return receipts_settle(relay->journal, (const struct receipt *)relay->receipts.data,
                           relay->receipts.size / sizeof(struct receipt), SETTLE_ACK, SPAN(""),
                           &relay->stale) == 0;
}

/*
 * Marks the receipts that are no longer valid. Each is settled in a transaction that is then rolled
 * back, since a receipt that comes twice is valid only the first time.
 */
static bool mark_stale(struct relay *relay, struct error *error)
{
    journal_begin(relay->journal);
    for (struct waiting *item = relay->items; item < relay->items + relay->count; item++) {
        if (item->stale || item->receipt.ref == 0)
            continue;
        item->stale = !receipt_check(relay->journal, &item->receipt, error);
        if (!item->stale)
            receipts_settle(relay->journal, &item->receipt, 1, SETTLE_ACK, SPAN(""), &relay->stale);
    }
    bool ok = journal_check(relay->journal, error);
    journal_rollback(relay->journal);
    return ok;
}

bool relay_commit(struct reading *reading, struct error *error)
{
    struct relay *relay = reading->relay;

    int64_t published = reading->published, refused = reading->refused;
    bool ok;

    if (!relay || relay->count == 0)
        return true;
    struct publication publication = {relay->parcel, settle_batch, .context = relay};
    while (
        (ok = build_batch(reading, error) && intake_commit(reading->intake, &publication, error)) &&
        publication.called_off && (ok = mark_stale(relay, error))) {
        intake_raise(reading->intake, STATUS_ATTENTION);
        reading->published = published;
        reading->refused = refused;
    }
    alerts_tell(&relay->stale);
    alerts_release(&relay->stale);
    relay->count = relay->bytes = 0;
    return ok;
}

static int64_t hops_after(struct relay *relay, int64_t id)
{
    struct chunk chunk;
    struct chunk_head head;

    if ((id < relay->first || id > relay->last) &&
        chunk_find(relay->journal, id, &chunk, &relay->arena)) {
        chunk_unpack_head(&chunk, &head);
        relay->first = chunk.first;
        relay->last = chunk.first + chunk.n - 1;
        relay->hops = head.hops + 1;
    }
    return relay->hops;
}

static bool check_names(const struct message *message, struct arena *arena, struct error *error)
{
    struct span name, value;

    for (size_t cursor = 0; json_next(message->own_props, &cursor, &name, &value);)
        if (!recipe_check_name(json_unquote(name, arena), "a property's name", STATUS_MALFORMED,
                               error))
            return false;
    return message->type.size == 0 ||
           recipe_check_name(message->type, "a type", STATUS_MALFORMED, error);
}

/* An envelope that names no box is assumed to come from this box. */
static bool parse(struct relay *relay, struct span line, struct waiting *item, struct error *error)
{
    struct envelope envelope;

    if (!envelope_parse(arena_copy(&relay->arena, line), false, &relay->arena, &envelope, error) ||
        !check_names(&envelope.message, &relay->arena, error))
        return false;
    *item = (struct waiting){.message = envelope.message};
    if (envelope.receipt.size == 0 ||
        (envelope.box.size > 0 && !span_is(envelope.box, journal_box(relay->journal))))
        return true;
    if (!receipt_parse(envelope.receipt, &item->receipt))
        return error_set(error, STATUS_MALFORMED, "its receipt is not one that mbox-sub gave");
    item->message.cause = item->receipt.ref;
    item->message.hops = hops_after(relay, ref_message(item->receipt.ref));
    return true;
}

static bool check_limits(const struct reading *reading, const struct message *message,
                         struct error *error)
{
    return limit_check(LIMIT_BODY, message->body.size, error) &&
           (reading->draft.delay > 0 || parcel_check_hops(message->hops, error));
}

/*
 * Deals with an envelope that cannot be taken. Its sender usually still has it, so it is only
 * reported. If the source will not keep it, as with a spool, a malformed line is suspended and any
 * other error fails the input. With --strict, any error fails the input.
 */
static bool turn_down(struct reading *reading, struct span line, int64_t number,
                      struct error *error)
{
    bool malformed = error->status == STATUS_MALFORMED;

    if (reading->input->consumed || reading->recipe->options.strict) {
        intake_raise(reading->intake, error->status);
        return malformed ? record_refuse(&reading->splitting,
                                         &(struct record){line, .line = number}, error)
                         : record_blame(number, error);
    }
    record_blame(number, error);
    reading_blame(reading, error);
    intake_complain(reading->intake, error);
    return true;
}

static bool take_envelope(struct reading *reading, struct span line, int64_t number,
                          struct error *error)
{
    struct relay *relay = reading->relay;
    struct waiting item;

    if (relay->count == 0)
        arena_reset(&relay->arena);
    relay->bytes += line.size;
    if (!parse(relay, line, &item, error) || !check_limits(reading, &item.message, error))
        return turn_down(reading, line, number, error);
    item.message.line = number;
    /*
     * When an input is read again, skip envelopes that have a receipt. Either the delivery was
     * settled and the envelope published the first time, or the delivery will be made again.
     */
    if (item.receipt.ref != 0 && reading->input->rereading)
        return true;
    if (item.receipt.ref == 0 && !reading->splitting.live)
        return add_message(reading, &item.message, error);
    *APPEND(relay->items, relay->count) = item;
    return true;
}

static bool split_envelopes(struct splitting *splitting, struct stream *stream, struct error *error)
{
    struct reading *reading = (struct reading *)splitting;
    struct lines *lines = &splitting->lines;
    size_t most = (size_t)limit_of(LIMIT_PARSED) + sizeof "\r\n";

    (void)stream;
    if (!reading->relay) {
        reading->relay = memory_new(sizeof *reading->relay);
        reading->relay->journal = reading->intake->journal;
        reading->relay->parcel = parcel_new(reading->intake->journal);
    }
    for (struct relay *relay = reading->relay; lines_next_upto(lines, most, error);) {
        struct span line = lines->part;
        if (lines->ended)
            return relay_commit(reading, error);
        if (!limit_check(LIMIT_PARSED, (int64_t)line.size, error))
            return record_blame(lines->number, error);
        if (line.size > 0 && !take_envelope(reading, line, lines->number, error))
            return false;
        if ((relay->count >= MOST_WAITING || relay->bytes >= MOST_WAITING_BYTES) &&
            !relay_commit(reading, error))
            return false;
    }
    return false;
}

const struct splitter relay_splitter = {"envelopes", .streams = true, .split = split_envelopes};
