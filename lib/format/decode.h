/* The stage of --encoding: converts a stream to UTF-8, less any byte-order mark. */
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

/* Fails with STATUS_USAGE unless iconv knows this encoding. */
bool decoder_check_name(const char *encoding, struct error *error);

/* Whether this succeeds or not, the caller closes the decoder. */
bool decoder_open(struct decoder *decoder, struct stream *from, const char *encoding,
                  struct error *error);

/* Before anything is taken: makes an XML declaration say UTF-8, as is now the case. */
bool decoder_mend_declaration(struct decoder *decoder, struct error *error);
void decoder_close(struct decoder *decoder);
