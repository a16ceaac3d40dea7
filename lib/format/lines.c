#include "format/lines.h"

bool lines_next_upto(struct lines *lines, size_t most, struct error *error)
{
    struct stream *stream = lines->stream;
    struct span rest = stream_rest(stream);
    const char *end = NULL;

    for (;; rest = stream_rest(stream)) {
        if (rest.size > lines->searched)
            end = memchr(rest.data + lines->searched, '\n', rest.size - lines->searched);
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
    /* The last byte of a part waits, since it may be the CR of a CRLF. */
    size_t size = end ? (size_t)(end - rest.data) : rest.size - lines->unfinished;
    stream_take(stream, size + (end != NULL));
    if (!lines->unfinished && size > 0 && rest.data[size - 1] == '\r')
        size--;
    lines->part = (struct span){rest.data, size};
    return true;
}

bool lines_next(struct lines *lines, struct error *error)
{
    return lines_next_upto(lines, STREAM_WINDOW, error);
}
