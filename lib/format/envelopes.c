#include "format/envelopes.h"

#include "base/limit.h"

#include <inttypes.h>

void envelopes_open(struct envelopes *envelopes, int fd)
{
    *envelopes = (struct envelopes){.file = stream_of_file(fd), .paused = true};
}

void envelopes_close(struct envelopes *envelopes)
{
    stream_release(&envelopes->file.stream);
}

static struct span take(struct envelopes *envelopes, size_t size)
{
    struct span bytes = {stream_rest(&envelopes->file.stream).data, size};

    envelopes->lines += span_count(bytes, '\n');
    stream_take(&envelopes->file.stream, size);
    envelopes->scanned = 0;
    return bytes;
}

/* Goes to where the next value starts. False if that has not arrived. */
static bool find_start(struct envelopes *envelopes)
{
    struct span rest = stream_rest(&envelopes->file.stream);
    size_t size = 0;

    for (; size < rest.size && (envelopes->skipping || scan_is_space(rest.data[size])); size++)
        envelopes->skipping &= rest.data[size] != '\n';
    take(envelopes, size);
    scan_init(&envelopes->scan);
    envelopes->scan.depth_limit++;
    return size < rest.size;
}

static enum scan_result scan_on(struct envelopes *envelopes)
{
    struct stream *stream = &envelopes->file.stream;
    size_t used;

    if (envelopes->scanned == 0 && !find_start(envelopes))
        return SCAN_MORE;
    enum scan_result result =
        scan_feed(&envelopes->scan, span_after(stream_rest(stream), envelopes->scanned), &used);
    envelopes->scanned += used;
    return result == SCAN_MORE && stream->ended ? scan_finish(&envelopes->scan) : result;
}

enum envelopes_result envelopes_next(struct envelopes *envelopes, bool receipt_only,
                                     struct envelope *envelope, struct span *text,
                                     struct arena *arena, struct error *error)
{
    struct stream *stream = &envelopes->file.stream;

    if (envelopes->paused && !stream_fill(stream, error))
        return ENVELOPES_FAILED;
    enum scan_result result = scan_on(envelopes);
    bool fits = limit_check(LIMIT_PARSED, (int64_t)envelopes->scanned, error);
    int64_t line = envelopes->lines + 1;

    envelopes->paused = result == SCAN_MORE && fits;
    if (envelopes->paused)
        return stream->ended ? ENVELOPES_END : ENVELOPES_PAUSE;
    if (result == SCAN_DONE && fits) {
        *text = take(envelopes, envelopes->scanned);
        if (envelope_parse(*text, receipt_only, arena, envelope, error))
            return ENVELOPES_ONE;
    } else {
        if (fits)
            scan_error(&envelopes->scan, error);
        envelopes->scanned = 0;
        envelopes->skipping = true;
    }
    error_add_context(error, "stdin: line %" PRId64, line);
    return ENVELOPES_BAD;
}
