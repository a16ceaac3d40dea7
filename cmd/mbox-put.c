/* mbox-put: receives stdin, files, a spool directory or a database's rows into the box. */
#include <signal.h>
#include <unistd.h>

#include "base/tool.h"
#include "deliver/delivery.h"
#include "intake/ask.h"
#include "journal/user.h"
#include "publish/stage.h"
#include "source/source.h"

struct commit_options {
    bool acked;
    bool ask;
    bool if_awaited;
    bool now;
};

static const struct option_row commit_option_rows[] = {
    {"acked", 0, OPTION_FLAG, offsetof(struct commit_options, acked), NULL,
     "with --port: deliver now, and exit 1 on a NACK", 0},
    {"ask", 0, OPTION_FLAG, offsetof(struct commit_options, ask), NULL,
     "wait for a flow's answer, up to --timeout, and print it", 0},
    {"if-awaited", 0, OPTION_FLAG, offsetof(struct commit_options, if_awaited), NULL,
     "exit 1, and store nothing, unless an instance waits for it", 0},
    {"now", 0, OPTION_FLAG, offsetof(struct commit_options, now), NULL,
     "under a command: publish at once, whatever it ends in", 0},
    {0},
};

static struct intake_options options;
static struct source source;
static struct commit_options commit;

static struct tool tool = {
    .usage = "mbox-put [OPTION]... [FILE]...\n"
             "mbox-put [OPTION]... --spool DIR\n"
             "mbox-put [OPTION]... --from URL\n",
    .purpose = "Stores each input (default: stdin) in the box, and prints its news once it is "
               "durable.",
    .examples = "echo '{\"id\":1}' | mbox-put -t order -k order-1\n"
                "mbox-put -t quote --ask --timeout 30s request.json\n"
                "mbox-put -t order --split csv --key-from .id orders.csv\n"
                "mbox-put -t order --spool in/ --unpack --split auto --done archive/\n"
                "mbox-put -t order --from sqlite:shop.db --sql 'SELECT * FROM outbox' \\\n"
                "      --after 'DELETE FROM outbox WHERE id = :id' --key-from .id\n"
                "tail -f app.log | mbox-put -q -t log --split lines\n"
                "mbox-sub raw | jq -c '.body.vat = 19' | mbox-put --envelopes -t order\n",
    .groups = {{commit_option_rows, &commit}},
};

static void check_options(struct recipe *recipe)
{
    struct error error;

    /* The operands are on either side of a "--". */
    source.options.files = tool.operands.words;
    for (size_t i = 0; i < tool.operands.command.count; i++)
        words_add(&source.options.files, tool.operands.command.items[i], &tool.arena);
    if (commit.acked && !options.port)
        tool_usage_error("--acked needs --port");
    if (commit.acked && options.delay > 0)
        tool_usage_error("--acked and --delay exclude each other");
    if (commit.ask && (options.port || source.options.spool || source.options.from))
        tool_usage_error("--ask excludes --port, --spool and --from");
    if (commit.if_awaited && (options.port || source.options.spool || source.options.from))
        tool_usage_error("--if-awaited excludes --port, --spool and --from");
    if (commit.if_awaited && options.delay > 0)
        tool_usage_error("--if-awaited and --delay exclude each other");
    if (source_compile(&source, &options, &tool.arena, &error) &&
        recipe_compile(recipe, &options, &tool.arena, &error))
        return;
    if (error.status == STATUS_USAGE)
        tool_usage_error("%s", error.text);
    tool_fail(&error);
}

static bool takes_several(const struct recipe *recipe)
{
    return recipe->splitter || options.unpack || source.options.files.count > 1;
}

/*
 * Refuses to stage these options. They have effects outside the box, which could not be taken back
 * if the command failed.
 */
static bool check_staging(const struct intake *intake, struct error *error)
{
    const char *option = source.type->chosen_by ? source.type->chosen_by
                         : options.envelopes    ? "--envelopes"
                         : commit.acked         ? "--acked"
                         : commit.ask           ? "--ask"
                         : commit.if_awaited    ? "--if-awaited"
                                                : NULL;

    return !intake->staged || !option ||
           error_set(error, STATUS_USAGE,
                     "%s cannot be used here, since a put by a handler or a step is stored only "
                     "when that command succeeds; add --now to store it at once",
                     option);
}

static bool run(struct intake *intake, struct error *error)
{
    struct acked acked = {.name = options.port,
                          .suspends = source.type->chosen_by || options.envelopes};
    struct loop *loop = intake->loop;
    bool ok;

    do {
        source_join(&source, intake);
        if (commit.acked)
            acked_join(&acked, loop);
    } while (!(ok = loop_run(loop, error)) && loop_reconnect(loop, error));
    source_release(&source);
    return acked_finish(&acked, loop, ok ? error : &(struct error){0}) && ok;
}

static void die_of_signal(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

int main(int argc, char **argv)
{
    struct recipe recipe;
    struct error error;

    intake_add_options(&options, tool.groups);
    source_add_options(&source, tool.groups);
    tool_start(&tool, argc, argv);
    check_options(&recipe);
    if (commit.if_awaited && takes_several(&recipe))
        tool_usage_error("--if-awaited takes one message, so it excludes --split, --envelopes, "
                         "--unpack and several files");
    bool is_brief =
        !source.type->chosen_by && !takes_several(&recipe) && !commit.acked && !commit.ask;
    struct journal *journal =
        journal_open(tool.box, is_brief ? JOURNAL_SHARE : JOURNAL_CREATE, &error);
    if (!journal)
        tool_fail(&error);

    struct loop loop = {.journal = journal, .prints_news = !tool.quiet};
    struct intake intake = {journal,
                            &recipe,
                            &loop.supervisor,
                            &loop,
                            .staged = !commit.now && stage_is_wanted(journal),
                            .if_awaited = commit.if_awaited,
                            .user = user_of_process(journal, &tool.arena)};
    struct asking asking = {&intake, .several = takes_several(&recipe)};
    if (commit.ask)
        asking_join(&asking);
    /*
     * Only files and stdin inherit the caller's trace. What a spool or a server holds has nothing
     * to do with whoever started this process.
     */
    if (!source.type->chosen_by)
        intake.trace = trace_of_environment();
    bool ok = check_staging(&intake, &error) &&
              (!commit.acked || tool.trust || journal_check_trust(journal, &error)) &&
              intake_start(&intake, &error) && run(&intake, &error);
    intake_release(&intake);
    journal_close(journal);
    if (!ok)
        tool_fail(&error);
    /* A put of files that a signal has cut short must not seem to have taken them all. */
    if (!source.type->chosen_by && !source.producer.ended && signals_stop().number)
        die_of_signal(signals_stop().number);
    return tool_finish(MAX(intake.status, loop.status));
}
