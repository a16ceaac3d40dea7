#include "base/memory.h"
#include "base/tool.h"
#include "repair/cause.h"
#include "repair/export.h"
#include "repair/filter.h"
#include "report/admin.h"
#include "report/findings.h"

static struct check_arguments {
    const char *in, *kind, *reason, *cause, *replacement, *archive, *note;
    int64_t grace, max_age, most;
    struct words expect, expect_run;
    bool json, only_new, by_cause, resume, skip, restart, discard, all, dry;
} given;
static struct filter_options filtering;
static bool filters;

#define FIELD(name) offsetof(struct check_arguments, name)

static const struct option_row options[] = {
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "print JSON Lines", 0},
    {"new", 0, OPTION_FLAG, FIELD(only_new), NULL, "leave out what --new has reported before", 0},
    {"by-cause", 0, OPTION_FLAG, FIELD(by_cause), NULL, "make --new and --json go by causes", 0},
    {"cause", 0, OPTION_TEXT, FIELD(cause), "CAUSE", "only the group with this name", 0},
    {"in", 0, OPTION_TEXT, FIELD(in), "NAME", "only this subscription, port or flow", 0},
    {"kind", 0, OPTION_TEXT, FIELD(kind), "KIND", "only findings of this kind", 0},
    {"reason", 0, OPTION_TEXT, FIELD(reason), "GLOB", "only reasons that match", 0},
    {"grace", 0, OPTION_DURATION, FIELD(grace), "D", "give D (10m) to what may mend itself", 0},
    {"max-age", 0, OPTION_DURATION, FIELD(max_age), "D", "report backlogs older than D (1d)", 0},
    {"expect", 0, OPTION_LIST, FIELD(expect), "TYPE=D", "report if no TYPE has come for D", 0},
    {"expect-run", 0, OPTION_LIST, FIELD(expect_run), "JOB=D",
     "report if no run of JOB that began within D has completed", 0},
    {"resume", 0, OPTION_FLAG, FIELD(resume), NULL, "make it due again, from where it stopped", 0},
    {"skip", 0, OPTION_FLAG, FIELD(skip), NULL, "say that the step, send or undo did happen", 0},
    {"restart", 0, OPTION_FLAG, FIELD(restart), NULL, "begin an instance anew", 0},
    {"replace", 0, OPTION_TEXT, FIELD(replacement), "FILE", "resume with a corrected body", 0},
    {"export", 0, OPTION_TEXT, FIELD(archive), "ARCHIVE", "write bodies and reasons: .zip, .tar",
     0},
    {"discard", 0, OPTION_FLAG, FIELD(discard), NULL, "give up", 0},
    {"all", 0, OPTION_FLAG, FIELD(all), NULL, "act on every finding", 0},
    {"max", 0, OPTION_POSITIVE, FIELD(most), "N", "act on only the first N", 0},
    {"dry-run", 'n', OPTION_FLAG, FIELD(dry), NULL, "only show what the action would change", 0},
    {"note", 0, OPTION_TEXT, FIELD(note), "TEXT", "record this with the action", 0},
    {0},
};

static const struct option_row filter_option[] = {
    {"filter", 0, OPTION_FLAG, 0, NULL, "copy good envelopes, and suspend the rest", 0},
    {0},
};

static const struct option_row test_options[] = {
    {"require", 0, OPTION_LIST, offsetof(struct filter_options, requirements), "EXPR",
     "a good message matches this", 0},
    {"xsd", 0, OPTION_TEXT, offsetof(struct filter_options, xsd), "FILE",
     "and is valid by this schema", 0},
    {"test", 0, OPTION_TEXT, offsetof(struct filter_options, test), "CMD",
     "and passes this shell command, on its stdin", 0},
    {"max-attempts", 0, OPTION_POSITIVE, offsetof(struct filter_options, max_attempts), "N",
     "and has come at most N times", 0},
    {0},
};

static struct tool tool = {
    .usage = "poison-check [--json] [--new] [--by-cause] [--cause CAUSE] [--in NAME] [--kind KIND] "
             "[--reason GLOB] [REF...]\n"
             "poison-check ACTION [-n] [--max N] [--note TEXT] --all | --cause CAUSE | --in NAME | "
             "--kind KIND | "
             "--reason GLOB | REF...\n"
             "poison-check --filter [--require EXPR]... [--xsd FILE] [--test CMD] "
             "[--max-attempts N]\n",
    .purpose = "Find, explain and repair what is stuck; keep bad messages out of a pipe.\n"
               "An ACTION is --resume, --skip, --restart, --replace, --export or --discard.",
    .examples = "poison-check --new --by-cause --expect order=1d\n"
                "poison-check --resume --cause 5c1e09d7 --max 10\n"
                "poison-check --resume --in billing --reason 'exit status 3' --note 'disk mended'\n"
                "poison-check --replace fixed.json 17@billing\n"
                "mbox-sub raw | poison-check --filter --require '.total > 0' | mbox-ack\n",
    .groups = {{options, &given}, {filter_option, &filters}, {test_options, &filtering}},
};

/* False if no action is given. */
static bool choose_action(enum action *action)
{
    const bool asked[] = {[ACTION_RESUME] = given.resume,
                          [ACTION_SKIP] = given.skip,
                          [ACTION_RESTART] = given.restart,
                          [ACTION_REPLACE] = given.replacement,
                          [ACTION_DISCARD] = given.discard};
    int count = given.archive != NULL;

    for (enum action i = 0; i < COUNT_OF(asked); i++) {
        *action = asked[i] ? i : *action;
        count += asked[i];
    }
    if (count > 1)
        tool_usage_error("give only one of --resume, --skip, --restart, --replace, --export and "
                         "--discard");
    return count == 1;
}

static void check_arguments(bool acts)
{
    const struct option_row *listing = options_given(tool.groups[0]);
    const struct option_row *testing = options_given(tool.groups[2]);
    bool chosen =
        refs_are_given(&tool.operands) || given.in || given.kind || given.reason || given.cause;

    if (filters && (listing || chosen))
        tool_usage_error("--filter reads envelopes, and takes no %s%s", listing ? "--" : "REF",
                         listing ? listing->name : "");
    if (filters && tool.quiet)
        tool_usage_error("-q would show the good envelopes to nobody");
    if (!filters && testing)
        tool_usage_error("--%s needs --filter", testing->name);
    if (!acts && (given.all || given.dry || given.note))
        tool_usage_error("--all, -n and --note need an action, such as --resume");
    if (given.most != UNSET && (!acts || given.archive))
        tool_usage_error("--max needs an action that changes something, such as --resume");
    if (acts && given.by_cause)
        tool_usage_error("--by-cause is for listing; --cause chooses what to act on");
    if (given.cause && !cause_is_name(given.cause))
        tool_usage_error("--cause: '%s' is not a name like 5c1e09d7; poison-check lists them",
                         given.cause);
    if (acts && !chosen && !given.all)
        tool_usage_error("say what to act on: REFs, --cause, --in, --kind, --reason or --all");
    if (given.all && refs_are_given(&tool.operands))
        tool_usage_error("give either REFs or --all");
    if (acts && (given.only_new || given.expect.count + given.expect_run.count > 0 ||
                 given.max_age != UNSET))
        tool_usage_error(
            "--new, --expect, --expect-run and --max-age are for listing, not for an action");
}

static struct criteria choose_criteria(const struct refs *refs, bool acts)
{
    struct criteria criteria = USUAL_CRITERIA;
    struct error error;

    criteria.refs = refs_are_given(&tool.operands) ? refs : NULL;
    criteria.in = given.in;
    criteria.cause = given.cause;
    criteria.reason = given.reason;
    for (enum finding_kind kind = 0; given.kind && kind < FINDING_KINDS; kind++)
        if (strcmp(given.kind, finding_kind_name(kind)) == 0)
            criteria.kind = given.kind;
    if (given.kind && !criteria.kind)
        tool_usage_error("--kind: '%s' is no kind of finding; poison-check(1) lists them",
                         given.kind);
    if (given.grace != UNSET || (acts && criteria.refs))
        criteria.grace = MAX(given.grace, 0);
    if (given.max_age != UNSET || acts)
        criteria.max_age = acts ? NEVER : given.max_age;
    if (!criteria_expect(&criteria, given.expect, given.expect_run, &tool.arena, &error))
        tool_fail(&error);
    return criteria;
}

static bool look_or_act(struct change_request *request, const struct repair *repair,
                        struct error *error)
{
    struct screen screen = screen_open(given.json, tool.quiet);
    struct refs refs = {0};
    struct criteria criteria = choose_criteria(&refs, repair);
    struct findings_query query = {&criteria,
                                   journal_conceal(request->journal, tool.box, &tool.arena),
                                   given.only_new, .by_cause = given.by_cause};
    struct change_list list;
    bool ok = refs_read(request->journal, &tool.operands, &refs, error);

    refs_sort(&refs);
    change_list_begin(&list, request, &screen);
    ok = ok && (given.archive ? export_run(request, given.archive, &criteria, error)
                : repair      ? repair_run(request, repair, &criteria, error)
                              : findings_print(request->journal, &query, &screen, error));
    change_list_end(&list);
    refs_release(&refs);
    if (query.count > 0)
        request->status = STATUS_ATTENTION;
    return screen_close(&screen, error) && ok;
}

int main(int argc, char **argv)
{
    struct repair repair = {0};
    struct error error;

    tool_start(&tool, argc, argv);
    bool acts = choose_action(&repair.action);
    check_arguments(acts);
    repair.replacement = given.replacement;
    repair.most = given.most;
    repair.trusted = tool.trust;
    struct change_request request = {.dry = given.dry, .note = given.note};
    bool writes = !given.dry && (acts || given.only_new);
    if (!filter_check(&filtering, &error) ||
        !(request.journal = journal_open(tool.box,
                                         filters  ? JOURNAL_CREATE
                                         : writes ? JOURNAL_CHANGE
                                                  : JOURNAL_EXISTING,
                                         &error)))
        tool_fail(&error);
    bool ok = filters ? filter_run(request.journal, &filtering, &request.status, &error)
                      : look_or_act(&request, acts ? &repair : NULL, &error);
    journal_close(request.journal);
    if (!ok)
        tool_fail(&error);
    return tool_finish(request.status);
}
