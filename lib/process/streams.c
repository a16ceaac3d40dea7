#include "process/streams.h"

#include "base/file.h"
#include "process/outcome.h"

#include <errno.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
    MOST_LAST_READS = 32, /* more than a pipe holds; a background child may never stop writing */
};

void streams_init(struct streams *streams, struct events *events,
                  void (*heard)(void *context, struct span bytes), void *context)
{
    *streams = (struct streams){events, heard, context, .out.fd = -1, .err.fd = -1};
}

static void close_stream(struct streams *streams, struct watch *stream)
{
    events_remove(streams->events, stream);
    file_close(&stream->fd);
}

static void pass_stderr(struct buffer *tail, struct span bytes)
{
    file_write(STDERR_FILENO, bytes);
    buffer_add(tail, bytes);
    if (tail->size > OUTCOME_MOST_STDERR)
        buffer_drop(tail, tail->size - OUTCOME_MOST_STDERR);
}

/* True if there may be more. */
static bool read_stream(struct streams *streams, struct watch *stream)
{
    char bytes[READ_SIZE];
    ssize_t count = stream->fd < 0 ? 0 : read(stream->fd, bytes, sizeof bytes);
    struct span got = {bytes, (size_t)count};

    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        close_stream(streams, stream);
    else if (count > 0 && stream == &streams->err)
        pass_stderr(&streams->tail, got);
    else if (count > 0)
        streams->heard(streams->context, got);
    return count > 0;
}

static void read_out(void *context)
{
    read_stream(context, &((struct streams *)context)->out);
}

static void read_err(void *context)
{
    read_stream(context, &((struct streams *)context)->err);
}

int streams_open_out(struct streams *streams)
{
    return events_open_pipe(streams->events, &streams->out, read_out, streams);
}

int streams_open_err(struct streams *streams)
{
    return events_open_pipe(streams->events, &streams->err, read_err, streams);
}

void streams_close_out(struct streams *streams)
{
    close_stream(streams, &streams->out);
}

static void finish_stream(struct streams *streams, struct watch *stream)
{
    for (int i = 0; i < MOST_LAST_READS && read_stream(streams, stream); i++)
        continue;
    close_stream(streams, stream);
}

void streams_finish(struct streams *streams)
{
    finish_stream(streams, &streams->out);
    finish_stream(streams, &streams->err);
}
