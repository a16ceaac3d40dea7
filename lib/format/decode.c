#include "format/decode.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static iconv_t open_converter(const char *encoding, struct error *error)
{
    /* To iconv, no name means the locale's encoding, and a slash starts a lossy mode. */
    if (encoding[0] && !strchr(encoding, '/')) {
        iconv_t converter = iconv_open("UTF-8", encoding);
        if ((intptr_t)converter != -1)
            return converter;
    }
    error_fill(error, STATUS_USAGE, "--encoding %s: no such encoding; iconv -l lists them",
               encoding);
    return NULL;
}

bool decoder_check_name(const char *encoding, struct error *error)
{
    iconv_t converter = open_converter(encoding, error);

    if (converter)
        iconv_close(converter);
    return converter != NULL;
}

/* Converts what it can, and gives the errno that stopped it, or 0. No bytes at all flush it. */
static int convert(struct decoder *decoder, struct span bytes)
{
    struct buffer *buffer = &decoder->stream.buffer;
    char *from = (char *)bytes.data, *to = buffer_reserve(buffer, STREAM_BLOCK);
    size_t left = bytes.size, room = STREAM_BLOCK;
    size_t result = iconv(decoder->converter, left ? &from : NULL, &left, &to, &room);

    buffer->size += STREAM_BLOCK - room;
    stream_take(decoder->from, bytes.size - left);
    decoder->offset += (int64_t)(bytes.size - left);
    return result == (size_t)-1 ? errno : 0;
}

static bool decode_more(struct stream *stream, struct error *error)
{
    struct decoder *decoder = (struct decoder *)stream;
    size_t before = stream->buffer.size;

    for (;;) {
        struct span bytes = stream_rest(decoder->from);
        bool last = decoder->from->ended;
        int cause = bytes.size > 0 || last ? convert(decoder, bytes) : 0;

        stream->ended = bytes.size == 0 && last;
        if (stream->ended || stream->buffer.size > before)
            return true;
        if (cause == EILSEQ || (cause == EINVAL && last))
            return error_set(error, STATUS_MALFORMED,
                             "byte %" PRId64 " is not %s; --encoding names the file's encoding",
                             decoder->offset + 1, decoder->encoding);
        if (!stream_fill(decoder->from, error))
            return false;
    }
}

bool decoder_open(struct decoder *decoder, struct stream *from, const char *encoding,
                  struct error *error)
{
    *decoder = (struct decoder){.stream.more = decode_more, .from = from, .encoding = encoding};
    decoder->converter = open_converter(encoding, error);
    return decoder->converter && stream_skip_mark(&decoder->stream, error);
}

bool decoder_mend_declaration(struct decoder *decoder, struct error *error)
{
    enum { LONGEST_DECLARATION = 200 };
    struct stream *stream = &decoder->stream;
    char start[LONGEST_DECLARATION] = "";
    int from = 0, to = 0;

    if (!stream_want(stream, sizeof start, error))
        return false;
    struct span rest = stream_rest(stream);
    if (!span_starts(rest, SPAN("<?xml")))
        return true;
    memcpy(start, rest.data, MIN(rest.size, sizeof start - 1));
    sscanf(start, "<?xml version = %*[\"'0-9.] encoding = %*1[\"']%n%*[^\"'>]%n", &from, &to);
    if (to == 0)
        return true;
    struct buffer mended = {0};
    buffer_printf(&mended, "%.*sUTF-8", from, start);
    buffer_add(&mended, span_after(rest, (size_t)to));
    buffer_release(&stream->buffer);
    stream->buffer = mended;
    stream->taken = 0;
    return true;
}

void decoder_close(struct decoder *decoder)
{
    if (decoder->converter)
        iconv_close(decoder->converter);
    stream_release(&decoder->stream);
}
