/* The lines that tools pass through pipes: news and envelopes. See sagabox-envelope(5). */
#pragma once

#include "value/message.h"

/* Appends {"box":…,"id":…,"type":…} and a newline, with "duplicate":true if it is one. */
void news_add(struct buffer *to, const char *box, int64_t id, struct span type, bool duplicate);

/* Reads a line of news. False for anything else, an envelope included. */
bool news_parse(struct span line, struct arena *arena, struct span *box, int64_t *id);

struct envelope {
    struct span box;
    struct message message; /* its id, type, own_props, format, columns and body */
    int64_t attempt;        /* 0 for none */
    struct span receipt;    /* empty for none */
};

/*
 * Appends an envelope and a newline. If `fd` is not -1, then whenever `to` grows large it is
 * written there and emptied, so that a body of any size takes little memory.
 */
bool envelope_add(const struct envelope *envelope, struct buffer *to, int fd, struct error *error);

/*
 * Reads one envelope, in which only "body" is required, or only "receipt" if `receipt_only`. The
 * result points into `text` or the arena. Fails with STATUS_MALFORMED.
 */
bool envelope_parse(struct span text, bool receipt_only, struct arena *arena,
                    struct envelope *envelope, struct error *error);
