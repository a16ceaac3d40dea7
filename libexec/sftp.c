/* The helper for sftp://. client/remote.h lists what it is asked. */
#include "common/serve.h"
#include "common/sftp_files.h"
#include "common/ssh.h"

#include <stdlib.h>

enum { MOST_READS = 64 }; /* how many reads may await their replies */

static void end_as_replied(struct sftp_work *work, struct sftp_job *job, struct sftp_reply reply)
{
    if (reply.code == SFTP_OK || reply.code == SFTP_EOF)
        sftp_end_job(job, REMOTE_DONE, NULL);
    else if (reply.code == SFTP_NO_SUCH_FILE)
        sftp_end_missing(work, job);
    else
        sftp_end_job(job, REMOTE_REFUSED, reply.cause);
}

static void deliver(struct sftp_work *work)
{
    sftp_move(work);
    sftp_sync_folders(work, true, REMOTE_UNAVAILABLE);
}

static void sync_folders(struct sftp_work *work)
{
    sftp_sync_folders(work, false, REMOTE_UNAVAILABLE);
}

/* Not every server says plainly that a file is missing. */
static void remove_files(struct sftp_work *work)
{
    for (struct sftp_job *job = work->jobs; job < work->jobs + work->count; job++) {
        struct sftp_reply reply = sftp_await(sftp_send(SFTP_REMOVE, "t", job->path), SFTP_STATUS);
        struct sftp_entry entry = {.state = ENTRY_UNKNOWN};
        if (reply.code != SFTP_OK && reply.code != SFTP_NO_SUCH_FILE)
            sftp_look(work, job, 1, false, &entry);
        if (entry.state == ENTRY_ABSENT)
            reply.code = SFTP_NO_SUCH_FILE;
        end_as_replied(work, job, reply);
    }
}

static void make_folder(struct sftp_work *work)
{
    struct sftp_job *job = work->jobs;
    struct sftp_reply reply = sftp_await(sftp_send(SFTP_MKDIR, "tu", job->path, 0U), SFTP_STATUS);
    struct sftp_entry entry;

    sftp_look(work, job, 1, false, &entry);
    if (reply.code != SFTP_OK && entry.kind != 'd')
        sftp_end_job(job, REMOTE_REFUSED, reply.cause);
}

/*
 * A read may give less than was asked for. The reads that were sent after it then have the wrong
 * offsets, and are of no use.
 */
static struct sftp_reply copy_out(struct span handle)
{
    int64_t offset = 0, ahead = 0, block = SFTP_BLOCK;
    uint32_t last = 0, outstanding = 0, window = 1;
    struct sftp_reply reply;

    do {
        for (; outstanding < window; outstanding++, ahead += block)
            last = sftp_send(SFTP_READ, "squ", handle, ahead, (unsigned)block);
        reply = sftp_await(last - --outstanding, SFTP_DATA);
        struct span bytes = reply.code == SFTP_OK ? sftp_take_span(&reply.fields) : SPAN("");
        if (bytes.size > 0)
            serve_send(PACKET_DATA, bytes, SPAN(""));
        else if (reply.code == SFTP_OK)
            reply = (struct sftp_reply){SFTP_FAILURE,
                                        .cause = "the server answered a read with no data"};
        offset += (int64_t)bytes.size;
        window = MIN(window + 1, MOST_READS);
        if ((int64_t)bytes.size != block) {
            while (outstanding > 0)
                sftp_await(last - --outstanding, SFTP_DATA);
            ahead = offset;
            block = MIN((int64_t)bytes.size, block);
            window = 1;
        }
    } while (reply.code == SFTP_OK);
    return reply;
}

static void get(struct sftp_work *work)
{
    struct sftp_job *job = work->jobs;
    struct sftp_reply reply =
        sftp_await(sftp_send(SFTP_OPEN, "tuu", job->path, SFTP_READS, 0U), SFTP_HANDLE);

    serve_send(PACKET_ITEM, span_of(job->path), SPAN(""));
    if (reply.code == SFTP_OK) {
        struct span handle = arena_copy(work->arena, sftp_take_span(&reply.fields));
        reply = copy_out(handle);
        sftp_await(sftp_send(SFTP_CLOSE, "s", handle), SFTP_STATUS);
    }
    end_as_replied(work, job, reply);
}

static void list(struct sftp_work *work)
{
    struct sftp_job *job = work->jobs;
    struct buffer entries = {0};
    struct sftp_reply reply = sftp_list(job->path, &entries, work->arena);

    job->text = arena_keep(&entries, work->arena);
    if (reply.code != SFTP_EOF)
        sftp_end_job(job, reply.code == SFTP_DENIED ? REMOTE_REFUSED : REMOTE_UNAVAILABLE,
                     reply.cause);
}

static void stamp(struct sftp_work *work)
{
    struct sftp_job *job = work->jobs;
    struct buffer numbers = {0};
    struct sftp_entry entry;

    sftp_look(work, job, 1, false, &entry);
    pack_number(&numbers, MAX(entry.modified, 0));
    pack_number(&numbers, MAX(entry.size, 0));
    job->text = arena_keep(&numbers, work->arena);
    if (entry.state == ENTRY_ABSENT)
        sftp_end_missing(work, job);
    else if (entry.state == ENTRY_UNKNOWN)
        sftp_end_job(job, REMOTE_REFUSED, entry.cause);
}

/* A server takes a relative path as starting in the user's home. */
static const char *path_of(const char *directory, const char *name, struct arena *arena)
{
    struct span path = span_of(*name == '/' ? name : arena_printf(arena, "%s%s", directory, name));

    span_take(&path, SPAN("/~/"));
    return path.size > 0 ? path.data : ".";
}

static void read_job(struct served_call *call, const char *directory, struct sftp_work *work)
{
    struct sftp_job *job = &work->jobs[work->count++];

    job->path = path_of(directory, serve_text(call, work->arena), work->arena);
    const char *new_name = serve_text(call, work->arena);
    job->new_path = path_of(directory, new_name, work->arena);
    job->new_name =
        job->new_path + strlen(job->new_path) - MIN(strlen(new_name), strlen(job->new_path));
    job->overwrite = unpack_number(&call->arguments);
    job->bytes = unpack_span(&call->arguments);
    job->size = (int64_t)job->bytes.size + work->unread;
}

static struct outcome perform(struct served_call *call, struct sftp_work *work)
{
    static void (*const actions[])(struct sftp_work *) = {[REMOTE_PUT] = sftp_put,
                                                          [REMOTE_PUT_IN_PLACE] = sftp_put_in_place,
                                                          [REMOTE_DELIVER] = deliver,
                                                          [REMOTE_MOVE] = sftp_move,
                                                          [REMOTE_REMOVE] = remove_files,
                                                          [REMOTE_SYNC] = sync_folders,
                                                          [REMOTE_MAKE_FOLDER] = make_folder,
                                                          [REMOTE_GET] = get,
                                                          [REMOTE_LIST] = list,
                                                          [REMOTE_STAMP] = stamp};
    size_t action = unpack_upto(&call->arguments, COUNT_OF(actions) - 1);
    int64_t timeout = unpack_number(&call->arguments);
    const char *origin = serve_text(call, work->arena), *directory = serve_text(call, work->arena);
    struct buffer results = {0};

    work->directory = path_of(directory, "", work->arena);
    do
        read_job(call, directory, work);
    while (call->arguments.rest.size > 0 && work->count < REMOTE_MOST_REQUESTS);
    sftp_begin(origin, timeout, work->count > 1, work->arena);
    actions[action](work);
    if (sftp_loss())
        return (struct outcome){work->exposed ? OUTCOME_UNKNOWN : OUTCOME_LATER,
                                .reason = span_of(sftp_loss())};
    for (size_t i = 0; i < work->count; i++) {
        pack_number(&results, work->jobs[i].result);
        pack_span(&results, work->jobs[i].text);
    }
    return (struct outcome){OUTCOME_OK, .output = body_of(arena_keep(&results, work->arena))};
}

int main(int argc, char **argv)
{
    struct arena arena = {0};

    ssh_answer_prompt(argc, argv);
    for (struct served_call call; serve_next(&call, &arena); arena_reset(&arena)) {
        struct sftp_work work = {.unread = unpack_number(&call.arguments), .arena = &arena};
        struct outcome outcome = perform(&call, &work);
        /*
         * The rest of the attachment is read first, since the tool may release it once it has the
         * reply.
         */
        while (work.unread > 0)
            work.unread -= (int64_t)serve_read(SIZE_MAX).size;
        serve_reply(call.key, &outcome);
        serve_flush();
    }
    sftp_disconnect();
    arena_release(&arena);
    return EXIT_SUCCESS;
}
