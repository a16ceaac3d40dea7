#include "process/worker.h"

#include "base/clock.h"
#include "base/file.h"
#include "value/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_QUOTED = 80,
    SMALLEST_WINDOW = 8,
    LARGEST_WINDOW = 1024,
    ANSWERS_TO_GROW = 4, /* prompt answers that widen the window by one; a late one narrows it */
    BRIEF_WAIT = 100,    /* milliseconds that a request may queue and still be answered promptly */
};

static void begin(struct worker *worker, struct request *request, int64_t now)
{
    if (!request || request->began)
        return;
    request->began = now;
    if (request->timeout > 0)
        worker_hurry(worker, request, now + request->timeout);
}

int64_t worker_window(const struct worker *worker)
{
    return SMALLEST_WINDOW + worker->credit / ANSWERS_TO_GROW;
}

/*
 * A prompt answer widens the window. A late answer narrows it only if the request spent most of
 * that time queueing. One that overtook another, or was overtaken, was just slow.
 */
static void adjust_window(struct worker *worker, const struct request *request, int64_t now)
{
    int64_t took = now - request->asked;

    worker->quickest = MIN(worker->quickest, took);
    if (took <= 2 * worker->quickest + BRIEF_WAIT)
        worker->credit += worker_window(worker) < LARGEST_WINDOW;
    else if (request->began && now - request->began < took / 2)
        worker->credit = MAX(worker->credit - ANSWERS_TO_GROW, 0);
}

struct request *worker_take_request(struct worker *worker, struct span key)
{
    int64_t now = clock_steady();

    for (struct request **link = &worker->first; *link; link = &(*link)->next) {
        struct request *request = *link;
        if (!span_equal(request->key, key)) {
            begin(worker, request, now);
            continue;
        }
        if (!(*link = request->next))
            worker->last = link;
        adjust_window(worker, request, now);
        begin(worker, request, now);
        begin(worker, worker->first, now);
        worker->has_answered = true;
        return request;
    }
    return NULL;
}

struct reply {
    struct span key, status, body, error;
};

static bool read_reply(struct span line, struct reply *reply)
{
    struct span name, value;
    struct error error;

    if (!json_validate(line, &error) || line.data[strspn(line.data, " \t")] != '{')
        return false;
    for (size_t cursor = 0; json_next(line, &cursor, &name, &value);) {
        if (span_is(value, "null"))
            continue;
        if (span_equal(name, SPAN("\"key\"")))
            reply->key = value;
        else if (span_equal(name, SPAN("\"status\"")))
            reply->status = value;
        else if (span_equal(name, SPAN("\"body\"")))
            reply->body = value;
        else if (span_equal(name, SPAN("\"error\"")))
            reply->error = value;
    }
    return reply->key.size > 0 && reply->key.data[0] == '"';
}

static struct span text_of(struct worker *worker, struct span json)
{
    return json.size > 0 && json.data[0] == '"' ? json_unquote(json, &worker->scratch) : json;
}

static bool answer(struct worker *worker, struct span line)
{
    struct reply reply = {0};
    struct request *request;
    int64_t status;

    arena_reset(&worker->scratch);
    if (!read_reply(line, &reply))
        return false;
    struct span cause = text_of(worker, reply.error);
    /* An error with no status is surely not meant as a success. */
    if (reply.status.size == 0)
        status = cause.size > 0 && !span_is(reply.error, "false");
    else if (!span_to_count(reply.status, &status) || status > INT32_MAX)
        return false;
    if (!(request = worker_take_request(worker, text_of(worker, reply.key))))
        return false;

    struct outcome outcome = {.kind = outcome_of_status((int)status),
                              .status = (int)status,
                              .output = body_of(text_of(worker, reply.body))};
    if (status != 0) {
        outcome.reason = span_of(arena_printf(&worker->scratch, "status %d", (int)status));
        outcome.stderr_tail = (struct span){cause.data, MIN(cause.size, OUTCOME_MOST_STDERR)};
    }
    request->answered(request->context, &outcome, reply.body.size > 0 && reply.body.data[0] != '"');
    return true;
}

static void hear(void *context, struct span bytes)
{
    struct worker *worker = context;
    struct error error;

    while (bytes.size > 0 && !worker->garbled) {
        bool whole = span_has(bytes, '\n');
        struct span line = span_cut(&bytes, '\n');
        if (!whole || worker->unread.size > 0) {
            buffer_add(&worker->unread, line);
            line = (struct span){buffer_text(&worker->unread), worker->unread.size};
        }
        if (!limit_check(LIMIT_PARSED, (int64_t)line.size, &error))
            command_condemn(&worker->command, OUTCOME_UNKNOWN, "its reply is %s", error.text);
        else if (whole && !answer(worker, line))
            command_condemn(&worker->command, OUTCOME_UNKNOWN,
                            "it printed what is not a reply to a request: '%.*s'",
                            (int)MIN(line.size, MOST_QUOTED), line.data);
        else {
            worker->unread.size = whole ? 0 : worker->unread.size;
            continue;
        }
        worker->garbled = true;
        command_stop(&worker->command);
    }
}

static void close_input(struct worker *worker)
{
    events_remove(&worker->supervisor->events, &worker->input);
    worker->input_watched = false;
    file_close(&worker->input.fd);
}

static void send_some(void *context)
{
    struct worker *worker = context;
    ssize_t sent = write(worker->input.fd, worker->unsent.data + worker->sent,
                         worker->unsent.size - worker->sent);

    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        /* The worker is exiting, or has closed its input and so is of no more use. */
        close_input(worker);
        worker->command.deadline =
            MIN(worker->command.deadline, clock_steady() + ATTEMPT_KILL_DELAY);
        return;
    }
    /*
     * Sent bytes are dropped only when they are half of the buffer. Dropping moves the rest, so
     * doing it for each pipeful of a large request would take quadratic time.
     */
    if ((worker->sent += (size_t)MAX(sent, 0)) >= worker->unsent.size / 2) {
        buffer_drop(&worker->unsent, worker->sent);
        worker->sent = 0;
    }
    if (worker->unsent.size == 0 && worker->refill)
        worker->refill(worker);
    if (worker->unsent.size > 0 && !worker->input_watched)
        events_add(&worker->supervisor->events, &worker->input);
    else if (worker->unsent.size == 0 && worker->input_watched)
        events_remove(&worker->supervisor->events, &worker->input);
    worker->input_watched = worker->unsent.size > 0;
}

static void fail_outstanding(void *context)
{
    struct worker *worker = context;
    struct outcome death = worker->command.outcome;
    struct request *request = worker->first;
    int64_t now = clock_steady();

    close_input(worker);
    if (death.kind != OUTCOME_STOPPED && (death.kind != OUTCOME_STALLED || worker->has_answered))
        death.kind = OUTCOME_UNKNOWN;
    if (worker->overdue)
        death.kind = OUTCOME_STOPPED;
    death.timed_out = false;
    death.worker_died = true;
    death.reason = span_of(
        arena_printf(&worker->scratch, "worker %s ended without answering: %s", worker->name,
                     death.reason.size ? buffer_text(&worker->command.reason) : "exit status 0"));
    for (const struct request *other = request; other && request->next; other = other->next)
        death.max_in_flight++;
    worker->first = NULL;
    worker->last = &worker->first;
    worker->running = worker->has_answered = worker->garbled = worker->overdue = false;
    worker->unsent.size = worker->sent = worker->unread.size = 0;
    worker->credit = 0;
    for (struct request *next; request; request = next) {
        struct outcome late = {OUTCOME_UNKNOWN, .timed_out = true, .reason = SPAN("timed out")};
        next = request->next;
        request->answered(request->context, request->deadline <= now ? &late : &death, false);
    }
    command_release(&worker->command);
}

static void tend(void *worker)
{
    worker_send(worker);
}

static void start(struct worker *worker)
{
    int ends[2] = {-1, -1};

    worker->command = (struct command){.argv = worker->argv,
                                       .directory = worker->directory,
                                       .output = OUTPUT_STREAM,
                                       .heard = worker->hear,
                                       .ended = fail_outstanding,
                                       /*
                                        * A helper is not tended in a stall: it enforces its own
                                        * time-outs, and handling its answers may use the box.
                                        */
                                       .tend = worker->hear == hear ? tend : NULL,
                                       .context = worker};
    if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0)
        command_condemn(&worker->command, OUTCOME_STALLED, "pipe: %s", strerror(errno));
    worker->command.input = ends[0];
    worker->input = (struct watch){ends[1], true, send_some, worker};
    worker->running = true;
    /* A user's worker has no SAGABOX_KEY, so this tells scope-run that it works for messages. */
    if (worker->hear == hear)
        command_set(&worker->command, "SAGABOX_WORKER", SPAN("1"));
    command_start(worker->supervisor, &worker->command);
    file_close(&ends[0]);
}

struct worker *worker_new(struct supervisor *supervisor, const char *name, const char *const *argv,
                          const char *directory)
{
    struct worker *worker = memory_new(sizeof *worker);

    *worker = (struct worker){supervisor,
                              name,
                              argv,
                              directory,
                              .input.fd = -1,
                              .last = &worker->first,
                              .deadline = NEVER,
                              .quickest = NEVER,
                              .hear = hear};
    return worker;
}

void worker_expect(struct worker *worker, struct request *request)
{
    request->next = NULL;
    request->asked = clock_steady();
    request->began = 0;
    request->deadline = NEVER;
    *worker->last = request;
    worker->last = &request->next;
    begin(worker, worker->first, request->asked);
}

void worker_ask(struct worker *worker, struct request *request, struct span members)
{
    worker_expect(worker, request);
    buffer_add(&worker->unsent, SPAN("{\"key\":\""));
    buffer_add(&worker->unsent, request->key);
    buffer_add_byte(&worker->unsent, '"');
    buffer_add(&worker->unsent, members);
    buffer_add(&worker->unsent, SPAN("}\n"));
}

void worker_hurry(struct worker *worker, struct request *request, int64_t deadline)
{
    request->deadline = MIN(request->deadline, deadline);
    worker->deadline = MIN(worker->deadline, deadline);
}

int64_t worker_send(struct worker *worker)
{
    if (worker->first && !worker->running)
        start(worker);
    if (worker->unsent.size > 0 && worker->input.fd >= 0)
        send_some(worker);
    if (worker->deadline <= clock_steady()) {
        /*
         * Read first, so that an answer which came while this process was busy does not count as
         * late.
         */
        if (worker->running)
            worker->command.out.ready(&worker->command);
        worker->deadline = NEVER;
        for (const struct request *request = worker->first; request; request = request->next)
            worker->deadline = MIN(worker->deadline, request->deadline);
    }
    if (worker->deadline <= clock_steady()) {
        worker->overdue = true;
        worker->deadline = NEVER;
        command_stop(&worker->command);
    }
    return worker->deadline;
}

void worker_dismiss(struct worker *worker)
{
    if (!worker->running)
        return;
    close_input(worker);
    worker->command.deadline = MIN(worker->command.deadline, clock_steady() + ATTEMPT_KILL_DELAY);
}

void worker_free(struct worker *worker)
{
    buffer_release(&worker->unsent);
    buffer_release(&worker->unread);
    arena_release(&worker->scratch);
    free(worker);
}
