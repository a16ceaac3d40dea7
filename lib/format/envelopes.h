/* Envelopes as a pipeline passes them: JSON values, a line each unless jq has spread them out. */
#pragma once

#include "format/stream.h"
#include "value/envelope.h"
#include "value/scan.h"

struct envelopes {
    struct file_stream file;
    struct scan scan;
    size_t scanned; /* how much of stream_rest has been scanned */
    int64_t lines;  /* that have ended before stream_rest */
    bool skipping;  /* the rest of a malformed line is being skipped */
    bool paused;
};

enum envelopes_result {
    ENVELOPES_ONE,
    ENVELOPES_BAD,   /* the error says where and why; the next one may be good */
    ENVELOPES_PAUSE, /* what has arrived is used up, so this is the time to commit */
    ENVELOPES_END,
    ENVELOPES_FAILED,
};

void envelopes_open(struct envelopes *envelopes, int fd);
void envelopes_close(struct envelopes *envelopes);

/*
 * The next envelope, parsed as by envelope_parse, and its text. Both are valid until the next call.
 * Only the call after a pause waits for input.
 */
enum envelopes_result envelopes_next(struct envelopes *envelopes, bool receipt_only,
                                     struct envelope *envelope, struct span *text,
                                     struct arena *arena, struct error *error);
