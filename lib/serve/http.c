#include "serve/http.h"

#include <errno.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/limit.h"
#include "serve/head.h"

enum {
    MOST_DISCARDED = 1 << 20, /* bytes of a refused body that are read, to reach the response */
    OTHER_FILES = 64,
    ACCEPTS_AT_ONCE = 64,
    MOST_PASSES = 4,        /* calls of MHD_run in one http_run */
    MOST_EMPTY_PASSES = 64, /* in a row, before libmicrohttpd is taken to be spinning */
    SPIN_PAUSE = 20,
};

enum link_state {
    LINK_NEW,
    LINK_IDLE,
    LINK_READING,
    LINK_RECEIVED, /* the request has come whole, and is handed over in the next pass */
    LINK_SUSPENDED,
    LINK_ANSWERING,
};

/* A connection. It has one request at a time, and reuses that request's memory for the next. */
struct http_link {
    struct http_server *http;
    struct MHD_Connection *connection;
    struct http_link *next, **previous;
    int fd;
    enum link_state state;
    int64_t deadline; /* by which the request must have come */
    int64_t discarded;
    char *subject;
    struct http_request request;
};

/*
 * Without this flag, newer versions of libmicrohttpd announce a connection only at their next pass,
 * so that a burst of callers would get past the limit on connections.
 */
#if MHD_VERSION >= 0x00097707
#define ONE_THREAD MHD_USE_NO_THREAD_SAFETY
#else
#define ONE_THREAD 0
#endif

static void note_connection(void *context, struct MHD_Connection *connection, void **own,
                            enum MHD_ConnectionNotificationCode code)
{
    struct http_server *http = context;
    struct http_link *link = *own;

    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *own = link = memory_new(sizeof *link);
        *link = (struct http_link){
            http,
            connection,
            http->links,
            &http->links,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
            .deadline = clock_steady() + http->idle};
        if (link->next)
            link->next->previous = &link->next;
        http->links = link;
        http->connections++;
        http->empty_passes = 0;
        return;
    }
    if ((*link->previous = link->next))
        link->next->previous = link->previous;
    http->connections--;
    arena_release(&link->request.arena);
    spill_release(&link->request.body);
    free(link->subject);
    free(link);
}

static void end_request(void *context, struct MHD_Connection *connection, void **own,
                        enum MHD_RequestTerminationCode code)
{
    struct http_server *http = context;
    struct http_link *link = *own;

    (void)connection, (void)code;
    if (!link)
        return;
    if (link->request.response)
        MHD_destroy_response(link->request.response);
    request_begin_response(&link->request);
    arena_reset(&link->request.arena);
    link->state = LINK_IDLE;
    link->deadline = http->now + http->idle;
    *own = NULL;
}

/* Refuses the request if a body of this size is too large, or the disk lacks `more` bytes. */
static bool check_size(struct http_request *request, int64_t size, int64_t more)
{
    struct error error;

    if (size > limit_of(LIMIT_BODY))
        request_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE,
                       "A body may have at most %" PRId64 " bytes.", limit_of(LIMIT_BODY));
    else if (size > BODY_IN_MEMORY &&
             !journal_check_room(request->link->http->journal, more, &error))
        request_put_off(request, &error);
    return !request->status;
}

static enum MHD_Result send_response(struct http_link *link)
{
    struct http_request *request = &link->request;

    if (link->http->is_closing)
        request_add_header(request, MHD_HTTP_HEADER_CONNECTION, "close");
    link->state = LINK_ANSWERING;
    link->http->needs_pass = true;
    link->http->responses[request->status]++;
    return MHD_queue_response(link->connection, request->status, request->response);
}

static enum MHD_Result begin_request(struct http_link *link, const char *method, const char *path)
{
    struct http_server *http = link->http;
    struct http_request *request = &link->request;
    int64_t length;

    if (http->tls.issuers && !link->subject)
        link->subject = tls_subject(
            MHD_get_connection_info(link->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)
                ->tls_session);
    *request =
        (struct http_request){link,
                              method,
                              path,
                              .fields.signature_name = http->signature_header,
                              .subject = link->subject,
                              .arena = request->arena,
                              .body = {journal_scratch(http->journal), .tail = request->body.tail}};
    link->state = LINK_READING;
    link->deadline = http->now + http->idle;
    link->discarded = 0;
    if (!head_read(request, link->connection, &length))
        return send_response(link);
    http->begin(http->context, request);
    if (!request->status && check_size(request, length, length))
        return MHD_YES;
    /* A response that comes before the body closes the connection, so a small body is awaited. */
    const struct span *values = request->fields.values;
    bool is_small = length <= BODY_IN_MEMORY && !values[HEADER_TRANSFER_ENCODING].data;
    return is_small && !values[HEADER_EXPECT].data ? MHD_YES : send_response(link);
}

/*
 * libmicrohttpd cannot respond in the middle of a body. So the rest of a refused body is read and
 * dropped, and after MOST_DISCARDED bytes the connection is closed.
 */
static enum MHD_Result receive(struct http_link *link, struct span bytes)
{
    struct http_request *request = &link->request;
    int64_t size = (int64_t)bytes.size;
    struct error error;

    if (request->status)
        return (link->discarded += size) <= MOST_DISCARDED ? MHD_YES : MHD_NO;
    link->deadline += size; /* Each byte earns its sender one more millisecond. */
    if (check_size(request, spill_size(&request->body) + size, size) &&
        !request_add(request, bytes, &error))
        request_put_off(request, &error);
    return MHD_YES;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **own)
{
    struct http_server *http = context;
    struct http_link *link = *own;
    struct span bytes = {data, *size};

    (void)version;
    http->empty_passes = 0;
    if (!link) {
        *own =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
        return begin_request(*own, method, path);
    }
    *size = 0;
    if (bytes.size > 0)
        return receive(link, bytes);
    /*
     * A resumed connection goes on as it was when it was suspended. If it was suspended now, it
     * would begin with a read, and would be closed without a response if the caller had shut its
     * sending side. In the next pass libmicrohttpd calls again, and is then no longer reading.
     */
    if (link->state == LINK_READING && !link->request.status) {
        link->state = LINK_RECEIVED;
        http->needs_pass = true;
        return MHD_YES;
    }
    if (!link->request.status)
        http->complete(http->context, &link->request);
    if (link->request.status)
        return send_response(link);
    link->state = LINK_SUSPENDED;
    MHD_suspend_connection(connection);
    return MHD_YES;
}

void http_resume(struct http_request *request)
{
    struct http_link *link = request->link;

    if (link->state != LINK_SUSPENDED)
        return;
    link->state = LINK_ANSWERING;
    link->http->has_resumed = true;
    MHD_resume_connection(link->connection);
}

bool http_is_busy(const struct http_server *http)
{
    const struct http_link *link = http->links;

    while (link && link->state == LINK_IDLE)
        link = link->next;
    return link != NULL;
}

bool http_has_hung_up(const struct http_request *request)
{
    return poll(&(struct pollfd){.fd = request->link->fd, .events = POLLRDHUP}, 1, 0) > 0;
}

/* Each connection needs a descriptor for its socket, and may need one for a scratch file. */
static bool allow_files(int64_t connections, struct error *error)
{
    rlim_t wanted = (rlim_t)(2 * connections + OTHER_FILES);
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, wanted);
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 ||
           error_set(error, STATUS_USAGE,
                     "%" PRId64 " connections need %ju open files, and only %ju are allowed; lower "
                     "--connections, or raise ulimit -Hn",
                     connections, (uintmax_t)wanted, (uintmax_t)limit.rlim_max);
}

bool http_start(struct http_server *http, struct error *error)
{
    const struct tls_files *tls = &http->tls;
    struct MHD_OptionItem secure[] = {
        {tls->certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0,
         (void *)tls->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)tls->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {tls->issuers ? MHD_OPTION_HTTPS_MEM_TRUST : MHD_OPTION_END, 0, (void *)tls->issuers},
        {MHD_OPTION_END, 0, NULL},
    };

    if (!allow_files(http->most_connections, error))
        return false;
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | ONE_THREAD |
            (tls->certificate ? MHD_USE_TLS : 0),
        0, NULL, NULL, handle, http, MHD_OPTION_NOTIFY_CONNECTION, note_connection, http,
        MHD_OPTION_NOTIFY_COMPLETED, end_request, http, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)http->most_connections + 1, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_MEMORY, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)((http->idle + SECOND - 1) / SECOND), MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_UNESCAPE_CALLBACK, head_decode_path, NULL,
        MHD_OPTION_ARRAY, secure, MHD_OPTION_END);
    return http->daemon || error_system(error, "cannot start libmicrohttpd");
}

/* Refuses a connection past the limit. Left in the kernel's queue, it would wait in silence. */
static void turn_away(struct http_server *http, int fd)
{
    SCOPED_BUFFER body = {0}, response = {0};
    char unread[LONGEST_HEAD];

    problem_add(&body, MHD_HTTP_SERVICE_UNAVAILABLE, SPAN("The server has too many connections."));
    buffer_printf(&response,
                  "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"
                  "Content-Type: application/problem+json\r\nContent-Length: %zu\r\n\r\n%s",
                  body.size, buffer_text(&body));
    recv(fd, unread, sizeof unread, 0);
    if (!http->tls.certificate)
        send(fd, response.data, response.size, MSG_NOSIGNAL);
    close(fd);
    http->responses[MHD_HTTP_SERVICE_UNAVAILABLE]++;
}

bool http_accept(struct http_server *http, int listener)
{
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        int fd = accept4(listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0)
            return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
        if (http->connections >= http->most_connections)
            turn_away(http, fd);
        else
            MHD_add_connection(http->daemon, fd, (struct sockaddr *)&peer, size);
    }
    return true;
}

/* libmicrohttpd's own time-out starts again with every byte, so a trickle would never meet it. */
static void cut_off_slow(struct http_server *http)
{
    http->swept = http->now;
    for (const struct http_link *link = http->links; link; link = link->next)
        if (link->state <= LINK_READING && http->now >= link->deadline)
            shutdown(link->fd, SHUT_RDWR);
}

void http_run(struct http_server *http)
{
    http->now = clock_steady();
    http->has_resumed = false;
    http->needs_pass = true;
    for (int pass = 0; pass < MOST_PASSES && http->needs_pass; pass++) {
        http->needs_pass = false;
        http->empty_passes++;
        MHD_run(http->daemon);
    }
    if (http->now >= http->swept + SECOND)
        cut_off_slow(http);
}

int http_descriptor(const struct http_server *http)
{
    return MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

/*
 * libmicrohttpd asks to run again at once all through a TLS handshake, and 0.9.75 also while a line
 * of a chunked body does not fit its memory. A pause delays nobody, since the descriptor still
 * becomes readable when bytes arrive. A long response also takes many passes with no callback.
 */
static bool is_spinning(const struct http_server *http)
{
    if (http->empty_passes < MOST_EMPTY_PASSES)
        return false;
    for (const struct http_link *link = http->links; link; link = link->next)
        if (link->state == LINK_ANSWERING)
            return false;
    return true;
}

int64_t http_due(const struct http_server *http)
{
    int64_t due = http->connections > 0 ? http->swept + SECOND : NEVER;
    MHD_UNSIGNED_LONG_LONG timeout;

    if (http->has_resumed)
        return 0;
    if (MHD_get_timeout(http->daemon, &timeout) != MHD_YES)
        return due;
    if (timeout == 0 && is_spinning(http))
        timeout = SPIN_PAUSE;
    return MIN(due, clock_steady() + (int64_t)MIN(timeout, DAY));
}

void http_stop(struct http_server *http)
{
    if (!http->daemon)
        return;
    http_run(http);
    MHD_stop_daemon(http->daemon);
    http->daemon = NULL;
}
