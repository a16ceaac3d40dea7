#include "value/envelope.h"

#include "base/file.h"
#include "base/memory.h"
#include "value/base64.h"
#include "value/json.h"
#include "value/utf8.h"

enum {
    /* A multiple of 3, for base64; and less than a part, so that the byte after it is known. */
    SLICE = 3 * 80 * 1024,
    FLUSH_AT = 256 * 1024,
};

static void add_head(struct buffer *to, struct span box, int64_t id, struct span type)
{
    buffer_add(to, SPAN("{\"box\":"));
    json_add_string(to, box);
    buffer_add(to, SPAN(",\"id\":"));
    buffer_add_number(to, id);
    buffer_add(to, SPAN(",\"type\":"));
    json_add_string(to, type);
}

void news_add(struct buffer *to, const char *box, int64_t id, struct span type, bool duplicate)
{
    add_head(to, span_of(box), id, type);
    buffer_add(to, duplicate ? SPAN(",\"duplicate\":true}\n") : SPAN("}\n"));
}

/* Adds the start of a part of a body, up to where it can be cut, and gives the count taken. */
static size_t add_slice(enum format format, struct span part, struct json_compactor *compactor,
                        struct buffer *to)
{
    struct span slice = {part.data, MIN(part.size, SLICE)};

    if (format == FORMAT_JSON) {
        json_add_compact_piece(compactor, to, slice);
    } else if (format == FORMAT_BINARY) {
        base64_add(to, slice);
    } else {
        slice = utf8_prefix(part, SLICE);
        json_add_escaped(to, slice);
    }
    return slice.size;
}

static bool flush_if_large(struct buffer *to, int fd, struct error *error)
{
    if (fd == -1 || to->size < FLUSH_AT)
        return true;
    if (!file_write(fd, buffer_span(to)))
        return error_system(error, "writing an envelope");
    to->size = 0;
    return true;
}

static bool add_body(const struct message *message, struct buffer *to, int fd, struct error *error)
{
    struct json_compactor compactor = {0};
    struct buffer scratch = {0};
    struct span part;
    bool may_have_bom = message->format == FORMAT_JSON || message->format == FORMAT_XML;
    bool ok = true;

    for (int64_t from = 0; ok && from < message->body.size;) {
        if (!(ok = body_part(&message->body, from, &scratch, &part, error)))
            break;
        struct span rest = from == 0 && may_have_bom ? utf8_skip_bom(part) : part;
        from += (int64_t)(part.size - rest.size + add_slice(message->format, rest, &compactor, to));
        ok = flush_if_large(to, fd, error);
    }
    buffer_release(&scratch);
    return ok;
}

bool envelope_add(const struct envelope *envelope, struct buffer *to, int fd, struct error *error)
{
    const struct message *message = &envelope->message;
    struct span quote = message->format == FORMAT_JSON ? SPAN("") : SPAN("\"");

    add_head(to, envelope->box, message->id, message->type);
    buffer_add(to, SPAN(",\"props\":"));
    message_add_props(message, to);
    buffer_add(to, SPAN(",\"format\":"));
    json_add_string(to, span_of(format_name(message->format)));
    if (message->columns)
        buffer_add(to, SPAN(",\"columns\":true"));
    buffer_add(to, SPAN(",\"body\":"));
    buffer_add(to, quote);
    if (!add_body(message, to, fd, error))
        return false;
    buffer_add(to, quote);
    if (envelope->attempt > 0) {
        buffer_add(to, SPAN(",\"attempt\":"));
        buffer_add_number(to, envelope->attempt);
    }
    if (envelope->receipt.size > 0) {
        buffer_add(to, SPAN(",\"receipt\":"));
        json_add_string(to, envelope->receipt);
    }
    buffer_add(to, SPAN("}\n"));
    return true;
}
