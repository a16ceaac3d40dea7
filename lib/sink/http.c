/* Deliveries by POST. libexec/http.c makes the request, and says what its answer means. */
#include "base/file.h"
#include "client/address.h"
#include "expr/operand.h"
#include "sink/sink.h"

#include <strings.h>

static const struct helper_kind http_helper = {"http", "libcurl4-openssl-dev", .keyed = false};

struct http_target {
    const char *name;
    const struct template_piece *url;
    struct words lines; /* of --header */
    const struct template_piece **headers;
};

static const struct option_row options[] = {
    {"header", 0, OPTION_LIST, offsetof(struct http_target, lines), "TEMPLATE",
     "URL: send this 'Name: value'", SETTING_HEADER},
    {0},
};

struct post {
    struct batch *batch;
    struct call call;
    struct body body;
    int file; /* that holds the body, or -1 */
};

static bool open_http(struct sink *sink, struct arena *arena, struct error *error)
{
    struct http_target *target = sink->compiled;
    const struct words *headers = &target->lines;

    target->name = arena_printf(arena, "%s%s", sink->type->scheme, sink->target);
    target->headers = arena_new(arena, headers->count * sizeof *target->headers);
    for (size_t i = 0; i < headers->count; i++)
        if (!(target->headers[i] = header_compile(headers->items[i], arena, error)))
            return false;
    return (target->url = address_compile(target->name, true, arena, error));
}

/* Adds a header, unless --header gives one of that name. */
static void add_usual(const struct http_target *target, const char *line, struct buffer *arguments)
{
    for (size_t i = 0; i < target->lines.count; i++)
        if (strncasecmp(target->lines.items[i], line, strcspn(line, ":") + 1) == 0)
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
    const struct http_target *target = sink->compiled;
    const struct message *message = post->batch->items->message;
    struct call *call = &post->call;
    enum format format = sink->framing == FRAMING_ENVELOPE ? FORMAT_JSON : message->format;
    bool is_xml = false;

    /* XML in an encoding other than UTF-8 has the format binary. */
    if (format == FORMAT_BINARY && !element_is_document(value_of_message(message), &is_xml, error))
        return false;
    add_usual(target, types[is_xml ? FORMAT_XML : format], arguments);
    add_usual(target, arena_printf(call->arena, "Idempotency-Key: %s", call->key.data), arguments);
    for (size_t i = 0; i < target->lines.count; i++) {
        const char *line =
            header_fill(target->headers[i], message, &call->secrets, call->arena, error);
        if (!line)
            return false;
        pack_span(arguments, span_of(line));
    }
    return true;
}

static bool describe(struct post *post, struct error *error)
{
    struct batch *batch = post->batch;
    const struct http_target *target = batch->sink->compiled;
    const char *url =
        address_fill(target->url, batch->items->message, &post->call.secrets, &batch->arena, error);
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
    const struct http_target *target = batch->sink->compiled;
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
    if ((found = helper_find(batch->supervisor, &http_helper, target->name, batch, &error)) &&
        describe(post, &error))
        helper_call(found, &post->call);
    else
        batch_end(batch, batch_refusal(batch, &error));
}

#define HTTP_SINK(name)                                                                            \
    {                                                                                              \
        .scheme = (name), .options = {options}, .size = sizeof(struct http_target), .batch = 1,    \
        .open = open_http, .helper = &http_helper, .start = start                                  \
    }

const struct sink_type http_sink = HTTP_SINK("http://");
const struct sink_type https_sink = HTTP_SINK("https://");
