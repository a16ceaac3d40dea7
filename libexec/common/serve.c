#include "serve.h"

#include "base/file.h"

#include <poll.h>
#include <unistd.h>

enum { BLOCK = 1 << 16 };

static struct buffer input, output;
static struct span unread, data; /* what is left of the input, and of its last packet of data */

bool serve_packet(struct packet *packet)
{
    while (!packet_take(&unread, packet)) {
        buffer_drop(&input, input.size - unread.size);
        ssize_t count = file_read_some(STDIN_FILENO, &input, BLOCK);
        unread = buffer_span(&input);
        if (count <= 0)
            return false;
    }
    return true;
}

bool serve_next(struct served_call *call, struct arena *arena)
{
    struct packet packet;

    if (!serve_packet(&packet))
        return false;
    call->arguments = (struct unpacker){.rest = arena_copy(arena, packet.bytes)};
    call->key = unpack_span(&call->arguments);
    return true;
}

bool serve_has_more(void)
{
    return unread.size > 0 || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0;
}

struct span serve_read(size_t most)
{
    for (struct packet packet; data.size == 0; data = packet.bytes)
        if (!serve_packet(&packet))
            _exit(STATUS_IO);
    struct span part = {data.data, MIN(most, data.size)};
    data = span_after(data, part.size);
    return part;
}

const char *serve_text(struct served_call *call, struct arena *arena)
{
    return arena_text(arena, unpack_span(&call->arguments));
}

void serve_send(enum packet_kind kind, struct span head, struct span rest)
{
    packet_add(&output, kind, head, rest);
    if (output.size >= BLOCK)
        serve_flush();
}

void serve_reply(struct span key, const struct outcome *outcome)
{
    static struct buffer head;

    head.size = 0;
    pack_span(&head, key);
    pack_number(&head, outcome->kind);
    pack_number(&head, outcome->timed_out);
    pack_number(&head, outcome->doubtful);
    pack_number(&head, outcome->retry_after);
    pack_span(&head, outcome->kind == OUTCOME_OK ? SPAN("") : outcome->reason);
    pack_span(&head, outcome->props);
    serve_send(PACKET_REPLY, buffer_span(&head),
               outcome->kind == OUTCOME_OK || outcome->props.size > 0
                   ? (struct span){outcome->output.bytes, (size_t)outcome->output.size}
                   : SPAN(""));
}

void serve_flush(void)
{
    if (!file_write(STDOUT_FILENO, buffer_span(&output)))
        _exit(STATUS_IO);
    output.size = 0;
}
