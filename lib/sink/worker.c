/* mbox-sub --worker: each delivery is a request to one long-lived command. */
#include <unistd.h>

#include "base/file.h"
#include "expr/value.h"
#include "process/worker.h"
#include "sink/sink.h"
#include "value/json.h"

/* The reply is dressed as a command's outcome, so that --publish treats the two alike. */
static void answered(void *context, const struct outcome *reply, bool is_json)
{
    struct batch *batch = context;
    const struct sink *sink = batch->sink;
    struct outcome *outcome = &batch->command->outcome;
    struct span body = {reply->output.bytes, (size_t)reply->output.size};

    (void)is_json;
    *outcome = *reply;
    outcome->reason = arena_copy(&batch->arena, reply->reason);
    outcome->stderr_tail = arena_copy(&batch->arena, reply->stderr_tail);
    outcome->output = body_of(arena_copy(&batch->arena, body));
    outcome_translate(outcome, sink->policy.unavailable_on, sink->policy.unknown_on);
    if (sink->output == OUTPUT_PASS && body.size > 0 && file_write(STDOUT_FILENO, body) &&
        body.data[body.size - 1] != '\n')
        file_write(STDOUT_FILENO, SPAN("\n"));
    batch_end(batch, outcome);
}

static void start(struct batch *batch)
{
    const struct item *item = batch->items;
    const struct message *message = item->message;
    struct value body = {.kind = VALUE_MESSAGE, .message = message};
    SCOPED_BUFFER members = {0};
    struct error error;

    json_member_raw(&members, "args", SPAN("[]"));
    json_member(&members, "body");
    if (!value_add_json(body, &members, &batch->arena, &error)) {
        batch_end(batch, batch_refusal(batch, &error));
        return;
    }
    json_member_number(&members, "attempt", item->attempt);
    json_member_number(&members, "id", message->id);
    json_member_text(&members, "type", message->type);
    json_member(&members, "props");
    message_add_props(message, &members);

    struct request *request = arena_take(&batch->arena, sizeof *request);

    *request = (struct request){batch_key(batch, item), batch->sink->policy.timeout, answered,
                                .context = batch};
    batch->command = arena_take(&batch->arena, sizeof *batch->command);
    *batch->command = (struct command){.cause = item->ref, .hops = message->hops + 1};
    worker_ask(batch->sink->worker, request, buffer_span(&members));
}

const struct sink_type worker_sink = {
    .scheme = "worker:", .batch = 1, .runs_command = true, .start = start};
