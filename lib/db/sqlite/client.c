/* The driver of a committer's client. committer.h describes it. */
#include "db/sqlite/committer.h"

#include "base/clock.h"
#include "base/file.h"
#include "db/sqlite/sqlite.h"
#include "db/sqlite/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PATIENCE = 1000, /* ms to wait for a silent committer, outside a transaction */
    /* A round trip costs ten times what a query does, so long work is better done alone. */
    MOST_ROUND_TRIPS = 200,
};

/* The rows of a query, which stay readable if the client leaves. */
struct fetched_rows {
    struct buffer bytes;
    struct unpacker unread;
    int64_t columns_left; /* in the current row */
};

/* A query that is asked along with the lock. */
struct foreseen_query {
    const char *sql; /* NULL once a write may have changed its answer */
    struct buffer request, reply;
};

struct committer_client {
    int socket;
    int proof; /* the WAL, open for writing, to prove that this client may write; -1 once sent */
    int round_trips;
    struct commit_receipt receipt;

    /* These hold the whole of the transaction that is open, so that it can be run again. */
    struct buffer requests, replies;
    size_t sent, taken; /* how many bytes of each */

    bool is_foreseeing;
    struct foreseen_query *foreseen;
    size_t foreseen_count;
};

static const struct db_driver driver;

static bool can_write(const struct db *db, const char *name)
{
    return faccessat(db->folder.fd, name, W_OK, AT_EACCESS) == 0;
}

/* On a busy machine, this process would be kept waiting by a committer that is nicer than it is. */
static bool is_nicer(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           getpriority(PRIO_PROCESS, (id_t)peer.pid) > getpriority(PRIO_PROCESS, 0);
}

bool client_connect(struct db *db)
{
    struct sockaddr_un address = committer_address(&db->folder);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), proof = -1;
    SCOPED_BUFFER greeting = {0};

    if (fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        knock_send(&db->folder);
    else if (fd >= 0 && socket_is_own(fd) && !is_nicer(fd) && can_write(db, "journal.db") &&
             can_write(db, "lock"))
        proof = openat(db->folder.fd, "journal.db-wal", O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (proof < 0) {
        file_close(&fd);
        return false;
    }
    db->driver = &driver;
    db->client = memory_new(sizeof *db->client);
    *db->client = (struct committer_client){.socket = fd, .proof = proof};
    pack_number(&greeting, WIRE_PROTOCOL);
    pack_number(&greeting, db->format);
    wire_add(&db->client->requests, WIRE_GREETING, buffer_span(&greeting));
    return true;
}

static void forget_foreseen(struct committer_client *client)
{
    for (size_t i = 0; i < client->foreseen_count; i++) {
        buffer_release(&client->foreseen[i].request);
        buffer_release(&client->foreseen[i].reply);
    }
    free(client->foreseen);
    client->foreseen = NULL;
    client->foreseen_count = 0;
}

void client_foresee(struct db *db, void (*reads)(void *context), void *context)
{
    db->client->is_foreseeing = true;
    reads(context);
    db->client->is_foreseeing = false;
}

/*
 * Drops the foreseen answers that a write to a table may change. With no table, it drops them all.
 */
static void note_write(struct committer_client *client, const char *table)
{
    for (size_t i = 0; i < client->foreseen_count; i++)
        if (client->foreseen[i].sql && (!table || strstr(client->foreseen[i].sql, table)))
            client->foreseen[i].sql = NULL;
}

static bool recall(const struct committer_client *client, struct span request, struct span *reply)
{
    for (size_t i = 0; i < client->foreseen_count; i++) {
        const struct foreseen_query *query = &client->foreseen[i];
        if (query->sql && span_equal(buffer_span(&query->request), request)) {
            *reply = buffer_span(&query->reply);
            return true;
        }
    }
    return false;
}

static void release(struct committer_client *client)
{
    forget_foreseen(client);
    file_close(&client->socket);
    file_close(&client->proof);
    buffer_release(&client->requests);
    buffer_release(&client->replies);
    free(client);
}

/* Leaves the committer and opens the journal. The caller releases the client that this gives. */
static struct committer_client *take_over(struct db *db)
{
    struct committer_client *client = db->client;

    /*
     * Close the socket first: the committer may hold the write lock while it waits for this client.
     */
    file_close(&client->socket);
    db->client = NULL;
    db->locked = false;
    sqlite_take_over(db);
    return client;
}

/*
 * Outside a transaction, a client gives up after PATIENCE. Inside one it waits as for the write
 * lock, since the committer holds that lock and leaving would gain nothing.
 */
static bool keep_waiting(struct db *db, struct stall *stall)
{
    if (errno != EAGAIN)
        return false;
    return db->locked ? sqlite_keep_waiting(db, stall)
                      : stall_continue(stall) && stall_length(stall) < PATIENCE;
}

/* Sends what is unsent, and waits for the next reply, which is valid until another is taken. */
static bool ask(struct db *db, struct span *reply)
{
    struct committer_client *client = db->client;
    struct span unsent = span_after(buffer_span(&client->requests), client->sent);
    struct stall stall = {0};

    client->sent = client->requests.size;
    client->round_trips += unsent.size > 0;
    while (!socket_send(client->socket, &unsent, &client->proof, STALL_TICK))
        if (!keep_waiting(db, &stall))
            return false;
    for (ssize_t count = 1; count > 0 || (count < 0 && keep_waiting(db, &stall));) {
        struct span rest = span_after(buffer_span(&client->replies), client->taken);
        if (wire_take(&rest, reply)) {
            client->taken = client->replies.size - rest.size;
            return true;
        }
        count = socket_await(client->socket, POLLIN, STALL_TICK)
                    ? socket_receive(client->socket, &client->replies, NULL)
                    : -1;
    }
    client->replies.size = client->taken;
    return false;
}

static void forget_requests(struct committer_client *client)
{
    client->requests.size = client->replies.size = client->sent = client->taken = 0;
}

/*
 * Runs again, in this process's own transaction, the statements that it had sent to the committer.
 */
static void repeat(struct db *db, const struct committer_client *client)
{
    struct span requests = buffer_span(&client->requests), request;
    SCOPED_BUFFER replies = {0};
    struct error error;

    /*
     * Stop once a query gives other rows than before, since the later writes relied on the old
     * rows.
     */
    while (span_starts(buffer_span(&client->replies), buffer_span(&replies)) &&
           wire_take(&requests, &request)) {
        struct unpacker fields = {.rest = request};
        enum wire_kind kind = (enum wire_kind)unpack_number(&fields);
        if (kind != WIRE_COMMIT && kind != WIRE_ROLLBACK)
            wire_run(db, kind, &fields, &replies);
    }
    if (span_equal(buffer_span(&replies), buffer_span(&client->replies)))
        return;
    error_fill(&error, STATUS_LATER,
               "box %s: the process that was committing for this one has ended, and this commit "
               "was not made; try again",
               db->name);
    db_fail(db, &error);
}

void client_leave(struct db *db)
{
    bool in_transaction = db->locked;
    struct committer_client *client = take_over(db);

    if (in_transaction) {
        db_begin(db);
        repeat(db, client);
    }
    release(client);
}

static bool ask_to_begin(struct db *db)
{
    struct committer_client *client = db->client;
    struct span reply;

    wire_add(&client->requests, WIRE_BEGIN, (struct span){0});
    size_t begin_size = client->requests.size;
    for (size_t i = 0; i < client->foreseen_count; i++)
        buffer_add(&client->requests, buffer_span(&client->foreseen[i].request));
    if (!ask(db, &reply))
        return false;
    struct unpacker fields = {.rest = reply};
    client->receipt.series = unpack_number(&fields);
    client->receipt.number = unpack_number(&fields);
    buffer_drop(&client->requests, begin_size);
    buffer_drop(&client->replies, client->taken);
    client->sent = client->requests.size;
    client->taken = 0;
    for (size_t i = 0; i < client->foreseen_count; i++) {
        if (!ask(db, &reply))
            return false;
        buffer_add(&client->foreseen[i].reply, reply);
    }
    /*
     * If this process was stopped meanwhile, the committer has given up on it and closed the
     * socket.
     */
    return recv(client->socket, &(char){0}, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

static void client_begin(struct db *db)
{
    if (db->failed)
        return;
    db->locked = db->client->round_trips < MOST_ROUND_TRIPS && ask_to_begin(db);
    if (db->locked)
        return;
    client_leave(db);
    db_begin(db);
}

/* Looks for the receipt. This process holds the write lock, so the committer can commit no more. */
static bool was_committed(struct db *db, struct commit_receipt receipt)
{
    struct error error;

    if (db_only(db_query(db, "SELECT number FROM receipt WHERE series = ?1",
                         INTEGER(receipt.series))) >= receipt.number)
        return true;
    if (clock_host() >= (receipt.series >> RECEIPT_RANDOM_BITS) + RECEIPT_LIFE) {
        error_fill(&error, STATUS_LATER, "box %s: this process has stood still for too long",
                   db->name);
        db_fail(db, &error);
    }
    return false;
}

static void end_transaction(struct db *db, enum wire_kind kind)
{
    struct span reply;

    if (!db->locked)
        return;
    wire_add(&db->client->requests, kind, (struct span){0});
    if (ask(db, &reply)) {
        forget_requests(db->client);
        forget_foreseen(db->client);
        db->locked = false;
        return;
    }
    struct committer_client *client = take_over(db);
    db_begin(db);
    bool is_done = was_committed(db, client->receipt);
    if (db->failed && kind == WIRE_COMMIT)
        error_add_context(&db->failure, "cannot tell whether the last commit was made");
    if (!is_done)
        repeat(db, client);
    release(client);
    if (kind == WIRE_COMMIT)
        db->driver->commit(db);
    else
        db_rollback(db);
}

static void client_commit(struct db *db)
{
    end_transaction(db, db->failed ? WIRE_ROLLBACK : WIRE_COMMIT);
}

static void client_rollback(struct db *db)
{
    end_transaction(db, WIRE_ROLLBACK);
}

static void client_write(struct db_rows *rows, const struct db_write *write,
                         const struct db_value *arguments)
{
    note_write(rows->db->client, write->table);
    wire_add_statement(&rows->db->client->requests, write->fenced ? WIRE_FENCED_WRITE : WIRE_WRITE,
                       rows->sql, arguments);
}

/* Reads the current row's next column. */
static struct db_value read_column(struct fetched_rows *rows)
{
    struct db_value column = {0};

    if (rows->columns_left > 0) {
        column.integer = unpack_number(&rows->unread);
        column.span = unpack_span(&rows->unread);
        rows->columns_left--;
    }
    return column;
}

static struct db_rows *client_next(struct db_rows *rows)
{
    struct fetched_rows *fetched = rows->fetched;

    while (fetched->columns_left > 0)
        read_column(fetched);
    fetched->columns_left = unpack_number(&fetched->unread);
    return fetched->columns_left > 0 ? rows : NULL;
}

/* False if the committer gives no answer. */
static bool fetch(struct db *db, struct span request, struct span *reply)
{
    struct committer_client *client = db->client;

    if (db->locked && recall(client, request, reply))
        return true;
    buffer_add(&client->requests, request);
    if ((db->locked || client->round_trips < MOST_ROUND_TRIPS) && ask(db, reply))
        return true;
    client->requests.size -= request.size;
    return false;
}

static struct db_rows *client_query(struct db_rows *rows, const struct db_value *arguments)
{
    struct db *db = rows->db;
    struct committer_client *client = db->client;
    SCOPED_BUFFER request = {0};
    struct span reply;

    wire_add_statement(&request, WIRE_QUERY, rows->sql, arguments);
    if (client->is_foreseeing) {
        *APPEND(client->foreseen, client->foreseen_count) =
            (struct foreseen_query){rows->sql, .request = request};
        request = (struct buffer){0};
        return NULL;
    }
    if (!span_starts(span_of(rows->sql), SPAN("SELECT")))
        note_write(client, NULL);
    if (!fetch(db, buffer_span(&request), &reply)) {
        client_leave(db);
        return db_query_with(db, rows->sql, arguments);
    }
    if (!rows->fetched)
        rows->fetched = memory_new(sizeof *rows->fetched);
    rows->fetched->bytes.size = 0;
    buffer_add(&rows->fetched->bytes, reply);
    rows->fetched->unread = (struct unpacker){.rest = buffer_span(&rows->fetched->bytes)};
    rows->fetched->columns_left = 0;
    if (!db->locked)
        forget_requests(client);
    return client_next(rows);
}

static void client_done(struct db_rows *rows)
{
    (void)rows;
}

static int64_t client_integer(struct db_rows *rows)
{
    return read_column(rows->fetched).integer;
}

static struct span client_span(struct db_rows *rows)
{
    struct span span = read_column(rows->fetched).span;

    return span.size > 0 ? span : (struct span){0};
}

void client_release_rows(struct db_rows *rows)
{
    if (rows->fetched)
        buffer_release(&rows->fetched->bytes);
    free(rows->fetched);
}

static void client_close(struct db *db)
{
    for (size_t i = 0; i < DB_MOST_STATEMENTS; i++)
        client_release_rows(&db->cache[i]);
    release(db->client);
}

/* The other operations are missing here, since db.c calls client_leave before any of them. */
static const struct db_driver driver = {.close = client_close,
                                        .begin = client_begin,
                                        .commit = client_commit,
                                        .rollback = client_rollback,
                                        .check_trust = sqlite_check_trust,
                                        .write = client_write,
                                        .query = client_query,
                                        .next = client_next,
                                        .done = client_done,
                                        .integer = client_integer,
                                        .span = client_span};
