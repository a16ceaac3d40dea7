#include "base/clock.h"
#include "base/file.h"
#include "base/tool.h"
#include "flow/run/position.h"
#include "flow/run/runner.h"
#include "script/script.h"

#include <stdlib.h>
#include <unistd.h>

static struct run_arguments {
    bool declare, check, draw, no_send;
} given;
static struct script_call call;
static struct loop loop = {.reads_news = true};
static struct engine engine;
static bool understood; /* this process's arguments have passed every check */

#define FIELD(name) offsetof(struct run_arguments, name)

static const struct option_row options[] = {
    {"declare", 0, OPTION_FLAG, FIELD(declare), NULL, "only deploy the flows", 0},
    {"check", 0, OPTION_FLAG, FIELD(check), NULL, "only check them", 0},
    {"draw", 0, OPTION_FLAG, FIELD(draw), NULL, "print a flow, or an instance's path, for Graphviz",
     0},
    {"no-send", 0, OPTION_FLAG, FIELD(no_send), NULL, "leave every delivery to mbox-send", 0},
    {0},
};

enum { FLOW_GROUP, MODE_GROUP, SCRIPT_GROUP, POLICY_GROUP };

static struct tool tool = {
    .usage = "scope-run [OPTION]... [FLOW]...\n"
             "scope-run --draw FLOW | INSTANCE\n"
             "scope-run NAME [OPTION]... -- COMMAND [ARG]...\n"
             "scope-run NAME [OPTION]... --shell SHELL-TEXT [-- ARG...]\n",
    .purpose = "Run flows, or a command as a scope: resumed after a crash, undone after a failure.",
    .examples = "mbox-put -t order --spool in/ | scope-run order.flow | mbox-send\n"
                "scope-run --check order.flow\n"
                "scope-run --draw order/17 | dot -Tsvg >path.svg\n"
                "scope-run backup --every 1d -- ./backup.sh\n"
                "scope-run lock --undo './ledger unlock \"$(cat)\"' -- ./ledger lock\n",
    .groups = {[FLOW_GROUP] = {options, &given},
               [MODE_GROUP] = {run_mode_options, &loop.mode},
               [SCRIPT_GROUP] = {script_options, &call.options},
               [POLICY_GROUP] = {policy_options, &call.policy}},
};

static void refuse_options(size_t first, const char *purpose)
{
    for (size_t i = first; i < first + 2; i++)
        if (options_given(tool.groups[i]))
            tool_usage_error("--%s is for %s", options_given(tool.groups[i])->name, purpose);
}

/*
 * At exit: if this is a step of a script and its arguments were wrong, records that as a refusal,
 * so that the script stops.
 */
static void report_misuse(void)
{
    struct error error;

    if (understood || tool.help || tool.version || !getenv("SAGABOX_SCOPE"))
        return;
    struct journal *journal = journal_open(tool.box, JOURNAL_CHANGE, &error);
    if (journal)
        script_refuse_call(journal, "scope-run was called wrongly in it; its stderr says how");
    journal_close(journal);
}

/* The name becomes $0, and the words after -- become $1 and so on, for the undo too. */
static void call_shell(void)
{
    static const char *const shell[] = {"bash", "--norc",          "-euo", "pipefail",
                                        "-O",   "inherit_errexit", "-c",   "--"};

    call.command = (struct words){0};
    for (size_t i = 0; i < COUNT_OF(shell); i++)
        words_add(&call.command, shell[i], &tool.arena);
    words_add(&call.command, call.options.shell, &tool.arena);
    call.own_words = call.command.count;
    words_add(&call.command, call.name, &tool.arena);
    for (size_t i = 0; i < tool.operands.command.count; i++)
        words_add(&call.command, tool.operands.command.items[i], &tool.arena);
}

static int run_script(int argc, char **argv)
{
    struct error error;

    call.fast_forward = loop.mode.fast_forward;
    loop.mode.fast_forward = false;
    refuse_options(FLOW_GROUP, "flows, not for a command after --");
    if (tool.operands.words.count != 1 || !*tool.operands.words.items[0] ||
        (tool.operands.command.count == 0 && !call.options.shell))
        tool_usage_error(
            "give one name, then -- and a command, as in: scope-run backup -- ./backup.sh");
    if (call.options.every == 0 || (call.options.every > DAY && call.options.every % DAY != 0))
        tool_usage_error("--every: give a part of a day, such as 6h, or whole days, such as 7d");
    if (call.policy.retry_for != UNSET)
        tool_usage_error("--retry-for is for flows; a script that exits 75 is interrupted, and "
                         "goes on when it is run again");
    if (!call.options.undo && (call.options.undo_in_doubt || call.options.variables.count > 0))
        tool_usage_error("--undo-in-doubt and --env are for an undo: give --undo");
    understood = true;
    call.name = tool.operands.words.items[0];
    call.command = tool.operands.command;
    if (call.options.shell)
        call_shell();
    char *directory = getcwd(NULL, 0);
    call.directory = arena_text(&tool.arena, span_of(directory ? directory : "/"));
    free(directory);
    call.line = (struct words){(const char **)argv, (size_t)argc};
    call.trusts = tool.trust;
    call.quiet = tool.quiet;

    struct journal *journal = journal_open(tool.box, JOURNAL_SHARE, &error);
    bool ok = journal && script_run(journal, &call, &error);
    journal_close(journal);
    if (!ok)
        error_notice("%s", error.text);
    signals_pass_interrupt(call.signal);
    return ok ? call.status : (int)error.status;
}

static bool read_flow(const char *operand, struct flow_file *file, struct buffer *diagnostics,
                      struct error *error)
{
    if (flow_is_file(operand))
        return flow_read(operand, file, diagnostics, &tool.arena, error);
    struct journal *journal = journal_open(tool.box, JOURNAL_EXISTING, error);
    bool ok = journal && flow_fetch(journal, operand, file, diagnostics, &tool.arena, error);
    journal_close(journal);
    return ok;
}

/* Reads every flow even after an error, so that one run shows all the errors. */
static enum status read_files(struct flow_file *files, size_t *count)
{
    enum status status = STATUS_OK;

    for (size_t i = 0; i < tool.operands.words.count; i++) {
        const char *operand = tool.operands.words.items[i];
        struct buffer diagnostics = {0};
        struct error error;
        if (!flow_is_file(operand) && !given.check && !given.draw)
            continue;
        struct flow_file *file = &files[(*count)++];
        bool ok = read_flow(operand, file, &diagnostics, &error) &&
                  (!given.check || flow_check_ports(operand, file, &error));
        /*
         * Warnings are shown only for --check, --declare or a failure, and not on every run from
         * cron.
         */
        if (!ok || given.check || given.declare)
            file_write(STDERR_FILENO, buffer_span(&diagnostics));
        buffer_release(&diagnostics);
        if (!ok && *error.text)
            error_notice("%s", error.text);
        if (!ok && error.status > status)
            status = error.status;
    }
    return status;
}

static int draw(const struct flow_file *file)
{
    SCOPED_BUFFER graph = {0};

    flow_draw(file->flow, file->source, NULL, &graph);
    if (!tool.quiet)
        fputs(buffer_text(&graph), stdout);
    return tool_finish(STATUS_OK);
}

/* Whether an operand has the form FLOW/ID. If a file has that name, it is drawn as a file. */
static bool names_instance(const char *operand)
{
    struct span number = span_of(operand), flow = span_cut(&number, '/');

    return flow.size > 0 && span_to_count(number, &(int64_t){0}) && access(operand, F_OK) != 0;
}

static int draw_instance(const char *label)
{
    SCOPED_BUFFER graph = {0};
    struct error error;
    struct journal *journal = journal_open(tool.box, JOURNAL_EXISTING, &error);
    bool ok = journal && position_draw(journal, label, &graph, &error);

    journal_close(journal);
    if (!ok)
        tool_fail(&error);
    if (!tool.quiet)
        fputs(buffer_text(&graph), stdout);
    return tool_finish(STATUS_OK);
}

static void find_consumers(struct loop *running)
{
    SCOPED_ARENA arena = {0};

    for (struct queue queue = {0};
         tool.operands.words.count == 0 && queue_next(running->journal, &queue, &arena);)
        if (queue.kind == QUEUE_FLOW && !loop_consumer(running, queue.id))
            runner_add(&engine, &queue);
    runner_find_ports(&engine);
}

/* `queues` has one for each operand, with no id where that is a file. */
static bool run_consumers(const struct flow_file *files, size_t count, const struct queue *queues,
                          struct error *error)
{
    engine_init(&engine, &loop, !given.no_send);
    for (size_t i = 0; i < count; i++)
        if (!loop_consumer(&loop, files[i].queue.id))
            runner_add(&engine, &files[i].queue)->fresh = files[i].is_new;
    for (size_t i = 0; i < tool.operands.words.count; i++)
        if (queues[i].id && !loop_consumer(&loop, queues[i].id))
            runner_add(&engine, &queues[i]);
    loop.quiet = tool.quiet;
    loop.prints_news = !tool.quiet;
    loop.find_consumers = find_consumers;
    bool ok = loop_run(&loop, error);
    engine_release(&engine);
    return ok;
}

static bool run_flows(struct flow_file *files, size_t count, struct error *error)
{
    const struct words *operands = &tool.operands.words;
    struct queue *queues = arena_new(&tool.arena, operands->count * sizeof *queues);

    if ((!given.declare && !tool.trust && !journal_check_trust(loop.journal, error)) ||
        !deploy(loop.journal, files, count, &loop.alerts.count, &tool.arena, error))
        return false;
    loop.status = loop.alerts.count ? STATUS_ATTENTION : STATUS_OK;
    for (size_t i = 0; i < operands->count; i++)
        if (!flow_is_file(operands->items[i]) &&
            !flow_find(loop.journal, operands->items[i], &queues[i], &tool.arena, error)) {
            understood = false; /* it may be a step that lacks its -- */
            return false;
        }
    if (given.declare)
        return true;
    loop.consumers_are_named = operands->count > 0;
    while (!run_consumers(files, count, queues, error))
        if (!loop_reconnect(&loop, error))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    struct error error;
    size_t count = 0;

    atexit(report_misuse);
    tool_start(&tool, argc, argv);
    if (tool.operands.command.items || call.options.shell)
        return run_script(argc, argv);
    refuse_options(SCRIPT_GROUP, "a command: scope-run NAME -- COMMAND");
    if (given.declare + given.check + given.draw > 1)
        tool_usage_error("give only one of --declare, --check and --draw");
    if ((given.declare || given.check || given.draw) && tool.operands.words.count == 0)
        tool_usage_error("name a flow or its file");
    if (given.draw && tool.operands.words.count > 1)
        tool_usage_error("--draw takes one flow or instance");

    understood = true;
    if (given.draw && names_instance(tool.operands.words.items[0]))
        return draw_instance(tool.operands.words.items[0]);
    struct flow_file *files = arena_new(&tool.arena, tool.operands.words.count * sizeof *files);
    enum status status = read_files(files, &count);
    if (status || given.check)
        return (int)status;
    if (given.draw)
        return draw(files);
    loop.journal = journal_open(tool.box, JOURNAL_CREATE, &error);
    return loop_exit(&loop, loop.journal && run_flows(files, count, &error), &error);
}
