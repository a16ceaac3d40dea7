#include <unistd.h>

#include "base/clock.h"
#include "base/tool.h"
#include "deliver/declare.h"
#include "deliver/delivery.h"
#include "loop/news.h"
#include "process/worker.h"

enum { MOST_LEASED_AT_ONCE = 256 };

static struct sub_arguments {
    bool declare, reset, from_start, ack, peek, body, arg, worker;
    int64_t most, batch, lease;
    const char *publish;
} given;
static struct declaration declaration = {.kind = QUEUE_SUBSCRIPTION};
static struct loop loop = {.reads_news = true};

#define FIELD(name) offsetof(struct sub_arguments, name)

static const struct option_row options[] = {
    {"declare", 0, OPTION_FLAG, FIELD(declare), NULL, "only declare the subscription", 0},
    {"reset", 0, OPTION_FLAG, FIELD(reset), NULL, "forget the settings that were given before", 0},
    {"from-start", 0, OPTION_FLAG, FIELD(from_start), NULL, "also take retained messages", 0},
    {"max", 0, OPTION_COUNT, FIELD(most), "N", "take at most N messages", 0},
    {"publish", 0, OPTION_TEXT, FIELD(publish), "TYPE", "publish the command's stdout", 0},
    {"batch", 0, OPTION_POSITIVE, FIELD(batch), "N", "give a command up to N envelopes", 0},
    {"arg", 0, OPTION_FLAG, FIELD(arg), NULL, "pass the body as the last argument", 0},
    {"worker", 0, OPTION_FLAG, FIELD(worker), NULL, "start the command once, and send it requests",
     0},
    {"lease", 0, OPTION_DURATION, FIELD(lease), "D", "keep envelopes leased for D (5m) after exit",
     0},
    {"ack", 0, OPTION_FLAG, FIELD(ack), NULL, "settle each message once it is written", 0},
    {"peek", 0, OPTION_FLAG, FIELD(peek), NULL, "take nothing (the default on a terminal)", 0},
    {"body", 0, OPTION_FLAG, FIELD(body), NULL, "print bodies only, a line each", 0},
    {0},
};

static struct tool tool = {
    .usage = "mbox-sub NAME [OPTION]... -- COMMAND [ARG]...\n"
             "mbox-sub NAME [--ack | --peek] [OPTION]...\n",
    .purpose = "Hand the messages of a durable subscription to a command, or down a pipe.",
    .examples = "mbox-sub order -- ./fulfil.sh\n"
                "mbox-sub large -t order --where '.total > 1000' --ack --body >>large.jsonl\n"
                "mbox-sub raw | jq -c '.body.vat = 19' | mbox-put --envelopes -t order\n",
    .groups = {{options, &given},
               {selection_options, &declaration.settings.selection},
               {policy_options, &declaration.settings.policy},
               {throttle_options, &declaration.settings.throttle},
               {run_mode_options, &loop.mode}},
};

static void check_arguments(void)
{
    const struct words *command = &tool.operands.command;

    if (tool.operands.words.count != 1)
        tool_usage_error("give one subscription's name, and a command only after --");
    if (command->items && command->count == 0)
        tool_usage_error("no command follows --");
    if (command->items && (given.ack || given.peek || given.lease != UNSET))
        tool_usage_error("--ack, --peek and --lease are for a pipe, not for a command");
    if (!command->items && (given.publish || given.batch != UNSET))
        tool_usage_error("--publish and --batch need a command");
    if (!command->items && (given.arg || given.worker))
        tool_usage_error("--arg and --worker need a command");
    if (given.arg + given.worker + (given.batch != UNSET) > 1)
        tool_usage_error("give only one of --arg, --batch and --worker");
    if (given.publish && !*given.publish)
        tool_usage_error("--publish: a type cannot be empty");
    if (given.ack + given.peek + given.declare > 1)
        tool_usage_error("give only one of --ack, --peek and --declare");
    if (!command->items && !given.ack && !given.declare && isatty(STDOUT_FILENO))
        given.peek = true;
    if (!command->items && !given.declare && declaration.settings.throttle.concurrency != UNSET)
        tool_usage_error("--concurrency limits how many commands run at once; give a command after "
                         "--, or --declare");
    if (given.body && !given.ack && !given.peek && given.batch == UNSET)
        tool_usage_error("--body prints no receipts, so mbox-ack could not settle the messages; "
                         "add --ack, --peek or --batch");
    if (given.peek && (loop.mode.follow || loop.mode.wait))
        tool_usage_error("--peek, the default on a terminal, takes nothing and so cannot wait; "
                         "give --ack or a command");
    if (tool.quiet && !command->items && !given.declare && !given.peek)
        tool_usage_error("-q would take messages and show them to nobody; leave it out, or give a "
                         "command after --");
}

static struct sink choose_sink(void)
{
    enum framing listed = given.body ? FRAMING_LINE : FRAMING_ENVELOPE;

    if (!tool.operands.command.items)
        return (struct sink){.type = &stdout_sink,
                             .framing = listed,
                             .batch = given.ack ? stdout_sink.batch : MOST_LEASED_AT_ONCE,
                             .leases = !given.ack};
    return (struct sink){.type = given.worker ? &worker_sink : &exec_sink,
                         .argv = tool.operands.command.items,
                         .framing = given.batch == UNSET ? FRAMING_BODY : listed,
                         .batch = given.batch == UNSET ? 1 : (size_t)given.batch,
                         .batched = given.batch != UNSET,
                         .as_argument = given.arg,
                         .output = given.publish ? OUTPUT_CAPTURE
                                   : tool.quiet  ? OUTPUT_DISCARD
                                                 : OUTPUT_PASS};
}

static bool consume(struct error *error)
{
    struct sink sink = choose_sink();

    if (given.peek)
        return news_skip(loop.journal, error) &&
               peek(loop.journal, &declaration, sink.framing, tool.quiet ? 0 : given.most, error);
    if (!declare_queue(loop.journal, &declaration, &loop.alerts.count, &tool.arena, error))
        return false;
    loop.status = loop.alerts.count ? STATUS_ATTENTION : STATUS_OK;
    if (given.declare)
        return true;
    struct delivery_options delivery = {.sink = &sink,
                                        .jobs =
                                            sink.argv && loop.mode.jobs > 0 ? loop.mode.jobs : 1,
                                        .lease = given.lease == UNSET ? 5 * MINUTE : given.lease,
                                        .publish = given.publish};
    loop.quiet = tool.quiet;
    loop.prints_news = given.publish && !tool.quiet;
    bool ok;

    if (given.worker && sink.argv)
        sink.worker = worker_new(&loop.supervisor, sink.argv[0], sink.argv, NULL);
    do {
        delivery.most = given.most == UNSET ? UNSET : given.most - loop.spent;
        delivery_add(&loop, &declaration.queue, &delivery)->fresh = declaration.is_new;
    } while (!(ok = loop_run(&loop, error)) && loop_reconnect(&loop, error));
    if (sink.worker)
        worker_free(sink.worker);
    return ok;
}

int main(int argc, char **argv)
{
    struct error error;

    tool_start(&tool, argc, argv);
    check_arguments();
    declaration.name = tool.operands.words.items[0];
    declaration.reset = given.reset;
    declaration.from_start = given.from_start;
    if (!queue_check_name(declaration.name, &error) ||
        !declare_check(&declaration.settings, &error))
        tool_fail(&error);
    loop.journal = journal_open(tool.box, given.peek ? JOURNAL_EXISTING : JOURNAL_CREATE, &error);
    return loop_exit(&loop, loop.journal && consume(&error), &error);
}
