/* Deliveries to a command: a port's exec: text, or mbox-sub's own command. */
#include "sink/sink.h"

#include "base/file.h"
#include "base/random.h"

#include <unistd.h>

static bool open_exec(struct sink *sink, struct arena *arena, struct error *error)
{
    const char **argv = arena_new(arena, 4 * sizeof *argv);

    (void)error;
    argv[0] = "/bin/sh";
    argv[1] = "-c";
    argv[2] = sink->target;
    sink->argv = argv;
    return true;
}

static void end(void *context)
{
    struct batch *batch = context;
    const struct policy *policy = &batch->sink->policy;

    outcome_translate(&batch->command->outcome, policy->unavailable_on, policy->unknown_on);
    batch->command->outcome.max_in_flight = batch->count > 1 ? (int64_t)batch->count : 0;
    batch_end(batch, &batch->command->outcome);
}

static void describe(const struct batch *batch, struct command *command)
{
    const struct item *first = batch->items;
    uint64_t nonce = first->message->nonce;
    int64_t hops = first->message->hops;
    SCOPED_BUFFER key = {0};

    for (const struct item *item = first + 1; item < first + batch->count; item++) {
        nonce = random_derive(random_derive(nonce ^ item->message->nonce, (uint64_t)item->ref),
                              (uint64_t)item->epoch);
        hops = MAX(hops, item->message->hops);
    }
    key_add(&key, nonce, first->ref, first->epoch);
    command_set(command, "SAGABOX_KEY", buffer_span(&key));
    command_set_number(command, "SAGABOX_ATTEMPT", first->attempt);
    command->cause = first->ref;
    command->hops = hops + 1;
    if (!batch->sink->batched)
        command_set_message(command, first->message, first->ref);
}

static int open_input(struct batch *batch, struct error *error)
{
    int64_t size = 0;

    if (batch->sink->as_argument)
        return command_input_file(batch->supervisor, 0, error);

    for (size_t i = 0; i < batch->count; i++)
        size += batch->items[i].message->body.size;
    int fd = command_input_file(batch->supervisor, size, error);
    if (fd >= 0 && !batch_write(batch, batch->items, batch->count, fd, error))
        file_close(&fd);
    if (fd >= 0)
        lseek(fd, 0, SEEK_SET);
    return fd;
}

/* Gives the command the body as its last argument. */
static void add_argument(struct batch *batch, struct command *command)
{
    struct words argv = {0};
    struct error error;
    struct span body;

    if (!body_load(&batch->items->message->body, &batch->arena, &body, &error)) {
        command_condemn(command, batch_refusal(batch, &error)->kind, "%s", error.text);
        return;
    }
    if (span_has(body, '\0'))
        command_condemn(command, OUTCOME_BAD,
                        "its body has a NUL, so it cannot be passed as an argument");
    for (const char *const *word = command->argv; *word; word++)
        words_add(&argv, *word, &batch->arena);
    words_add(&argv, arena_text(&batch->arena, body), &batch->arena);
    words_add(&argv, NULL, &batch->arena);
    command->argv = argv.items;
}

static void start(struct batch *batch)
{
    const struct sink *sink = batch->sink;
    struct command *command = batch->command = arena_take(&batch->arena, sizeof *command);
    struct error error;
    int input = open_input(batch, &error);

    *command = (struct command){.argv = sink->argv,
                                .directory = sink->directory,
                                .input = input,
                                .output = batch->wants_response ? OUTPUT_CAPTURE : sink->output,
                                .output_limit = batch->wants_response ? LIMIT_PARSED : LIMIT_BODY,
                                .timeout = sink->policy.timeout,
                                .once = sink->policy.once,
                                .stages = true,
                                .ended = end,
                                .context = batch};
    if (input < 0)
        command_lack_input(command, &error);
    if (sink->as_argument)
        add_argument(batch, command);
    describe(batch, command);
    command_start(batch->supervisor, command);
    file_close(&input);
}

const struct sink_type exec_sink = {
    .scheme = "exec:", .batch = 1, .runs_command = true, .open = open_exec, .start = start};
