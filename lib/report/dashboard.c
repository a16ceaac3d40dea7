/* The page that mbox-ls --html writes: its frame, its findings and its queues. */
#include "report/dashboard.h"

#include "report/findings.h"
#include "report/listing.h"

enum {
    MOST_OF_STATUS = 10000, /* findings that are read for one status of one queue */
    MOST_FINDINGS = 50000,
    CAUSES_IN_SIGHT = 5,
    MOST_CAUSES = 50,
    QUEUES_IN_SIGHT = 15,
    MOST_QUEUES = 500,
};

static const char styles[] =
    ":root{--page:#f6f8fa;--card:#fff;--blue:#0969da}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#0d1117;--card:#161b22;--blue:#58a6ff}}\n"
    "html{background:var(--page)}h1,h3,p,code,.name{overflow-wrap:anywhere}\n"
    "h2{font-size:1.2rem;margin:2.2rem 0 .3rem}h3{font-size:1rem;margin:0}\n"
    "a{color:var(--blue)}nav{display:flex;flex-wrap:wrap;gap:.2rem 1.2rem;margin:0 0 1rem}\n"
    "small,.none,.rest{color:var(--faint)}.none{opacity:.55}.rest{margin:.6rem 0 0}\n"
    "code{font:.87rem/1.5 ui-monospace,monospace}\n"
    ".ready{--tone:var(--blue)}.active{--tone:var(--good)}.waiting{--tone:var(--warning)}\n"
    ".stuck{--tone:var(--bad)}.ended{--tone:var(--faint)}\n"
    ".card{background:var(--card);border:1px solid var(--rule);border-radius:8px;"
    "padding:.8rem 1rem;margin:0 0 .8rem;min-width:0}\n"
    ".verdict,.finding{border-left:4px solid var(--tone)}.verdict b{color:var(--tone)}\n"
    ".tiles,.charts{display:grid;gap:0 .8rem}.tiles{grid-template-columns:repeat(4,1fr)}\n"
    ".charts{grid-template-columns:repeat(auto-fit,minmax(16rem,1fr))}.charts b{float:right}\n"
    ".tiles b{display:block;font-size:1.7rem;line-height:1.2;color:var(--tone)}\n"
    ".tiles small{display:block}\n"
    ".finding p{margin:.2rem 0}.finding dl{display:grid;grid-template-columns:auto 1fr;"
    "gap:.3rem 1rem;margin:.6rem 0 "
    "0;align-items:center}dt{color:var(--faint)}dd{margin:0;min-width:0}\n"
    "dd code{display:inline-block;background:var(--page);border-radius:4px;padding:.1rem .5rem;"
    "-webkit-user-select:all;user-select:all;white-space:pre-wrap}\n"
    "th,td{vertical-align:middle}th{white-space:nowrap}tr:last-child td{border:0}\n"
    ".n{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    "td.ready,td.active,td.waiting,td.stuck{color:var(--tone);font-weight:600}\n"
    "td.n{width:5.5rem}td.wide{width:6rem}td.trend{width:30%}\n"
    ".pill{color:var(--tone);border:1px solid;border-radius:1rem;padding:0 .5rem;"
    "font-size:.82rem;font-weight:600;white-space:nowrap;display:inline-block}\n"
    ".columns{display:flex;align-items:end;gap:1px;border-bottom:1px solid var(--rule)}\n"
    ".columns i{flex:1;background:var(--plain);border-radius:2px 2px 0 0}\n"
    ".columns [style]{min-height:2px}.large{height:6rem;margin-top:.4rem}.small{height:1.2rem}\n"
    ".axis{display:flex;justify-content:space-between}\n"
    ".bar{display:flex;gap:1px;height:.7rem}\n"
    ".bar i{background:var(--tone);min-width:3px;border-radius:2px}\n"
    ".ages{display:grid;grid-template-columns:auto auto 1fr;gap:.3rem 1rem;align-items:center}\n"
    "summary{cursor:pointer;padding:.3rem 0}.flow p{margin:.3rem 0}\n"
    ".steps{list-style:none;margin:0 0 .5rem;padding:0}.steps small{text-align:right}\n"
    ".steps li{display:grid;grid-template-columns:2rem 3fr 2fr 1.5fr;gap:0 .8rem;"
    "align-items:center;padding:0 .5rem 0 0;border-radius:4px}\n"
    ".steps code{padding:.12rem 0 .12rem calc(var(--depth)*1.2rem);color:var(--faint);"
    "background:repeating-linear-gradient(90deg,var(--rule) 0 1px,#0000 1px 1.2rem) "
    "0 0/calc(var(--depth)*1.2rem) no-repeat}\n"
    ".steps .here{background:var(--page)}.steps b,.here code{color:CanvasText}\n"
    "@media(max-width:44rem){body{margin:1rem auto;padding:0 .7rem}.wide{display:none}"
    ".tiles{grid-template-columns:1fr 1fr}.card{padding:.6rem .7rem}"
    "table,tbody{display:block}tr{display:flex;flex-wrap:wrap;padding:.3rem 0}"
    "tr+tr{border-top:1px solid var(--rule)}th,td{border:0;padding:0}"
    "tr>:first-child{width:100%}tr>.n{flex:1;font-size:.82rem}"
    ".finding dl{display:block}dd{margin-bottom:.4rem}.steps li{grid-template-columns:1.5rem 1fr}"
    ".steps li>span{grid-column:2;margin-bottom:.25rem}}\n";

struct overview_share overview_share(struct overview all, size_t index)
{
    return (struct overview_share[SHARES]){
        {"ready", "due, and not yet started", all.ready},
        {"active", "being worked on", all.active},
        {"waiting", "for a time, a retry or a reply", all.waiting},
        {"stuck", "until a person acts", all.stuck}}[index];
}

struct page_findings {
    struct journal *journal;
    struct groups groups;
    int64_t count;
    int64_t rows;
    int64_t run; /* how many rows in a row have had this queue and status */
    int64_t run_queue;
    enum work_status run_status;
    bool cut;
    struct arena arena;
};

static bool take_finding(void *context, const struct finding *finding)
{
    struct page_findings *findings = context;
    struct finding one = *finding;
    bool goes_on =
        findings->run_queue == finding->queue->id && findings->run_status == finding->work.status;

    findings->run = goes_on ? findings->run + 1 : 1;
    findings->run_queue = finding->queue->id;
    findings->run_status = finding->work.status;
    findings->count += finding->work.n;
    /* A group names only its first few members, so the rest of the messages are added as one. */
    for (int64_t i = 0; i < MIN(finding->work.n, GROUP_MOST_MEMBERS); i++, one.work.ref++) {
        one.work.n = i + 1 == GROUP_MOST_MEMBERS ? finding->work.n - i : 1;
        arena_reset(&findings->arena);
        groups_add(&findings->groups, &one,
                   one.work.ref ? label_of(findings->journal, &one.work, &findings->arena) : NULL);
        findings->rows++;
    }
    findings->cut |= findings->run >= MOST_OF_STATUS || findings->rows >= MOST_FINDINGS;
    return findings->rows < MOST_FINDINGS;
}

static void add_age(struct screen *screen, const char *before, int64_t since, const char *after)
{
    html_put(screen, before);
    clock_add_duration(&screen->pending, MAX(clock_now() - since, SECOND) / SECOND * SECOND);
    html_put(screen, after);
}

static void add_cause(struct screen *screen, const struct group_summary *group, bool cut)
{
    html_add_count(screen,
                   cut && group->count > GROUP_MOST_MEMBERS
                       ? "<div class=\"card finding bad\"><h3>At least "
                       : "<div class=\"card finding bad\"><h3>",
                   group->count, " ");
    html_add(screen, "", span_of(group->what), " ");
    html_add_brief(screen, "", span_of(group->in), "</h3>");
    html_add(screen, "<div class=\"name\">", group->reason, "</div><p>");
    if (group->first)
        html_add_brief(screen, group->count > 1 ? "One of them is " : "Its ref is ",
                       span_of(group->first), group->since ? ", from " : ".");
    if (group->since)
        add_age(screen, group->first ? "" : "The last progress was ", group->since, " ago.");
    html_put(screen, "</p><dl>");
    for (size_t i = 0; i < group->way_count; i++) {
        html_add(screen, "<dt>", span_of(group->ways[i].when), "");
        html_add(screen, "<dd><code>", group->ways[i].command, "</code>");
    }
    html_put(screen, "</dl></div>\n");
}

static void add_findings(struct screen *screen, struct page_findings *findings)
{
    size_t count = MIN(findings->groups.count, MOST_CAUSES);
    int64_t left = findings->count;

    if (count == 0)
        return;
    html_put(screen, "<h2 id=\"findings\">What needs a person</h2>\n<p>Each cause comes with the "
                     "commands that deal with it. A * stands for an id or a number.</p>\n");
    groups_sort(&findings->groups);
    for (size_t i = 0; i < count; i++) {
        struct group_summary group = groups_summarize(&findings->groups, i);
        if (i == CAUSES_IN_SIGHT)
            html_printf(screen, "<details><summary>%zu more</summary>\n", count - i);
        add_cause(screen, &group, findings->cut);
        left -= group.count;
    }
    if (left > 0)
        html_add_count(
            screen, "<p>", left,
            " more have other causes; <code>poison-check --json</code> lists them.</p>\n");
    html_put(screen, count > CAUSES_IN_SIGHT ? "</details>\n" : "");
}

static void add_verdict(struct screen *screen, const struct box_snapshot *snapshot,
                        const struct page_findings *findings)
{
    if (findings->count > 0) {
        html_printf(screen, "<div class=\"card verdict bad\"><b>%s",
                    findings->cut ? "At least " : "");
        html_add_count(screen, "", findings->count,
                       findings->count == 1 ? " thing needs" : " things need");
        html_put(screen, " a person.</b> <a href=\"#findings\">See what to do.</a></div>\n");
    } else if (snapshot->queue_count == 0 && snapshot->type_count == 0) {
        html_put(screen, "<div class=\"card verdict plain\"><b>There is nothing to show yet.</b> "
                         "<code>mbox-put</code> stores a message, <code>mbox-sub</code> subscribes "
                         "to a type, and <code>scope-run</code> runs a flow. <code>man "
                         "sagabox</code> has a tutorial.</div>\n");
    } else {
        html_put(screen, "<div class=\"card verdict good\"><b>Nothing needs a person.</b></div>\n");
    }
    html_put(screen, "<div class=\"tiles\">\n");
    for (size_t i = 0; i < SHARES; i++) {
        struct overview_share share = overview_share(snapshot->all, i);
        html_printf(screen, "<div class=\"card %s\">", share.count ? share.name : "ended");
        html_add_count(screen, "<b>", share.count, "</b>");
        html_printf(screen, "%s<small>%s</small></div>\n", share.name, share.meaning);
    }
    html_put(screen, "</div>\n");
}

static void add_queue(struct screen *screen, const struct queue_census *census)
{
    const struct queue *queue = &census->queue;

    html_add(screen, "<tr><td class=\"name\">", span_of(queue->name), " <small>");
    html_put(screen, queue->kind == QUEUE_BUILT_IN ? "built-in" : queue_kind_name(queue->kind));
    html_put(screen, "</small>");
    if (census->status)
        html_printf(screen, " <span class=\"pill warning\">%s</span>", census->status);
    for (size_t i = 0; i < SHARES; i++) {
        struct overview_share share = overview_share(census->all, i);
        html_printf(screen, "<td class=\"n %s\">", share.count ? share.name : "none");
        html_add_count(screen, "", share.count, "");
    }
    html_put(screen, "<td class=\"n\">");
    if (census->counts.oldest)
        add_age(screen, "", census->counts.oldest, "");
    html_put(screen, "<td class=\"wide\">");
    if (census->counts.oldest)
        dashboard_add_age_strip(screen, census->ages);
    html_put(screen, "\n");
}

static void add_queues(struct screen *screen, const struct box_snapshot *snapshot)
{
    static const char table[] =
        "<table><tr><th>Queue<th class=\"n\">Ready<th class=\"n\">Active<th class=\"n\">Waiting"
        "<th class=\"n\">Stuck<th class=\"n\">Oldest<th class=\"wide\">Age, new to old\n";
    size_t count = MIN(snapshot->queue_count, MOST_QUEUES);

    html_put(screen, "<h2 id=\"queues\">Queues</h2>\n");
    if (count == 0) {
        html_put(screen, "<p>No subscription, port or flow is declared.</p>\n");
        return;
    }
    html_printf(screen,
                "<p>A subscription gives its messages to a command, a port sends them out, and a "
                "flow runs its steps for each message.</p>\n<div class=\"card\">%s",
                table);
    for (size_t i = 0; i < count; i++) {
        if (i == QUEUES_IN_SIGHT)
            html_printf(screen, "</table><details><summary>%zu more</summary>%s", count - i, table);
        add_queue(screen, &snapshot->queues[i]);
    }
    html_put(screen, count > QUEUES_IN_SIGHT ? "</table></details>" : "</table>");
    if (snapshot->queue_count > count)
        html_add_count(
            screen, "<p class=\"rest\">", (int64_t)(snapshot->queue_count - count),
            " less busy queues are left out; <code>mbox-ls --json</code> lists them.</p>");
    html_put(screen, "</div>\n");
}

static void add_header(struct screen *screen, const char *box, bool has_findings)
{
    struct output_table_cell now = cell_time(clock_now());

    html_begin(screen, styles, "sagabox:", box);
    html_add(screen, "<h1>sagabox</h1>\n<p>The box ", span_of(box), ", as it was at ");
    cell_add(&screen->pending, &now);
    html_put(screen, ". This page does not update itself.</p>\n<nav>");
    html_put(screen, has_findings ? "<a href=\"#findings\">Findings</a> " : "");
    html_put(screen, "<a href=\"#queues\">Queues</a> <a href=\"#arrivals\">Arrivals</a> "
                     "<a href=\"#ages\">Ages</a> <a href=\"#flows\">Flows</a></nav>\n");
}

void listing_page(const struct listing *listing)
{
    struct journal *journal = listing->journal;
    struct screen *screen = listing->screen;
    struct chunk_cache chunk_cache = {.journal = journal};
    struct page_findings findings = {
        journal, .groups = {.chunk_cache = &chunk_cache,
                            .box = listing->names_box ? journal_box(journal) : NULL}};
    struct criteria criteria = USUAL_CRITERIA;
    struct box_snapshot snapshot;
    struct error error;

    criteria.most_of_status = MOST_OF_STATUS;
    snapshot_take(journal, &snapshot);
    search_findings(journal, &criteria, take_finding, &findings, &error);
    add_header(screen, journal_box(journal), findings.count > 0);
    if (!journal_exists(journal))
        html_put(screen, "<div class=\"card verdict warning\"><b>This box does not exist.</b> The "
                         "first tool that writes to it will make it.</div>\n");
    add_verdict(screen, &snapshot, &findings);
    add_findings(screen, &findings);
    add_queues(screen, &snapshot);
    dashboard_add_arrivals(screen, &snapshot);
    dashboard_add_ages(screen, &snapshot);
    dashboard_add_flows(journal, screen, &snapshot);
    html_end(screen, journal_box(journal));
    /* A page from a box that could not be read would say that all is well. */
    if (!journal_check(journal, &error))
        screen->pending.size = 0;
    groups_release(&findings.groups);
    chunk_cache_release(&chunk_cache);
    arena_release(&findings.arena);
    snapshot_release(&snapshot);
}
