/*
 * The helper for sink/http.c. Each call is one request, which is never sent twice or elsewhere.
 * All of a run's requests are in flight here together, and share its connections.
 */
#include "base/clock.h"
#include "base/file.h"
#include "base/tool.h"
#include "common/http_response.h"
#include "common/serve.h"
#include "value/json.h"
#include "value/scan.h"

#include <ctype.h>
#include <curl/curl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCK = 1 << 16,
    MOST_UNWANTED = 1 << 16,
    MOST_CONNECTIONS_KEPT = 256,
    CONNECT_MILLISECONDS = 10000,
    SHARES = 8,
};

enum exchange_state {
    EXCHANGE_NEW,   /* the first part of its body has yet to come */
    EXCHANGE_READY, /* it waits for start_some */
    EXCHANGE_STARTED,
};

struct exchange {
    struct span key;
    CURL *handle;
    struct curl_slist *headers;
    struct http_circumstances circumstances;
    enum exchange_state state;
    bool sent;

    int64_t to_come;    /* how much of the request's body the tool still has */
    struct buffer part; /* what has come of it */
    size_t part_taken;

    int64_t most; /* of the response; 0 if only its start is of use, to tell of a refusal */
    bool too_long;
    struct buffer response;
    char cause[CURL_ERROR_SIZE];
    struct arena arena;
    struct exchange *next;
};

static CURLM *multi;
static struct exchange *exchanges; /* oldest first */
static struct exchange *spares;    /* these have only a handle, with the usual options set */
static size_t handle_count;        /* which is the most exchanges that there have been at once */

/* An option that libcurl did not take may have been a safeguard, so nothing goes without it. */
#define SET(option, value)                                                                         \
    (curl_easy_setopt(exchange->handle, option, value) == CURLE_OK ? (void)0 : abort())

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

static size_t read_body(char *to, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    size_t taken = MIN(size * count, exchange->part.size - exchange->part_taken);

    if (taken == 0)
        return exchange->to_come > 0 ? CURL_READFUNC_PAUSE : 0;
    memcpy(to, exchange->part.data + exchange->part_taken, taken);
    exchange->part_taken += taken;
    if (exchange->part_taken == exchange->part.size && exchange->to_come > 0) {
        serve_send(PACKET_WANT, exchange->key, SPAN(""));
        serve_flush();
    }
    return taken;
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

/* Appends a header's values as one member. A cookie is a credential, and so is left out. */
static void add_header(CURL *handle, const char *name, struct buffer *json)
{
    SCOPED_BUFFER lower = {0}, values = {0};
    struct curl_header *header;

    if (strcasecmp(name, "Set-Cookie") == 0)
        return;
    for (const char *letter = name; *letter; letter++)
        buffer_add_byte(&lower, (char)tolower((unsigned char)*letter));
    for (size_t i = 0; curl_easy_header(handle, name, i, CURLH_HEADER, -1, &header) == CURLHE_OK;
         i++)
        buffer_printf(&values, "%s%s", i ? ", " : "", header->value);
    json_member_named(json, buffer_span(&lower));
    json_add_string(json, scan_trim(buffer_span(&values)));
}

static struct span props_of(struct exchange *exchange, long status)
{
    struct buffer json = {0};
    struct words names = {0};

    for (struct curl_header *header = NULL;
         exchange->most &&
         (header = curl_easy_nextheader(exchange->handle, CURLH_HEADER, -1, header));)
        if (header->index == 0)
            words_add(&names, arena_text(&exchange->arena, span_of(header->name)),
                      &exchange->arena);
    buffer_add_byte(&json, '{');
    json_member_number(&json, "status", status);
    json_member_raw(&json, "headers", SPAN("{"));
    for (size_t i = 0; i < names.count; i++)
        add_header(exchange->handle, names.items[i], &json);
    buffer_add_text(&json, "}}");
    return arena_keep(&json, &exchange->arena);
}

static struct outcome judge_response(struct exchange *exchange, long status, bool whole)
{
    struct http_response response = {.status = status};
    struct outcome outcome = {.kind = OUTCOME_OK};
    const char *content_type = NULL;
    curl_off_t seconds = 0;

    curl_easy_getinfo(exchange->handle, CURLINFO_RETRY_AFTER, &seconds);
    curl_easy_getinfo(exchange->handle, CURLINFO_CONTENT_TYPE, &content_type);
    response.retry_after = MIN(MAX(seconds, 0), DAY / SECOND) * SECOND;
    response.body = http_decode(buffer_span(&exchange->response), content_type, &exchange->arena);
    if (status >= 300)
        outcome = http_refusal(&response, exchange->circumstances, &exchange->arena);
    if (whole && exchange->most && !http_refuses_login(status))
        outcome.output = body_of(response.body);
    outcome.props = props_of(exchange, status);
    return outcome;
}

static struct outcome judge(struct exchange *exchange, CURLcode code)
{
    const char *cause = *exchange->cause ? exchange->cause : curl_easy_strerror(code);
    bool is_our_fault = code == CURLE_URL_MALFORMAT || code == CURLE_SSL_CERTPROBLEM;
    long status = 0;

    curl_easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &status);
    if (!exchange->sent)
        return (struct outcome){is_our_fault ? OUTCOME_STALLED : OUTCOME_LATER,
                                .reason = span_of(cause)};
    if (status >= 200 && status < 300 && !exchange->most)
        return (struct outcome){.kind = OUTCOME_OK};
    if (status >= 300 || (status >= 200 && code == CURLE_OK))
        return judge_response(exchange, status, code == CURLE_OK);
    /* TLS 1.3 lets a client send before the server has judged its certificate. */
    if (code == CURLE_RECV_ERROR && strstr(cause, " alert ") &&
        (strstr(cause, "certificate") || strstr(cause, "unknown ca")))
        return (struct outcome){OUTCOME_LATER, .reason = span_of(cause)};
    const char *why = exchange->too_long ? "its response is past the limit `parsed`"
                      : code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_SEND_FAIL_REWIND
                          ? "the connection broke"
                          : cause;
    return (struct outcome){OUTCOME_UNKNOWN, .timed_out = code == CURLE_OPERATION_TIMEDOUT,
                            .reason = span_of(arena_printf(
                                &exchange->arena, "sent, but not answered in full: %s", why))};
}

/* Until these are set, libcurl takes every protocol, and waits for ever. */
static void set_usual(struct exchange *exchange)
{
    SET(CURLOPT_PRIVATE, exchange);
    SET(CURLOPT_ERRORBUFFER, exchange->cause);
    SET(CURLOPT_PROTOCOLS_STR, "http,https");
    SET(CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    SET(CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MILLISECONDS);
    SET(CURLOPT_TCP_KEEPALIVE, 1L);
    SET(CURLOPT_NOSIGNAL, 1L);
    if (span_of(getenv("SSL_CERT_FILE")).size > 0)
        SET(CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    SET(CURLOPT_ACCEPT_ENCODING, "");
    SET(CURLOPT_USERAGENT, "sagabox/" SAGABOX_VERSION);
    SET(CURLOPT_PREREQFUNCTION, before_request);
    SET(CURLOPT_PREREQDATA, exchange);
    SET(CURLOPT_READFUNCTION, read_body);
    SET(CURLOPT_READDATA, exchange);
    SET(CURLOPT_WRITEFUNCTION, keep_response);
    SET(CURLOPT_WRITEDATA, exchange);
}

static struct exchange *new_exchange(void)
{
    struct exchange *exchange = spares;

    if (exchange) {
        spares = exchange->next;
        *exchange = (struct exchange){.handle = exchange->handle};
    } else {
        exchange = memory_new(sizeof *exchange);
        exchange->handle = curl_easy_init();
        handle_count++;
        set_usual(exchange);
    }
    return exchange;
}

static struct exchange **link_to(struct span key)
{
    struct exchange **link = &exchanges;

    while (*link && !span_equal((*link)->key, key))
        link = &(*link)->next;
    return link;
}

/*
 * The arguments are as sink/http.c packs them. The handle may have made another request, so every
 * option that can differ is set, even to its default.
 */
static void hear_call(struct span bytes)
{
    struct exchange *exchange = new_exchange(), **last = &exchanges;
    struct arena *arena = &exchange->arena;
    struct served_call call = {.arguments.rest = bytes};

    while (*last)
        last = &(*last)->next;
    *last = exchange;
    exchange->key = arena_copy(arena, unpack_span(&call.arguments));
    exchange->to_come = unpack_number(&call.arguments);
    const char *method = serve_text(&call, arena), *url = serve_text(&call, arena);
    const char *certificate = serve_text(&call, arena), *key = serve_text(&call, arena);
    int64_t timeout = unpack_number(&call.arguments);
    exchange->most = unpack_number(&call.arguments);
    exchange->circumstances.once = unpack_number(&call.arguments);
    exchange->circumstances.doubt = unpack_number(&call.arguments);
    exchange->headers = list_headers(&call, arena);

    SET(CURLOPT_URL, url);
    SET(CURLOPT_CUSTOMREQUEST, method);
    SET(CURLOPT_HTTPHEADER, exchange->headers);
    SET(CURLOPT_TIMEOUT_MS, (long)MIN(timeout, INT32_MAX));
    SET(CURLOPT_SSLCERT, *certificate ? certificate : NULL);
    SET(CURLOPT_SSLKEY, *key ? key : NULL);
    /* With no password at all, OpenSSL would ask the terminal for that of an encrypted key. */
    SET(CURLOPT_KEYPASSWD, *certificate ? "" : NULL);
    /* A server may close an idle connection just as it is used, which would leave a doubt. */
    SET(CURLOPT_FRESH_CONNECT, (long)exchange->circumstances.once);
    SET(CURLOPT_FORBID_REUSE, (long)exchange->circumstances.once);
    /* Setting the fields chooses a POST, and choosing a GET or a POST undoes a HEAD. */
    SET(CURLOPT_POSTFIELDS, NULL);
    SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)MAX(exchange->to_come, 0));
    if (exchange->to_come == UNSET) {
        SET(CURLOPT_HTTPGET, 1L);
        SET(CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0));
        exchange->state = EXCHANGE_READY;
    } else {
        SET(CURLOPT_POST, 1L);
    }
}

static void hear_data(struct span bytes)
{
    struct unpacker from = {.rest = bytes};
    struct exchange *exchange = *link_to(unpack_span(&from));

    /* A request may have been answered before all of it was sent. */
    if (!exchange)
        return;
    exchange->part.size = exchange->part_taken = 0;
    buffer_add(&exchange->part, from.rest);
    exchange->to_come -= (int64_t)from.rest.size;
    if (exchange->state == EXCHANGE_STARTED) {
        curl_easy_pause(exchange->handle, CURLPAUSE_CONT);
        return;
    }
    /* A body that is all here goes in one write with the headers. */
    if (exchange->to_come == 0)
        SET(CURLOPT_POSTFIELDS, buffer_text(&exchange->part));
    exchange->state = EXCHANGE_READY;
}

/*
 * Starts a share of the requests, and returns true if more are ready. With a fast server, the tool
 * then commits the outcomes of one share while the next is being sent. If all were started
 * together, this process and the tool would take turns at standing idle.
 */
static bool start_some(void)
{
    size_t started = 0;

    for (struct exchange *exchange = exchanges; exchange; exchange = exchange->next) {
        if (exchange->state != EXCHANGE_READY)
            continue;
        if (started++ > handle_count / SHARES)
            return true;
        exchange->state = EXCHANGE_STARTED;
        if (curl_multi_add_handle(multi, exchange->handle) != CURLM_OK)
            abort();
    }
    return false;
}

/* Reads once, so that half a packet holds up no request. False once the tool has closed its end. */
static bool hear(struct buffer *input)
{
    if (file_read_some(STDIN_FILENO, input, BLOCK) <= 0)
        return false;
    struct span rest = buffer_span(input);
    for (struct packet packet; packet_take(&rest, &packet);)
        (packet.kind == PACKET_CALL ? hear_call : hear_data)(packet.bytes);
    buffer_drop(input, input->size - rest.size);
    return true;
}

static void release(struct exchange *exchange)
{
    *link_to(exchange->key) = exchange->next;
    curl_multi_remove_handle(multi, exchange->handle);
    curl_slist_free_all(exchange->headers);
    buffer_release(&exchange->part);
    buffer_release(&exchange->response);
    arena_release(&exchange->arena);
    exchange->next = spares;
    spares = exchange;
}

/* The replies go in one write, so that the tool saves them in one commit. */
static void reply_to_ended(void)
{
    for (const CURLMsg *ended; (ended = curl_multi_info_read(multi, &(int){0}));) {
        char *context = NULL;
        curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &context);
        struct exchange *exchange = (void *)context;
        struct outcome outcome = judge(exchange, ended->data.result);
        serve_reply(exchange->key, &outcome);
        release(exchange);
    }
    serve_flush();
}

int main(void)
{
    SCOPED_BUFFER input = {0};

    signal(SIGPIPE, SIG_IGN);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(multi = curl_multi_init()))
        return EXIT_FAILURE;
    /* A connection carries one request at a time, so one that breaks leaves only one in doubt. */
    curl_multi_setopt(multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)MOST_CONNECTIONS_KEPT);
    for (bool has_ready = false;;) {
        /* libcurl does not report a hang-up as an event, so the descriptor is asked again. */
        struct curl_waitfd tool = {STDIN_FILENO, CURL_WAIT_POLLIN, 0};
        if (!has_ready && curl_multi_poll(multi, &tool, 1, INT32_MAX, NULL) != CURLM_OK)
            return EXIT_FAILURE;
        if (serve_has_more() && !hear(&input))
            break;
        has_ready = start_some();
        if (curl_multi_perform(multi, &(int){0}) != CURLM_OK)
            return EXIT_FAILURE;
        reply_to_ended();
    }
    while (exchanges)
        release(exchanges);
    for (struct exchange *spare; (spare = spares); free(spare)) {
        spares = spare->next;
        curl_easy_cleanup(spare->handle);
    }
    curl_multi_cleanup(multi);
    curl_global_cleanup();
    return EXIT_SUCCESS;
}
