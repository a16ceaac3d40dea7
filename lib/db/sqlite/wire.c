#include "db/sqlite/wire.h"

#include "base/file.h"
#include "base/portable.h"
#include "db/sqlite/sqlite.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { RECEIVE_SIZE = 16 << 10 };

void wire_add(struct buffer *to, enum wire_kind kind, struct span fields)
{
    pack_number(to, (int64_t)fields.size + 1);
    buffer_add_byte(to, (char)kind);
    buffer_add(to, fields);
}

void wire_add_statement(struct buffer *to, enum wire_kind kind, const char *sql,
                        const struct db_value *arguments)
{
    SCOPED_BUFFER fields = {0};

    pack_span(&fields, span_of(sql));
    for (; arguments->kind != DB_END; arguments++) {
        pack_number(&fields, arguments->kind);
        if (arguments->kind == DB_INTEGER)
            pack_number(&fields, arguments->integer);
        else
            pack_span(&fields, arguments->span);
    }
    wire_add(to, kind, buffer_span(&fields));
}

bool wire_take(struct span *bytes, struct span *message)
{
    struct unpacker from = {.rest = *bytes};

    *message = unpack_span(&from);
    if (!from.damaged)
        *bytes = from.rest;
    return !from.damaged;
}

/* Statements are cached by the address of their text, so each text is copied once, and kept. */
static const char *keep_text(struct span text)
{
    static struct span kept[DB_MOST_STATEMENTS / 2];

    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (!kept[i].data)
            kept[i] = (struct span){span_copy(text), text.size};
        if (span_equal(kept[i], text))
            return kept[i].data;
    }
    return NULL;
}

/* The caller frees them. */
static struct db_value *unpack_arguments(struct unpacker *from)
{
    struct db_value *arguments = NULL;
    size_t count = 0;

    while (from->rest.size > 0) {
        size_t kind = unpack_upto(from, DB_BYTES);
        struct db_value value = kind == DB_INTEGER ? INTEGER(unpack_number(from))
                                : kind == DB_TEXT  ? TEXT(unpack_span(from))
                                                   : BYTES(unpack_span(from));
        *APPEND(arguments, count) = value;
    }
    *APPEND(arguments, count) = NO_ARGUMENTS;
    return arguments;
}

static void pack_row(struct buffer *to, struct db_rows *row)
{
    int count = lite.column_count(row->statement);

    pack_number(to, count);
    for (int i = 0; i < count; i++) {
        pack_number(to, sqlite_integer(row));
        row->column = i;
        pack_span(to, sqlite_span(row));
    }
}

void wire_run(struct db *db, enum wire_kind kind, struct unpacker *fields, struct buffer *reply)
{
    const char *sql = keep_text(unpack_span(fields));
    struct db_value *arguments = unpack_arguments(fields);
    SCOPED_BUFFER rows = {0};

    if (!sql || fields->damaged) {
        struct error error;
        error_fill(&error, STATUS_IO, "box %s: a statement cannot be run for another process",
                   db->name);
        db_fail(db, &error);
    } else if (kind == WIRE_QUERY) {
        for (struct db_rows *row = db_query_with(db, sql, arguments); row; row = db_next(row))
            pack_row(&rows, row);
        pack_span(reply, buffer_span(&rows));
    } else {
        db_write(db, &(struct db_write){.sql = sql, .fenced = kind == WIRE_FENCED_WRITE},
                 arguments);
    }
    free(arguments);
}

struct sockaddr_un committer_address(const struct db_folder *folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    unsigned user = geteuid();

    /* An address has room for about 100 bytes, and a box's path may be longer. */
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s/run/socket.%u", folder->path,
                 user) >= (int)sizeof address.sun_path)
        snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/run/socket.%u",
                 folder->fd, user);
    return address;
}

bool socket_is_own(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

bool socket_await(int fd, short event, int patience)
{
    long count = TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, event, 0}, 1, patience));

    if (count == 0)
        errno = EAGAIN;
    return count > 0;
}

union file_control {
    size_t alignment;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool socket_send(int fd, struct span *bytes, int *file, int patience)
{
    while (bytes->size > 0) {
        union file_control control = {0};
        struct iovec part = {(char *)bytes->data, bytes->size};
        struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
        if (*file >= 0) {
            message.msg_control = control.bytes;
            message.msg_controllen = sizeof control.bytes;
            struct cmsghdr *header = CMSG_FIRSTHDR(&message);
            *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof *file),
                                       .cmsg_level = SOL_SOCKET,
                                       .cmsg_type = SCM_RIGHTS};
            memcpy(CMSG_DATA(header), file, sizeof *file);
        }
        ssize_t count = sendmsg(fd, &message, MSG_NOSIGNAL);
        if (count < 0 && (errno != EAGAIN || !socket_await(fd, POLLOUT, patience)))
            return false;
        if (count > 0) {
            *bytes = span_after(*bytes, (size_t)count);
            file_close(file);
        }
    }
    return true;
}

ssize_t socket_receive(int fd, struct buffer *to, int *file)
{
    size_t room = MAX(to->size, (size_t)RECEIVE_SIZE);
    struct iovec part = {buffer_reserve(to, room), room};
    union file_control control;
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = file ? CMSG_LEN(sizeof *file) : 0};
    ssize_t count = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);

    if (count <= 0)
        return count;
    to->size += (size_t)count;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (file && header && header->cmsg_type == SCM_RIGHTS) {
        file_close(file);
        memcpy(file, CMSG_DATA(header), sizeof *file);
    }
    return count;
}
