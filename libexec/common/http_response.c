#include "http_response.h"

#include "format/decode.h"
#include "value/scan.h"
#include "value/utf8.h"

#include <ctype.h>

enum { MOST_QUOTED = 500 };

static bool ends_with(struct span text, const char *end)
{
    return text.size >= strlen(end) && span_is(span_after(text, text.size - strlen(end)), end);
}

/* Some servers add a charset to every type, and a PDF must not be converted for that. */
static const char *charset_of(const char *content_type, struct arena *arena)
{
    char *lower = arena_new(arena, strlen(content_type) + 1);

    for (size_t i = 0; content_type[i]; i++)
        lower[i] = (char)tolower((unsigned char)content_type[i]);
    struct span rest = span_of(lower), type = scan_trim(span_cut(&rest, ';'));
    bool is_text = span_starts(type, SPAN("text/")) || ends_with(type, "json") ||
                   ends_with(type, "/xml") || ends_with(type, "+xml");
    while (is_text && rest.size > 0) {
        struct span value = scan_trim(span_cut(&rest, ';'));
        if (!span_take(&value, SPAN("charset=")))
            continue;
        span_take(&value, SPAN("\""));
        return arena_text(arena, span_cut(&value, '"'));
    }
    return NULL;
}

struct span http_decode(struct span body, const char *content_type, struct arena *arena)
{
    const char *charset = content_type ? charset_of(content_type, arena) : NULL;
    const char *marked = decoder_marked(body, &(size_t){0});

    /* A byte order mark outranks the header (RFC 7303). */
    if (charset && marked)
        charset = marked;
    if (!charset || strcasecmp(charset, "utf-8") == 0)
        return body;
    struct stream from = {.ended = true};
    struct decoder decoder;
    struct error error;

    buffer_add(&from.buffer, body);
    bool ok = decoder_open(&decoder, &from, charset, &error) &&
              decoder_mend_declaration(&decoder, &error);
    while (ok && !decoder.stream.ended)
        ok = stream_fill(&decoder.stream, &error);
    if (ok)
        body = arena_copy(arena, stream_rest(&decoder.stream));
    decoder_close(&decoder);
    stream_release(&from);
    return body;
}

bool http_refuses_login(long status)
{
    return status == 401 || status == 403 || status == 407;
}

/*
 * SOAP 1.1 sends every fault with status 500. Its fault code Client says that a repeat would not
 * help.
 */
static bool blames_client(struct span body)
{
    static const char tag[] = "<faultcode";
    const char *found = body.size > 0 ? memmem(body.data, body.size, tag, strlen(tag)) : NULL;

    if (!found)
        return false;
    struct span rest = span_after(body, (size_t)(found - body.data));
    span_cut(&rest, '>');
    struct span code = scan_trim(span_cut(&rest, '<'));
    if (span_has(code, ':'))
        span_cut(&code, ':');
    return span_is(span_cut(&code, '.'), "Client");
}

/*
 * In SOAP, a 500 with a fault is how a service refuses a request on purpose. The two names below
 * are those of SOAP 1.1 and 1.2.
 */
static bool is_soap_fault(struct span body)
{
    static const char old[] = "<faultcode", new[] = "http://www.w3.org/2003/05/soap-envelope";

    return body.size > 0 && (memmem(body.data, body.size, old, strlen(old)) ||
                             memmem(body.data, body.size, new, strlen(new)));
}

static struct outcome outcome_of(const struct http_response *response,
                                 struct http_circumstances request)
{
    const struct outcome under_way = {request.once ? OUTCOME_UNKNOWN : OUTCOME_LATER,
                                      .doubtful = true};

    switch (response->status) {
    case 302: /* A server may redirect when it has done the work, but also to a sign-in page. */
    case 303:
        return (struct outcome){OUTCOME_BAD, .doubtful = true};
    case 502: /* A gateway says this also when it has passed the request on and got no answer. */
    case 504:
    case 520:
    case 524:
        return under_way;
    case 409: /* An earlier request with this key may still be under way. */
        if (response->retry_after > 0)
            return under_way;
        return (struct outcome){.kind = request.doubt ? OUTCOME_FAILED : OUTCOME_BAD};
    case 413:
        return (struct outcome){.kind = response->retry_after > 0 ? OUTCOME_LATER : OUTCOME_BAD};
    case 401:
    case 403:
    case 407:
    case 408:
    case 421:
    case 425:
    case 429:
    case 503:
    case 511:
        return (struct outcome){.kind = OUTCOME_LATER};
    case 501: /* These say that the request was not acted on. */
    case 505:
    case 510:
        return (struct outcome){.kind = OUTCOME_FAILED};
    default:
        break;
    }
    if (response->status < 500 || blames_client(response->body))
        return (struct outcome){.kind = OUTCOME_BAD};
    if (is_soap_fault(response->body))
        return (struct outcome){.kind = OUTCOME_FAILED};
    /* A server may fail after it has done the work, and an unknown 5xx counts as 500 (RFC 9110). */
    return (struct outcome){request.once ? OUTCOME_UNKNOWN : OUTCOME_FAILED, .doubtful = true};
}

static struct span describe(long status, struct span body, struct arena *arena)
{
    struct span line = span_cut(&body, '\n');

    if (status < 400)
        line = SPAN("a redirect, which is never followed; give the port the new address");
    else if (http_refuses_login(status) || !utf8_valid(line))
        line.size = 0;
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        line.size--;
    /*
     * A line is quoted whole or not at all, since a secret that was cut in half would not be
     * recognized and hidden.
     */
    if (line.size > MOST_QUOTED)
        line.size = 0;
    return span_of(
        arena_printf(arena, "HTTP %ld%s%.*s", status, line.size ? ": " : "", SPAN_ARGS(line)));
}

struct outcome http_refusal(const struct http_response *response, struct http_circumstances request,
                            struct arena *arena)
{
    struct outcome outcome = outcome_of(response, request);

    outcome.retry_after = response->retry_after;
    outcome.reason = describe(response->status, response->body, arena);
    return outcome;
}
