#include "broker.h"

#include "../common/netrc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/pack.h"
#include "base/random.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <proton/connection_driver.h>
#include <proton/sasl.h>
#include <proton/ssl.h>
#include <stdlib.h>
#include <unistd.h>

#define CONNECT_TIMEOUT (10 * SECOND)
#define LONGEST_SILENCE MINUTE /* Proton asks the broker for a heartbeat in half this time. */
#define FAREWELL (SECOND / 2)

enum { LARGEST_FRAME = 1 << 16 };

static pn_connection_driver_t driver;
static int socket_fd = -1;
static int64_t flows_heard;
static struct arena settings; /* holds the texts below */
static const char *reply_address, *own_reason;

static int poll_until(struct pollfd *fds, nfds_t count, int64_t deadline)
{
    return poll(fds, count, (int)MIN(MAX(deadline - clock_steady(), 0), HOUR));
}

/* Gives 0, or the error number. */
static int try_address(const struct addrinfo *to)
{
    int failure = ETIMEDOUT;

    socket_fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (socket_fd < 0 ||
        (connect(socket_fd, to->ai_addr, to->ai_addrlen) != 0 && errno != EINPROGRESS))
        failure = errno;
    else if (poll_until(&(struct pollfd){socket_fd, POLLOUT, 0}, 1,
                        clock_steady() + CONNECT_TIMEOUT) > 0)
        getsockopt(socket_fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    if (failure)
        file_close(&socket_fd);
    else
        setsockopt(socket_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return failure;
}

static bool open_socket(const char *host, const char *port)
{
    struct addrinfo *found;
    int failure = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);

    if (failure) {
        own_reason = arena_printf(&settings, "cannot find the host: %s", gai_strerror(failure));
        return false;
    }
    for (const struct addrinfo *to = found; to && (failure = try_address(to)); to = to->ai_next)
        continue;
    freeaddrinfo(found);
    if (failure)
        own_reason = arena_printf(&settings, "cannot connect: %s", strerror(failure));
    return !failure;
}

/* By default a Proton client checks the certificate and its name, with OpenSSL's authorities. */
static bool secure(const char *host)
{
    pn_ssl_domain_t *domain = pn_ssl_domain(PN_SSL_MODE_CLIENT);
    pn_ssl_t *ssl = pn_ssl(driver.transport);
    bool ok = domain && ssl && pn_ssl_init(ssl, domain, NULL) == 0 &&
              pn_ssl_set_peer_hostname(ssl, host) == 0;

    if (domain)
        pn_ssl_domain_free(domain);
    if (!ok)
        broker_abandon("Qpid Proton cannot set up TLS");
    return ok;
}

static const char *next_text(struct unpacker *from)
{
    struct span text = unpack_span(from);

    return text.size > 0 ? arena_text(&settings, text) : NULL;
}

static void sign_in(const char *host, const char *user, const char *password)
{
    pn_sasl_t *sasl = pn_sasl(driver.transport);

    if (!password)
        netrc_find(host, &user, &password, &settings);
    pn_sasl_allowed_mechs(sasl, user ? "PLAIN" : "ANONYMOUS");
    pn_sasl_set_allow_insecure_mechs(sasl, true);
    if (user) {
        pn_connection_set_user(driver.connection, user);
        pn_connection_set_password(driver.connection, password ? password : "");
    }
}

bool broker_connect(struct span fields)
{
    struct unpacker from = {.rest = fields};

    broker_close();
    bool is_secure = unpack_number(&from);
    const char *host = next_text(&from), *port = next_text(&from), *user = next_text(&from);
    const char *password = next_text(&from), *vhost = next_text(&from);
    reply_address = next_text(&from);
    if (!open_socket(host, port))
        return false;
    if (pn_connection_driver_init(&driver, NULL, NULL) != 0)
        abort();
    if (is_secure && !secure(host))
        return false;
    sign_in(host, user, password);
    pn_transport_set_idle_timeout(driver.transport, LONGEST_SILENCE);
    pn_transport_set_max_frame(driver.transport, LARGEST_FRAME);
    pn_connection_set_container(driver.connection,
                                arena_printf(&settings, "sagabox-%016" PRIx64, random_id()));
    pn_connection_set_hostname(driver.connection,
                               vhost ? arena_printf(&settings, "vhost:%s", vhost) : host);
    pn_connection_open(driver.connection);
    int64_t deadline = clock_steady() + CONNECT_TIMEOUT;
    while (pn_connection_state(driver.connection) & PN_REMOTE_UNINIT)
        if (!broker_wait(deadline, false)) {
            broker_abandon("the broker did not answer in time");
            break;
        }
    return broker_is_open();
}

bool broker_is_open(void)
{
    return socket_fd >= 0;
}

static struct span broker_property(const char *name)
{
    pn_data_t *map = pn_connection_remote_properties(driver.connection);

    pn_data_rewind(map);
    if (!pn_data_next(map) || !pn_data_enter(map) || !pn_data_lookup(map, name))
        return SPAN("");
    return (struct span){pn_data_get_bytes(map).start, pn_data_get_bytes(map).size};
}

enum broker_make broker_make(void)
{
    if (!span_is(broker_property("product"), "RabbitMQ"))
        return BROKER_STANDARD;
    return span_starts(broker_property("version"), SPAN("3.")) ? BROKER_RABBITMQ_3
                                                               : BROKER_RABBITMQ;
}

pn_connection_t *broker_connection(void)
{
    return driver.connection;
}

int64_t broker_flows_heard(void)
{
    return flows_heard;
}

const char *broker_reply_address(void)
{
    return reply_address;
}

void broker_abandon(const char *why)
{
    if (broker_is_open())
        own_reason = arena_text(&settings, span_of(why));
    file_close(&socket_fd);
}

/* Taking the first event is what binds the connection to its transport. */
static void pass_over_events(void)
{
    for (pn_event_t *event; (event = pn_connection_driver_next_event(&driver));) {
        flows_heard += pn_event_type(event) == PN_LINK_FLOW;
        /* A link that the broker has detached, but not closed, would still seem to be active. */
        if (pn_event_type(event) == PN_LINK_REMOTE_DETACH &&
            (pn_link_state(pn_event_link(event)) & PN_LOCAL_ACTIVE))
            pn_link_close(pn_event_link(event));
    }
}

/* Returns whether bytes remain that the socket had no room for. The next read reports a failure. */
static bool write_some(void)
{
    for (pn_bytes_t bytes; (bytes = pn_connection_driver_write_buffer(&driver)).size > 0;) {
        ssize_t sent = send(socket_fd, bytes.start, bytes.size, MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EAGAIN || errno == EINTR;
        pn_connection_driver_write_done(&driver, (size_t)sent);
    }
    return false;
}

static void read_some(void)
{
    pn_rwbytes_t room = pn_connection_driver_read_buffer_sized(&driver, LARGEST_FRAME);
    ssize_t count = recv(socket_fd, room.start, room.size, 0);

    if (count > 0)
        pn_connection_driver_read_done(&driver, (size_t)count);
    else if (count == 0 || (errno != EAGAIN && errno != EINTR))
        broker_abandon("the connection broke");
}

bool broker_wait(int64_t deadline, bool heeds_tool)
{
    if (!broker_is_open())
        return false;
    pass_over_events();
    bool has_more = write_some();
    int64_t tick = pn_transport_tick(driver.transport, clock_steady());
    has_more = has_more || write_some();
    struct pollfd fds[] = {{socket_fd, (short)(POLLIN | (has_more ? POLLOUT : 0)), 0},
                           {STDIN_FILENO, POLLIN, 0}};
    if (!pn_connection_driver_read_closed(&driver) &&
        poll_until(fds, heeds_tool ? 2 : 1, tick ? MIN(tick, deadline) : deadline) > 0 &&
        (fds[0].revents & ~POLLOUT))
        read_some();
    pass_over_events();
    if (pn_connection_driver_read_closed(&driver) ||
        (pn_connection_state(driver.connection) & PN_REMOTE_CLOSED))
        broker_abandon("the broker has closed the connection");
    return broker_is_open() && clock_steady() < deadline;
}

void broker_close(void)
{
    if (broker_is_open())
        pn_connection_close(driver.connection);
    for (int64_t deadline = clock_steady() + FAREWELL; broker_wait(deadline, false);)
        continue;
    file_close(&socket_fd);
    if (driver.connection)
        pn_connection_driver_destroy(&driver);
    arena_release(&settings);
}

const char *condition_describe(pn_condition_t *condition, struct arena *arena)
{
    const char *description = pn_condition_get_description(condition);

    return arena_printf(arena, "%s%s%s", pn_condition_get_name(condition), description ? ": " : "",
                        description ? description : "");
}

struct outcome broker_outage(pn_link_t *link, struct arena *arena)
{
    pn_condition_t *conditions[] = {
        link ? link_objection(link) : NULL,
        driver.connection ? pn_connection_remote_condition(driver.connection) : NULL,
        driver.connection ? pn_transport_condition(driver.transport) : NULL};
    const char *reason = !broker_is_open() ? own_reason
                         : link && !link_is_open(link) && !(pn_link_state(link) & PN_REMOTE_UNINIT)
                             ? "the broker has closed the link"
                             : "the broker did not answer in time";

    for (size_t i = COUNT_OF(conditions); i-- > 0;)
        if (conditions[i] && pn_condition_is_set(conditions[i]))
            reason = condition_describe(conditions[i], arena);
    return (struct outcome){OUTCOME_LATER, .reason = arena_copy(arena, span_of(reason))};
}
