#include "base/memory.h"
#include "base/tool.h"
#include "publish/slice.h"
#include "repair/refs.h"
#include "report/listing.h"
#include "report/show.h"

static struct ls_arguments {
    bool json, html, metrics;
    const char *where, *state, *in;
    struct words types;
} given;

#define FIELD(name) offsetof(struct ls_arguments, name)

static const struct option_row options[] = {
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "print JSON Lines", 0},
    {"html", 0, OPTION_FLAG, FIELD(html), NULL, "write one self-contained page", 0},
    {"metrics", 0, OPTION_FLAG, FIELD(metrics), NULL, "print Prometheus's text format", 0},
    {"where", 0, OPTION_TEXT, FIELD(where), "EXPR",
     "only messages, or instances of them, that match", 0},
    {"type", 't', OPTION_LIST, FIELD(types), "TYPE", "only those of this type, or glob", 0},
    {"state", 0, OPTION_TEXT, FIELD(state), "STATE", "only instances in this state", 0},
    {"in", 0, OPTION_TEXT, FIELD(in), "FLOW", "only instances of this flow", 0},
    {0},
};

static struct tool tool = {
    .usage = "mbox-ls [--json | --html | --metrics]\n"
             "mbox-ls [--json] subs | flows\n"
             "mbox-ls [--json] messages [-t TYPE]... [--where EXPR]\n"
             "mbox-ls [--json] instances [--in FLOW] [--state STATE] [--where EXPR]\n"
             "mbox-ls [--json] show NAME | INSTANCE\n"
             "mbox-ls body REF...\n",
    .purpose = "Show what is in the box: flowing, waiting and stuck.",
    .examples = "mbox-ls\n"
                "mbox-ls --html >box.html\n"
                "mbox-ls messages --where '.id == 4471'\n"
                "mbox-ls instances --state waiting --json\n"
                "mbox-ls show order/17\n"
                "mbox-ls body 17 >order.json\n",
    .groups = {{options, &given}},
};

static const char *shown;

static void show(const struct listing *listing)
{
    struct error error;

    if (!show_named(listing->journal, shown, listing->screen, &error))
        journal_fail(listing->journal, &error);
}

static const struct subject {
    const char *name;
    void (*print)(const struct listing *listing); /* NULL for bodies */
} subjects[] = {
    {"subs", listing_subs},           {"flows", listing_flows}, {"messages", listing_messages},
    {"instances", listing_instances}, {"show", show},           {"body", NULL},
};

/* Takes the subject from the operands, which leaves the REFs. */
static struct subject take_subject(void)
{
    struct words *words = &tool.operands.words;

    if (words->count == 0 && given.html)
        return (struct subject){.print = listing_page};
    if (words->count == 0)
        return (struct subject){NULL, given.metrics ? listing_metrics : listing_overview};
    words->count--;
    const char *name = *words->items++;
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        if (strcmp(name, subjects[i].name) == 0)
            return subjects[i];
    tool_usage_error("%s: not one of subs, flows, messages, instances, show and body", name);
}

/* Takes the one operand of `show`, which may follow a "--". */
static void take_shown(void)
{
    struct words *words =
        tool.operands.words.count > 0 ? &tool.operands.words : &tool.operands.command;

    if (tool.operands.words.count + tool.operands.command.count != 1)
        tool_usage_error("show takes one name, like billing, or one instance, like order/17");
    shown = words->items[0];
    words->count = 0;
}

static void check_arguments(struct subject subject)
{
    if (given.html && (subject.name || given.json || given.metrics))
        tool_usage_error("--html prints the whole box as a page, and cannot go with a listing, "
                         "--json or --metrics");
    if (given.metrics && (subject.name || given.json))
        tool_usage_error(
            "--metrics prints figures for the whole box, and cannot go with a listing or --json");
    if (!subject.print && (!refs_are_given(&tool.operands) || given.json))
        tool_usage_error("body takes a REF, like 17, and prints its bytes as they are");
    if (subject.print && refs_are_given(&tool.operands))
        tool_usage_error("only show and body take a REF; mbox-trace tells the story of one");
    if ((given.state || given.in) && subject.print != listing_instances)
        tool_usage_error("--state and --in are for instances");
    if ((given.where || given.types.count > 0) && subject.print != listing_instances &&
        subject.print != listing_messages)
        tool_usage_error("--where and --type are for messages and instances");
}

static bool print(struct listing *listing, struct subject subject, struct error *error)
{
    struct queue flow = {0};
    struct refs refs = {0};

    if (given.in && !(queue_find(listing->journal, given.in, &flow, &tool.arena) &&
                      (flow.kind == QUEUE_FLOW || flow.kind == QUEUE_BUILT_IN)))
        return journal_check(listing->journal, error) &&
               error_set(error, STATUS_MISSING, "%s: no flow has this name", given.in);
    listing->queue = flow.id;
    if (subject.print)
        subject.print(listing);
    bool ok = refs_read(listing->journal, &tool.operands, &refs, error);
    for (size_t i = 0; ok && i < refs.count; i++)
        listing_body(listing, refs.items[i]);
    refs_release(&refs);
    return ok && journal_check(listing->journal, error);
}

int main(int argc, char **argv)
{
    struct error error;

    tool_start(&tool, argc, argv);
    struct subject subject = take_subject();
    if (subject.print == show)
        take_shown();
    check_arguments(subject);
    struct screen screen = screen_open(given.json, tool.quiet);
    struct listing listing = {
        .screen = &screen, .names_box = tool.box != NULL, .types = given.types, .state = STATES};
    if ((given.state && !state_parse(given.state, &listing.state, &error)) ||
        (given.where &&
         !(listing.where = expression_compile(span_of(given.where), &tool.arena, &error))) ||
        !(listing.journal = journal_open(tool.box, JOURNAL_EXISTING, &error)))
        tool_fail(&error);
    /* Finish any put that was killed between slices, so that its input is listed whole. */
    slices_finish_telling(listing.journal, SLICES_NO_QUEUE);
    bool ok = print(&listing, subject, &error);
    ok = screen_close(&screen, &error) && ok;
    journal_close(listing.journal);
    if (!ok)
        tool_fail(&error);
    return tool_finish(STATUS_OK);
}
