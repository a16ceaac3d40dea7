/*
 * The committer's loop. committer.h describes it.
 *
 * A group is one SQLite transaction, in which each client's transaction is a savepoint. Queries
 * from outside a transaction go to a second connection, so they see only what is durable.
 */
#include "db/sqlite/committer.h"

#include "base/clock.h"
#include "base/events.h"
#include "base/file.h"
#include "base/random.h"
#include "db/sqlite/sqlite.h"
#include "db/sqlite/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* The times in this file are microseconds, since a sync may take less than a millisecond. */
enum {
    SHORTEST_GROUP = 1000,    /* for how long a group takes in transactions that are waiting */
    SHORT_PATIENCE = 2000000, /* for a client that reads nothing, or holds up others' commits */
    TIME_TO_BEGIN = 250000,
    IDLE_LIFE = 10000000,
    BUSY_LIFE = 25000,  /* once its keeper has ended: its life after it last served several */
    LAST_LIFE = 250000, /* once its keeper has ended: its longest life */
    MOST_CLIENTS = 512,
};

enum client_state {
    CLIENT_NEW, /* it has yet to show that it may write the box */
    CLIENT_IDLE,
    CLIENT_WAITING, /* to begin */
    CLIENT_WRITING,
    CLIENT_ENDED, /* it waits for the group's commit */
};

struct served_client {
    int socket; /* -1 once it has gone */
    int proof;
    enum client_state state;
    int64_t since;  /* when it last spoke, or was told to begin */
    bool has_begun; /* it has spoken since then */
    struct buffer unread;
};

struct committer {
    struct db *writer, *reader;
    struct stat journal, wal; /* the files that they have open */
    int listener, lifeline;
    struct served_client *clients;
    size_t count;
    struct pollfd *polled;
    struct buffer reply;

    struct commit_receipt receipt; /* of the last transaction that has ended */
    bool is_writing;               /* a client is in its transaction */
    bool has_changes;              /* the group has a transaction that was committed */
    int64_t changes;               /* as SQLite had counted them when that client began */
    int64_t opened;                /* when the first of the group's transactions ended, or 0 */
    int64_t synced, sync_time;

    int64_t heard;      /* when any client last spoke */
    int64_t busy_until; /* it is worth going on till then, even with no keeper */
    int64_t last_moment;
    bool is_ending; /* no more transactions begin */
};

static int64_t microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void undo_transaction(struct db *db)
{
    /* One statement's failure need not fail the group. If the group has failed, these fail too. */
    db->failed = false;
    db_run(db, "ROLLBACK TO client", NO_ARGUMENTS);
    db_run(db, "RELEASE client", NO_ARGUMENTS);
}

/*
 * Disconnects a client. If it was in a transaction, it may yet look for its receipt, and would take
 * a later transaction's receipt for its own. So no later transaction begins, and the committer
 * ends.
 */
static void drop(struct committer *committer, struct served_client *client)
{
    if (client->state == CLIENT_WRITING) {
        undo_transaction(committer->writer);
        committer->is_writing = false;
        committer->is_ending = true;
    }
    client->state = CLIENT_IDLE;
    file_close(&client->socket);
}

static void send_reply(struct committer *committer, struct served_client *client)
{
    struct span reply = buffer_span(&committer->reply);

    if (!socket_send(client->socket, &reply, &(int){-1}, SHORT_PATIENCE / 1000))
        drop(committer, client);
    committer->reply.size = 0;
}

static bool has_name(const struct committer *committer, const struct stat *file, const char *name)
{
    struct stat named;

    return fstatat(committer->writer->folder.fd, name, &named, 0) == 0 &&
           file_is_same(file, &named);
}

/*
 * Whether the client sent a descriptor of the WAL that is open for writing. The socket's own
 * permissions are not enough, since a socket can be reached through a read-only mount.
 */
static bool may_write(const struct committer *committer, int proof)
{
    struct stat file;

    return proof >= 0 && (fcntl(proof, F_GETFL) & O_ACCMODE) == O_RDWR &&
           fstat(proof, &file) == 0 && file_is_same(&file, &committer->wal);
}

static bool greet(struct committer *committer, struct served_client *client,
                  struct unpacker *fields)
{
    /*
     * If the box's files have been replaced, this process would commit to the old ones, and those
     * commits would be lost. So it ends.
     */
    committer->is_ending |= !has_name(committer, &committer->journal, "journal.db") ||
                            !has_name(committer, &committer->wal, "journal.db-wal");
    bool is_welcome = !committer->is_ending && unpack_number(fields) == WIRE_PROTOCOL &&
                      unpack_number(fields) == committer->writer->format &&
                      may_write(committer, client->proof);

    file_close(&client->proof);
    client->state = is_welcome ? CLIENT_IDLE : CLIENT_NEW;
    return is_welcome;
}

static bool end_transaction(struct committer *committer, struct served_client *client, bool keeps)
{
    struct db *db = committer->writer;

    if (keeps)
        db_run(db, "RELEASE client", NO_ARGUMENTS);
    else
        undo_transaction(db);
    if (db->failed)
        return false;
    committer->has_changes |=
        keeps && lite.total_changes64(db->sqlite.connection) != committer->changes;
    committer->receipt.number++;
    committer->is_writing = false;
    committer->opened = committer->opened ? committer->opened : committer->heard;
    client->state = CLIENT_ENDED;
    return true;
}

static bool obey(struct committer *committer, struct served_client *client, struct span request)
{
    struct unpacker fields = {.rest = request};
    enum wire_kind kind = (enum wire_kind)unpack_upto(&fields, WIRE_KINDS - 1);
    bool is_writing = client->state == CLIENT_WRITING;
    struct db *db = is_writing ? committer->writer : committer->reader;

    if (client->state == CLIENT_NEW)
        return kind == WIRE_GREETING && greet(committer, client, &fields);
    if (client->state == CLIENT_IDLE && kind == WIRE_BEGIN) {
        client->state = CLIENT_WAITING;
        return true;
    }
    if (is_writing && (kind == WIRE_COMMIT || kind == WIRE_ROLLBACK))
        return end_transaction(committer, client, kind == WIRE_COMMIT);
    if (!(is_writing && (kind == WIRE_WRITE || kind == WIRE_FENCED_WRITE)) &&
        !(kind == WIRE_QUERY && (is_writing || client->state == CLIENT_IDLE)))
        return false;
    wire_run(db, kind, &fields, &committer->reply);
    return !db->failed;
}

/*
 * Runs a client's requests. Those after a request to begin are left until the transaction has
 * begun.
 */
static void answer(struct committer *committer, struct served_client *client)
{
    struct span rest = buffer_span(&client->unread), request;

    while (client->state != CLIENT_WAITING && wire_take(&rest, &request)) {
        if (!obey(committer, client, request)) {
            committer->reply.size = 0;
            drop(committer, client);
            return;
        }
    }
    buffer_drop(&client->unread, client->unread.size - rest.size);
    send_reply(committer, client);
}

static void hear(struct committer *committer, struct served_client *client)
{
    if (socket_receive(client->socket, &client->unread, &client->proof) <= 0) {
        drop(committer, client);
        return;
    }
    client->since = committer->heard = microseconds();
    client->has_begun = true;
    answer(committer, client);
}

static void accept_client(struct committer *committer)
{
    int fd = accept4(committer->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    committer->is_ending |= fd < 0 && errno != EAGAIN && errno != ECONNABORTED;
    if (fd >= 0 && committer->count < MOST_CLIENTS && socket_is_own(fd))
        *APPEND(committer->clients, committer->count) =
            (struct served_client){.socket = fd, .proof = -1, .since = microseconds()};
    else
        file_close(&fd);
}

/* The client in a state that has been silent the longest, or NULL. */
static struct served_client *find_client(const struct committer *committer, enum client_state state)
{
    struct served_client *found = NULL;

    for (size_t i = 0; i < committer->count; i++)
        if (committer->clients[i].state == state &&
            (!found || committer->clients[i].since < found->since))
            found = &committer->clients[i];
    return found;
}

/* False if another process has the write lock, and has kept it for a while. */
static bool begin_group(struct committer *committer)
{
    struct db *db = committer->writer;

    if (!wal_await_lock(db))
        return false;
    db_begin(db);
    /*
     * A client may die while its commit is on the way. Marking the commit as in doubt now makes
     * whoever clears up after that client wait for this group, in db_settle.
     */
    if (!db->failed)
        wal_begin_commit(db);
    /* A series is renewed long before the box may forget it. */
    if (clock_host() - (committer->receipt.series >> RECEIPT_RANDOM_BITS) > HOUR) {
        int64_t random = random_id() % (1 << RECEIPT_RANDOM_BITS);
        committer->receipt =
            (struct commit_receipt){clock_host() << RECEIPT_RANDOM_BITS | random, 0};
        db_delete(db, "receipt", "series < ?1",
                  INTEGER((clock_host() - RECEIPT_LIFE) * (1 << RECEIPT_RANDOM_BITS)));
    }
    return !db->failed;
}

static void begin_transaction(struct committer *committer, struct served_client *client)
{
    struct db *db = committer->writer;
    SCOPED_BUFFER receipt = {0};

    if (!db->locked && !begin_group(committer))
        return;
    db_run(db, "SAVEPOINT client", NO_ARGUMENTS);
    if (db->failed)
        return;
    committer->changes = lite.total_changes64(db->sqlite.connection);
    committer->is_writing = true;
    client->state = CLIENT_WRITING;
    client->has_begun = false;
    client->since = microseconds();
    pack_number(&receipt, committer->receipt.series);
    pack_number(&receipt, committer->receipt.number + 1);
    pack_span(&committer->reply, buffer_span(&receipt));
    answer(committer, client);
}

static void commit_group(struct committer *committer)
{
    struct db *db = committer->writer;
    int64_t began = microseconds();

    /*
     * A group with no changes stores no receipt. A client that gets no answer just runs its reads
     * again.
     */
    if (committer->has_changes) {
        db_upsert(db, "receipt", "?1, ?2", 1, "(series) DO UPDATE SET number = ?2",
                  INTEGER(committer->receipt.series), INTEGER(committer->receipt.number));
        db->driver->commit(db);
        committer->synced = microseconds();
        committer->sync_time = committer->synced - began;
    } else {
        wal_call_off_commit(db);
        db_rollback(db);
    }
    committer->has_changes = false;
    committer->opened = 0;
    if (committer->count > 1)
        committer->busy_until = microseconds() + BUSY_LIFE;
    for (size_t i = 0; i < committer->count && !db->failed; i++) {
        if (committer->clients[i].state != CLIENT_ENDED)
            continue;
        committer->clients[i].state = CLIENT_IDLE;
        pack_span(&committer->reply, (struct span){0});
        send_reply(committer, &committer->clients[i]);
    }
}

/*
 * The time at which the group stops taking transactions and commits. No client gets an answer
 * during the sync. So it is worth waiting for clients that are about to begin a transaction, if the
 * wait is short compared with a sync.
 */
static int64_t closing_time(const struct committer *committer)
{
    int64_t latest = committer->opened + MAX(committer->sync_time, (int64_t)SHORTEST_GROUP);

    if (committer->is_ending)
        return 0;
    if (find_client(committer, CLIENT_WAITING))
        return committer->opened ? latest : NEVER;
    for (size_t i = 0; i < committer->count && committer->opened; i++)
        if (committer->clients[i].state != CLIENT_ENDED &&
            committer->clients[i].since >= committer->synced)
            return MIN(latest, committer->heard + committer->sync_time / 8);
    return 0;
}

static int64_t end_of_life(const struct committer *committer)
{
    if (signals_stop().number)
        return 0;
    return committer->lifeline >= 0 ? committer->heard + IDLE_LIFE
                                    : MIN(committer->busy_until, committer->last_moment);
}

/* For how long the client that is in its transaction may be silent. */
static int64_t patience_with(const struct committer *committer, const struct served_client *writer,
                             int64_t now)
{
    int unread = 0;

    /*
     * A client that was stopped while it waited to begin has read nothing yet. It loses nothing by
     * being dropped, so it is given less time.
     */
    if (!writer->has_begun && (now < writer->since + TIME_TO_BEGIN ||
                               (ioctl(writer->socket, SIOCOUTQ, &unread) == 0 && unread > 0)))
        return TIME_TO_BEGIN;
    if (committer->opened || committer->lifeline < 0 || signals_stop().number)
        return SHORT_PATIENCE;
    return committer->writer->timeout * 1000;
}

/* Does what is due, and gives the time at which more will be. */
static int64_t proceed(struct committer *committer)
{
    int64_t now = microseconds();

    if (committer->is_writing) {
        struct served_client *writer = find_client(committer, CLIENT_WRITING);
        int64_t until = writer->since + patience_with(committer, writer, now);
        if (now < until)
            return until;
        drop(committer, writer);
    }
    struct served_client *next = find_client(committer, CLIENT_WAITING);
    bool has_work = next || committer->writer->locked;
    committer->is_ending |= committer->reader->failed || signals_stop().number ||
                            now >= (has_work ? committer->last_moment : end_of_life(committer));
    if (committer->writer->locked && now >= closing_time(committer))
        commit_group(committer);
    else if (next && !committer->is_ending)
        begin_transaction(committer, next);
    else
        return committer->writer->locked ? closing_time(committer) : end_of_life(committer);
    return 0;
}

static void forget_gone_clients(struct committer *committer)
{
    for (size_t i = committer->count; i-- > 0;) {
        struct served_client *client = &committer->clients[i];
        if (client->socket >= 0)
            continue;
        file_close(&client->proof);
        buffer_release(&client->unread);
        *client = committer->clients[--committer->count];
    }
}

/* The last two of the descriptors that it polls are the listener and the lifeline. */
static void await(struct committer *committer, int64_t until)
{
    int64_t wait = MAX(until - microseconds(), 0);
    struct timespec timeout = {wait / 1000000, wait % 1000000 * 1000};

    forget_gone_clients(committer);
    size_t count = committer->count;
    struct pollfd *polled = memory_resize(committer->polled, (count + 2) * sizeof *polled);
    committer->polled = polled;
    for (size_t i = 0; i < count; i++)
        polled[i] = (struct pollfd){committer->clients[i].socket, POLLIN, 0};
    polled[count] = (struct pollfd){committer->listener, POLLIN, 0};
    polled[count + 1] = (struct pollfd){committer->lifeline, POLLIN, 0};
    if (ppoll(polled, count + 2, &timeout, NULL) <= 0)
        return;
    for (size_t i = 0; i < count && !committer->writer->failed; i++)
        if (polled[i].revents)
            hear(committer, &committer->clients[i]);
    if (polled[count].revents)
        accept_client(committer);
    if (polled[count + 1].revents) {
        committer->lifeline = -1;
        committer->last_moment = microseconds() + LAST_LIFE;
    }
}

/* A socket that a killed committer has left is replaced. */
static int open_listener(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    mode_t mask = umask(S_IRWXG | S_IRWXO);

    unlink(address->sun_path);
    if (fd >= 0 && (bind(fd, (const struct sockaddr *)address, sizeof *address) != 0 ||
                    listen(fd, MOST_CLIENTS) != 0))
        file_close(&fd);
    umask(mask);
    return fd;
}

void committer_serve(struct db *writer, struct db *reader, int lifeline)
{
    struct sockaddr_un address = committer_address(&writer->folder);
    struct committer committer = {writer,
                                  reader,
                                  .listener = -1,
                                  .lifeline = lifeline,
                                  .heard = microseconds(),
                                  .last_moment = NEVER};

    if (fstatat(writer->folder.fd, "journal.db", &committer.journal, 0) != 0 ||
        fstatat(writer->folder.fd, "journal.db-wal", &committer.wal, 0) != 0)
        return;
    committer.listener = open_listener(&address);
    /*
     * If the keeper has ended already, it started this committer for other tools, which have yet to
     * connect. Give them time.
     */
    if (poll(&(struct pollfd){lifeline, POLLIN, 0}, 1, 0) > 0)
        committer.busy_until = microseconds() + BUSY_LIFE;
    /*
     * A client's statements run with this process's view of the files, so none may attach a file.
     */
    lite.limit(writer->sqlite.connection, SQLITE_LIMIT_ATTACHED, 0);
    lite.limit(reader->sqlite.connection, SQLITE_LIMIT_ATTACHED, 0);
    sqlite_execute(reader, "PRAGMA query_only = ON");
    while (committer.listener >= 0 && !writer->failed) {
        int64_t until = proceed(&committer);
        if (committer.is_ending && !writer->locked)
            break;
        if (until > 0 || !writer->locked)
            await(&committer, until);
    }
    /*
     * The socket is removed through the folder's descriptor, since its path may by now lead to
     * another box.
     */
    unlinkat(writer->folder.fd, strrchr(address.sun_path, '/') - strlen("run"), 0);
    file_close(&committer.listener);
    db_rollback(writer);
    for (size_t i = 0; i < committer.count; i++)
        file_close(&committer.clients[i].socket);
    forget_gone_clients(&committer);
    free(committer.clients);
    free(committer.polled);
    buffer_release(&committer.reply);
}
