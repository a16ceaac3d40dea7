#include "base/tool.h"
#include "deliver/declare.h"
#include "deliver/delivery.h"
#include "loop/news.h"

static struct send_arguments {
    bool declare, reset, from_start;
} given;
static struct declaration declaration = {.kind = QUEUE_PORT};
static struct loop loop = {.reads_news = true};

#define FIELD(name) offsetof(struct send_arguments, name)

static const struct option_row options[] = {
    {"declare", 0, OPTION_FLAG, FIELD(declare), NULL, "only declare the port", 0},
    {"reset", 0, OPTION_FLAG, FIELD(reset), NULL, "forget earlier settings, except for --to", 0},
    {"from-start", 0, OPTION_FLAG, FIELD(from_start), NULL, "also take retained messages", 0},
    {0},
};

/* The options of every group but RUN_GROUP declare the port. The sinks' own groups follow it. */
enum { RUN_GROUP = 5, SINK_GROUPS };

static struct tool tool = {
    .usage = "mbox-send [OPTION]... [PORT]...\n"
             "mbox-send PORT --to DESTINATION [--declare] [OPTION]...\n",
    .purpose = "Deliver what is due on ports: to files, commands, archives, databases and URLs.",
    .examples = "mbox-send invoice --to 'file:out/{.id}.json'\n"
                "mbox-send mail --to 'exec:./notify.sh' --retry 5 --backup file:unsent/ --declare\n"
                "mbox-send --follow\n",
    .groups = {{port_options, &declaration.settings.port},
               {options, &given},
               {selection_options, &declaration.settings.selection},
               {policy_options, &declaration.settings.policy},
               {throttle_options, &declaration.settings.throttle},
               {run_mode_options, &loop.mode}},
};

static bool is_named(const char *name)
{
    const struct words *names = &tool.operands.words;

    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return names->count == 0;
}

/* An earlier tool in the pipeline may declare its ports after this one has started. */
static void find_ports(struct loop *running)
{
    struct delivery_options delivery = {.jobs = running->mode.jobs > 0 ? running->mode.jobs : 1,
                                        .most = UNSET,
                                        .prints_outcomes = !tool.quiet};
    SCOPED_ARENA arena = {0};

    for (struct queue queue = {0}; queue_next(running->journal, &queue, &arena);
         arena_reset(&arena))
        if (queue.kind == QUEUE_PORT && is_named(queue.name) && !loop_consumer(running, queue.id))
            delivery_add(running, &queue, &delivery)->fresh = declaration.is_new;
}

static bool check_port(const char *name, bool must_be_bound, struct error *error)
{
    struct settings settings;
    struct queue queue;

    if (!declare_find(loop.journal, name, QUEUE_PORT, &queue, &tool.arena, error))
        return false;
    queue_settings(&queue, &settings, &tool.arena);
    if (must_be_bound && !settings.port.to)
        return error_set(error, STATUS_MISSING, "%s: %s; give it one with --to", name,
                         queue.id ? "the port has no destination"
                                  : "no such port has a destination");
    return true;
}

static bool check_ports(bool must_be_bound, struct error *error)
{
    for (size_t i = 0; i < tool.operands.words.count; i++)
        if (!check_port(tool.operands.words.items[i], must_be_bound, error))
            return false;
    return true;
}

static bool send_all(bool declares, struct error *error)
{
    if (!given.declare && !tool.trust && !journal_check_trust(loop.journal, error))
        return false;
    if (declares && !given.declare && !declaration.settings.port.to && !check_ports(true, error))
        return false;
    if (declares &&
        !declare_queue(loop.journal, &declaration, &loop.alerts.count, &tool.arena, error))
        return false;
    loop.status = loop.alerts.count ? STATUS_ATTENTION : STATUS_OK;
    loop.quiet = tool.quiet;
    loop.find_consumers = find_ports;
    loop.consumers_are_named = tool.operands.words.count > 0;
    if (given.declare)
        return true;
    if (!check_ports(!news_is_coming(), error))
        return false;
    while (!loop_run(&loop, error))
        if (!loop_reconnect(&loop, error))
            return false;
    return check_ports(true, error);
}

int main(int argc, char **argv)
{
    struct error error;
    bool declares = false;

    sinks_list_options(tool.groups + SINK_GROUPS, &tool.arena);
    tool_start(&tool, argc, argv);
    if (tool.operands.command.items)
        tool_usage_error(
            "no command may follow --; to deliver to a command, give --to 'exec:COMMAND'");
    for (size_t i = 0; tool.groups[i].rows; i++) {
        const struct option_row *option = i == RUN_GROUP ? NULL : options_given(tool.groups[i]);
        if (option && tool.operands.words.count != 1)
            tool_usage_error(
                "--%s is a setting of one port; name exactly one, as in: mbox-send PORT ...",
                option->name);
        declares |= option != NULL;
    }
    declaration.name = declares ? tool.operands.words.items[0] : NULL;
    sinks_keep_options(tool.groups + SINK_GROUPS, &declaration.settings.port, &tool.arena);
    declaration.reset = given.reset;
    declaration.from_start = given.from_start;
    declaration.unbinds = declaration.settings.port.to && !*declaration.settings.port.to;
    if (declaration.unbinds && !(given.reset && given.declare))
        tool_usage_error("--to is empty; to take a port's destination away, add --reset --declare");
    if (declaration.unbinds)
        declaration.settings.port.to = NULL;
    if (!declare_check(&declaration.settings, &error))
        tool_fail(&error);
    loop.journal = journal_open(tool.box, JOURNAL_CREATE, &error);
    return loop_exit(&loop, loop.journal && send_all(declares, &error), &error);
}
