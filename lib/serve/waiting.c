/*
 * Callers who wait for a flow's answer.
 *
 * An answer's location is ANSWERS_PATH, the question's id, "-" and a random tag. The question is
 * stored with its caller and that tag as its asker, so only that caller finds the answer; and even
 * among callers with no name, only one who was given the location does.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "serve/server.h"
#include "value/envelope.h"

enum { TAG_DIGITS = 16 };

struct span waiting_asker(struct http_request *request)
{
    struct buffer asker = {0};

    buffer_add_text(&asker, request->caller);
    buffer_add_byte(&asker, ' ');
    buffer_add_hex(&asker, (uint64_t)request->tag);
    return arena_keep(&asker, &request->arena);
}

/* Gives 0 unless the text is a tag. */
static int64_t parse_tag(struct span text, struct arena *arena)
{
    const char *digits = arena_text(arena, text);

    return text.size == TAG_DIGITS && strspn(digits, "0123456789abcdef") == TAG_DIGITS
               ? (int64_t)(strtoull(digits, NULL, 16) & INT64_MAX)
               : 0;
}

static struct http_request **list_of(struct server *server, int64_t question)
{
    return &server->waiting.lists[question % WAITING_LISTS];
}

void waiting_prepare(struct server *server)
{
    struct journal *journal = server->intake->journal;
    struct error error;

    if (server->bell_fd < 0 && (server->bell_fd = journal_watch(journal, &error)) < 0)
        journal_fail(journal, &error);
    /* What was stored while nobody waited need not be gone through. */
    if (server->waiting.count == 0)
        server->waiting.feed = answer_feed_start(journal);
}

static void add_location(struct http_request *request, const char *header)
{
    request_add_header(request, header,
                       arena_printf(&request->arena, ANSWERS_PATH "%" PRId64 "-%016" PRIx64,
                                    request->question, (uint64_t)request->tag));
}

/* Responds with a 202 and a location. For a POST, `body` already holds the line of news. */
static void respond_pending(struct http_request *request)
{
    request_respond(request, 202, request->route == ROUTE_PUT ? "application/json" : NULL);
    add_location(request, "Location");
    request_add_header(request, "Retry-After", "1");
    request_add_header(request, "Cache-Control", "no-store");
}

static const char *content_type_of(enum format format)
{
    return format == FORMAT_JSON   ? "application/json"
           : format == FORMAT_XML  ? "application/xml"
           : format == FORMAT_TEXT ? "text/plain; charset=utf-8"
                                   : "application/octet-stream";
}

/* A status that is no number, such as "shipped", is a property like any other. */
static bool find_status(const struct message *reply, struct arena *arena, unsigned *status,
                        struct error *error)
{
    struct span text;
    int64_t number;

    *status = 200;
    if (!message_find_prop(reply, SPAN("status"), arena, &text))
        return true;
    if (span_take(&text, SPAN("\"")))
        text.size--;
    if (text.size == 0 || strspn(arena_text(arena, text), "0123456789+-.eE") < text.size)
        return true;
    if (!span_to_count(text, &number) || number < 200 || number / 100 == 3 ||
        number >= HTTP_STATUSES)
        return error_set(error, STATUS_ATTENTION, "the status %.*s is not a 2xx, 4xx or 5xx",
                         SPAN_ARGS(text));
    *status = (unsigned)number;
    return true;
}

static void respond_with_reply(struct http_request *request, const struct message *reply)
{
    SCOPED_BUFFER scratch = {0};
    struct error error;
    struct span part;
    unsigned status;
    bool ok = find_status(reply, &request->arena, &status, &error);
    bool is_empty = status == 204 || status == 205;
    struct body body = is_empty ? body_of(SPAN("")) : reply->body;

    ok = ok && body_check(&body, &error);
    request_begin_response(request);
    for (int64_t from = 0; ok && from < body.size; from += ok ? (int64_t)part.size : 0)
        ok = body_part(&body, from, &scratch, &part, &error) && request_add(request, part, &error);
    if (ok) {
        request_respond(request, status, is_empty ? NULL : content_type_of(reply->format));
        request_add_header(request, "X-Content-Type-Options", "nosniff");
        return;
    }
    error_notice("the answer to message %" PRId64 ": %s", request->question, error.text);
    request_refuse(request, 500, "The request was stored, but its answer cannot be sent.");
}

/* The caller is not told why an instance failed, since the reason may quote a command's output. */
static void respond_with_answer(struct http_request *request, const struct answer *answer)
{
    if (answer->state == ANSWER_GIVEN) {
        respond_with_reply(request, answer->message);
    } else if (answer->state == ANSWER_EMPTY) {
        request_begin_response(request);
        request_respond(request, 204, NULL);
    } else if (answer->state == ANSWER_PURGED && request->route == ROUTE_ANSWER) {
        request_refuse(request, 410, "The answer is no longer kept.");
    } else if (answer->state == ANSWER_PURGED) {
        respond_pending(request);
        return;
    } else {
        request_refuse(request, 500,
                       "The request was stored as message %" PRId64 ", and its flow failed.",
                       request->question);
    }
    add_location(request, "Content-Location");
    request_add_header(request, "Cache-Control", "no-store");
}

static void wait_or_respond(struct server *server, struct http_request *request)
{
    struct waiting_callers *waiting = &server->waiting;
    struct http_request **list = list_of(server, request->question);

    if (request->deadline <= server->http.now || server->drained_by) {
        respond_pending(request);
        return;
    }
    if (waiting->count++ == 0)
        waiting->due = server->http.now + SECOND;
    waiting->due = MIN(waiting->due, request->deadline);
    request->next = *list;
    *list = request;
}

/* A caller who has hung up and is trying again must not be kept out by its own first request. */
static bool is_outstanding(struct server *server, int64_t question)
{
    for (const struct http_request *other = *list_of(server, question); other; other = other->next)
        if (other->question == question && other->route == ROUTE_PUT && !http_has_hung_up(other))
            return true;
    return false;
}

/*
 * Gives a repeat the first request's tag, and so its location. The tag is 0 if the first request
 * did not ask for an answer.
 */
static void recall_tag(struct server *server, struct http_request *request)
{
    const struct message *first =
        messages_find(server->intake->journal, request->question, 1, false, &request->arena);
    struct span rest = first ? first->asker : (struct span){0};

    request->tag = span_take(&rest, span_of(request->caller)) && span_take(&rest, SPAN(" "))
                       ? parse_tag(rest, &request->arena)
                       : 0;
}

static struct answer find(struct server *server, struct http_request *request)
{
    struct journal *journal = server->intake->journal;

    journal_begin_reading(journal);
    struct answer answer =
        answer_find(journal, request->question, waiting_asker(request), &request->arena);
    journal_end_reading(journal);
    request->question = answer.question;
    return answer;
}

void waiting_join(struct server *server, struct http_request *request)
{
    struct answer answer = {.state = ANSWER_PENDING};
    struct error error;

    if (request->repeated) {
        recall_tag(server, request);
        answer = find(server, request);
        /* The request is stored, so a failure to read can only cost it the answer. */
        if (!journal_check(server->intake->journal, &error)) {
            server_note_loss(server, &error);
            answer.state = ANSWER_UNASKED;
        }
    }
    if (answer.state == ANSWER_UNASKED) {
        request_respond(request, 202, "application/json");
    } else if (answer.state != ANSWER_PENDING) {
        respond_with_answer(request, &answer);
    } else if (request->repeated && is_outstanding(server, request->question)) {
        request_refuse(request, 409, "A request with this key is still waiting for its answer.");
        add_location(request, "Location");
        request_add_header(request, "Retry-After", "1");
    } else {
        wait_or_respond(server, request);
    }
}

void waiting_look_up(struct server *server, struct http_request *request)
{
    struct span rest = span_after(span_of(request->path), strlen(ANSWERS_PATH));
    struct answer answer = {.state = ANSWER_UNASKED};

    request_begin_response(request);
    if (span_to_count(span_cut(&rest, '-'), &request->question) &&
        (request->tag = parse_tag(rest, &request->arena))) {
        if (request->fields.wait > 0)
            waiting_prepare(server);
        answer = find(server, request);
    }
    if (!server_check_reads(server, request))
        return;
    if (answer.state == ANSWER_UNASKED)
        request_refuse(request, 404, "None of your requests has an answer at this location.");
    else if (answer.state == ANSWER_PENDING)
        wait_or_respond(server, request);
    else
        respond_with_answer(request, &answer);
}

static void deliver(void *context, const struct answer *answer)
{
    struct server *server = context;

    for (struct http_request **link = list_of(server, answer->question); *link;) {
        struct http_request *request = *link;
        if (request->question != answer->question) {
            link = &request->next;
            continue;
        }
        *link = request->next;
        server->waiting.count--;
        respond_with_answer(request, answer);
    }
}

void waiting_collect(struct server *server)
{
    struct answer_feed before = server->waiting.feed;
    struct error error;

    if (server->waiting.count == 0 || server->outage.status)
        return;
    answer_feed_read(&server->waiting.feed, deliver, server);
    if (journal_check(server->intake->journal, &error))
        return;
    server->waiting.feed = before;
    server_note_failure(server, &error);
}

void waiting_expire(struct server *server, bool all)
{
    struct waiting_callers *waiting = &server->waiting;
    int64_t now = clock_steady();

    if (waiting->count == 0 || (!all && now < waiting->due))
        return;
    bool looks_for_hang_ups = now >= waiting->polled + SECOND;
    if (looks_for_hang_ups)
        waiting->polled = now;
    waiting->due = waiting->polled + SECOND;
    for (size_t i = 0; i < WAITING_LISTS; i++) {
        for (struct http_request **link = &waiting->lists[i]; *link;) {
            struct http_request *request = *link;
            if (all || now >= request->deadline ||
                (looks_for_hang_ups && http_has_hung_up(request))) {
                *link = request->next;
                waiting->count--;
                respond_pending(request);
            } else {
                waiting->due = MIN(waiting->due, request->deadline);
                link = &request->next;
            }
        }
    }
}
