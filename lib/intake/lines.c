#include "intake/lines.h"

#include "intake/split.h"

bool lines_next(struct lines *lines, struct error *error)
{
    struct stream *stream = lines->stream;
    struct span rest = stream_rest(stream);
    const char *end = NULL;

    lines->number += !lines->unfinished;
    for (size_t searched = 0;; rest = stream_rest(stream)) {
        if (rest.size > searched)
            end = memchr(rest.data + searched, '\n', rest.size - searched);
        if (end || stream->ended || rest.size >= STREAM_WINDOW)
            break;
        searched = rest.size;
        if (!stream_fill(stream, error))
            return false;
    }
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

/* A pipe cannot be read twice, so the start of the line that its damage is in is kept as well. */
static bool keep_started_line(struct reading *reading, const struct lines *lines,
                              struct error *error)
{
    struct record record = {.bytes = stream_rest(lines->stream), .line = lines->number};
    struct error cause = *error;

    if (reading->live && error->status == STATUS_MALFORMED && record.bytes.size > 0 &&
        !record_refuse(reading, &record, &cause))
        *error = cause;
    return false;
}

bool split_lines(struct reading *reading, struct stream *stream, struct error *error)
{
    struct lines lines = {.stream = stream};
    struct record record = {0};

    for (bool continued = false; lines_next(&lines, error); continued = lines.unfinished) {
        if (lines.ended)
            return true;
        record.bytes = lines.part;
        record.line = lines.number;
        if (lines.unfinished
                ? !record_write(reading, lines.part, lines.number, error)
                : (continued || lines.part.size > 0) && !record_add(reading, &record, error))
            return false;
    }
    return keep_started_line(reading, &lines, error);
}
