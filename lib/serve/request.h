/*
 * One request, and its response. http.c makes it and frees it. Once it has been given a response,
 * nothing else may keep a pointer to it.
 */
#pragma once

#include "base/spill.h"
#include "serve/fields.h"
#include "value/message.h"

enum { BODY_IN_MEMORY = 16 << 10 }; /* for each request; a larger one goes to a scratch file */

enum request_route { ROUTE_NONE, ROUTE_PUT, ROUTE_ANSWER, ROUTE_HEALTH, ROUTE_METRICS };

struct http_request {
    /* Set by http.c. */
    struct http_link *link;
    const char *method;
    const char *path;
    struct request_fields fields;
    const char *subject; /* of the client's certificate, if that is verified; or NULL */
    struct arena arena;
    struct spill body; /* the request's, and after request_begin_response the response's */
    unsigned status;   /* 0 until it has a response */
    struct MHD_Response *response;

    /* Set by route.c. */
    enum request_route route;
    const char *caller;
    const char *type;
    const char *key;      /* or NULL */
    const char *encoding; /* or NULL */
    bool is_json;         /* its Content-Type says so */
    int64_t deadline;     /* for its answer, by clock_steady */

    /* Set by posts.c and waiting.c. */
    struct http_request *next;        /* in the list that holds it */
    int64_t first, count;             /* its messages, as indexes in the parcel */
    int64_t fresh, repeated, notices; /* how many were new, duplicates, and notices */
    int64_t question;                 /* the id of the message whose answer it wants */
    int64_t tag;        /* the part of that answer's location that cannot be guessed; or 0 */
    struct span digest; /* of a body that has a key and is cut into records, as JSON; or empty */
    bool is_refused;    /* its key has come with another body */
    bool is_garbled;    /* a part of its response could not be kept */
};

/* Adds to `body`. It fails if the scratch file cannot be written. */
bool request_add(struct http_request *request, struct span bytes, struct error *error);
/* A view of `body`, which is all in memory or all in its file. */
struct body request_body(const struct http_request *request);
/* Empties `body`, so that request_add builds the response's. */
void request_begin_response(struct http_request *request);

/* Responds with `body`. Headers can be added until the server next runs. */
void request_respond(struct http_request *request, unsigned status, const char *content_type);
void request_add_header(struct http_request *request, const char *name, const char *value);

/* Responds with a problem, as RFC 9457 describes. A 503 also says when to try again. */
PRINTF(3, 4)
void request_refuse(struct http_request *request, unsigned status, const char *format, ...);
/* Responds with a 503 for a failure before anything was stored. Only stderr is told the cause. */
void request_put_off(struct http_request *request, const struct error *cause);

void problem_add(struct buffer *to, unsigned status, struct span detail);
