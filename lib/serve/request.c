#include "serve/request.h"

#include <microhttpd.h>
#include <stdlib.h>

#include "base/clock.h"
#include "serve/http.h"
#include "value/json.h"

enum { MOST_KEPT = 2048 }; /* bytes of a body's buffer that a connection keeps for reuse */

bool request_add(struct http_request *request, struct span bytes, struct error *error)
{
    struct spill *body = &request->body;

    if (!spill_add(body, bytes, error))
        return false;
    if (!body->has_file && body->tail.size <= BODY_IN_MEMORY)
        return true;
    bool ok = spill_flush(body, error);
    buffer_release(&body->tail);
    return ok;
}

struct body request_body(const struct http_request *request)
{
    const struct spill *body = &request->body;

    return body->has_file    ? body_of_file(body->fd, 0, body->filed)
           : body->tail.data ? body_of(buffer_span(&body->tail))
                             : body_of(SPAN(""));
}

void request_begin_response(struct http_request *request)
{
    if (request->body.has_file || request->body.tail.capacity > MOST_KEPT)
        spill_release(&request->body);
    request->body.tail.size = 0;
}

void request_add_header(struct http_request *request, const char *name, const char *value)
{
    MHD_add_response_header(request->response, name, value);
}

void request_respond(struct http_request *request, unsigned status, const char *content_type)
{
    struct spill *body = &request->body;

    /* The response closes the file. Bytes in memory stay where they are until it has been sent. */
    request->response = body->has_file
                            ? MHD_create_response_from_fd64((uint64_t)body->filed, body->fd)
                            : MHD_create_response_from_buffer(body->tail.size, body->tail.data,
                                                              MHD_RESPMEM_PERSISTENT);
    if (!request->response)
        abort(); /* out of memory */
    body->has_file = false;
    request->status = status;
    if (content_type)
        request_add_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    http_resume(request);
}

void problem_add(struct buffer *to, unsigned status, struct span detail)
{
    buffer_add_byte(to, '{');
    json_member_text(to, "title", span_of(MHD_get_reason_phrase_for(status)));
    json_member_number(to, "status", status);
    json_member_text(to, "detail", detail);
    buffer_add_text(to, "}\n");
}

void request_refuse(struct http_request *request, unsigned status, const char *format, ...)
{
    SCOPED_BUFFER detail = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&detail, format, arguments);
    va_end(arguments);
    request_begin_response(request);
    problem_add(&request->body.tail, status, buffer_span(&detail));
    request_respond(request, status, "application/problem+json");
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        request_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "5");
}

void request_put_off(struct http_request *request, const struct error *cause)
{
    static int64_t quiet_until; /* The cause is logged at most once in ten seconds. */

    if (clock_steady() >= quiet_until) {
        error_notice("%s", cause->text);
        quiet_until = clock_steady() + 10 * SECOND;
    }
    request_refuse(
        request, MHD_HTTP_SERVICE_UNAVAILABLE,
        "The server cannot handle the request now, and nothing was stored. Try again later.");
}
