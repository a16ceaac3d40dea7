/*
 * How messages are taken from a broker. Each step is done before the next begins:
 *
 *     1. one commit, with the messages and a record of the digests of those that have an id;
 *     2. the broker is told that they are accepted, and confirms that;
 *     3. a commit that forgets the digests.
 *
 * A message that may have been delivered before, and whose digest is on record, is in the box, so
 * it is only accepted. Senders reuse ids, and even repeat whole messages. That is why the broker is
 * allowed to send nothing from step 1 to step 3: a twin of a recorded message would come back as a
 * redelivery after a kill, and be taken for it. (RabbitMQ 3 cannot be held back so.)
 */
#include "client/amqp.h"

#include "base/file.h"
#include "base/limit.h"
#include "base/random.h"
#include "format/stream.h"
#include "intake/input.h"
#include "source/source.h"
#include "value/json.h"

#include <sha2.h>
#include <stdlib.h>
#include <unistd.h>

enum { FIRST_BATCH = 64, LARGEST_BATCH = 4096, BATCH_BYTES = 16 << 20 };

/* A broker may hold messages back this long for a receiver that has died. */
#define LONGEST_HOLD (10 * MINUTE)

struct unconfirmed {
    int64_t digest; /* 0 once it has been crossed off */
    int64_t stored_at;
};

struct queue_source {
    struct source *source;
    const struct amqp_url *url;
    char identity[SHA256_DIGEST_STRING_LENGTH];
    int scratch;       /* the helper writes a batch here */
    size_t batch_size; /* suited to the size of the last batch's messages */
    struct call call;
    struct arena arena; /* of the call, which may outlast a batch */
    size_t outstanding;
    bool is_awaiting;
    int64_t opened_at;

    /* These last for one batch. */
    bool has_lease;
    bool is_drained;
    struct buffer verdicts;          /* for AMQP_ACCEPT */
    struct unconfirmed *unconfirmed; /* those of earlier runs, and then this batch's */
    size_t count, earlier;
};

static void end_call(void *context)
{
    struct queue_source *queue = context;

    queue->outstanding--;
    queue->source->producer.due = 0;
}

static bool begin_call(struct queue_source *queue, enum amqp_action action, struct span arguments,
                       struct error *error)
{
    struct source *source = queue->source;
    SCOPED_BUFFER all = {0};
    struct span address;

    arena_reset(&queue->arena);
    queue->call = (struct call){.arena = &queue->arena,
                                .ended = end_call,
                                .context = queue,
                                .heard = call_fill_file,
                                .file = queue->scratch};
    if (!amqp_address(queue->url, NULL, &queue->call.secrets, &queue->arena, &address, error))
        return false;
    if (action != AMQP_ACCEPT)
        pack_span(&all, address);
    buffer_add(&all, arguments);
    queue->outstanding = amqp_call(source->intake->supervisor, queue->url, source, action,
                                   buffer_span(&all), &queue->call, error);
    return queue->outstanding > 0;
}

static bool await_call(struct queue_source *queue, struct error *error)
{
    source_await(queue->source, &queue->outstanding);
    return source_check_call(queue->source, &queue->call, error);
}

static struct name record_name(struct queue_source *queue)
{
    return (struct name){NAME_SOURCE,
                         .key = name_source_key(SOURCE_RECORD_UNCONFIRMED, span_of(queue->identity),
                                                &queue->source->arena)};
}

static bool load_record(struct queue_source *queue, struct error *error)
{
    struct source *source = queue->source;
    struct name name = record_name(queue);

    if (name_find(source->intake->journal, NAME_SOURCE, name.key, &name, &source->arena))
        for (struct unpacker from = {.rest = name.data}; from.rest.size > 0;) {
            struct unconfirmed *entry = APPEND(queue->unconfirmed, queue->count);
            entry->digest = unpack_number(&from);
            entry->stored_at = unpack_number(&from);
        }
    queue->earlier = queue->count;
    return journal_check(source->intake->journal, error);
}

static bool store_record(struct source *source)
{
    struct queue_source *queue = source->own;
    struct name name = record_name(queue);
    SCOPED_BUFFER data = {0};

    for (size_t i = 0; i < queue->count; i++)
        if (queue->unconfirmed[i].digest) {
            pack_number(&data, queue->unconfirmed[i].digest);
            pack_number(&data, queue->unconfirmed[i].stored_at);
        }
    name.data = buffer_span(&data);
    (data.size > 0 ? name_put : name_delete)(source->intake->journal, &name);
    return true;
}

/*
 * Crosses off an earlier run's entry with this digest, if there is one. Each entry stands for one
 * message, so the first message that matches uses it up.
 */
static bool cross_off(struct queue_source *queue, int64_t digest)
{
    for (size_t i = 0; digest && i < queue->earlier; i++)
        if (queue->unconfirmed[i].digest == digest) {
            queue->unconfirmed[i].digest = 0;
            return true;
        }
    return false;
}

static bool read_message(struct source *source, enum amqp_arrival arrival, struct span about,
                         struct span bytes, struct error *error)
{
    struct body body = body_of(bytes);
    struct input input = {.source = source->options.from,
                          .fd = -1,
                          .consumed = true,
                          .is_only_copy = true,
                          .size = -1,
                          .body = &body};

    if (arrival == AMQP_TOO_LARGE)
        return limit_check(LIMIT_PARSED, INT64_MAX, error) ||
               error_context(error, "%s", input.source);
    if (arrival == AMQP_UNREADABLE) {
        input.set_aside = arena_text(&source->arena, about);
        return input_read(source->intake, &input, error);
    }
    input.props = about;
    if (json_find(about, SPAN("reply_to"), &(struct span){0}))
        input.asker = SPAN("amqp");
    return source_read(source, &input, random_digest(random_digest(0, about), bytes), error);
}

static bool take_message(struct queue_source *queue, struct span packed, struct error *error)
{
    struct unpacker from = {.rest = packed};
    enum amqp_arrival arrival = (enum amqp_arrival)unpack_number(&from);
    int64_t digest = unpack_number(&from);
    bool is_first_delivery = unpack_number(&from);
    struct span about = unpack_span(&from);
    bool is_in_box = (!is_first_delivery && cross_off(queue, digest)) ||
                     read_message(queue->source, arrival, about, from.rest, error);

    if (!is_in_box && error->status == STATUS_LATER)
        return false;
    if (!is_in_box)
        source_complain(queue->source, error->status, "%s; the message is left with the broker",
                        error->text);
    if (is_in_box && digest)
        *APPEND(queue->unconfirmed, queue->count) = (struct unconfirmed){digest, clock_now()};
    buffer_add_byte(&queue->verdicts, (char)is_in_box);
    return true;
}

static bool take_messages(struct queue_source *queue, size_t *size, struct error *error)
{
    struct file_stream file = stream_of_file(queue->scratch);
    bool ok = lseek(queue->scratch, 0, SEEK_SET) == 0 || error_system(error, "its messages");

    while (ok) {
        struct span rest = stream_rest(&file.stream);
        struct packet packet;
        if (packet_take(&rest, &packet)) {
            ok = take_message(queue, packet.bytes, error);
            *size += packet.bytes.size;
            stream_take(&file.stream, stream_rest(&file.stream).size - rest.size);
        } else if (file.stream.ended) {
            break;
        } else {
            ok = stream_fill(&file.stream, error);
        }
    }
    stream_release(&file.stream);
    return ok;
}

static bool take(struct source *source, struct error *error)
{
    struct queue_source *queue = source->own;
    size_t most = source_batch_size(source, queue->batch_size), size = 0;
    SCOPED_BUFFER arguments = {0};

    queue->count = queue->earlier = queue->verdicts.size = 0;
    if (queue->is_awaiting && !await_call(queue, error))
        return false;
    queue->is_awaiting = false;
    /*
     * Only one run may take from a queue. Otherwise a second run could be given a redelivery while
     * the first is rewriting the record of digests.
     */
    if (!source_lease(source, span_of(queue->identity), &queue->has_lease, error))
        return false;
    if (!queue->has_lease)
        return true;
    pack_number(&arguments, (int64_t)most);
    pack_number(&arguments, limit_of(LIMIT_PARSED));
    if (!load_record(queue, error) ||
        !begin_call(queue, AMQP_TAKE, buffer_span(&arguments), error) ||
        !await_call(queue, error) || !take_messages(queue, &size, error))
        return false;
    queue->is_drained = queue->verdicts.size < most;
    if (size > 0)
        queue->batch_size = MIN(BATCH_BYTES * queue->verdicts.size / size + 1, LARGEST_BATCH);
    source->stores |= queue->count > queue->earlier;
    return true;
}

/*
 * Step 3. This also drops an entry of an earlier run once the queue is empty and LONGEST_HOLD has
 * passed. Its message has not come back, so the broker did accept it.
 */
static bool forget(struct queue_source *queue, struct error *error)
{
    struct journal *journal = queue->source->intake->journal;
    bool has_changed = queue->count > queue->earlier;
    bool has_seen_all = queue->verdicts.size == 0 ||
                        (queue->is_drained && clock_steady() >= queue->opened_at + LONGEST_HOLD);

    queue->count = queue->earlier;
    for (size_t i = 0; has_seen_all && i < queue->count; i++)
        if (queue->unconfirmed[i].stored_at <= clock_now() - LONGEST_HOLD) {
            queue->unconfirmed[i].digest = 0;
            has_changed = true;
        }
    if (!has_changed)
        return true;
    journal_begin(journal);
    store_record(queue->source);
    return journal_commit(journal, error);
}

static bool acknowledge(struct source *source, bool called_off, struct error *error)
{
    struct queue_source *queue = source->own;
    bool has_taken = queue->verdicts.size > 0;
    SCOPED_BUFFER patience = {0};

    (void)called_off;
    if (!queue->has_lease) {
        source_end_poll(source);
        return true;
    }
    if (has_taken && !(begin_call(queue, AMQP_ACCEPT, buffer_span(&queue->verdicts), error) &&
                       await_call(queue, error)))
        return false;
    if (!forget(queue, error))
        return false;
    /* A broker may give fewer messages than it has, so only an empty batch ends a run. */
    if (!queue->is_drained || (has_taken && !source->options.follow))
        return true;
    source_end_look(source, NEVER, -1);
    queue->is_awaiting = source->options.follow;
    pack_number(&patience, LONGEST_HOLD);
    return !queue->is_awaiting || begin_call(queue, AMQP_AWAIT, buffer_span(&patience), error);
}

static bool open_queue(struct source *source, struct error *error)
{
    struct queue_source *queue = source->own;

    *queue = (struct queue_source){source, source->plan, .scratch = -1, .batch_size = FIRST_BATCH,
                                   .opened_at = clock_steady()};
    const char *identity = amqp_identify(queue->url, &source->arena, error);
    if (identity)
        SHA256Data((const uint8_t *)identity, strlen(identity), queue->identity);
    return identity && source_open_scratch(source, &queue->scratch, error);
}

static void close_queue(struct source *source)
{
    struct queue_source *queue = source->own;

    file_close(&queue->scratch);
    arena_release(&queue->arena);
    buffer_release(&queue->verdicts);
    free(queue->unconfirmed);
}

static bool is_chosen(const struct source_options *options)
{
    return options->from && amqp_is_named(options->from);
}

static bool compile(struct source *source, struct intake_options *intake, struct arena *arena,
                    struct error *error)
{
    struct amqp_url *url = arena_new(arena, sizeof *url);

    source->plan = url;
    if (!amqp_compile(url, source->options.from, false, arena, error))
        return false;
    if (!url->address)
        return error_set(error, STATUS_USAGE, "%s: needs an address, as in amqp://HOST/orders",
                         url->name);
    if (intake->key)
        return error_set(error, STATUS_USAGE,
                         "-k would give every message the same key, so all but the first would be "
                         "repeats; use --key-from");
    return helper_check(&amqp_helper, error);
}

const struct source_type amqp_source = {"--from",
                                        is_chosen,
                                        .size = sizeof(struct queue_source),
                                        .polls = true,
                                        .compile = compile,
                                        .open = open_queue,
                                        .take = take,
                                        .store = store_record,
                                        .acknowledge = acknowledge,
                                        .close = close_queue};
