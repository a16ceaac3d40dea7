/* What an HTTP response means for a delivery, by RFC 9110 and the Idempotency-Key draft. */
#pragma once

#include "process/outcome.h"

/* What is known of the request that was answered. */
struct http_circumstances {
    bool once;  /* it must not be repeated if it may have taken effect */
    bool doubt; /* an earlier request with its key may have taken effect */
};

struct http_response {
    long status;
    int64_t retry_after; /* in milliseconds, or 0 */
    struct span body;
};

/*
 * Converts a body to UTF-8, if its Content-Type, which may be NULL, is of text in another charset.
 * A body that is not in that charset stays as it is.
 */
struct span http_decode(struct span body, const char *content_type, struct arena *arena);

/* The outcome for a status from 300 up. Its reason is in the arena. */
struct outcome http_refusal(const struct http_response *response, struct http_circumstances request,
                            struct arena *arena);

/* Whether a status rejects credentials. The body may then repeat them, and must not be kept. */
bool http_refuses_login(long status);
