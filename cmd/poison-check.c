#include "base/tool.h"
#include "report/findings.h"

static struct arguments {
    bool json, only_new;
    const char *in, *reason;
    int64_t grace, max_age;
    struct words expect;
} given;

#define FIELD(name) offsetof(struct arguments, name)

static const struct option_row options[] = {
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "print JSON Lines"},
    {"new", 0, OPTION_FLAG, FIELD(only_new), NULL, "leave out what --new has reported before"},
    {"in", 0, OPTION_TEXT, FIELD(in), "NAME", "only this subscription, port or flow"},
    {"reason", 0, OPTION_TEXT, FIELD(reason), "GLOB", "only reasons that match"},
    {"grace", 0, OPTION_DURATION, FIELD(grace), "D", "give D (10m) to what may mend itself"},
    {"max-age", 0, OPTION_DURATION, FIELD(max_age), "D", "report backlogs older than D (1d)"},
    {"expect", 0, OPTION_LIST, FIELD(expect), "TYPE=D", "report if no TYPE has come for D"},
    {0},
};

static struct tool tool = {
    .usage = "poison-check [--json] [--new] [--in NAME] [--reason GLOB] [REF...]\n",
    .purpose = "Find and explain what is stuck.",
    .examples = "poison-check --new --expect order=1d\n",
    .groups = {{options, &given}},
};

int main(int argc, char **argv)
{
    struct criteria criteria = USUAL_CRITERIA;
    struct refs refs = {0};
    struct error error;

    tool_start(&tool, argc, argv);
    criteria.refs = refs_are_given(&tool.operands) ? &refs : NULL;
    criteria.in = given.in;
    criteria.reason = given.reason;
    criteria.grace = given.grace == UNSET ? criteria.grace : given.grace;
    criteria.max_age = given.max_age == UNSET ? criteria.max_age : given.max_age;
    if (!criteria_expect(&criteria, &given.expect, &tool.arena, &error))
        tool_fail(&error);
    struct journal *journal = journal_open(tool.box, JOURNAL_EXISTING, &error);
    struct screen screen = screen_open(given.json, tool.quiet);
    struct inquiry inquiry = {&criteria, tool.box, given.only_new, 0};
    bool ok = journal && refs_read(journal, &tool.operands, &refs, &error);
    refs_sort(&refs);
    ok = ok && findings_print(journal, &inquiry, &screen, &error);
    ok = screen_close(&screen, &error) && ok;
    refs_release(&refs);
    journal_close(journal);
    if (!ok)
        tool_fail(&error);
    return tool_finish(inquiry.count > 0 ? STATUS_ATTENTION : STATUS_OK);
}
