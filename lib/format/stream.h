/*
 * Bytes that are pulled through the stages of intake. Each stage is a struct that starts with a
 * stream, and reads from the stage before it.
 *
 * A stream fails with STATUS_MALFORMED when its input is damaged, and with STATUS_ATTENTION past a
 * limit. Its errors do not name the input: whoever began to read it adds that.
 */
#pragma once

#include "value/message.h"

enum {
    STREAM_BLOCK = 1 << 17,  /* how much is read at a time */
    STREAM_WINDOW = 1 << 20, /* a record that is longer goes on to the box in parts */
};

struct stream {
    /* Appends to `buffer`, or sets `ended`, or both. */
    bool (*more)(struct stream *stream, struct error *error);
    struct buffer buffer;
    size_t taken;
    bool ended; /* there is no more than stream_rest */
};

/* What has been read and not yet taken. It stays where it is until the stream reads more. */
static inline struct span stream_rest(const struct stream *stream)
{
    return span_after(buffer_span(&stream->buffer), stream->taken);
}

static inline void stream_take(struct stream *stream, size_t count)
{
    stream->taken += count;
}

/* Reads more, unless it has ended. */
bool stream_fill(struct stream *stream, struct error *error);

/* Reads until stream_rest has `size` bytes, or the stream has ended. */
bool stream_want(struct stream *stream, size_t size, struct error *error);

/*
 * Takes all that has been read, after reading more if there was none. *part is empty only at the
 * end of the stream.
 */
bool stream_next(struct stream *stream, struct span *part, struct error *error);

/* Takes a UTF-8 byte-order mark, if one comes next. It reads no more than it must to tell. */
bool stream_skip_mark(struct stream *stream, struct error *error);

/* Puts the first `size` bytes of a file in front of stream_rest. */
bool stream_put_back(struct stream *stream, int fd, size_t size, struct error *error);

void stream_release(struct stream *stream);

/*
 * A stream that reads a descriptor from its current offset. The caller still owns the descriptor.
 */
struct file_stream {
    struct stream stream;
    int fd;
    size_t block;   /* how much is read at a time */
    int64_t cached; /* bytes read since the kernel was last told to drop them from its cache */
};

struct file_stream stream_of_file(int fd);

struct body_stream {
    struct stream stream;
    const struct body *body;
    int64_t offset;
};

struct body_stream stream_of_body(const struct body *body);

/* A stream's lines, which end in LF or CRLF. It reads no further than it must, to suit a pipe. */

/* Zero it, and set `stream`. */
struct lines {
    struct stream *stream;
    bool ends_in_nul; /* optional: a NUL ends each, and CR and LF are data */
    struct span part; /* the current line without its end, or a part of a long line */
    bool continued;   /* it is not the first part of its line */
    bool unfinished;  /* more of this line follows */
    bool ended;       /* there was no line left */
    int64_t number;
    size_t searched; /* how much of the next line is known to have no end */
};

/* After a failure of the stream it can be called again. */
bool lines_next(struct lines *lines, struct error *error);

/*
 * Like lines_next, but a line comes in parts only if it has at least `most` bytes, counting its
 * end.
 */
bool lines_next_upto(struct lines *lines, size_t most, struct error *error);
