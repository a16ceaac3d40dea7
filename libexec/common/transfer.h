/* What the two helpers that use libcurl share: one handle, which keeps its connections. */
#pragma once

#include "serve.h"

#include <curl/curl.h>
#include <stdlib.h>

enum { TRANSFER_CONNECT_MILLISECONDS = 10000 };

static CURL *handle;
static char cause[CURL_ERROR_SIZE];
static int64_t unread; /* of the bytes after the call */

/* An option that libcurl did not take may have been a safeguard, so nothing goes without it. */
#define SET(option, value) (curl_easy_setopt(handle, option, value) == CURLE_OK ? (void)0 : abort())

static size_t read_attachment(char *to, size_t size, size_t count, void *context)
{
    struct span got = unread > 0 ? serve_read(size * count) : SPAN("");

    (void)context;
    memcpy(to, got.data, got.size);
    unread -= (int64_t)got.size;
    return got.size;
}

/* Until these are set, libcurl takes every protocol, and waits for ever. */
static void transfer_reset(const char *protocols, const char *url, int64_t timeout)
{
    curl_easy_reset(handle);
    SET(CURLOPT_ERRORBUFFER, cause);
    SET(CURLOPT_PROTOCOLS_STR, protocols);
    SET(CURLOPT_URL, url);
    SET(CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    SET(CURLOPT_TIMEOUT_MS, (long)MIN(timeout, INT32_MAX));
    SET(CURLOPT_CONNECTTIMEOUT_MS, (long)TRANSFER_CONNECT_MILLISECONDS);
    SET(CURLOPT_TCP_KEEPALIVE, 1L);
    SET(CURLOPT_READFUNCTION, read_attachment);
}

static const char *transfer_cause(CURLcode code)
{
    return *cause ? cause : curl_easy_strerror(code);
}

/*
 * A call's first argument is the size of its attachment. The tool may let go of that once it has
 * the reply, so all of it is taken first.
 */
static int transfer_serve(struct outcome (*perform)(struct served_call *call, struct arena *arena))
{
    struct arena arena = {0};

    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(handle = curl_easy_init()))
        return EXIT_FAILURE;
    for (struct served_call call; serve_next(&call, &arena); arena_reset(&arena)) {
        unread = unpack_number(&call.arguments);
        struct outcome outcome = perform(&call, &arena);
        while (unread > 0)
            unread -= (int64_t)serve_read(SIZE_MAX).size;
        serve_reply(call.key, &outcome);
        serve_flush();
    }
    arena_release(&arena);
    curl_easy_cleanup(handle);
    curl_global_cleanup();
    return EXIT_SUCCESS;
}
