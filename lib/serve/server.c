#include "serve/server.h"

#include "journal/owner.h"

enum { RECONNECT_EVERY = 500, ACCEPT_PAUSE = 100, LISTEN_EVERY = 10000, MOST_LOOKS = 8 };

void server_note_loss(struct server *server, const struct error *error)
{
    if (server->outage.status || !journal_resign_if_lost(server->intake->journal))
        return;
    error_notice("%s; reconnecting", error->text);
    server->outage = *error;
    server->bell_fd = -1;
}

void server_note_failure(struct server *server, const struct error *error)
{
    server_note_loss(server, error);
    if (!server->outage.status && !server->failure.status && error->status != STATUS_LATER)
        server->failure = *error;
}

bool server_is_up(struct server *server, struct http_request *request)
{
    const struct error *cause = server->outage.status ? &server->outage : &server->failure;

    if (cause->status)
        request_put_off(request, cause);
    return !cause->status;
}

bool server_check_reads(struct server *server, struct http_request *request)
{
    struct error error;

    if (journal_check(server->intake->journal, &error))
        return true;
    server_note_loss(server, &error);
    request_put_off(request, &error);
    return false;
}

/* The server reconnects by itself, since the loop would block and callers would get no 503. */
static void keep_connected(struct server *server)
{
    struct journal *journal = server->intake->journal;
    struct error error;

    if (server->may_be_lost && !server->outage.status && !journal_probe(journal, &error))
        server_note_failure(server, &error);
    server->may_be_lost = false;
    if (!server->outage.status || clock_steady() < server->reconnect_at)
        return;
    if (journal_reconnect(journal, &error)) {
        server->outage.status = STATUS_OK;
        server->has_rung = true;
        if (server->waiting.count > 0)
            waiting_prepare(server);
        if (!journal_check(journal, &error))
            server_note_failure(server, &error);
    } else if (error.status != STATUS_LATER) {
        server->failure = error;
    }
    server->reconnect_at = clock_steady() + RECONNECT_EVERY;
}

static void accept_callers(struct server *server)
{
    for (size_t i = 0; i < server->listeners.count; i++) {
        struct listener *listener = &server->listeners.items[i];
        if (listener->is_ready && !http_accept(&server->http, listener->watch.fd))
            server->accept_at = clock_steady() + ACCEPT_PAUSE;
        listener->is_ready = false;
    }
}

/*
 * Reads the notices of other processes' commits, and returns whether it did. While no caller waits
 * they are not watched, and are read only now and then so that they do not pile up.
 */
static bool hush_bell(struct server *server)
{
    struct journal *journal = server->intake->journal;
    struct error error;

    if (server->bell_fd < 0 ||
        !(server->has_rung || clock_steady() >= server->listened_at + LISTEN_EVERY))
        return false;
    if (!journal_hush(journal, &error))
        server_note_failure(server, &error);
    return true;
}

static void wake(void *context)
{
    ((struct server *)context)->producer.due = 0;
}

static void ring(void *context)
{
    ((struct server *)context)->has_rung = true;
    wake(context);
}

static void suspect_loss(void *context)
{
    ((struct server *)context)->may_be_lost = true;
    wake(context);
}

static void knock(void *context)
{
    struct server *server = context;

    for (size_t i = 0; i < server->listeners.count; i++)
        server->listeners.items[i].is_ready = true;
    wake(server);
}

static void watch(struct server *server, struct watch *which, int fd, void (*ready)(void *))
{
    *which = (struct watch){.fd = fd, .ready = ready, .context = server};
    if (fd >= 0)
        events_add(&server->intake->supervisor->events, which);
}

/* The wait for a --through command shares `events`, and these watches would keep waking it. */
static void stop_watching(struct server *server)
{
    struct events *events = &server->intake->supervisor->events;

    events_remove(events, &server->connections);
    events_remove(events, &server->bell);
    events_remove(events, &server->lifeline);
    for (size_t i = 0; i < server->listeners.count; i++)
        events_remove(events, &server->listeners.items[i].watch);
}

static void rest(struct server *server)
{
    struct journal *journal = server->intake->journal;
    int64_t due = server->ready ? 0 : http_due(&server->http);
    bool accepts = clock_steady() >= server->accept_at;

    watch(server, &server->connections, http_descriptor(&server->http), wake);
    for (size_t i = 0; accepts && i < server->listeners.count; i++) {
        struct watch *listening = &server->listeners.items[i].watch;
        watch(server, listening, listening->fd, knock);
    }
    if (!server->outage.status) {
        watch(server, &server->lifeline, journal_lifeline(journal), suspect_loss);
        if (server->waiting.count > 0)
            watch(server, &server->bell, server->bell_fd, ring);
    }
    due = MIN(due, accepts ? NEVER : server->accept_at);
    due = MIN(due, server->waiting.count > 0 ? server->waiting.due : NEVER);
    due = MIN(due, server->outage.status  ? server->reconnect_at
                   : server->bell_fd >= 0 ? server->listened_at + LISTEN_EVERY
                                          : NEVER);
    server->producer.due = MIN(due, server->drained_by ? server->drained_by : NEVER);
}

/*
 * Stops listening after a signal. Callers who have already connected are still served. If the
 * socket is systemd's, later callers wait in its queue for the next server.
 */
static void begin_drain(struct server *server)
{
    knock(server);
    accept_callers(server);
    listeners_close(&server->listeners);
    server->http.is_closing = true;
    server->drained_by = clock_steady() + ATTEMPT_GRACE;
}

/*
 * Reads until no more requests arrive. Callers who were answered together tend to come back
 * together, and one more read costs far less than one more commit.
 */
static void read_requests(struct server *server)
{
    int64_t before = -1;

    for (int looks = 0; looks < MOST_LOOKS && server->arrivals != before; looks++) {
        before = server->arrivals;
        http_run(&server->http);
    }
}

static void serve_meanwhile(void *context)
{
    struct server *server = context;

    knock(server);
    accept_callers(server);
    do
        read_requests(server);
    while (http_due(&server->http) <= server->http.now);
    for (size_t i = 0; clock_steady() < server->accept_at && i < server->listeners.count; i++)
        events_remove(&server->intake->supervisor->events, &server->listeners.items[i].watch);
}

/* With --unpack, intake waits for each member's --through command. GETs are served meanwhile. */
static bool commit_posts(struct server *server)
{
    if (!server->intake->recipe->options.through || filters_are_used(server))
        return posts_commit(server);
    watch(server, &server->connections, http_descriptor(&server->http), serve_meanwhile);
    for (size_t i = 0; i < server->listeners.count; i++) {
        struct watch *listening = &server->listeners.items[i].watch;
        watch(server, listening, listening->fd, serve_meanwhile);
    }
    bool has_committed = posts_commit(server);
    stop_watching(server);
    return has_committed;
}

static bool produce(struct producer *producer, struct error *error)
{
    struct server *server = (struct server *)producer;

    stop_watching(server);
    if ((signals_stop().number || server->failure.status) && !server->drained_by)
        begin_drain(server);
    keep_connected(server);
    accept_callers(server);
    read_requests(server);
    filters_advance(server);
    if (commit_posts(server) || hush_bell(server)) {
        server->has_rung = false;
        server->listened_at = clock_steady();
        waiting_collect(server);
    }
    waiting_expire(server, server->drained_by != 0);
    if (server->http.has_resumed)
        http_run(&server->http);
    filters_advance(server);
    producer->ended =
        server->drained_by && (!http_is_busy(&server->http) || signals_stop().count > 1 ||
                               clock_steady() >= server->drained_by);
    if (!producer->ended)
        rest(server);
    if (server->failure.status && !server->drained_by)
        producer->due = 0;
    if (producer->ended && server->failure.status)
        *error = server->failure;
    return !producer->ended || !server->failure.status;
}

bool server_start(struct server *server, struct error *error)
{
    struct http_server *http = &server->http;

    server->producer = (struct producer){.produce = produce, .drains = true};
    server->intake->loop->producer = &server->producer;
    server->ready_end = &server->ready;
    server->bell_fd = -1;
    http->signature_header = server->guard.signature_header;
    http->journal = server->intake->journal;
    http->begin = route_begin;
    http->complete = route_complete;
    http->context = server;
    return http_start(http, error) && loop_catch_signals(error);
}

void server_stop(struct server *server)
{
    /* From here on, a request that becomes complete is turned away at once. */
    if (!server->failure.status)
        error_fill(&server->failure, STATUS_LATER, "a request came too late to be served");
    filters_stop(server);
    while (server->ready)
        posts_commit(server);
    waiting_expire(server, true);
    listeners_close(&server->listeners);
    http_stop(&server->http);
}
