/* A stream's lines, which end in LF or CRLF. It reads no further than it must, to suit a pipe. */
#pragma once

#include "format/stream.h"

/* Zero it, and set `stream`. */
struct lines {
    struct stream *stream;
    struct span part; /* the line at hand, less its end; or, of a long one, a part */
    bool continued;   /* it is not the first part of its line */
    bool unfinished;  /* more of this line follows */
    bool ended;       /* there was no line left */
    int64_t number;
    size_t searched; /* how much of the next line is known to have no end */
};

/* After a failure of the stream it can be called again. */
bool lines_next(struct lines *lines, struct error *error);

/* The same, but a line comes in parts only if it has `most` bytes or more, its end counted. */
bool lines_next_upto(struct lines *lines, size_t most, struct error *error);
