/* Each flow on the page: its steps, and how many instances stand at each, by version. */
#include "report/dashboard.h"

#include <inttypes.h>

#include "flow/run/program.h"

enum {
    FLOWS_IN_SIGHT = 5,
    MOST_FLOWS = 50,
    MOST_VERSIONS = 6,
    MOST_STEPS = 200,      /* of one version; past that, only steps that have instances are shown */
    MOST_ALL_STEPS = 2000, /* the same, for the page */
    DEEPEST_INDENT = 8,
};

struct flows_section {
    struct screen *screen;
    struct programs programs;
    size_t steps; /* how many have been shown */
};

/*
 * Appends an expression without its comments, and with its strings emptied, since they may be
 * secret keys.
 */
static void add_expression(struct buffer *to, const struct expression *expression)
{
    struct span text = expression_source(expression);

    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i], end = (char)(byte == '#' ? '\n' : byte);
        if (byte != '"' && byte != '\'' && byte != '#') {
            buffer_add_byte(to, (char)((unsigned char)byte < ' ' || byte == '\\' ? ' ' : byte));
            continue;
        }
        for (i++; i < text.size && text.data[i] != end; i++)
            i += byte == '"' && text.data[i] == '\\';
        buffer_add_text(to, byte == '#' ? " " : "\"\u2026\"");
    }
}

static void add_variable(struct buffer *to, const struct flow *flow,
                         const struct statement *statement, const char *after)
{
    if (statement->variable != NO_VARIABLE)
        buffer_printf(to, "%s%s", flow->variables.items[statement->variable], after);
}

/* Appends what follows a statement's keyword: the names in it, and never a command's arguments. */
static void describe(struct buffer *to, const struct flow *flow, const struct statement *statement)
{
    switch (statement->kind) {
    case STATEMENT_IF:
        describe(to, flow, statement->body);
        break;
    case STATEMENT_COMPENSATION:
        if (statement->body && statement->body->line == statement->line)
            describe(to, flow, statement->body);
        break;
    case STATEMENT_RUN:
        buffer_add_text(to, statement->worker && statement->variable == NO_VARIABLE
                                ? statement->worker->name
                                : statement->label);
        break;
    case STATEMENT_SET:
        add_variable(to, flow, statement, "");
        break;
    case STATEMENT_FOR:
        add_variable(to, flow, statement, " in ");
        add_expression(to, statement->value);
        break;
    case STATEMENT_DELAY:
    case STATEMENT_ARM:
    case STATEMENT_WHILE:
        buffer_add_text(to, statement->until ? "until " : "");
        if (statement->value)
            add_expression(to, statement->value);
        break;
    case STATEMENT_CATCH:
        for (size_t i = 0; i < statement->faults.count; i++)
            buffer_printf(to, "%s ", statement->faults.items[i]);
        break;
    case STATEMENT_SEND:
    case STATEMENT_ASK:
        buffer_printf(to, "to %s", statement->name);
        break;
    default:
        buffer_add_text(to, statement->name);
    }
}

/* The first arm of an `if`, and the command of an `undo`, are on the line of their parent. */
static bool shares_line(const struct statement *statement)
{
    return statement->parent && statement->parent->line == statement->line;
}

static size_t depth_of(const struct statement *statement)
{
    size_t depth = 0;

    for (; statement->parent; statement = statement->parent)
        depth += statement->parent->parent && statement->kind != STATEMENT_ARM &&
                 statement->kind != STATEMENT_CATCH &&
                 (statement->kind != STATEMENT_COMPENSATION ||
                  statement->parent->kind != STATEMENT_SCOPE);
    return MIN(depth, DEEPEST_INDENT);
}

static void add_pills(struct screen *screen, struct overview all)
{
    for (size_t i = 0; i < SHARES; i++) {
        struct overview_share share = overview_share(all, i);
        if (share.count == 0)
            continue;
        html_printf(screen, "<span class=\"pill %s\">", share.name);
        html_add_count(screen, "", share.count, " ");
        html_printf(screen, "%s</span> ", share.name);
    }
}

static void add_step(struct screen *screen, const struct program *program,
                     const struct statement *statement, struct overview here, int64_t most)
{
    struct span text = span_after(program->source, statement->offset);
    struct span keyword = {text.data, strspn(text.data, "abcdefghijklmnopqrstuvwxyz")};
    SCOPED_BUFFER rest = {0};

    if (statement->parent && statement->parent->kind == STATEMENT_LISTEN)
        keyword = statement->kind == STATEMENT_DELAY ? SPAN("on delay") : SPAN("on receive");
    describe(&rest, program->flow, statement);
    html_printf(screen, "<li%s><small>%zu</small><code style=\"--depth:%zu\">",
                overview_total(here) ? " class=\"here\"" : "", statement->line,
                depth_of(statement));
    html_add(screen, "<b>", keyword, "</b>");
    html_add_brief(screen, " ", buffer_span(&rest), "</code>");
    if (overview_total(here) > 0) {
        html_put(screen, "<span>");
        add_pills(screen, here);
        html_put(screen, "</span>");
        dashboard_add_bar(screen, here, most);
    }
    html_put(screen, "\n");
}

static struct overview count_at(const struct flow *flow, const struct version_census *version,
                                size_t id)
{
    struct overview here = id < version->step_count ? version->steps[id] : (struct overview){0};
    const struct statement *second = id + 1 < version->step_count ? flow->statements[id + 1] : NULL;

    if (second && shares_line(second))
        overview_add(&here, version->steps[id + 1]);
    return here;
}

static void add_steps(struct flows_section *section, const struct program *program,
                      const struct version_census *version)
{
    const struct flow *flow = program->flow;
    int64_t hidden = 0;

    html_put(section->screen, "<ol class=\"steps\">\n");
    for (size_t id = 0, shown = 0; id < flow->statement_count; id++) {
        const struct statement *statement = flow->statements[id];
        if (!statement || shares_line(statement))
            continue;
        struct overview here = count_at(flow, version, id);
        size_t room = overview_total(here) > 0 ? 2 : 1;
        if (shown >= room * MOST_STEPS || section->steps >= room * MOST_ALL_STEPS) {
            hidden++;
            continue;
        }
        add_step(section->screen, program, statement, here, version->count);
        shown++;
        section->steps++;
    }
    html_put(section->screen, "</ol>");
    if (hidden > 0)
        html_add_count(section->screen, "<p class=\"rest\">", hidden,
                       " more steps are left out.</p>");
    if (version->unplaced > 0)
        html_add_count(section->screen, "<p class=\"rest\">", version->unplaced,
                       " of the instances could not be matched to a step.</p>");
}

static void add_version(struct flows_section *section, const struct program *newest,
                        const struct version_census *version, bool open)
{
    const struct program *program = program_get(&section->programs, newest->queue, version->number);

    html_printf(section->screen, "<details%s><summary>Version %" PRId64 "%s: ", open ? " open" : "",
                version->number, program == newest ? ", the newest" : "");
    html_add_count(section->screen, "", version->count,
                   version->count == 1 ? " live instance</summary>" : " live instances</summary>");
    if (program)
        add_steps(section, program, version);
    html_put(section->screen, "</details>\n");
}

static void add_totals(struct screen *screen, const struct queue_census *census)
{
    html_add(screen, "<h3>", span_of(census->queue.name), "</h3><p>");
    add_pills(screen, census->all);
    for (enum instance_state state = 0; state < STATES; state++) {
        bool has_ended =
            state == STATE_COMPLETED || state == STATE_COMPENSATED || state == STATE_TERMINATED;
        if (!has_ended || census->counts.instances[state] == 0)
            continue;
        html_add_count(screen, "<span class=\"pill ended\">", census->counts.instances[state], " ");
        html_printf(screen, "%s</span> ", state_name(state));
    }
    html_put(screen, "</p>\n");
}

/*
 * With `open`, the steps start unfolded: those of each version in use, or else those of the newest.
 */
static void add_flow(struct flows_section *section, const struct queue_census *census, bool open)
{
    struct screen *screen = section->screen;
    const struct program *newest = program_get(&section->programs, census->queue.id, 0);
    int64_t older = 0;

    if (!newest)
        return;
    html_put(screen, "<div class=\"card flow\">");
    add_totals(screen, census);
    if (census->version_count == 0 || census->versions[0].number != newest->version)
        add_version(section, newest, &(struct version_census){.number = newest->version},
                    open && census->version_count == 0);
    for (size_t i = 0; i < census->version_count; i++) {
        if (i < MOST_VERSIONS)
            add_version(section, newest, &census->versions[i], open);
        else
            older += census->versions[i].count;
    }
    if (older > 0)
        html_add_count(screen, "<p class=\"rest\">", older,
                       " more instances run older versions.</p>");
    if (census->unread > 0)
        html_add_count(screen, "<p class=\"rest\">The box is large, so ", census->unread,
                       " more instances were not counted.</p>");
    html_put(screen, "</div>\n");
}

void dashboard_add_flows(struct journal *journal, struct screen *screen,
                         const struct box_snapshot *snapshot)
{
    struct flows_section section = {screen, .programs = {.journal = journal}};
    int64_t count = 0;

    html_put(screen, "<h2 id=\"flows\">Flows</h2>\n");
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        if (snapshot->queues[i].queue.kind != QUEUE_FLOW || count++ >= MOST_FLOWS)
            continue;
        if (count == 1)
            html_put(screen, "<p>An instance is one run of a flow. Each flow's steps are listed by "
                             "line, with the number of instances at each. An instance with "
                             "several branches is counted at several steps.</p>\n");
        if (count == FLOWS_IN_SIGHT + 1)
            html_put(screen, "<details><summary>More flows</summary>\n");
        add_flow(&section, &snapshot->queues[i],
                 count == 1 || snapshot->queues[i].version_count > 0);
        programs_release(&section.programs);
    }
    if (count == 0)
        html_put(screen, "<p>No flow is deployed.</p>\n");
    if (count > FLOWS_IN_SIGHT)
        html_put(screen, "</details>\n");
    if (count > MOST_FLOWS)
        html_add_count(
            screen, "<p>", count - MOST_FLOWS,
            " less busy flows are left out; <code>mbox-ls flows</code> lists them.</p>\n");
}
