#include "format/decode.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "value/utf8.h"

static iconv_t open_converter(const char *encoding, struct error *error)
{
    /*
     * iconv would take an empty name as the locale's encoding, and a slash as the start of a lossy
     * mode.
     */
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

/*
 * Converts what it can, and gives the errno that stopped it, or 0. With no bytes, it flushes
 * iconv's state.
 */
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

/* The name of the encoding in the XML declaration that a text starts with; or else no bytes. */
static struct span declared_name(struct span text)
{
    char start[DECODER_START] = "";
    int from = 0, to = 0;

    if (!span_starts(text, SPAN("<?xml")))
        return SPAN("");
    memcpy(start, text.data, MIN(text.size, sizeof start - 1));
    sscanf(start, "<?xml version = %*[\"'0-9.] encoding = %*1[\"']%n%*[^\"'>]%n", &from, &to);
    return to == 0 ? SPAN("") : (struct span){text.data + from, (size_t)(to - from)};
}

const char *decoder_marked(struct span start, size_t *size)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *encoding;
    } marks[] = {{UTF8_BOM, 3, "UTF-8"},
                 {"\xFF\xFE\0\0", 4, "UTF-32LE"},
                 {"\0\0\xFE\xFF", 4, "UTF-32BE"},
                 {"\xFF\xFE", 2, "UTF-16LE"},
                 {"\xFE\xFF", 2, "UTF-16BE"}};

    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        *size = marks[i].size;
        if (span_starts(start, (struct span){marks[i].bytes, *size}))
            return marks[i].encoding;
    }
    *size = 0;
    return NULL;
}

const char *decoder_declared(struct span start, struct arena *arena)
{
    struct span name = declared_name(start);

    return name.size > 0 ? arena_text(arena, name) : NULL;
}

bool decoder_mend_declaration(struct decoder *decoder, struct error *error)
{
    struct stream *stream = &decoder->stream;

    if (!stream_want(stream, DECODER_START, error))
        return false;
    struct span rest = stream_rest(stream), name = declared_name(rest);
    if (name.size == 0)
        return true;
    size_t from = (size_t)(name.data - rest.data);
    struct buffer mended = {0};
    buffer_printf(&mended, "%.*sUTF-8", (int)from, rest.data);
    buffer_add(&mended, span_after(rest, from + name.size));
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
