/* mbox-put: receives stdin, files, a spool directory or a database's rows into the box. */
#include "base/tool.h"
#include "publish/stage.h"
#include "source/source.h"
#include "source/spool.h"

#include <unistd.h>

struct commit_options {
    bool acked;
    bool now;
};

static const struct option_row commit_option_rows[] = {
    {"acked", 0, OPTION_FLAG, offsetof(struct commit_options, acked), NULL,
     "with --port: deliver now, and exit 1 on a NACK"},
    {"now", 0, OPTION_FLAG, offsetof(struct commit_options, now), NULL,
     "under a command: publish at once, whatever it ends in"},
    {0},
};

static struct intake_options options;
static struct spool_options spool;
static struct source_options source;
static struct source_plan plan;
static struct commit_options commit;

static struct tool tool = {
    .usage = "mbox-put [OPTION]... [FILE]...\n"
             "mbox-put [OPTION]... --spool DIR\n"
             "mbox-put [OPTION]... --from URL\n",
    .purpose = "Stores each input (default: stdin) in the box, and prints its news once it is "
               "durable.",
    .examples = "echo '{\"id\":1}' | mbox-put -t order -k order-1\n"
                "mbox-put -t order --split csv --key-from .id orders.csv\n"
                "mbox-put -t order --spool in/ --unpack --split auto --done archive/\n"
                "mbox-put -t order --from sqlite:shop.db --sql 'SELECT * FROM outbox' \\\n"
                "      --after 'DELETE FROM outbox WHERE id = :id' --key-from .id\n"
                "tail -f app.log | mbox-put -q -t log --split lines\n"
                "mbox-sub raw | jq -c '.body.vat = 19' | mbox-put --envelopes -t order\n",
    .groups = {{intake_option_rows, &options},
               {commit_option_rows, &commit},
               {spool_option_rows, &spool},
               {source_option_rows, &source}},
};

/* The operands, on either side of a "--". */
static struct words list_files(void)
{
    struct words files = tool.operands.words;

    for (size_t i = 0; i < tool.operands.command.count; i++)
        words_add(&files, tool.operands.command.items[i], &tool.arena);
    if ((spool.directory || source.from) && files.count > 0)
        tool_usage_error("%s: files and %s exclude each other", files.items[0],
                         source.from ? "--from" : "--spool");
    if (files.count == 0)
        words_add(&files, "-", &tool.arena);
    return files;
}

static void check_options(struct recipe *recipe)
{
    struct error error;

    if (commit.acked && !options.port)
        tool_usage_error("--acked needs --port");
    if (commit.acked && options.delay > 0)
        tool_usage_error("--acked and --delay exclude each other");
    if (source_compile(&plan, &source, &spool, &options, &tool.arena, &error) &&
        recipe_compile(recipe, &options, &tool.arena, &error))
        return;
    if (error.status == STATUS_USAGE)
        tool_usage_error("%s", error.text);
    tool_fail(&error);
}

/* These have effects outside the box, which a failed command could not take back. */
static bool check_staging(const struct intake *intake, struct error *error)
{
    const char *option = spool.directory     ? "--spool"
                         : source.from       ? "--from"
                         : options.envelopes ? "--envelopes"
                         : commit.acked      ? "--acked"
                                             : NULL;

    return !intake->staged || !option ||
           error_set(error, STATUS_USAGE, "%s cannot be staged; under a command it needs --now",
                     option);
}

int main(int argc, char **argv)
{
    struct recipe recipe;
    struct error error;

    tool_start(&tool, argc, argv);
    struct words files = list_files();
    check_options(&recipe);
    struct journal *journal = journal_open(tool.box, JOURNAL_CREATE, &error);
    if (!journal)
        tool_fail(&error);
    struct supervisor supervisor = {.journal = journal};
    struct intake intake = {journal,
                            &recipe,
                            &supervisor,
                            .news = tool.quiet ? -1 : STDOUT_FILENO,
                            .staged = !commit.now && stage_is_wanted(journal),
                            .acked = commit.acked};
    bool ok = check_staging(&intake, &error) &&
              (!commit.acked || tool.trust || journal_check_trust(journal, &error)) &&
              intake_start(&intake, &error) &&
              (spool.directory ? spool_run(&intake, &plan.spool, &error)
               : source.from   ? source_run(&intake, &plan, &error)
                               : intake_files(&intake, files, &error));
    intake_release(&intake);
    supervisor_release(&supervisor);
    journal_close(journal);
    if (!ok)
        tool_fail(&error);
    return tool_finish(intake.status);
}
