/*
 * The helper's one connection, which speaks version 3 of SFTP (draft-ietf-secsh-filexfer-02) and
 * two of OpenSSH's extensions. Requests are queued, and go together when a reply is awaited, so
 * that many files share each round trip.
 *
 * Once the connection is lost or the time is up, nothing more is sent and every reply is SFTP_LOST,
 * until the next sftp_begin. So a caller may go on to its end, and ask sftp_loss there.
 */
#pragma once

#include "base/memory.h"

enum sftp_type {
    SFTP_INIT = 1,
    SFTP_VERSION = 2,
    SFTP_OPEN = 3,
    SFTP_CLOSE = 4,
    SFTP_READ = 5,
    SFTP_WRITE = 6,
    SFTP_LSTAT = 7,
    SFTP_OPENDIR = 11,
    SFTP_READDIR = 12,
    SFTP_REMOVE = 13,
    SFTP_MKDIR = 14,
    SFTP_STAT = 17,
    SFTP_RENAME = 18,
    SFTP_STATUS = 101,
    SFTP_HANDLE = 102,
    SFTP_DATA = 103,
    SFTP_NAME = 104,
    SFTP_ATTRS = 105,
    SFTP_EXTENDED = 200,
};

enum sftp_code {
    SFTP_OK = 0,
    SFTP_EOF = 1,
    SFTP_NO_SUCH_FILE = 2,
    SFTP_DENIED = 3,
    SFTP_FAILURE = 4,
    SFTP_LOST = 7,
    SFTP_UNSUPPORTED = 8,
};

enum { SFTP_READS = 1, SFTP_WRITES = 2, SFTP_CREATES = 8, SFTP_TRUNCATES = 16, SFTP_IS_NEW = 32 };

enum {
    SFTP_BLOCK = 32768,     /* every server takes reads and writes of this size */
    SFTP_MOST_UNREAD = 256, /* a reply must be awaited before this many more requests are made */
};

#define SFTP_FSYNC "fsync@openssh.com"
#define SFTP_POSIX_RENAME "posix-rename@openssh.com"

struct sftp_reply {
    enum sftp_code code;
    struct span fields; /* they last until SFTP_MOST_UNREAD more requests have been made */
    const char *cause;  /* in the arena, unless the code is SFTP_OK */
};

/*
 * Begins some work, and connects if need be. The time-out is for all of that work, or with `renews`
 * for each reply.
 */
void sftp_begin(const char *origin, int64_t timeout, bool renews, struct arena *arena);
void sftp_disconnect(void);

/* Why the connection was lost, or NULL. */
const char *sftp_loss(void);
bool sftp_offers(const char *extension);

/*
 * Queues a request, and gives its id. `fields` has a letter for each argument: t for a text, s for
 * a span, u for an unsigned, and q for an int64_t.
 */
uint32_t sftp_send(enum sftp_type type, const char *fields, ...);

/* A reply that is neither of the `expected` type nor a refusal counts as a lost connection. */
struct sftp_reply sftp_await(uint32_t id, enum sftp_type expected);

/* These read a reply's fields. Reading past their end counts as a lost connection. */
uint64_t sftp_take_number(struct span *fields, size_t size);
struct span sftp_take_span(struct span *fields);

static inline bool sftp_is_forbidden(struct sftp_reply reply)
{
    return reply.code == SFTP_DENIED || reply.code == SFTP_UNSUPPORTED;
}
