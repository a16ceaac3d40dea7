#include "admin/admin.h"
#include "admin/instances.h"
#include "base/memory.h"
#include "base/tool.h"
#include "report/admin.h"

#include <inttypes.h>

static struct ctl_arguments {
    bool all, force, dry, json;
    const char *where, *note, *archive, *bodies, *trail;
    int64_t older_than;
} given;

#define FIELD(name) offsetof(struct ctl_arguments, name)

static const struct option_row options[] = {
    {"all", 0, OPTION_FLAG, FIELD(all), NULL, "pause or unpause everything", 0},
    {"force", 0, OPTION_FLAG, FIELD(force), NULL, "drop it with its backlog; purge by this clock",
     0},
    {"where", 0, OPTION_TEXT, FIELD(where), "EXPR", "the messages to resend or erase", 0},
    {"older-than", 0, OPTION_DURATION, FIELD(older_than), "D", "purge bodies settled D ago", 0},
    {"archive", 0, OPTION_TEXT, FIELD(archive), "FILE", "first keep what is purged in it", 0},
    {"bodies", 0, OPTION_TEXT, FIELD(bodies), "D", "retain bodies for D (30d), or forever", 0},
    {"trail", 0, OPTION_TEXT, FIELD(trail), "D", "and the trail, keys and names (400d)", 0},
    {"dry-run", 'n', OPTION_FLAG, FIELD(dry), NULL, "change nothing", 0},
    {"note", 0, OPTION_TEXT, FIELD(note), "TEXT", "record this in the audit trail", 0},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "print JSON Lines", 0},
    {0},
};

static struct tool tool = {
    .usage = "mbox-ctl pause | unpause NAME... | INSTANCE... | --all\n"
             "mbox-ctl drop [--force] NAME\n"
             "mbox-ctl terminate INSTANCE...\n"
             "mbox-ctl migrate FLOW... | INSTANCE...\n"
             "mbox-ctl resend NAME --where EXPR\n"
             "mbox-ctl erase --where EXPR\n"
             "mbox-ctl verify | upgrade\n"
             "mbox-ctl backup | restore ARCHIVE\n"
             "mbox-ctl purge [--older-than D] [--trail D] [--archive FILE]\n"
             "mbox-ctl retain [--bodies D] [--trail D]\n"
             "mbox-ctl history [NAME]\n",
    .purpose = "Operate on the box and its subscriptions, ports, flows and instances.",
    .examples = "mbox-ctl pause billing\n"
                "mbox-ctl terminate order/17 --note 'cancelled by phone'\n"
                "mbox-ctl migrate order -n\n"
                "mbox-ctl resend billing --where '@file == \"orders.csv\"' -n\n"
                "mbox-ctl backup box.tar.zst\n",
    .groups = {{options, &given}},
};

static struct screen screen;

static bool pause_queues(struct change_request *request, struct error *error)
{
    return operate_pause(request, &tool.operands.words, true, error);
}

static bool unpause_queues(struct change_request *request, struct error *error)
{
    return operate_pause(request, &tool.operands.words, false, error);
}

static bool drop(struct change_request *request, struct error *error)
{
    return operate_drop(request, tool.operands.words.items[0], given.force, error);
}

static bool terminate(struct change_request *request, struct error *error)
{
    struct refs refs = {0};
    bool ok = refs_read(request->journal, &tool.operands, &refs, error);

    refs_sort(&refs);
    for (size_t i = 0; ok && i < refs.count; i++)
        if (ref_queue(refs.items[i]) == 0)
            ok = error_set(error, STATUS_USAGE,
                           "%" PRId64 ": is a message; name an instance, like order/17",
                           refs.items[i]);
    ok = ok && instances_terminate(request, &refs, error);
    refs_release(&refs);
    return ok;
}

static bool migrate(struct change_request *request, struct error *error)
{
    struct migration_report report = {0};
    bool ok = operate_migrate(request, &tool.operands.words, &report, error);

    if (ok)
        admin_print_migration(&report, given.dry, &screen);
    if (ok && report.suspended > 0 && !given.dry && !tool.quiet)
        error_notice("%" PRId64 " of those migrated %s still suspended; see poison-check%s",
                     report.suspended, report.suspended == 1 ? "is" : "are",
                     journal_box_option(request->journal));
    arena_release(&report.arena);
    return ok;
}

static bool resend(struct change_request *request, struct error *error)
{
    const struct expression *where = expression_compile(span_of(given.where), &tool.arena, error);

    return where && operate_resend(request, tool.operands.words.items[0], where, error);
}

static bool erase(struct change_request *request, struct error *error)
{
    const struct expression *where = expression_compile(span_of(given.where), &tool.arena, error);

    return where && operate_erase(request, where, error);
}

static bool verify(struct change_request *request, struct error *error)
{
    static const struct output_table_column columns[] = {{.field = "fault"}, {0}};
    struct output_table table = {.screen = &screen, .columns = columns};
    SCOPED_BUFFER faults = {0};

    if (!journal_exists(request->journal))
        return error_set(error, STATUS_MISSING, "%s: there is no box here",
                         journal_box(request->journal));
    journal_verify(request->journal, &faults);
    for (struct span rest = buffer_span(&faults); rest.size > 0;) {
        struct output_table_cell line = cell_text(span_cut(&rest, '\n'));
        request->status = STATUS_ATTENTION;
        if (given.json) {
            table_add(&table, &line);
        } else {
            screen_add(&screen, TONE_PLAIN, line.text);
            screen_end_line(&screen);
        }
    }
    table_end(&table);
    return journal_check(request->journal, error);
}

static bool backup(struct change_request *request, struct error *error)
{
    return backup_write(request->journal, tool.operands.words.items[0], error);
}

/* Creates the box. Call it only once it is known that there will be something to put in it. */
static bool make_box(struct change_request *request, struct error *error)
{
    journal_close(request->journal);
    return (request->journal = journal_open(tool.box, JOURNAL_CREATE, error));
}

static bool restore(struct change_request *request, struct error *error)
{
    const char *path = tool.operands.words.items[0];

    if (!restore_check(request->journal, path, error))
        return false;
    if (given.dry)
        return true;
    if (!make_box(request, error) || !restore_run(request->journal, path, given.note, error))
        return false;
    const char *box = journal_box_option(request->journal);
    error_notice("%s: restored, and paused; see poison-check%s, then mbox-ctl%s unpause --all",
                 journal_box(request->journal), box, box);
    return true;
}

static bool parse_period(const char *option, const char *text, int64_t *period, struct error *error)
{
    if (span_is(span_of(text), "forever"))
        *period = NEVER;
    else if (text && !clock_parse_duration(span_of(text), period))
        return error_set(error, STATUS_USAGE,
                         "--%s: '%s' is not a duration like 30d, or forever; a year is 365d",
                         option, text);
    return true;
}

static bool choose_retention(struct journal *journal, struct retention *retention,
                             struct error *error)
{
    *retention = retention_get(journal);
    if (given.older_than != UNSET)
        retention->bodies = given.older_than;
    return parse_period("bodies", given.bodies, &retention->bodies, error) &&
           parse_period("trail", given.trail, &retention->trail, error) &&
           journal_check(journal, error);
}

static bool purge(struct change_request *request, struct error *error)
{
    struct purge_order order = {.archive = given.archive, given.note, given.dry, given.force};
    struct purge_totals totals;

    if (!choose_retention(request->journal, &order.retention, error) ||
        !purge_run(request->journal, &order, &totals, error))
        return false;
    admin_print_totals(&totals, &screen);
    return true;
}

static bool retain(struct change_request *request, struct error *error)
{
    struct retention retention;

    if (!choose_retention(request->journal, &retention, error))
        return false;
    struct retention before = retention_get(request->journal);
    if (given.dry || (!given.bodies && !given.trail))
        admin_print_retention(retention, &screen);
    else if (!make_box(request, error) ||
             !purge_retain(request->journal, retention, given.note, error))
        return false;
    admin_tell_shortening(request->journal, before, retention, given.dry);
    return true;
}

static bool history(struct change_request *request, struct error *error)
{
    const struct words *names = &tool.operands.words;

    return admin_print_history(request->journal, names->count > 0 ? names->items[0] : NULL, &screen,
                               error);
}

/* Opening the box with JOURNAL_UPGRADE has already done the upgrade. */
static bool upgrade(struct change_request *request, struct error *error)
{
    return journal_check(request->journal, error);
}

static const struct verb {
    const char *name;
    bool (*run)(struct change_request *request, struct error *error);
    size_t least, most; /* operands */
    const char *operands;
    const char *options; /* those it takes besides --json, with a space after each */
} verbs[] = {
    {"pause", pause_queues, 1, SIZE_MAX, "either names or --all", "all dry-run note "},
    {"unpause", unpause_queues, 1, SIZE_MAX, "either names or --all", "all dry-run note "},
    {"drop", drop, 1, 1, "one name", "force dry-run note "},
    {"terminate", terminate, 1, SIZE_MAX, "instances, like order/17", "dry-run note "},
    {"migrate", migrate, 1, SIZE_MAX, "flows, or instances like order/17", "dry-run note "},
    {"resend", resend, 1, 1, "one name, and --where", "where dry-run note "},
    {"erase", erase, 0, 0, "--where, and no operand", "where dry-run note "},
    {"verify", verify, 0, 0, "no operand", ""},
    {"backup", backup, 1, 1, "the name of an archive, like box.tar.zst", ""},
    {"restore", restore, 1, 1, "one archive", "dry-run note "},
    {"purge", purge, 0, 0, "no operand", "older-than trail archive force dry-run note "},
    {"retain", retain, 0, 0, "no operand", "bodies trail dry-run note "},
    {"history", history, 0, 1, "at most one name", ""},
    {"upgrade", upgrade, 0, 0, "no operand", ""},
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
    tool_usage_error(
        "%s%sgive one of pause, unpause, drop, terminate, migrate, resend, erase, verify, "
        "backup, restore, purge, retain, history and upgrade",
        words->count ? words->items[0] : "", words->count ? ": no such verb; " : "");
}

static void check_arguments(const struct verb *verb)
{
    size_t count = tool.operands.words.count;

    for (const struct option_row *row = options;
         (row = options_given((struct option_group){row, &given})); row++)
        if (row->offset != FIELD(json) &&
            !strstr(verb->options, arena_printf(&tool.arena, "%s ", row->name)))
            tool_usage_error("%s takes no --%s", verb->name, row->name);
    if ((given.all ? count > 0 : count < verb->least || count > verb->most) ||
        ((verb->run == resend || verb->run == erase) && !given.where))
        tool_usage_error("%s takes %s", verb->name, verb->operands);
}

/* The verbs that change the box are those that take --dry-run. */
static enum journal_access access_for(const struct verb *verb)
{
    bool looks = given.dry || !strstr(verb->options, "dry-run ") ||
                 (verb->run == retain && !given.bodies && !given.trail);

    return verb->run == upgrade ? JOURNAL_UPGRADE : looks ? JOURNAL_EXISTING : JOURNAL_CHANGE;
}

int main(int argc, char **argv)
{
    struct change_list list;
    struct error error;

    tool_start(&tool, argc, argv);
    const struct verb *verb = take_verb();
    check_arguments(verb);
    struct change_request request = {journal_open(tool.box, access_for(verb), &error), given.dry,
                                     .note = given.note};
    if (!request.journal)
        tool_fail(&error);
    screen = screen_open(given.json, tool.quiet);
    change_list_begin(&list, &request, &screen);
    bool ok = verb->run(&request, &error);
    change_list_end(&list);
    ok = screen_close(&screen, &error) && ok;
    journal_close(request.journal);
    if (!ok)
        tool_fail(&error);
    return tool_finish(request.status);
}
