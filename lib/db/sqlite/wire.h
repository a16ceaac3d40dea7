/*
 * What a client and a committer say to each other. committer.h describes the two.
 *
 * Every request and every reply is one packed span. A request begins with its kind. Both ends are
 * the same user's, on one machine, so the bytes are trusted as far as SQL is.
 */
#pragma once

#include "base/pack.h"
#include "db/driver.h"

#include <sys/types.h>
#include <sys/un.h>

/* A change to anything in this file needs a new number. */
enum { WIRE_PROTOCOL = 1 };

enum wire_kind {
    /* The protocol and the box's format, sent with a descriptor of the WAL. It has no reply. */
    WIRE_GREETING,
    /* The reply is a packed `struct commit_receipt`, and comes when the client has the write lock.
     */
    WIRE_BEGIN,
    /* A statement and its arguments. Only a query has a reply, which is all its rows. */
    WIRE_QUERY,
    WIRE_WRITE,
    WIRE_FENCED_WRITE,
    /* The reply is empty, and comes when all that the transaction has seen or done is durable. */
    WIRE_COMMIT,
    WIRE_ROLLBACK,
    WIRE_KINDS,
};

/* Names one transaction, so that a client which gets no reply can look up what became of it. */
struct commit_receipt {
    int64_t series; /* when a committer began this series, shifted above RECEIPT_RANDOM_BITS */
    int64_t number; /* from 1 */
};

enum { RECEIPT_RANDOM_BITS = 20 };

/* For how long after it began the box remembers a series. */
#define RECEIPT_LIFE DAY

void wire_add(struct buffer *to, enum wire_kind kind, struct span fields);
void wire_add_statement(struct buffer *to, enum wire_kind kind, const char *sql,
                        const struct db_value *arguments);

/* Moves the first request or reply out of *bytes, unless some of it has yet to come. */
bool wire_take(struct span *bytes, struct span *message);

/*
 * Runs the statement in a request, whose kind has been read, on a database that this process has
 * open. The reply to a query is appended. Each row there is its count of columns, and then each
 * column both as an integer and as bytes, so that it reads just as it would from SQLite.
 */
void wire_run(struct db *db, enum wire_kind kind, struct unpacker *fields, struct buffer *reply);

/* The socket of this user's committer, which is in the box's folder. */
struct sockaddr_un committer_address(const struct db_folder *folder);

/* Whether the other end of a socket runs as this user. */
bool socket_is_own(int fd);

/*
 * The sockets never block, since a process that sleeps in recvmsg is woken for nothing whenever its
 * peer reads. This waits for POLLIN or POLLOUT, and fails with EAGAIN if that has not come in time.
 */
bool socket_await(int fd, short event, int patience);

/*
 * Sends all of *bytes, and removes from it what has been sent. If *file is open, that descriptor is
 * sent along and then closed.
 */
bool socket_send(int fd, struct span *bytes, int *file, int patience);

/* Appends what has come, as file_read_some does. *file gets any descriptor that came with it. */
ssize_t socket_receive(int fd, struct buffer *to, int *file);
