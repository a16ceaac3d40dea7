/* The helper for sink/http.c. Each call is one POST, which is never sent twice or elsewhere. */
#include "base/clock.h"
#include "base/tool.h"
#include "common/transfer.h"
#include "value/utf8.h"

enum { MOST_QUOTED = 500, MOST_UNWANTED = 1 << 16 };

struct exchange {
    bool once;
    bool sent;
    int64_t most; /* of the response; 0 if only its start is of use, to tell of a refusal */
    bool too_long;
    struct buffer response;
};

/* If a connection that was kept open breaks, libcurl would send the request again on its own. */
// NOLINTNEXTLINE(readability-non-const-parameter)
static int before_request(void *context, char *address, char *own_address, int port, int own_port)
{
    struct exchange *exchange = context;
    bool again = exchange->sent;

    (void)address, (void)own_address, (void)port, (void)own_port;
    exchange->sent = true;
    return again ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static size_t keep_response(const char *bytes, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;

    buffer_add(&exchange->response, (struct span){bytes, size * count});
    exchange->too_long =
        (int64_t)exchange->response.size > (exchange->most ? exchange->most : MOST_UNWANTED);
    return exchange->too_long ? 0 : size * count;
}

static struct curl_slist *list_headers(struct served_call *call, struct arena *arena)
{
    /* With no value, a name turns off one of libcurl's own; with a semicolon it is sent empty. */
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");

    while (call->arguments.rest.size > 0) {
        const char *line = serve_text(call, arena);
        size_t size = strcspn(line, ":");
        if (!line[size + 1 + strspn(line + size + 1, " ")])
            line = arena_printf(arena, "%.*s;", (int)size, line);
        if (!(list = curl_slist_append(list, line)))
            abort();
    }
    return list;
}

/*
 * A gateway says 502 or 504 also when it has passed the request on and got no answer. A server
 * says 303, or an old one 302, when it has done the work, but so does a sign-in page. And 409 with
 * Retry-After means that an earlier request with this key is still under way.
 */
static struct outcome outcome_of(long status, bool once, int64_t retry_after)
{
    bool may_be_busy = status == 502 || status == 504 || (status == 409 && retry_after > 0);
    struct outcome outcome = {status < 500 ? OUTCOME_BAD : OUTCOME_FAILED,
                              .retry_after = retry_after,
                              .doubtful = may_be_busy || status == 302 || status == 303};

    if (may_be_busy && once)
        outcome.kind = OUTCOME_UNKNOWN;
    else if (may_be_busy || status == 401 || status == 403 || status == 407 || status == 408 ||
             status == 425 || status == 429 || status == 503)
        outcome.kind = OUTCOME_LATER;
    return outcome;
}

/* A server that turns away credentials may well repeat them. */
static struct span describe_status(long status, struct span response, struct arena *arena)
{
    struct span line = span_cut(&response, '\n');

    if (status >= 300 && status < 400)
        line = SPAN("a redirect, which is never followed; give the port the new address");
    else if (status == 401 || status == 403 || status == 407 || !utf8_valid(line))
        line.size = 0;
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        line.size--;
    /* Half a secret would not be recognised, so a line is quoted whole or not at all. */
    if (line.size > MOST_QUOTED)
        line.size = 0;
    return span_of(
        arena_printf(arena, "HTTP %ld%s%.*s", status, line.size ? ": " : "", SPAN_ARGS(line)));
}

static struct outcome judge(const struct exchange *exchange, CURLcode code, struct arena *arena)
{
    struct span response = buffer_span(&exchange->response);
    curl_off_t seconds = 0;
    long status = 0;

    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
    if (!exchange->sent)
        return (struct outcome){code == CURLE_URL_MALFORMAT ? OUTCOME_STALLED : OUTCOME_LATER,
                                .reason = span_of(transfer_cause(code))};
    if (status >= 300) {
        struct outcome refusal =
            outcome_of(status, exchange->once, MIN(MAX(seconds, 0), DAY / SECOND) * SECOND);
        refusal.reason = describe_status(status, response, arena);
        return refusal;
    }
    if (status >= 200 && !exchange->most)
        return (struct outcome){.kind = OUTCOME_OK};
    if (status >= 200 && code == CURLE_OK)
        return (struct outcome){OUTCOME_OK, .output = body_of(arena_copy(arena, response))};
    const char *why = exchange->too_long ? "its response is past the limit `parsed`"
                      : code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_SEND_FAIL_REWIND
                          ? "the connection broke"
                          : transfer_cause(code);
    return (struct outcome){
        OUTCOME_UNKNOWN, .timed_out = code == CURLE_OPERATION_TIMEDOUT,
        .reason = span_of(arena_printf(arena, "sent, but not answered in full: %s", why))};
}

static struct outcome post(struct served_call *call, struct arena *arena)
{
    const char *url = serve_text(call, arena);
    int64_t timeout = unpack_number(&call->arguments);
    struct exchange exchange = {.most = unpack_number(&call->arguments)};

    exchange.once = unpack_number(&call->arguments);
    struct curl_slist *headers = list_headers(call, arena);
    transfer_reset("http,https", url, timeout);
    if (span_of(getenv("SSL_CERT_FILE")).size > 0)
        SET(CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    SET(CURLOPT_POST, 1L);
    SET(CURLOPT_ACCEPT_ENCODING, "");
    SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)unread);
    SET(CURLOPT_HTTPHEADER, headers);
    SET(CURLOPT_USERAGENT, "sagabox/" SAGABOX_VERSION);
    /* A server may close an idle connection just as it is used, which would leave a doubt. */
    SET(CURLOPT_FRESH_CONNECT, (long)exchange.once);
    SET(CURLOPT_FORBID_REUSE, (long)exchange.once);
    SET(CURLOPT_PREREQFUNCTION, before_request);
    SET(CURLOPT_PREREQDATA, &exchange);
    SET(CURLOPT_WRITEFUNCTION, keep_response);
    SET(CURLOPT_WRITEDATA, &exchange);

    struct outcome outcome = judge(&exchange, curl_easy_perform(handle), arena);
    curl_slist_free_all(headers);
    buffer_release(&exchange.response);
    return outcome;
}

int main(void)
{
    return transfer_serve(post);
}
