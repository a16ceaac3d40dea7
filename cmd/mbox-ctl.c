#include "base/memory.h"
#include "base/tool.h"
#include "journal/verify.h"
#include "repair/operate.h"
#include "report/deeds.h"

#include <inttypes.h>

static struct arguments {
    bool all, force, dry, json;
    const char *where, *note;
} given;

#define FIELD(name) offsetof(struct arguments, name)

static const struct option_row options[] = {
    {"all", 0, OPTION_FLAG, FIELD(all), NULL, "pause or unpause everything"},
    {"force", 0, OPTION_FLAG, FIELD(force), NULL, "drop it with its backlog"},
    {"where", 0, OPTION_TEXT, FIELD(where), "EXPR", "the messages to resend"},
    {"dry-run", 'n', OPTION_FLAG, FIELD(dry), NULL, "change nothing"},
    {"note", 0, OPTION_TEXT, FIELD(note), "TEXT", "record this in the audit trail"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "print JSON Lines"},
    {0},
};

static struct tool tool = {
    .usage = "mbox-ctl pause | unpause NAME... | --all\n"
             "mbox-ctl drop [--force] NAME\n"
             "mbox-ctl terminate INSTANCE...\n"
             "mbox-ctl resend NAME --where EXPR\n"
             "mbox-ctl verify\n",
    .purpose = "Operate on the box's subscriptions, ports, flows and instances.",
    .examples = "mbox-ctl pause billing\n"
                "mbox-ctl terminate order/17 --note 'cancelled by phone'\n"
                "mbox-ctl resend billing --where '@file == \"orders.csv\"' -n\n",
    .groups = {{options, &given}},
};

static struct screen screen;

static bool pause_queues(struct mandate *mandate, struct error *error)
{
    return operate_pause(mandate, &tool.operands.words, true, error);
}

static bool unpause_queues(struct mandate *mandate, struct error *error)
{
    return operate_pause(mandate, &tool.operands.words, false, error);
}

static bool drop(struct mandate *mandate, struct error *error)
{
    return operate_drop(mandate, tool.operands.words.items[0], given.force, error);
}

static bool terminate(struct mandate *mandate, struct error *error)
{
    struct refs refs = {0};
    bool ok = refs_read(mandate->journal, &tool.operands, &refs, error);

    refs_sort(&refs);
    for (size_t i = 0; ok && i < refs.count; i++)
        if (ref_queue(refs.items[i]) == 0)
            ok = error_set(error, STATUS_USAGE,
                           "%" PRId64 ": is a message; name an instance, like order/17",
                           refs.items[i]);
    ok = ok && repair_run(mandate, &(struct repair){.action = ACTION_TERMINATE},
                          &(struct criteria){.refs = &refs, .max_age = NEVER}, error);
    refs_release(&refs);
    return ok;
}

static bool resend(struct mandate *mandate, struct error *error)
{
    const struct expression *where = expression_compile(span_of(given.where), &tool.arena, error);

    return where && operate_resend(mandate, tool.operands.words.items[0], where, error);
}

static bool verify(struct mandate *mandate, struct error *error)
{
    static const struct column columns[] = {{.field = "fault"}, {0}};
    struct table table = {.screen = &screen, .columns = columns};
    struct buffer faults = {0};

    verify_box(mandate->journal, &faults);
    for (struct span rest = buffer_span(&faults); rest.size > 0;) {
        struct cell line = cell_text(span_cut(&rest, '\n'));
        mandate->status = STATUS_ATTENTION;
        if (given.json) {
            table_add(&table, &line);
        } else {
            screen_add(&screen, TONE_PLAIN, line.text);
            screen_end_line(&screen);
        }
    }
    table_end(&table);
    buffer_release(&faults);
    return journal_check(mandate->journal, error);
}

static const struct verb {
    const char *name;
    bool (*run)(struct mandate *mandate, struct error *error);
    size_t least, most; /* operands */
    const char *operands;
} verbs[] = {
    {"pause", pause_queues, 1, SIZE_MAX, "either names or --all"},
    {"unpause", unpause_queues, 1, SIZE_MAX, "either names or --all"},
    {"drop", drop, 1, 1, "one name"},
    {"terminate", terminate, 1, SIZE_MAX, "instances, like order/17"},
    {"resend", resend, 1, 1, "one name, and --where"},
    {"verify", verify, 0, 0, "no operand"},
};

/* Takes the verb from the operands. */
static const struct verb *take_verb(void)
{
    struct words *words = &tool.operands.words;

    for (size_t i = 0; i < tool.operands.command.count; i++)
        words_add(words, tool.operands.command.items[i], &tool.arena);
    tool.operands.command.count = 0;
    for (size_t i = 0; words->count > 0 && i < COUNT_OF(verbs); i++) {
        if (strcmp(words->items[0], verbs[i].name) == 0) {
            *words = (struct words){words->items + 1, words->count - 1};
            return &verbs[i];
        }
    }
    tool_usage_error("%s%sgive one of pause, unpause, drop, terminate, resend and verify",
                     words->count ? words->items[0] : "", words->count ? ": no such verb; " : "");
}

static void check_arguments(const struct verb *verb)
{
    size_t count = tool.operands.words.count;

    if (given.all && verb->run != pause_queues && verb->run != unpause_queues)
        tool_usage_error("--all is for pause and unpause");
    if (given.force && verb->run != drop)
        tool_usage_error("--force is for drop");
    if (given.where && verb->run != resend)
        tool_usage_error("--where is for resend");
    if ((given.all ? count > 0 : count < verb->least || count > verb->most) ||
        (verb->run == resend && !given.where))
        tool_usage_error("%s takes %s", verb->name, verb->operands);
}

int main(int argc, char **argv)
{
    struct deeds deeds;
    struct error error;

    tool_start(&tool, argc, argv);
    const struct verb *verb = take_verb();
    check_arguments(verb);
    struct mandate mandate = {journal_open(tool.box, JOURNAL_EXISTING, &error), given.dry,
                              .note = given.note};
    if (!mandate.journal)
        tool_fail(&error);
    screen = screen_open(given.json, tool.quiet);
    deeds_begin(&deeds, &mandate, &screen);
    bool ok = verb->run(&mandate, &error);
    deeds_end(&deeds);
    ok = screen_close(&screen, &error) && ok;
    journal_close(mandate.journal);
    if (!ok)
        tool_fail(&error);
    return tool_finish(mandate.status);
}
