/*
 * Deliveries to an SFTP server, in the two attempts that draft.h describes; or with --in-place in
 * one, which is never repeated if it may have happened.
 */
#include "base/file.h"
#include "client/remote.h"
#include "journal/owner.h"
#include "sink/draft.h"

struct sftp_target {
    struct filename filename;
    bool in_place;
};

static const struct option_row sftp_options[] = {
    {"in-place", 0, OPTION_FLAG, offsetof(struct sftp_target, in_place), NULL,
     "upload by SFTP under the file's own name, with no draft", SETTING_IN_PLACE},
    {0},
};

/*
 * An SFTP draft's directory is a URL, which has no identity. So the draft's `identity` field holds
 * the id of the owner that wrote the draft, until a rename has been tried. After that it holds one
 * of these values.
 */
enum {
    MAY_BE_RENAMED = 0,
    ABANDONED = -1, /* the server will not rename it, so it is to be removed */
};

/* A batch goes in as few calls as it can, one after another. */
struct upload {
    struct batch *batch;
    struct call call;
    size_t count; /* of the requests in that call */
    struct item *items[REMOTE_MOST_REQUESTS];
    struct file_draft drafts[REMOTE_MOST_REQUESTS];
    struct remote_request requests[REMOTE_MOST_REQUESTS];
    struct body body; /* the attachment */
    int file;         /* the file that holds `body`, or -1 */
};

static const struct sink_type in_place_sink;

static bool open_sftp(struct sink *sink, struct arena *arena, struct error *error)
{
    struct sftp_target *target = sink->compiled;
    struct filename *filename = &target->filename;
    const char *url = arena_printf(arena, "%s%s", sink->type->scheme, sink->target);
    const char *path = remote_check(url, error);

    if (!path || !filename_compile(path, filename, arena, error))
        return false;
    filename->directory =
        arena_printf(arena, "%.*s%s", (int)(path - url), url, filename->directory);
    if (target->in_place) {
        sink->type = &in_place_sink;
        sink->batch = in_place_sink.batch;
    }
    return true;
}

static struct outcome *record(struct batch *batch, struct file_draft draft, int64_t identity)
{
    draft.identity = identity;
    return draft_outcome(batch, &draft);
}

static struct outcome *explain(struct batch *batch, enum outcome_kind kind,
                               const struct file_draft *draft, struct span why)
{
    struct outcome *outcome =
        batch_outcome(batch, kind, "%s%s: %.*s", draft->directory, draft->path, SPAN_ARGS(why));

    outcome->once = kind == OUTCOME_UNKNOWN;
    return outcome;
}

/*
 * Keeps an item's recorded draft, if it has one, in the outcome of a failed attempt. The draft
 * stays recorded until it is delivered, and the next attempt finds out whether the rename happened.
 */
static struct outcome *keeping(struct upload *upload, size_t index, struct outcome *outcome)
{
    const struct file_draft *draft = &upload->drafts[index];

    if (upload->items[index]->draft.size > 0)
        outcome->draft = record(upload->batch, *draft, MIN(draft->identity, MAY_BE_RENAMED))->draft;
    return outcome;
}

static struct outcome *outcome_of(struct upload *upload, size_t index, enum remote_result result,
                                  struct span why)
{
    struct batch *batch = upload->batch;
    const struct file_draft *draft = &upload->drafts[index];
    enum remote_action action = upload->requests->action;
    int64_t owner = owner_id(batch->supervisor->journal);

    if (action == REMOTE_REMOVE && result != REMOTE_UNAVAILABLE)
        return explain(batch, result == REMOTE_MISSING ? OUTCOME_UNKNOWN : OUTCOME_FAILED, draft,
                       SPAN("the server will not rename its hidden draft; if it forbids that, "
                            "give --in-place"));
    switch (result) {
    case REMOTE_MISSING:
        if (draft->identity == owner && !upload->call.repeated)
            return explain(batch, OUTCOME_UNKNOWN, draft, SPAN(REMOTE_DRAFT_TAKEN));
        break;
    case REMOTE_DONE:
        if (action == REMOTE_PUT)
            return record(batch, *draft, owner);
        break;
    case REMOTE_EXISTS:
        return keeping(upload, index, draft_name_is_taken(batch, draft));
    case REMOTE_REFUSED:
        return keeping(upload, index, explain(batch, OUTCOME_FAILED, draft, why));
    case REMOTE_UNAVAILABLE:
        return keeping(upload, index, explain(batch, OUTCOME_LATER, draft, why));
    case REMOTE_NO_RENAME:
        /*
         * Record that the draft is abandoned, and remove it only in the next attempt. Until the box
         * has that record, the draft's absence would mean that it was delivered.
         */
        return record(batch, *draft, ABANDONED);
    case REMOTE_DOUBT:
        return explain(batch, OUTCOME_UNKNOWN, draft, why);
    }
    return batch_outcome(batch, OUTCOME_OK, "%s%s", draft->directory, draft->path);
}

/* The outcome of a request whose whole call has failed. */
static struct outcome *share_failure(struct upload *upload, size_t index)
{
    struct outcome *outcome = arena_take(&upload->batch->arena, sizeof *outcome);

    *outcome = upload->call.outcome;
    outcome->doubtful = false;
    return keeping(upload, index, outcome);
}

/* Reads a small body into the request. A large one is left in upload->body. */
static bool prepare_put(struct upload *upload, const struct item *item, struct error *error)
{
    struct batch *batch = upload->batch;

    if (!draft_name(batch, item, batch->sink->compiled, NULL, &upload->drafts[upload->count],
                    error) ||
        !batch_body(batch, item, &upload->body, &upload->file, error))
        return false;
    if (upload->body.size > REMOTE_MOST_BYTES)
        return true;
    bool loaded =
        body_load(&upload->body, &batch->arena, &upload->requests[upload->count].bytes, error);
    upload->body = (struct body){0};
    file_close(&upload->file);
    return loaded;
}

/* Adds an item to the call, unless it is refused or has to wait for another call. */
static void add_item(struct upload *upload, struct item *item)
{
    struct batch *batch = upload->batch;
    struct file_draft *draft = &upload->drafts[upload->count];
    struct remote_request *request = &upload->requests[upload->count];
    struct error error;

    *request = (struct remote_request){
        .action = batch->sink->type == &in_place_sink ? REMOTE_PUT_IN_PLACE : REMOTE_PUT};
    if (item->draft.size > 0) {
        draft_unpack(item->draft, draft, &batch->arena);
        request->action = draft->identity == ABANDONED ? REMOTE_REMOVE : REMOTE_DELIVER;
    } else if (!prepare_put(upload, item, &error)) {
        item->outcome = batch_refusal(batch, &error);
        upload->body = (struct body){0};
        return;
    }
    if (upload->count > 0 &&
        (upload->body.size > 0 || request->action != upload->requests->action ||
         strcmp(draft->directory, upload->drafts->directory) != 0)) {
        upload->body = (struct body){0};
        file_close(&upload->file);
        return;
    }
    request->name = draft->name;
    request->new_name = draft->path;
    request->overwrite = draft->overwrite;
    request->timeout = transfer_timeout(batch->sink->policy.timeout, upload->body.size);
    upload->items[upload->count++] = item;
}

static void end_call(void *context);

static void call_next(struct upload *upload)
{
    struct batch *batch = upload->batch;
    struct error error;

    upload->count = 0;
    upload->body = (struct body){0};
    for (struct item *item = batch->items;
         item < batch->items + batch->count && upload->count < REMOTE_MOST_REQUESTS &&
         upload->body.size == 0;
         item++)
        if (!item->outcome)
            add_item(upload, item);
    if (upload->count == 0) {
        batch->ended = true;
        return;
    }
    upload->call = (struct call){.key = batch_key(batch, upload->items[0]),
                                 .attachment = upload->body.size > 0 ? &upload->body : NULL,
                                 .arena = &batch->arena,
                                 .ended = end_call,
                                 .context = upload};
    if (remote_call(batch->supervisor, upload->drafts->directory, upload->requests, upload->count,
                    &upload->call, &error))
        return;
    upload->call.outcome = *batch_refusal(batch, &error);
    end_call(upload);
}

static void end_call(void *context)
{
    struct upload *upload = context;
    struct batch *batch = upload->batch;
    const struct outcome *outcome = &upload->call.outcome;
    struct unpacker results = {.rest = {outcome->output.bytes, (size_t)outcome->output.size}};

    file_close(&upload->file);
    for (size_t i = 0; i < upload->count; i++) {
        struct span why;
        enum remote_result result = remote_take_result(&results, &why);
        upload->items[i]->outcome = outcome->kind == OUTCOME_OK ? outcome_of(upload, i, result, why)
                                                                : share_failure(upload, i);
    }
    /*
     * If a whole upload call has failed, the rest of the batch gets the same outcome. Each of those
     * uploads would only wait just as long for the same server.
     */
    if (outcome->kind != OUTCOME_OK && upload->requests->action == REMOTE_PUT)
        batch_end(batch, upload->items[0]->outcome);
    else
        call_next(upload);
}

static void start(struct batch *batch)
{
    struct upload *upload = arena_new(&batch->arena, sizeof *upload);

    upload->batch = batch;
    upload->file = -1;
    call_next(upload);
}

const struct sink_type sftp_sink = {.scheme = "sftp://",
                                    .options = {filename_options, sftp_options},
                                    .size = sizeof(struct sftp_target),
                                    .batch = REMOTE_MOST_REQUESTS,
                                    .exactly_once = true,
                                    .open = open_sftp,
                                    .helper = &sftp_helper,
                                    .start = start};

/*
 * The sink for --in-place. queue_settings gives such a port --once. Files are uploaded one at a
 * time, so that a kill leaves only one in doubt.
 */
static const struct sink_type in_place_sink = {.scheme = "sftp://",
                                               .options = {filename_options, sftp_options},
                                               .size = sizeof(struct sftp_target),
                                               .batch = 1,
                                               .helper = &sftp_helper,
                                               .start = start};
