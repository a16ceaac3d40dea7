/* The stage of --encoding: converts a stream to UTF-8, and drops any byte-order mark. */
#pragma once

#include "format/stream.h"

#include <iconv.h>

struct decoder {
    struct stream stream;
    struct stream *from; /* after a failure, it is at the first byte that was not converted */
    const char *encoding;
    iconv_t converter;
    int64_t offset;
};

enum { DECODER_START = 200 }; /* the bytes in which a file may state its encoding */

/* The encoding that a file's byte order mark states, or NULL; and the size of that mark, or 0. */
const char *decoder_marked(struct span start, size_t *size);

/* The encoding that a file's XML declaration states, or NULL. */
const char *decoder_declared(struct span start, struct arena *arena);

/* Fails with STATUS_USAGE unless iconv knows this encoding. */
bool decoder_check_name(const char *encoding, struct error *error);

/* Whether this succeeds or not, the caller closes the decoder. */
bool decoder_open(struct decoder *decoder, struct stream *from, const char *encoding,
                  struct error *error);

/* Makes an XML declaration say UTF-8, which the text now is. Call it before taking any bytes. */
bool decoder_mend_declaration(struct decoder *decoder, struct error *error);
void decoder_close(struct decoder *decoder);
