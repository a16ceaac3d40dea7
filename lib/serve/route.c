/* What a request asks for, and whether its caller may. */
#include <ctype.h>
#include <inttypes.h>

#include "format/decode.h"
#include "report/listing.h"
#include "serve/server.h"

static bool admit(struct http_request *request, const struct denial *denial)
{
    if (!denial)
        return true;
    request_refuse(request, denial->status, "%s", denial->detail);
    if (denial->challenge)
        request_add_header(request, "WWW-Authenticate", denial->challenge);
    return false;
}

static const char *find_type(const struct server *server, const char *path)
{
    for (size_t i = 0; *path == '/' && i < server->types.count; i++)
        if (strcmp(path + 1, server->types.items[i]) == 0)
            return server->types.items[i];
    return NULL;
}

/* The route that a GET of this path has, or else ROUTE_NONE. */
static enum request_route find_page(const char *path)
{
    return strcmp(path, "/health") == 0                     ? ROUTE_HEALTH
           : strcmp(path, "/metrics") == 0                  ? ROUTE_METRICS
           : span_starts(span_of(path), SPAN(ANSWERS_PATH)) ? ROUTE_ANSWER
                                                            : ROUTE_NONE;
}

/* Only plain names pass, since iconv reads a suffix such as //IGNORE as an order to drop bytes. */
static bool is_known_charset(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.:", *at))
            return false;
    return decoder_check_name(name, &(struct error){0});
}

/*
 * Content-Type describes the body as it comes, less its Content-Encoding. So it says nothing of
 * what a command makes of that, or of an archive's members.
 */
static void read_content_type(const struct intake_options *options, struct http_request *request)
{
    const struct span *values = request->fields.values;
    struct media_type type = field_media_type(values[HEADER_CONTENT_TYPE]);

    if (options->through || (options->unpack && !type.is_text) ||
        (options->format && strcmp(options->format, "binary") == 0))
        return;
    request->is_json = type.is_json && !options->split.how && !options->format && !options->unpack;
    if (options->encoding || type.charset.size == 0 || field_is(type.charset, "utf-8") ||
        field_is(type.charset, "us-ascii"))
        return;
    request->encoding = arena_text(&request->arena, type.charset);
    if (!is_known_charset(request->encoding))
        request_refuse(request, 415, "The charset %s is not known.", request->encoding);
}

static void begin_put(const struct server *server, struct http_request *request)
{
    const struct intake_options *options = &server->intake->recipe->options;
    const struct span *values = request->fields.values;
    struct span coding = values[HEADER_CONTENT_ENCODING];
    /* A standard webhook's id is signed. As the key, it makes any replay a duplicate. */
    bool has_id = server->guard.scheme == SIGNATURE_STANDARD;
    struct span key = values[has_id ? HEADER_WEBHOOK_ID : HEADER_IDEMPOTENCY_KEY];

    if (key.data && !(request->key = field_key(key, &request->arena))) {
        request_refuse(request, 400, "%s must be 1 to %d printable ASCII characters.",
                       has_id ? "webhook-id" : "Idempotency-Key", LONGEST_IDEMPOTENCY_KEY);
    } else if (coding.size > 0 && !field_is(coding, "identity") &&
               !(options->unpack && field_is(coding, "gzip"))) {
        request_refuse(request, 415, "This Content-Encoding is not accepted.");
        request_add_header(request, "Accept-Encoding", options->unpack ? "gzip" : "identity");
    } else {
        read_content_type(options, request);
    }
}

static void refuse_route(struct http_request *request)
{
    if (!request->type && find_page(request->path) == ROUTE_NONE) {
        request_refuse(request, 404, "There is nothing at this path.");
        return;
    }
    const char *allowed = request->type ? "POST" : "GET, HEAD";
    request_refuse(request, 405, "This path takes only %s.", allowed);
    request_add_header(request, "Allow", allowed);
}

/* The guard comes first, so that a stranger does not learn which types there are. */
void route_begin(void *context, struct http_request *request)
{
    struct server *server = context;
    bool posts = strcmp(request->method, "POST") == 0;
    bool gets = strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;

    request->type = find_type(server, request->path);
    request->route = gets                     ? find_page(request->path)
                     : posts && request->type ? ROUTE_PUT
                                              : ROUTE_NONE;
    if (request->route == ROUTE_HEALTH ||
        !admit(request, guard_check_head(&server->guard, &request->fields, request->subject,
                                         &request->caller)))
        return;
    /* A wrong path is refused with its body unread, unless that has a signature to check. */
    if (request->route == ROUTE_PUT)
        begin_put(server, request);
    else if (request->route == ROUTE_NONE && !server->guard.signature_header)
        refuse_route(request);
}

static void tell_health(struct server *server, struct http_request *request)
{
    struct error error;

    if (!journal_check_room(server->intake->journal, 0, &error)) {
        request_put_off(request, &error);
    } else if (server->drained_by) {
        request_refuse(request, 503, "The server is stopping.");
    } else {
        request_begin_response(request);
        buffer_add_text(&request->body.tail, "ok\n");
        request_respond(request, 200, "text/plain; charset=utf-8");
    }
}

static void describe(struct buffer *to, const char *name, const char *type, const char *help)
{
    buffer_printf(to, "# HELP sagabox_serve_%s %s\n# TYPE sagabox_serve_%s %s\n", name, help, name,
                  type);
}

static void tell_metrics(struct server *server, struct http_request *request)
{
    struct screen screen = {0};
    struct buffer *text = &screen.pending;
    struct error error;

    listing_metrics(&(struct listing){.journal = server->intake->journal, .screen = &screen});
    describe(text, "responses_total", "counter", "Responses since the server started.");
    for (int status = 0; status < HTTP_STATUSES; status++)
        if (server->http.responses[status] > 0)
            buffer_printf(text, "sagabox_serve_responses_total{code=\"%d\"} %" PRId64 "\n", status,
                          server->http.responses[status]);
    describe(text, "connections", "gauge", "Open connections.");
    buffer_printf(text, "sagabox_serve_connections %" PRId64 "\n", server->http.connections);
    describe(text, "waiting", "gauge", "Requests that wait for an answer.");
    buffer_printf(text, "sagabox_serve_waiting %" PRId64 "\n", server->waiting.count);
    request_begin_response(request);
    if (server_check_reads(server, request)) {
        if (request_add(request, buffer_span(text), &error))
            request_respond(request, 200, "text/plain; version=0.0.4; charset=utf-8");
        else
            request_put_off(request, &error);
    }
    buffer_release(text);
}

void route_complete(void *context, struct http_request *request)
{
    struct server *server = context;
    bool is_page = request->route == ROUTE_ANSWER || request->route == ROUTE_METRICS;
    struct body signed_text = is_page ? body_of(span_of(request->path)) : request_body(request);

    if ((request->route != ROUTE_HEALTH &&
         !admit(request, guard_check_body(&server->guard, &request->fields, &signed_text,
                                          &request->caller))) ||
        !server_is_up(server, request))
        return;
    request->deadline = server->http.now + MIN(request->fields.wait * SECOND, server->longest_wait);
    switch (request->route) {
    case ROUTE_PUT:
        (filters_are_used(server) ? filters_add : posts_add)(server, request);
        break;
    case ROUTE_ANSWER:
        waiting_look_up(server, request);
        break;
    case ROUTE_HEALTH:
        tell_health(server, request);
        break;
    case ROUTE_METRICS:
        tell_metrics(server, request);
        break;
    case ROUTE_NONE:
        refuse_route(request);
        break;
    }
}
