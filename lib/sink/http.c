/*
 * Deliveries by HTTP. libexec/http.c makes the request, and says what its status means. This file
 * describes the request, gets it a token, and applies --accept-if to the response.
 */
#include "base/file.h"
#include "client/address.h"
#include "client/bearer.h"
#include "expr/operand.h"
#include "sink/http_target.h"
#include "value/json.h"
#include "value/trace.h"

enum { HTTP_UNAUTHORIZED = 401 };

static const struct helper_kind http_helper = {"http", "libcurl4-openssl-dev", .concurrent = true};

struct http_call {
    struct batch *batch;
    const struct http_target *target;
    struct call call;
    struct body body;
    int file; /* the file that holds the body, or -1 */
    struct bearer_wait wait;
    const char *token; /* the token that the request was sent with, or NULL */
    bool refused;      /* it has had a 401 already */
};

/* Adds a header, unless --header gives one of that name. */
static void add_usual(const struct http_call *request, const char *name, struct span value,
                      struct buffer *arguments)
{
    const struct span colon = SPAN(": ");

    if (value.size == 0 || http_target_has_header(request->target, name))
        return;
    pack_number(arguments, (int64_t)(strlen(name) + colon.size + value.size));
    buffer_add_text(arguments, name);
    buffer_add(arguments, colon);
    buffer_add(arguments, value);
}

static bool add_content_type(const struct http_call *request, struct buffer *arguments,
                             struct error *error)
{
    static const char *const types[] = {[FORMAT_BINARY] = "application/octet-stream",
                                        [FORMAT_TEXT] = "text/plain; charset=utf-8",
                                        [FORMAT_JSON] = "application/json",
                                        [FORMAT_XML] = "application/xml"};
    const struct message *message = request->batch->items->message;
    enum format format =
        request->batch->sink->framing == FRAMING_ENVELOPE ? FORMAT_JSON : message->format;
    bool is_xml = false;

    /* XML in an encoding other than UTF-8 has the format binary. */
    if (format == FORMAT_BINARY && !element_is_document(value_of_message(message), &is_xml, error))
        return false;
    add_usual(request, "Content-Type", span_of(types[is_xml ? FORMAT_XML : format]), arguments);
    return true;
}

static bool add_headers(struct http_call *request, struct buffer *arguments, struct error *error)
{
    const struct http_target *target = request->target;
    const struct message *message = request->batch->items->message;
    struct call *call = &request->call;
    struct trace_context trace = trace_of_message(message, call->arena);

    if (target->method->has_body && !add_content_type(request, arguments, error))
        return false;
    if (!target->method->is_safe)
        add_usual(request, "Idempotency-Key", call->key, arguments);
    if (trace.parent.size > 0 && !http_target_has_header(target, "traceparent")) {
        add_usual(request, "traceparent", trace.parent, arguments);
        add_usual(request, "tracestate", trace.state, arguments);
    }
    if (request->token)
        add_usual(request, "Authorization",
                  span_of(arena_printf(call->arena, "Bearer %s", request->token)), arguments);
    for (size_t i = 0; i < target->lines.count; i++) {
        const char *line =
            header_fill(target->headers[i], message, &call->secrets, call->arena, error);
        if (!line)
            return false;
        pack_span(arguments, span_of(line));
    }
    return true;
}

static bool describe(struct http_call *request, struct error *error)
{
    struct batch *batch = request->batch;
    const struct http_target *target = request->target;
    const char *url = address_fill(target->url, batch->items->message, &request->call.secrets,
                                   &batch->arena, error);
    struct buffer arguments = {0};

    if (!url)
        return false;
    pack_number(&arguments, target->method->has_body ? request->body.size : UNSET);
    pack_span(&arguments, span_of(target->method->name));
    pack_span(&arguments, span_of(url));
    pack_span(&arguments, span_of(target->certificate));
    pack_span(&arguments, span_of(target->key));
    pack_number(&arguments, transfer_timeout(batch->sink->policy.timeout, request->body.size));
    pack_number(&arguments, batch->wants_response || target->accepts ? limit_of(LIMIT_PARSED) : 0);
    pack_number(&arguments, batch->sink->policy.once && !target->method->is_safe);
    pack_number(&arguments, batch->items->doubt);
    bool ok = add_headers(request, &arguments, error);
    request->call.arguments = arena_keep(&arguments, &batch->arena);
    return ok;
}

static void finish(struct http_call *request, const struct outcome *outcome)
{
    file_close(&request->file);
    batch_end(request->batch, outcome);
}

static void send_request(struct http_call *request)
{
    struct error error;
    /* Every request names the same place and the same client, so all go to one helper. */
    struct helper *helper =
        helper_find(request->batch->supervisor, &http_helper, "", &http_helper, &error);

    if (helper && describe(request, &error))
        helper_call(helper, &request->call);
    else
        finish(request, batch_refusal(request->batch, &error));
}

static void take_token(void *context, const char *token, const struct outcome *failure)
{
    struct http_call *request = context;
    struct batch *batch = request->batch;

    if (!token) {
        finish(request, batch_outcome(batch, failure->kind, "%.*s", SPAN_ARGS(failure->reason)));
        return;
    }
    request->token = arena_text(&batch->arena, span_of(token));
    words_add(&request->call.secrets, request->token, &batch->arena);
    send_request(request);
}

static int64_t status_of(const struct outcome *outcome)
{
    struct span digits;
    int64_t status;

    return json_find(outcome->props, SPAN("status"), &digits) && span_to_count(digits, &status)
               ? status
               : 0;
}

/*
 * Makes the outcome bad unless --accept-if is true of the response. If the expression cannot be
 * evaluated, the request may have succeeded, so the outcome is also marked as doubtful.
 */
static void apply_accept_if(const struct expression *accepts, struct outcome *outcome,
                            struct arena *arena)
{
    struct span body = {outcome->output.bytes, (size_t)outcome->output.size};
    struct message response = {
        .format = format_detect(body), .body = outcome->output, .own_props = outcome->props};
    struct error error;
    bool accepted = false;
    bool judged = expression_matches(accepts, &response, arena, &accepted, &error);

    if (judged && accepted)
        return;
    if (judged && response.format != FORMAT_JSON && response.format != FORMAT_XML &&
        expression_reads_fields(accepts))
        judged = error_set(&error, STATUS_ATTENTION, "the response has no fields to read");
    outcome->kind = OUTCOME_BAD;
    outcome->doubtful = !judged;
    outcome->reason = span_of(
        arena_printf(arena, "HTTP %d: --accept-if%s%s", (int)status_of(outcome),
                     judged ? " is not true of the response" : ": ", judged ? "" : error.text));
}

/*
 * Hides secrets in the response, since a server may repeat what it was sent. In a successful
 * response only the token is hidden, and the rest is kept byte for byte: a value from the
 * environment may be just a host or an account that belongs in the response.
 */
static void hide_secrets(struct http_call *request, struct outcome *outcome)
{
    struct arena *arena = request->call.arena;
    struct words secrets = outcome->kind != OUTCOME_OK
                               ? request->call.secrets
                               : (struct words){&request->token, request->token != NULL};
    struct span body = {outcome->output.bytes, (size_t)outcome->output.size};

    outcome->output = body_of(secrets_hide(&secrets, body, arena));
    outcome->reason = secrets_hide(&secrets, outcome->reason, arena);
    outcome->props = secrets_hide(&secrets, outcome->props, arena);
    /*
     * Hiding a secret may have replaced part of the JSON's own syntax. If so, drop the properties.
     */
    if (secrets.count > 0 && !json_validate(outcome->props, &(struct error){0}))
        outcome->props = (struct span){0};
}

static void end(void *context)
{
    struct http_call *request = context;
    const struct http_target *target = request->target;
    struct outcome *outcome = &request->call.outcome;

    if (request->token && status_of(outcome) == HTTP_UNAUTHORIZED) {
        bearer_forget(target->bearer, request->token);
        /*
         * A request that was refused with a 401 has had no effect, so it is sent once more with a
         * new token, even under --once.
         */
        if (!request->refused) {
            request->refused = true;
            bearer_get(target->bearer, request->batch->supervisor, &request->wait);
            return;
        }
    }
    if (outcome->kind == OUTCOME_OK && target->accepts)
        apply_accept_if(target->accepts, outcome, request->call.arena);
    hide_secrets(request, outcome);
    if (target->method->is_safe) {
        outcome->kind = outcome->kind == OUTCOME_UNKNOWN ? OUTCOME_FAILED : outcome->kind;
        outcome->doubtful = false;
    }
    finish(request, outcome);
}

static void start(struct batch *batch)
{
    const struct http_target *target = batch->sink->compiled;
    struct http_call *request = arena_take(&batch->arena, sizeof *request);
    bool has_body = target->method->has_body;
    struct error error;

    *request = (struct http_call){batch,
                                  target,
                                  {.key = batch_key(batch, batch->items),
                                   .attachment = has_body ? &request->body : NULL,
                                   .arena = &batch->arena,
                                   .ended = end,
                                   .context = request},
                                  .file = -1,
                                  .wait = {take_token, request, NULL}};
    if (has_body && !batch_body(batch, batch->items, &request->body, &request->file, &error))
        finish(request, batch_refusal(batch, &error));
    else if (target->bearer)
        bearer_get(target->bearer, batch->supervisor, &request->wait);
    else
        send_request(request);
}

#define HTTP_SINK(name)                                                                            \
    {                                                                                              \
        .scheme = (name), .options = {http_options}, .size = sizeof(struct http_target),           \
        .batch = 1, .open = http_target_open, .admit = http_target_admit,                          \
        .check = http_target_check, .helper = &http_helper, .start = start                         \
    }

const struct sink_type http_sink = HTTP_SINK("http://");
const struct sink_type https_sink = HTTP_SINK("https://");
