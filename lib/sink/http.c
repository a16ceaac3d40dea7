/* Deliveries by POST. libexec/http.c makes the request, and says what its answer means. */
#include "base/file.h"
#include "base/memory.h"
#include "client/address.h"
#include "process/helper.h"
#include "sink/sink.h"

#include <strings.h>

static const struct helper_kind http_helper = {"http", "libcurl4-openssl-dev", .keyed = false};

struct destination {
    const char *name;
    const struct template_piece *url;
    const struct template_piece **headers;
};

struct post {
    struct batch *batch;
    struct call call;
    struct body body;
    int file; /* that holds the body, or -1 */
};

static bool open_http(struct sink *sink, struct arena *arena, struct error *error)
{
    struct destination *destination = arena_new(arena, sizeof *destination);
    const struct words *headers = &sink->port.headers;

    sink->compiled = destination;
    destination->name = arena_printf(arena, "%s%s", sink->type->scheme, sink->target);
    destination->headers = arena_new(arena, headers->count * sizeof *destination->headers);
    for (size_t i = 0; i < headers->count; i++)
        if (!(destination->headers[i] = header_compile(headers->items[i], arena, error)))
            return false;
    return (destination->url = address_compile(destination->name, true, arena, error));
}

static bool check(const struct sink *sink, struct journal *journal, struct error *error)
{
    (void)sink, (void)journal;
    return helper_check(&http_helper, error);
}

/* Adds a header, unless --header gives one of that name. */
static void add_usual(const struct sink *sink, const char *line, struct buffer *arguments)
{
    for (size_t i = 0; i < sink->port.headers.count; i++)
        if (strncasecmp(sink->port.headers.items[i], line, strcspn(line, ":") + 1) == 0)
            return;
    pack_span(arguments, span_of(line));
}

static bool add_headers(struct post *post, struct buffer *arguments, struct error *error)
{
    static const char *const types[] = {[FORMAT_BINARY] = "Content-Type: application/octet-stream",
                                        [FORMAT_TEXT] = "Content-Type: text/plain; charset=utf-8",
                                        [FORMAT_JSON] = "Content-Type: application/json",
                                        [FORMAT_XML] = "Content-Type: application/xml"};
    const struct sink *sink = post->batch->sink;
    const struct destination *destination = sink->compiled;
    const struct message *message = post->batch->items->message;
    struct call *call = &post->call;

    add_usual(sink, types[sink->framing == FRAMING_ENVELOPE ? FORMAT_JSON : message->format],
              arguments);
    add_usual(sink, arena_printf(call->arena, "Idempotency-Key: %s", call->key.data), arguments);
    for (size_t i = 0; i < sink->port.headers.count; i++) {
        const char *line =
            header_fill(destination->headers[i], message, &call->secrets, call->arena, error);
        if (!line)
            return false;
        pack_span(arguments, span_of(line));
    }
    return true;
}

static bool describe(struct post *post, struct error *error)
{
    struct batch *batch = post->batch;
    const struct destination *destination = batch->sink->compiled;
    const char *url = address_fill(destination->url, batch->items->message, &post->call.secrets,
                                   &batch->arena, error);
    struct buffer arguments = {0};
    bool ok = url && batch_body(batch, batch->items, &post->body, &post->file, error);

    pack_number(&arguments, post->body.size);
    pack_span(&arguments, span_of(url));
    pack_number(&arguments, transfer_timeout(batch->sink->policy.timeout, post->body.size));
    pack_number(&arguments, batch->wants_response ? limit_of(LIMIT_PARSED) : 0);
    pack_number(&arguments, batch->sink->policy.once);
    ok = ok && add_headers(post, &arguments, error);
    post->call.arguments = arena_keep(&arguments, &batch->arena);
    if (!ok)
        file_close(&post->file);
    return ok;
}

static void end(void *context)
{
    struct post *post = context;

    file_close(&post->file);
    batch_end(post->batch, &post->call.outcome);
}

static void start(struct batch *batch)
{
    const struct destination *destination = batch->sink->compiled;
    struct post *post = arena_take(&batch->arena, sizeof *post);
    struct helper *found;
    struct error error;

    *post = (struct post){batch,
                          {.key = batch_key(batch, batch->items),
                           .attachment = &post->body,
                           .arena = &batch->arena,
                           .ended = end,
                           .context = post},
                          .file = -1};
    if ((found = helper_find(batch->supervisor, &http_helper, destination->name, batch, &error)) &&
        describe(post, &error))
        helper_call(found, &post->call);
    else
        batch_end(batch, batch_refusal(batch, &error));
}

#define HTTP_SINK(name)                                                                            \
    {                                                                                              \
        .scheme = (name), .options = " header ", .batch = 1, .open = open_http, .check = check,    \
        .start = start                                                                             \
    }

const struct sink_type http_sink = HTTP_SINK("http://");
const struct sink_type https_sink = HTTP_SINK("https://");
