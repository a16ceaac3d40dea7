/*
 * HTTP/1.1 on libmicrohttpd, with no threads: it acts only within http_run. It keeps the limits on
 * connections, headers, bodies and time, and hands each request to two functions.
 */
#pragma once

#include "journal/journal.h"
#include "serve/request.h"
#include "serve/tls.h"

enum { HTTP_STATUSES = 600 };

struct http_server {
    /* The caller zeroes the rest, and sets these. */
    struct tls_files tls;
    const char *signature_header; /* or NULL */
    int64_t most_connections;
    int64_t idle;
    struct journal *journal; /* on whose disk large bodies wait */
    /* This is called when a request's head has come. It may refuse the request. */
    void (*begin)(void *context, struct http_request *request);
    /* This is called when the body has come. It responds, or keeps the request to respond later. */
    void (*complete)(void *context, struct http_request *request);
    void *context;

    bool is_closing; /* each response is to be its connection's last */

    struct MHD_Daemon *daemon;
    struct http_link *links;
    int64_t connections;
    bool has_resumed;     /* a response waits for the next http_run */
    bool needs_pass;      /* a callback has left work for another call of MHD_run */
    int64_t empty_passes; /* calls of MHD_run since one of them brought anything new */
    int64_t now;          /* these two are by clock_steady */
    int64_t swept;
    int64_t responses[HTTP_STATUSES];
};

/* It raises the process's limit on open files, and fails if that cannot hold the connections. */
bool http_start(struct http_server *http, struct error *error);

/*
 * Accepts the connections that wait at a listening socket. It returns false if the kernel cannot
 * give one now, as when descriptors have run out.
 */
bool http_accept(struct http_server *http, int listener);

/* Reads and writes what it can, without waiting. */
void http_run(struct http_server *http);

/* http_run is next due when this descriptor is readable, or at this time by clock_steady. */
int http_descriptor(const struct http_server *http);
int64_t http_due(const struct http_server *http);

/* Whether a request is under way, or a connection has yet to bring its first. */
bool http_is_busy(const struct http_server *http);

/* Whether the caller of a request that is being kept has closed its side of the connection. */
bool http_has_hung_up(const struct http_request *request);

/* request_respond calls this, so that the next http_run sends the response. */
void http_resume(struct http_request *request);

/* Every request that was kept must have been given a response. */
void http_stop(struct http_server *http);
