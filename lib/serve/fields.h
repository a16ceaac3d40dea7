/*
 * The header fields that mbox-serve acts on, and their syntax. The spans point into the request's
 * head or its arena.
 */
#pragma once

#include "base/memory.h"

enum request_field {
    HEADER_AUTHORIZATION,
    HEADER_CONTENT_ENCODING,
    HEADER_CONTENT_LENGTH,
    HEADER_CONTENT_TYPE,
    HEADER_EXPECT,
    HEADER_FETCH_SITE,
    HEADER_IDEMPOTENCY_KEY,
    HEADER_ORIGIN,
    HEADER_TRACEPARENT,
    HEADER_TRACESTATE,
    HEADER_TRANSFER_ENCODING,
    HEADER_WEBHOOK_ID,
    HEADER_WEBHOOK_TIMESTAMP,
    HEADER_SIGNATURE, /* whose name --hmac-header gives */
    HEADER_KINDS,
};

enum { LONGEST_IDEMPOTENCY_KEY = 255 };

/* Zero it, and set `signature_name`. */
struct request_fields {
    const char *signature_name;       /* or NULL */
    struct span values[HEADER_KINDS]; /* one that is missing has no `data` */
    const char *repeated;             /* the name of one that came twice and must not, or NULL */

    /* What Prefer says (RFC 7240). */
    bool asks; /* it has `wait` or `respond-async` */
    bool has_wait;
    int64_t wait; /* in seconds */
};

void fields_add(struct request_fields *fields, struct span name, struct span value,
                struct arena *arena);

/* Compares as HTTP compares names, without regard to letter case. */
bool field_is(struct span text, const char *word);

/*
 * Reads an Idempotency-Key: a string of RFC 8941, as the draft has it, or the bare text that most
 * clients send. NULL if it is empty, too long or not printable ASCII.
 */
const char *field_key(struct span value, struct arena *arena);

struct media_type {
    bool is_json, is_xml;
    bool is_text;        /* it is one of those, or its name begins with text */
    struct span charset; /* or empty */
};

struct media_type field_media_type(struct span value);
