#include "serve/listen.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"

enum { FIRST_PASSED = 3, LOOPBACK_NETWORK = 127, LAST_PORT = 65535 };

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static bool is_local(const union socket_address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;

    switch (address->any.sa_family) {
    case AF_INET:
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == LOOPBACK_NETWORK;
    case AF_INET6:
        return IN6_IS_ADDR_LOOPBACK(v6) ||
               (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == LOOPBACK_NETWORK);
    default:
        return address->any.sa_family == AF_UNIX;
    }
}

static const char *name_of(const union socket_address *address, socklen_t size, struct arena *arena)
{
    const char *path = address->local.sun_path;
    char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "?";

    if (address->any.sa_family == AF_UNIX)
        return arena_printf(arena, "unix:%s%.*s", *path ? "" : "@",
                            (int)sizeof address->local.sun_path - !*path, path + !*path);
    getnameinfo(&address->any, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return arena_printf(arena, address->any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
                        port);
}

/* The kernel is asked where a socket is bound, since a name or systemd may have chosen that. */
static bool examine(struct listener *listener, bool local_only, struct arena *arena,
                    struct error *error)
{
    union socket_address address;
    socklen_t size = sizeof address;

    memset(&address, 0, sizeof address);
    if (getsockname(listener->watch.fd, &address.any, &size) != 0)
        return error_system(error, "%s", listener->name);
    listener->name = name_of(&address, size, arena);
    return !local_only || is_local(&address) ||
           error_set(error, STATUS_USAGE,
                     "%s: other hosts can reach this address, so it needs --tls-cert and "
                     "--tls-key; to serve it without TLS, give --plaintext",
                     listener->name);
}

static int open_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* A server that was killed leaves its socket's file, where nobody listens. */
static bool is_stale(const union socket_address *address)
{
    int probe = open_socket(AF_UNIX);
    struct stat status;
    bool stale = probe >= 0 && lstat(address->local.sun_path, &status) == 0 &&
                 S_ISSOCK(status.st_mode) &&
                 connect(probe, &address->any, sizeof address->local) != 0 && errno == ECONNREFUSED;

    file_close(&probe);
    return stale;
}

static bool bind_path(struct listener *listener, const char *path, struct error *error)
{
    union socket_address address = {.local = {.sun_family = AF_UNIX}};
    size_t size = strlen(path);

    if (size == 0 || size >= sizeof address.local.sun_path)
        return error_set(error, STATUS_USAGE, "%s: a socket's path has 1 to %zu bytes",
                         listener->name, sizeof address.local.sun_path - 1);
    memcpy(address.local.sun_path, path, size + 1);
    if (is_stale(&address))
        unlink(path);
    if ((listener->watch.fd = open_socket(AF_UNIX)) < 0 ||
        bind(listener->watch.fd, &address.any, sizeof address.local) != 0)
        return error_system(error, "%s", listener->name);
    listener->path = path;
    return true;
}

static bool bind_port(struct listener *listener, struct arena *arena, struct error *error)
{
    const char *name = listener->name, *colon = strrchr(name, ':');
    struct span host = {name, colon ? (size_t)(colon - name) : 0};
    struct addrinfo *found;
    int *fd = &listener->watch.fd;
    int64_t port;

    if (host.size > 2 && name[0] == '[' && colon[-1] == ']')
        host = (struct span){name + 1, host.size - 2};
    if (host.size == 0 || !span_to_count(span_of(colon + 1), &port) || port > LAST_PORT)
        return error_set(error, STATUS_USAGE,
                         "%s: write HOST:PORT, as in 127.0.0.1:8080, or unix:PATH", name);
    int failure = getaddrinfo(arena_text(arena, host), colon + 1,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return error_set(error, STATUS_MISSING, "%s: %s", name, gai_strerror(failure));
    bool ok = ((*fd = open_socket(found->ai_family)) >= 0 &&
               setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
               bind(*fd, found->ai_addr, found->ai_addrlen) == 0) ||
              error_system(error, "%s", name);
    freeaddrinfo(found);
    return ok;
}

static bool adopt(struct listener *listener, int fd, struct error *error)
{
    int listens = 0;

    if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) != 0 ||
        !listens)
        return error_set(error, STATUS_USAGE,
                         "descriptor %d: is not a listening socket; the socket unit needs "
                         "ListenStream= and Accept=no",
                         fd);
    listener->watch.fd = fd;
    return (fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0) ||
           error_system(error, "descriptor %d", fd);
}

/* Counts the sockets from systemd, and unsets its variables so that no child claims them. */
static int count_passed(void)
{
    int64_t pid, count;
    bool ours = span_to_count(span_of(getenv("LISTEN_PID")), &pid) && pid == getpid() &&
                span_to_count(span_of(getenv("LISTEN_FDS")), &count) && count < INT16_MAX;

    unsetenv("LISTEN_PID");
    unsetenv("LISTEN_FDS");
    unsetenv("LISTEN_FDNAMES");
    return ours ? (int)count : 0;
}

static struct listener *add(struct listeners *listeners, const char *name)
{
    struct listener *listener = APPEND(listeners->items, listeners->count);

    *listener = (struct listener){.watch.fd = -1, .name = name, .is_ready = true};
    return listener;
}

bool listeners_open(struct listeners *listeners, struct words addresses, bool local_only,
                    struct arena *arena, struct error *error)
{
    for (int i = 0, passed = count_passed(); i < passed; i++) {
        struct listener *listener = add(listeners, "the socket from systemd");
        if (!adopt(listener, FIRST_PASSED + i, error) ||
            !examine(listener, local_only, arena, error))
            return false;
    }
    for (size_t i = 0; i < addresses.count; i++) {
        struct listener *listener = add(listeners, addresses.items[i]);
        struct span rest = span_of(listener->name);
        bool bound = span_take(&rest, SPAN("unix:")) ? bind_path(listener, rest.data, error)
                                                     : bind_port(listener, arena, error);
        if (!bound || !examine(listener, local_only, arena, error))
            return false;
        if (listen(listener->watch.fd, SOMAXCONN) != 0)
            return error_system(error, "%s", listener->name);
    }
    return listeners->count > 0 ||
           error_set(error, STATUS_USAGE, "needs an address, such as 127.0.0.1:8080 or unix:PATH");
}

void listeners_close(struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++) {
        if (listeners->items[i].path)
            unlink(listeners->items[i].path);
        file_close(&listeners->items[i].watch.fd);
    }
    free(listeners->items);
    *listeners = (struct listeners){0};
}
