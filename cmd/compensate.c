#include "base/memory.h"
#include "base/tool.h"
#include "loop/loop.h"
#include "repair/finding.h"
#include "script/script.h"

static struct order order;
static bool dry;
static const char *new_undo;
static struct journal *journal;
static int interruption;

#define FIELD(name) offsetof(struct order, name)

static const struct option_row options[] = {
    {"scope", 0, OPTION_TEXT, FIELD(scope), "NAME", "undo only this scope", 0},
    {"in-doubt", 0, OPTION_FLAG, FIELD(in_doubt), NULL, "also undo steps whose outcome is unknown",
     0},
    {"force", 0, OPTION_FLAG, FIELD(force), NULL, "go back past a point of no return", 0},
    {"fast-forward", 0, OPTION_FLAG, FIELD(fast_forward), NULL, "skip the waiting, for tests", 0},
    {0},
};

static const struct option_row dry_options[] = {
    {"dry-run", 'n', OPTION_FLAG, 0, NULL, "print the plan, and undo nothing", 0},
    {0},
};

static const struct option_row correction_options[] = {
    {"set-undo", 0, OPTION_TEXT, 0, "SHELL-TEXT", "only correct the undo of a script's --scope", 0},
    {0},
};

static struct tool tool = {
    .usage = "compensate [OPTION]... [INSTANCE]...\n",
    .purpose =
        "Undo the committed scopes of an instance, last first. Inside a script, of its scope.",
    .examples = "compensate -n order/12\n"
                "compensate close-2027-01-31\n"
                "scope-run post -- ./post.sh || compensate\n",
    .groups = {{dry_options, &dry}, {options, &order}, {correction_options, &new_undo}},
};

static bool compensate(int64_t ref, enum status *status, struct error *error)
{
    struct loop loop = {.journal = journal,
                        .mode = {.wait = true, .fast_forward = order.fast_forward},
                        .prints_news = !tool.quiet};
    SCOPED_BUFFER plan = {0};
    struct work work = {0};
    bool ok = !ref || instance_find(journal, ref, &work, &tool.arena, error);

    if (ok && new_undo)
        return ref_queue(ref) == QUEUE_SCRIPTS
                   ? script_set_undo(journal, ref, order.scope, new_undo, error)
                   : work_refuse(journal, &work, error, STATUS_USAGE,
                                 "is a flow's instance, and --set-undo is for scripts");
    const struct instance_type *type = ref ? instance_type_of(ref) : &script_instance_type;
    ok = ok && (dry ? type->plan(journal, work.ref, &order, &plan, error)
                    : type->compensate(&loop, work.ref, &order, error));
    if (!tool.quiet)
        fputs(buffer_text(&plan), stdout);
    *status = MAX(*status, loop.status);
    interruption = signals_stop().number;
    return ok;
}

int main(int argc, char **argv)
{
    enum status status = STATUS_OK;
    struct refs refs = {0};
    struct error error;

    tool_start(&tool, argc, argv);
    bool named = refs_are_given(&tool.operands);
    if (new_undo && (!named || !order.scope || dry))
        tool_usage_error("--set-undo needs --scope and an instance, and takes no -n");
    if (!script_parse("/bin/sh", "--set-undo", new_undo, &error))
        tool_fail(&error);
    journal = journal_open(tool.box, dry ? JOURNAL_EXISTING : JOURNAL_CHANGE, &error);
    if (!journal || (!dry && !tool.trust && !journal_check_trust(journal, &error)) ||
        !refs_read(journal, &tool.operands, &refs, &error)) {
        refs_release(&refs);
        journal_close(journal);
        tool_fail(&error);
    }
    for (size_t i = 0; i < (named ? refs.count : 1) && !interruption; i++) {
        if (compensate(named ? refs.items[i] : 0, &status, &error))
            continue;
        error_notice("%s", error.text);
        status = MAX(status, error.status);
    }
    refs_release(&refs);
    journal_close(journal);
    signals_pass_interrupt(interruption);
    return tool_finish(status);
}
