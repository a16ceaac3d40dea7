#include "sftp_session.h"

#include "base/clock.h"
#include "base/file.h"
#include "ssh.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum { PROTOCOL = 3, LONGEST_PACKET = 1 << 20, LONGEST_CAUSE = 200, READ_SIZE = 1 << 18 };

static struct {
    struct ssh ssh;
    struct ssh_login login;
    struct arena *arena;
    const char *loss;
    int64_t timeout, deadline;
    bool renews;
    uint32_t next_id;
    struct buffer unsent, unread;
    size_t sent;                             /* how much of `unsent` has been sent */
    struct buffer version;                   /* the server's first packet */
    struct buffer replies[SFTP_MOST_UNREAD]; /* by id; one is empty until it has come */
} session;

static void lose(const char *why)
{
    if (session.loss)
        return;
    const char *complaint = session.ssh.pid > 0 ? ssh_stop(&session.ssh, session.arena) : "";
    session.loss = *complaint ? complaint : why;
}

const char *sftp_loss(void)
{
    return session.loss;
}

static struct span take_bytes(struct span *fields, uint64_t size)
{
    if (size > fields->size) {
        lose("the server has sent a reply that is cut short");
        return *fields = SPAN("");
    }
    struct span bytes = {fields->data, (size_t)size};
    *fields = span_after(*fields, bytes.size);
    return bytes;
}

uint64_t sftp_take_number(struct span *fields, size_t size)
{
    struct span bytes = take_bytes(fields, size);
    uint64_t number = 0;

    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

struct span sftp_take_span(struct span *fields)
{
    return take_bytes(fields, sftp_take_number(fields, 4));
}

static void set_number(char *to, uint64_t number, size_t size)
{
    for (; size > 0; number >>= 8)
        to[--size] = (char)number;
}

static void add_number(uint64_t number, size_t size)
{
    set_number(buffer_reserve(&session.unsent, size), number, size);
    session.unsent.size += size;
}

static void add_span(struct span bytes)
{
    add_number(bytes.size, 4);
    buffer_add(&session.unsent, bytes);
}

uint32_t sftp_send(enum sftp_type type, const char *fields, ...)
{
    uint32_t id = session.next_id++;
    size_t start = session.unsent.size;
    va_list arguments;

    if (session.loss)
        return id;
    session.replies[id % SFTP_MOST_UNREAD].size = 0;
    add_number(0, 4);
    add_number(type, 1);
    add_number(type == SFTP_INIT ? PROTOCOL : id, 4);
    va_start(arguments, fields);
    for (; *fields; fields++)
        if (*fields == 't')
            add_span(span_of(va_arg(arguments, const char *)));
        else if (*fields == 's')
            add_span(va_arg(arguments, struct span));
        else if (*fields == 'u')
            add_number(va_arg(arguments, unsigned), 4);
        else
            add_number((uint64_t)va_arg(arguments, int64_t), 8);
    va_end(arguments);
    set_number(session.unsent.data + start, session.unsent.size - start - 4, 4);
    return id;
}

/* Servers may answer in any order. */
static void keep_packet(struct span packet)
{
    struct span fields = packet;
    bool is_version = sftp_take_number(&fields, 1) == SFTP_VERSION;
    uint32_t id = (uint32_t)sftp_take_number(&fields, 4);
    struct buffer *place = is_version ? &session.version : &session.replies[id % SFTP_MOST_UNREAD];

    if (place->size > 0 || (!is_version && session.next_id - 1 - id >= SFTP_MOST_UNREAD))
        lose("the server has sent a reply that matches no request");
    else
        buffer_add(place, packet);
    if (session.renews)
        session.deadline = clock_steady() + session.timeout;
}

static void receive(void)
{
    ssize_t count = file_read_some(session.ssh.socket, &session.unread, READ_SIZE);
    struct span rest = buffer_span(&session.unread);

    if (count == 0 || (count < 0 && errno != EAGAIN))
        lose("the connection was lost");
    while (!session.loss && rest.size >= 4) {
        uint64_t size = sftp_take_number(&(struct span){rest.data, 4}, 4);
        if (size > LONGEST_PACKET)
            lose("the server does not speak SFTP; its account may print something at login");
        else if (size > rest.size - 4)
            break;
        else
            keep_packet(sftp_take_span(&rest));
    }
    buffer_drop(&session.unread, session.unread.size - rest.size);
}

/* A failure is ignored here. The next read then fails too, and by then ssh has said why. */
static void transmit(void)
{
    struct span rest = span_after(buffer_span(&session.unsent), session.sent);
    ssize_t count = rest.size ? send(session.ssh.socket, rest.data, rest.size, MSG_NOSIGNAL) : 0;

    session.sent += count >= 0 ? (size_t)count : errno == EAGAIN || errno == EINTR ? 0 : rest.size;
    if (session.sent >= session.unsent.size / 2) {
        buffer_drop(&session.unsent, session.sent);
        session.sent = 0;
    }
}

static void wait_for(const struct buffer *packet)
{
    while (!session.loss && packet->size == 0) {
        transmit();
        int64_t left = session.deadline - clock_steady();
        struct pollfd watch = {session.ssh.socket, session.unsent.size ? POLLIN | POLLOUT : POLLIN,
                               0};
        if (left <= 0)
            lose("timed out");
        else if (poll(&watch, 1, (int)MIN(left, INT32_MAX)) > 0 && (watch.revents & ~POLLOUT))
            receive();
    }
}

static bool quotes(struct span text, const char *secret)
{
    return secret && memmem(text.data, text.size, secret, strlen(secret));
}

/*
 * The server's own message is the most helpful, but it may quote the login, which may be a secret.
 */
static const char *cause_of(enum sftp_code code, struct span fields)
{
    struct span text = fields.size > 0 ? sftp_take_span(&fields) : SPAN("");
    struct buffer cause = {0};

    if (text.size > 0 && !quotes(text, session.login.user) && !quotes(text, session.login.password))
        error_add_printable(&cause, (struct span){text.data, MIN(text.size, LONGEST_CAUSE)});
    else
        buffer_add_text(&cause, code == SFTP_NO_SUCH_FILE ? "No such file"
                                : code == SFTP_DENIED     ? "Permission denied"
                                                          : "Failure");
    return arena_keep(&cause, session.arena).data;
}

struct sftp_reply sftp_await(uint32_t id, enum sftp_type expected)
{
    const struct buffer *packet = &session.replies[id % SFTP_MOST_UNREAD];

    wait_for(packet);
    struct sftp_reply reply = {SFTP_OK, buffer_span(packet), NULL};
    uint64_t type = sftp_take_number(&reply.fields, 1);
    take_bytes(&reply.fields, 4);
    if (type == SFTP_STATUS)
        reply.code = (enum sftp_code)sftp_take_number(&reply.fields, 4);
    if (reply.code != SFTP_OK)
        reply.cause = cause_of(reply.code, reply.fields);
    else if (type != expected)
        lose("the server has sent the wrong kind of reply");
    return session.loss ? (struct sftp_reply){SFTP_LOST, SPAN(""), session.loss} : reply;
}

bool sftp_offers(const char *extension)
{
    struct span rest = buffer_span(&session.version);

    for (take_bytes(&rest, 5); rest.size > 0; sftp_take_span(&rest))
        if (span_is(sftp_take_span(&rest), extension))
            return true;
    return false;
}

void sftp_begin(const char *origin, int64_t timeout, bool renews, struct arena *arena)
{
    session.arena = arena;
    session.login = ssh_login_of(origin, arena);
    session.loss = NULL;
    session.timeout = timeout > 0 ? timeout : DAY;
    session.deadline = clock_steady() + session.timeout;
    session.renews = renews;
    /* Servers hang up on a connection that has been idle, and that is no outage. */
    if (session.ssh.pid > 0 && poll(&(struct pollfd){session.ssh.socket, POLLIN, 0}, 1, 0) > 0)
        ssh_stop(&session.ssh, arena);
    if (session.ssh.pid > 0)
        return;
    session.unsent.size = session.sent = session.unread.size = session.version.size = 0;
    if (!ssh_start(&session.ssh, &session.login))
        lose(arena_printf(arena, "cannot run ssh: %s", strerror(errno)));
    sftp_send(SFTP_INIT, "");
    wait_for(&session.version);
}

/* ssh ends the session politely once its input has ended. */
void sftp_disconnect(void)
{
    SCOPED_ARENA arena = {0};

    if (session.ssh.pid <= 0)
        return;
    shutdown(session.ssh.socket, SHUT_WR);
    poll(&(struct pollfd){session.ssh.socket, 0, 0}, 1, (int)(SECOND / 2));
    ssh_stop(&session.ssh, &arena);
}
