/* A stream's lines, which end in LF or CRLF. It reads no further than it must, so it suits a pipe.
 */
#pragma once

#include "intake/stream.h"

/* Zero it, and set `stream`. */
struct lines {
    struct stream *stream;
    struct span part; /* the line at hand, less its end; or, of a long one, a part */
    bool unfinished;  /* more of this line follows */
    bool ended;       /* there was no line left */
    int64_t number;
};

bool lines_next(struct lines *lines, struct error *error);
