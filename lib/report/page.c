#include "base/clock.h"
#include "report/html.h"
#include "report/story.h"

#include <inttypes.h>

enum { MOST_LANES = 40, MOST_SUMMED_UP = 5 };

static const char styles[] =
    "figure{display:grid;grid-template-columns:fit-content(35%) 1fr;gap:.3rem 1.5rem;"
    "margin:0 0 1.5rem;padding:1rem 1.5rem;border:1px solid var(--rule);border-radius:6px}\n"
    "figure span{overflow-wrap:anywhere}figure .scope{padding-left:1.2rem;color:var(--faint)}\n"
    "figcaption{grid-column:1/-1;margin-top:.6rem;font-size:.85rem;color:var(--faint)}\n"
    "figcaption b{color:var(--tone);font-weight:400;margin-left:1rem}\n"
    ".lane{position:relative}.lane>*{position:absolute;top:50%;transform:translateY(-50%)}\n"
    ".lane i{height:6px;background:var(--rule)}\n"
    ".lane a{width:12px;height:12px;margin-left:-6px;border-radius:50%;background:var(--tone)}\n"
    ".lane .warning{border-radius:2px}.lane .bad{border-radius:0;margin-top:-6px;"
    "transform:rotate(45deg)}\n"
    "td{white-space:nowrap}td:last-child{white-space:normal;overflow-wrap:anywhere;width:100%}\n"
    ".time{font-variant-numeric:tabular-nums}.what{color:var(--tone);font-weight:600}\n"
    "tr:target{outline:2px solid var(--tone)}\n";

static void add_detail(struct screen *screen, const char *before, const struct story_line *line,
                       const char *after)
{
    SCOPED_BUFFER detail = {0};

    story_add_detail(&detail, line);
    html_add(screen, before, buffer_span(&detail), after);
}

void page_begin(struct screen *screen, const char *title)
{
    html_begin(screen, styles, "Trace of", title);
}

static bool share_lane(const struct story_line *a, const struct story_line *b)
{
    return a->ref == b->ref && span_equal(a->event.scope, b->event.scope);
}

/*
 * Events are spaced evenly. If they were spaced by time, a day's wait would squeeze the rest into
 * one point.
 */
static double place_of(const struct story *story, size_t index)
{
    return story->count > 1 ? 100.0 * (double)index / (double)(story->count - 1) : 0;
}

static void add_lane(struct screen *screen, const struct story *story, size_t first, bool leads)
{
    const struct story_line *lines = story->lines, *own = &lines[first];
    size_t last = first;

    for (size_t i = first; i < story->count; i++)
        last = share_lane(own, &lines[i]) ? i : last;
    if (leads)
        html_add(screen, ref_queue(own->ref) ? "<span>" : "<span>message ", span_of(own->label),
                 "</span>");
    else
        html_add(screen, "<span class=\"scope\">", own->event.scope, "</span>");
    buffer_printf(&screen->pending,
                  "<div class=\"lane\"><i style=\"left:%.2f%%;width:%.2f%%\"></i>",
                  place_of(story, first), place_of(story, last - first));
    for (size_t i = first; i <= last; i++) {
        if (!share_lane(own, &lines[i]))
            continue;
        buffer_printf(&screen->pending,
                      "<a class=\"%s\" style=\"left:%.2f%%\" href=\"#e%" PRId64 "-%zu\"",
                      html_class(lines[i].tone), place_of(story, i), lines->ref, i);
        html_add(screen, " title=\"", span_of(lines[i].phrase),
                 lines[i].event.detail.size ? ": " : "");
        add_detail(screen, "", &lines[i], "\"></a>");
        screen_end_line(screen);
    }
    buffer_add_text(&screen->pending, "</div>\n");
}

/* A lane for each ref, and under it one for each of its scopes. */
static void add_timeline(struct screen *screen, const struct story *story)
{
    size_t firsts[MOST_LANES], count = 0;
    bool drawn[MOST_LANES] = {0};

    for (size_t i = 0, lane; i < story->count && count < MOST_LANES; i++) {
        for (lane = 0; lane < count && !share_lane(&story->lines[firsts[lane]], &story->lines[i]);)
            lane++;
        if (lane == count)
            firsts[count++] = i;
    }
    buffer_add_text(&screen->pending, "<figure aria-label=\"Timeline\">\n");
    for (size_t lead = 0; lead < count; lead++) {
        for (size_t lane = lead; lane < count; lane++) {
            if (drawn[lane] || story->lines[firsts[lane]].ref != story->lines[firsts[lead]].ref)
                continue;
            add_lane(screen, story, firsts[lane], lane == lead);
            drawn[lane] = true;
        }
    }
    buffer_add_text(&screen->pending,
                    "<figcaption>Events are in order, not spaced by time: "
                    "<b class=\"plain\">&#9679; progress</b> "
                    "<b class=\"good\">&#9679; succeeded</b> "
                    "<b class=\"warning\">&#9632; undone or delayed</b> "
                    "<b class=\"bad\">&#9670; failed</b> "
                    "<b class=\"strong\">&#9679; manual action, point of no return or present state"
                    "</b></figcaption></figure>\n");
}

static void add_row(struct screen *screen, const struct story *story, size_t index)
{
    const struct story_line *line = &story->lines[index];
    struct buffer *to = &screen->pending;

    buffer_printf(to, "<tr id=\"e%" PRId64 "-%zu\" class=\"%s\"><td class=\"time\">",
                  story->lines->ref, index, html_class(line->tone));
    clock_add_instant(to, line->event.at);
    html_add(screen, "<td>", span_of(line->label), "");
    html_add(screen, "<td class=\"what\">", span_of(line->phrase), "");
    html_add(screen, "<td>", line->event.scope, "<td>");
    if (line->event.point)
        buffer_add_number(to, line->event.point);
    add_detail(screen, "<td>", line, "");
    screen_end_line(screen);
}

/* The lines that say where things stand now are the last of the story. */
static void add_summary(struct screen *screen, const struct story *story)
{
    size_t first = story->count;

    while (first > 0 && line_is_now(&story->lines[first - 1]))
        first--;
    if (first == story->count)
        buffer_add_text(&screen->pending, "<p>No work in this trace is still pending.</p>\n");
    for (size_t i = first; i < story->count && i < first + MOST_SUMMED_UP; i++) {
        html_add(screen, "<p>", span_of(story->lines[i].label), " is ");
        add_detail(screen, "", &story->lines[i], ".</p>\n");
    }
}

void page_add(struct screen *screen, const struct story *story, const char *title)
{
    html_add(screen, "<h1>Trace of ", span_of(title), "</h1>\n");
    if (story->count == 0)
        return;
    add_summary(screen, story);
    add_timeline(screen, story);
    buffer_add_text(&screen->pending, "<table>\n<tr><th>Time<th>Ref<th>What<th>Scope"
                                      "<th title=\"After a crash, an instance continues from the "
                                      "last point that it saved\">Saved<th>Detail\n");
    for (size_t i = 0; i < story->count && !screen->failure; i++)
        add_row(screen, story, i);
    buffer_add_text(&screen->pending, "</table>\n");
}

void page_end(struct screen *screen, const char *box)
{
    html_end(screen, box);
}
