/* What every sink does with a batch: its keys, its outcomes, and its items in their framing. */
#include "sink/sink.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "publish/receipt.h"
#include "value/envelope.h"
#include "value/json.h"

#include <unistd.h>

enum { WRITE_SIZE = 256 * 1024 };

void key_add(struct buffer *to, uint64_t nonce, int64_t ref, int64_t epoch)
{
    buffer_add_number(to, ref_message(ref));
    buffer_add_byte(to, '-');
    buffer_add_hex(to, random_derive(random_derive(nonce, (uint64_t)ref), (uint64_t)epoch));
}

void batch_end(struct batch *batch, const struct outcome *outcome)
{
    for (size_t i = 0; i < batch->count; i++)
        if (!batch->items[i].outcome)
            batch->items[i].outcome = outcome;
    batch->ended = true;
}

struct outcome *batch_outcome(struct batch *batch, enum outcome_kind kind, const char *format, ...)
{
    struct outcome *outcome = arena_new(&batch->arena, sizeof *outcome);
    struct buffer reason = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    outcome->kind = kind;
    outcome->reason = arena_copy(&batch->arena, buffer_span(&reason));
    buffer_release(&reason);
    return outcome;
}

struct outcome *batch_refusal(struct batch *batch, const struct error *error)
{
    enum status status = error->status;
    bool stalls = status == STATUS_MISSING || status == STATUS_USAGE || status == STATUS_LATER;
    enum outcome_kind kind = status == STATUS_ATTENTION ? OUTCOME_BAD
                             : stalls                   ? OUTCOME_STALLED
                                                        : OUTCOME_FAILED;
    struct outcome *outcome = batch_outcome(batch, kind, "%s", error->text);

    outcome->short_of_room = status == STATUS_LATER;
    return outcome;
}

struct span batch_key(struct batch *batch, const struct item *item)
{
    struct buffer key = {0};

    key_add(&key, item->message->nonce, item->ref, item->epoch);
    return arena_keep(&key, &batch->arena);
}

bool batch_body(struct batch *batch, const struct item *item, struct body *body, int *fd,
                struct error *error)
{
    *body = item->message->body;
    if (batch->sink->framing == FRAMING_BODY)
        return true;
    if ((*fd = command_input_file(batch->supervisor, body->size, error)) >= 0 &&
        batch_write(batch, item, 1, *fd, error)) {
        *body = body_of_file(*fd, 0, lseek(*fd, 0, SEEK_CUR));
        return true;
    }
    file_close(fd);
    return false;
}

static bool empty_into(int fd, struct buffer *bytes, struct error *error)
{
    bool written = file_write(fd, buffer_span(bytes));

    bytes->size = 0;
    return written || error_system(error, "write");
}

/* A newline in JSON is always between tokens, so it can be left out. */
static void add_without_newlines(struct buffer *to, struct span json)
{
    while (json.size > 0)
        buffer_add(to, span_cut(&json, '\n'));
}

static bool add_body(const struct message *message, bool as_line, struct buffer *to, int fd,
                     struct error *error)
{
    const struct body *body = &message->body;
    bool one_line = as_line && message->format == FORMAT_JSON, ok = true;
    struct buffer scratch = {0};
    struct span part = {0};

    for (int64_t from = 0; ok && from < body->size; from += (int64_t)part.size) {
        if (!(ok = body_part(body, from, &scratch, &part, error)))
            break;
        if (!one_line || !span_has(part, '\n'))
            buffer_add(to, part);
        else if (body->bytes && span_has((struct span){part.data, part.size - 1}, '\n'))
            json_add_compact(to, part);
        else
            add_without_newlines(to, part);
        ok = to->size < WRITE_SIZE || empty_into(fd, to, error);
    }
    if (ok && as_line && (one_line || part.size == 0 || part.data[part.size - 1] != '\n'))
        buffer_add_byte(to, '\n');
    if (scratch.data)
        buffer_release(&scratch);
    return ok;
}

bool item_add(const struct item *item, enum framing framing, const char *box, struct span receipt,
              struct buffer *to, int fd, struct error *error)
{
    if (framing != FRAMING_ENVELOPE)
        return add_body(item->message, framing == FRAMING_LINE, to, fd, error);
    struct envelope envelope = {span_of(box), *item->message, item->attempt, receipt};
    return envelope_add(&envelope, to, fd, error) &&
           (to->size < WRITE_SIZE || empty_into(fd, to, error));
}

bool batch_write(struct batch *batch, const struct item *items, size_t count, int fd,
                 struct error *error)
{
    struct journal *journal = batch->supervisor->journal;
    struct buffer bytes = {0}, receipt = {0};
    bool ok = true;

    for (const struct item *item = items; ok && item < items + count; item++) {
        if (item->outcome)
            continue;
        receipt.size = 0;
        if (batch->sink->leases)
            receipt_add(&receipt, &(struct receipt){item->ref, owner_id(journal), item->attempt});
        ok = item_add(item, batch->sink->framing, journal_box(journal), buffer_span(&receipt),
                      &bytes, fd, error);
    }
    ok = ok && empty_into(fd, &bytes, error);
    buffer_release(&bytes);
    buffer_release(&receipt);
    return ok;
}
