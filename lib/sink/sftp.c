/* Deliveries to an SFTP server, in the two attempts that draft.h describes. */
#include "base/file.h"
#include "client/remote.h"
#include "sink/draft.h"

struct upload {
    struct batch *batch;
    struct file_draft draft; /* its directory is a URL */
    struct call call;
    struct body body;
    int file; /* that holds the body, or -1 */
};

static bool open_sftp(struct sink *sink, struct arena *arena, struct error *error)
{
    struct filename *filename = sink->compiled;
    const char *url = arena_printf(arena, "%s%s", sink->type->scheme, sink->target);
    const char *path = remote_check(url, error);

    if (!path || !filename_compile(path, filename, arena, error))
        return false;
    filename->directory =
        arena_printf(arena, "%.*s%s", (int)(path - url), url, filename->directory);
    return true;
}

static void end(void *context)
{
    struct upload *upload = context;
    struct batch *batch = upload->batch;
    const struct file_draft *draft = &upload->draft;
    struct outcome *outcome = &upload->call.outcome;
    struct span recorded = batch->items->draft;

    if (remote_answered(&upload->call, REMOTE_EXISTS))
        outcome = draft_name_is_taken(batch, draft);
    else if (outcome->kind == OUTCOME_OK && recorded.size > 0)
        outcome = batch_outcome(batch, OUTCOME_OK, "%s%s", draft->directory, draft->path);
    else if (outcome->kind == OUTCOME_OK)
        outcome = draft_outcome(batch, draft);
    /* What is recorded stays so until it is delivered, and the next attempt clears up any doubt. */
    if (recorded.size > 0 && outcome->kind != OUTCOME_OK)
        outcome->draft = recorded;
    outcome->doubtful = false;
    file_close(&upload->file);
    batch_end(batch, outcome);
}

static void start(struct batch *batch)
{
    struct upload *upload = arena_take(&batch->arena, sizeof *upload);
    struct file_draft *draft = &upload->draft;
    const struct item *item = batch->items;
    bool drafted = item->draft.size > 0;
    struct error error;

    *upload = (struct upload){batch,
                              .call = {.key = batch_key(batch, item),
                                       .attachment = drafted ? NULL : &upload->body,
                                       .arena = &batch->arena,
                                       .ended = end,
                                       .context = upload},
                              .file = -1};
    if (drafted)
        draft_unpack(item->draft, draft, &batch->arena);
    bool ok = drafted || (draft_name(batch, item, batch->sink->compiled, NULL, draft, &error) &&
                          batch_body(batch, item, &upload->body, &upload->file, &error));
    struct remote_request request = {
        drafted ? REMOTE_MOVE : REMOTE_PUT, draft->name, draft->path, draft->overwrite,
        .timeout = transfer_timeout(batch->sink->policy.timeout, upload->body.size)};
    if (ok && remote_call(batch->supervisor, draft->directory, &request, &upload->call, &error))
        return;
    upload->call.outcome = *batch_refusal(batch, &error);
    end(upload);
}

const struct sink_type sftp_sink = {.scheme = "sftp://",
                                    .options = {filename_options},
                                    .size = sizeof(struct filename),
                                    .batch = 1,
                                    .exactly_once = true,
                                    .open = open_sftp,
                                    .helper = &sftp_helper,
                                    .start = start};
