#include "admin/admin.h"
#include "base/tool.h"
#include "report/listing.h"
#include "report/output.h"

static struct trace_arguments {
    bool json, html, sent, output;
    const char *where, *in;
    struct words types;
} given;

#define FIELD(name) offsetof(struct trace_arguments, name)

static const struct option_row options[] = {
    {"where", 0, OPTION_TEXT, FIELD(where), "EXPR", "trace the messages that match", 0},
    {"type", 't', OPTION_LIST, FIELD(types), "TYPE", "trace the messages of this type, or glob", 0},
    {"sent", 0, OPTION_FLAG, FIELD(sent), NULL, "only say what has left, when, and for where", 0},
    {"in", 0, OPTION_TEXT, FIELD(in), "NAME", "with --sent, only by this port or subscription", 0},
    {"output", 0, OPTION_FLAG, FIELD(output), NULL, "only show what steps have printed", 0},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "print JSON Lines", 0},
    {"html", 0, OPTION_FLAG, FIELD(html), NULL, "write one self-contained page", 0},
    {0},
};

static struct tool tool = {
    .usage = "mbox-trace [--json | --html] REF...\n"
             "mbox-trace [--json | --html] [-t TYPE]... --where EXPR\n"
             "mbox-trace [--json] --output REF... | --where EXPR\n"
             "mbox-trace [--json] --sent [--in NAME] REF... | --where EXPR\n",
    .purpose = "Tell the whole story of a message (17), a delivery (17@billing) or an instance "
               "(order/17).",
    .examples = "mbox-trace order/17\n"
                "mbox-trace --where '.id == 4471'\n"
                "mbox-trace --sent --where '.id == 4471'\n"
                "mbox-trace --html 17 >trace.html\n",
    .groups = {{options, &given}},
};

static bool choose(const struct listing *listing, struct refs *refs, struct error *error)
{
    if (refs_are_given(&tool.operands))
        return refs_read(listing->journal, &tool.operands, refs, error);
    trace_find(listing, refs);
    return journal_check(listing->journal, error) &&
           (refs->count > 0 || error_set(error, STATUS_MISSING, "%s: no message in the box matches",
                                         given.where ? given.where : given.types.items[0]));
}

static bool choose_queue(struct listing *listing, struct error *error)
{
    struct queue queue = {0};

    if (given.in && !operate_find(listing->journal, given.in, &queue, &tool.arena, error))
        return false;
    listing->queue = queue.id;
    return queue.kind != QUEUE_FLOW ||
           error_set(error, STATUS_USAGE, "--in: %s is a flow; name a port that it sends to",
                     given.in);
}

int main(int argc, char **argv)
{
    struct refs refs = {0};
    struct error error;

    tool_start(&tool, argc, argv);
    if (refs_are_given(&tool.operands) == (given.where || given.types.count > 0))
        tool_usage_error("give either a REF, like 17, 17@billing or order/17, or --where");
    if (given.html && (given.json || given.sent))
        tool_usage_error("--html goes with neither --json nor --sent");
    if (given.output && (given.html || given.sent))
        tool_usage_error("--output goes with neither --html nor --sent");
    if (given.in && !given.sent)
        tool_usage_error("--in is for --sent; to trace one delivery, name it like 17@billing");
    struct screen screen = screen_open(given.json, tool.quiet);
    struct listing listing = {.screen = &screen, .types = given.types};
    if ((given.where &&
         !(listing.where = expression_compile(span_of(given.where), &tool.arena, &error))) ||
        !(listing.journal = journal_open(tool.box, JOURNAL_EXISTING, &error)))
        tool_fail(&error);
    bool ok = choose_queue(&listing, &error) && choose(&listing, &refs, &error);
    if (ok && given.sent)
        sent_print(&listing, &refs);
    else if (ok && given.output)
        outputs_print(listing.journal, &refs, &screen);
    else if (ok)
        trace_print(listing.journal, &refs, given.html, &screen);
    ok = screen_close(&screen, &error) && ok && journal_check(listing.journal, &error);
    refs_release(&refs);
    journal_close(listing.journal);
    if (!ok)
        tool_fail(&error);
    return tool_finish(STATUS_OK);
}
