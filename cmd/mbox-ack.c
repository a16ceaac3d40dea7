#include "base/tool.h"
#include "intake/acknowledge.h"

#include <unistd.h>

static struct ack_arguments {
    const char *reject;
    bool release;
} given;

#define FIELD(name) offsetof(struct ack_arguments, name)

static const struct option_row options[] = {
    {"reject", 0, OPTION_TEXT, FIELD(reject), "REASON", "suspend them instead", 0},
    {"release", 0, OPTION_FLAG, FIELD(release), NULL, "give them back, to be delivered again", 0},
    {0},
};

static struct tool tool = {
    .usage = "mbox-ack [--reject REASON | --release] [RECEIPT]...\n",
    .purpose = "Settle messages that mbox-sub sent down a pipe: the envelopes on stdin.",
    .examples = "mbox-sub order | tee -a seen.jsonl | mbox-ack\n"
                "mbox-sub order | jq -c 'select(.body.total < 0)' | mbox-ack --reject negative\n",
    .groups = {{options, &given}},
};

int main(int argc, char **argv)
{
    struct error error;

    tool_start(&tool, argc, argv);
    struct words receipts = tool.operands.words;
    bool from_stdin =
        receipts.count == 0 || (receipts.count == 1 && strcmp(receipts.items[0], "-") == 0);
    if (given.reject && given.release)
        tool_usage_error("give --reject or --release, not both");
    if (given.reject && !*given.reject)
        tool_usage_error("--reject: give a reason, for whoever has to mend the message");
    if (tool.operands.command.items || (receipts.count == 0 && isatty(STDIN_FILENO)))
        tool_usage_error("pipe mbox-sub's envelopes in, or give their receipts");

    struct acknowledgement acknowledgement = {.journal =
                                                  journal_open(tool.box, JOURNAL_CREATE, &error),
                                              .settlement = given.reject    ? SETTLE_REJECT
                                                            : given.release ? SETTLE_RELEASE
                                                                            : SETTLE_ACK,
                                              .reason = span_of(given.reject)};
    bool ok = acknowledgement.journal &&
              (from_stdin ? acknowledge_stdin(&acknowledgement, &error)
                          : acknowledge_receipts(&acknowledgement, receipts, &error));
    journal_close(acknowledgement.journal);
    if (!ok)
        tool_fail(&error);
    return (int)acknowledgement.status;
}
