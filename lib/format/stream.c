#include "format/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "value/utf8.h"

enum { MOST_CACHED = 256 << 20 };

bool stream_fill(struct stream *stream, struct error *error)
{
    if (stream->ended)
        return true;
    buffer_drop(&stream->buffer, stream->taken);
    stream->taken = 0;
    return stream->more(stream, error);
}

bool stream_want(struct stream *stream, size_t size, struct error *error)
{
    while (!stream->ended && stream_rest(stream).size < size)
        if (!stream_fill(stream, error))
            return false;
    return true;
}

bool stream_next(struct stream *stream, struct span *part, struct error *error)
{
    if (!stream_want(stream, 1, error))
        return false;
    *part = stream_rest(stream);
    stream_take(stream, part->size);
    return true;
}

bool stream_skip_mark(struct stream *stream, struct error *error)
{
    const struct span mark = SPAN(UTF8_BOM);

    for (size_t size = 1; size <= mark.size; size++) {
        if (!stream_want(stream, size, error))
            return false;
        if (!span_starts(stream_rest(stream), (struct span){mark.data, size}))
            return true;
    }
    stream_take(stream, mark.size);
    return true;
}

bool stream_put_back(struct stream *stream, int fd, size_t size, struct error *error)
{
    struct span rest = stream_rest(stream);
    struct buffer joined = {0};
    bool ok = file_read_at(fd, buffer_reserve(&joined, size + rest.size), size, 0);

    joined.size = size;
    buffer_add(&joined, rest);
    buffer_release(&stream->buffer);
    stream->buffer = joined;
    stream->taken = 0;
    return ok || error_system(error, "reading a scratch file");
}

void stream_release(struct stream *stream)
{
    buffer_release(&stream->buffer);
}

static bool read_file(struct stream *stream, struct error *error)
{
    struct file_stream *file = (struct file_stream *)stream;
    int fd = file->fd;
    ssize_t count;

    while ((count = file_read_some(fd, &stream->buffer, file->block)) < 0 && errno == EAGAIN)
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    if (count < 0)
        return error_system(error, "cannot read it");
    stream->ended = count == 0;
    /* A huge file is read once, and should not push the box out of the page cache. */
    if ((file->cached += count) >= MOST_CACHED) {
        posix_fadvise(fd, 0, lseek(fd, 0, SEEK_CUR), POSIX_FADV_DONTNEED);
        file->cached = 0;
    }
    return true;
}

struct file_stream stream_of_file(int fd)
{
    return (struct file_stream){.stream.more = read_file, .fd = fd, .block = STREAM_BLOCK};
}

static bool read_body(struct stream *stream, struct error *error)
{
    struct body_stream *from = (struct body_stream *)stream;
    SCOPED_BUFFER scratch = {0};
    struct span part;
    bool ok = body_part(from->body, from->offset, &scratch, &part, error);

    if (ok) {
        part.size = MIN(part.size, (size_t)STREAM_BLOCK);
        buffer_add(&stream->buffer, part);
        from->offset += (int64_t)part.size;
        stream->ended = from->offset == from->body->size;
    }
    return ok;
}

struct body_stream stream_of_body(const struct body *body)
{
    return (struct body_stream){.stream.more = read_body, .body = body};
}

bool lines_next_upto(struct lines *lines, size_t most, struct error *error)
{
    struct stream *stream = lines->stream;
    struct span rest = stream_rest(stream);
    const char *end = NULL;

    for (;; rest = stream_rest(stream)) {
        if (rest.size > lines->searched)
            end = memchr(rest.data + lines->searched, lines->ends_in_nul ? '\0' : '\n',
                         rest.size - lines->searched);
        if (end || stream->ended || rest.size >= most)
            break;
        lines->searched = rest.size;
        if (!stream_fill(stream, error))
            return false;
    }
    lines->searched = 0;
    lines->continued = lines->unfinished;
    lines->number += !lines->continued;
    lines->ended = rest.size == 0;
    lines->unfinished = !end && !stream->ended;
    /* The last byte of a part is left for the next part, since it may be the CR of a CRLF. */
    size_t size = end ? (size_t)(end - rest.data) : rest.size - lines->unfinished;
    stream_take(stream, size + (end != NULL));
    if (!lines->unfinished && !lines->ends_in_nul && size > 0 && rest.data[size - 1] == '\r')
        size--;
    lines->part = (struct span){rest.data, size};
    return true;
}

bool lines_next(struct lines *lines, struct error *error)
{
    return lines_next_upto(lines, STREAM_WINDOW, error);
}
