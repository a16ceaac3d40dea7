/*
 * The page's charts. They are HTML elements and not pictures, so their text keeps its size on a
 * phone.
 */
#include "report/dashboard.h"

#include "base/clock.h"

enum { MOST_TYPES_SHOWN = 12, DAY_PERIOD = 1 };

/* A part that is not zero is never rounded down to zero, so that it stays visible. */
static int percent_of(int64_t part, int64_t whole)
{
    return part <= 0 ? 0 : MAX((int)(100.0 * (double)part / (double)MAX(whole, part)), 2);
}

static int64_t most_of(const int64_t *counts, size_t count)
{
    int64_t most = 0;

    for (size_t i = 0; i < count; i++)
        most = MAX(most, counts[i]);
    return most;
}

void dashboard_add_bar(struct screen *screen, struct overview all, int64_t most)
{
    html_put(screen, "<span class=\"bar\">");
    for (size_t i = 0; i < SHARES; i++) {
        struct overview_share share = overview_share(all, i);
        if (share.count == 0)
            continue;
        html_printf(screen, "<i class=\"%s\" style=\"width:%.1f%%\"", share.name,
                    100.0 * (double)share.count / (double)MAX(most, share.count));
        html_add_count(screen, " title=\"", share.count, " ");
        html_printf(screen, "%s\"></i>", share.name);
    }
    html_put(screen, "</span>");
}

void dashboard_add_age_strip(struct screen *screen, const int64_t *ages)
{
    int64_t most = most_of(ages, AGE_BANDS);

    html_put(screen, "<span class=\"columns small\">");
    for (size_t i = 0; i < AGE_BANDS; i++) {
        if (ages[i] == 0) {
            html_put(screen, "<i></i>");
            continue;
        }
        html_printf(screen, "<i style=\"height:%d%%\" title=\"%s", percent_of(ages[i], most),
                    age_bands[i].name);
        html_add_count(screen, ": ", ages[i], "\"></i>");
    }
    html_put(screen, "</span>");
}

static void add_columns(struct screen *screen, const char *size, const struct chart_period *period,
                        const int64_t *bars)
{
    int64_t most = most_of(bars, period->bar_count);

    html_printf(screen, "<span class=\"columns %s\">", size);
    for (size_t i = period->bar_count; i-- > 0;) {
        if (bars[i] == 0) {
            html_put(screen, "<i></i>");
            continue;
        }
        html_printf(screen, "<i style=\"height:%d%%\"", percent_of(bars[i], most));
        html_add_count(screen, " title=\"", bars[i], ", up to ");
        clock_add_exact_duration(&screen->pending, (int64_t)(i + 1) * period->bar);
        html_put(screen, " ago\"></i>");
    }
    html_put(screen, "</span>");
}

static void add_period(struct screen *screen, const struct type_census *arrivals, size_t index)
{
    const struct chart_period *period = &periods[index];

    html_printf(screen, "<div class=\"card\"><h3>%s", period->name);
    html_add_count(screen, " <b>", arrivals->sums[index], "</b></h3>");
    html_add_count(screen, "<small>at most ", most_of(arrivals->bars[index], period->bar_count),
                   " in one ");
    html_printf(screen, "%s</small>", period->each);
    add_columns(screen, "large", period, arrivals->bars[index]);
    html_printf(screen, "<small class=\"axis\"><span>%s</span><span>now</span></small></div>\n",
                period->start);
}

static void add_types(struct screen *screen, const struct box_snapshot *snapshot)
{
    html_put(screen, "<div class=\"card\"><table><tr><th>Type<th class=\"n\">Hour"
                     "<th class=\"n\">24 hours<th class=\"n\">30 days"
                     "<th class=\"wide\">Over the last 24 hours\n");
    for (size_t i = 0; i < MIN(snapshot->type_count, MOST_TYPES_SHOWN); i++) {
        const struct type_census *type = &snapshot->types[i];
        html_add_brief(screen, "<tr><td class=\"name\">", type->type, "");
        for (size_t period = 0; period < PERIODS; period++)
            html_add_count(screen,
                           type->sums[period] ? "<td class=\"n\">" : "<td class=\"n none\">",
                           type->sums[period], "");
        html_put(screen, "<td class=\"wide trend\">");
        add_columns(screen, "small", &periods[DAY_PERIOD], type->bars[DAY_PERIOD]);
        html_put(screen, "\n");
    }
    html_put(screen, "</table>");
    if (snapshot->type_count > MOST_TYPES_SHOWN)
        html_put(screen, "<p class=\"rest\">Other types are counted only in the charts above.</p>");
    html_put(screen, "</div>\n");
}

void dashboard_add_arrivals(struct screen *screen, const struct box_snapshot *snapshot)
{
    html_put(screen, "<h2 id=\"arrivals\">Arrivals</h2>\n");
    if (snapshot->type_count == 0) {
        html_put(screen, "<p>The box has no message from the last 30 days.</p>\n");
        return;
    }
    html_put(screen, "<p>These charts count messages by when they were stored. Messages that a "
                     "purge has deleted are not counted.");
    if (snapshot->arrivals_cut) {
        html_put(screen, " The box is large, so messages from before ");
        clock_add_instant(&screen->pending, snapshot->arrivals_cut);
        html_put(screen, " were not counted.");
    }
    html_put(screen, "</p>\n<div class=\"charts\">\n");
    for (size_t i = 0; i < PERIODS; i++)
        add_period(screen, &snapshot->arrivals, i);
    html_put(screen, "</div>\n");
    add_types(screen, snapshot);
}

void dashboard_add_ages(struct screen *screen, const struct box_snapshot *snapshot)
{
    int64_t most = 0;

    html_put(screen, "<h2 id=\"ages\">Ages</h2>\n");
    for (size_t i = 0; i < AGE_BANDS; i++)
        most = MAX(most, overview_total(snapshot->ages[i]));
    if (most == 0) {
        html_put(screen, "<p>There is no unfinished work.</p>\n");
        return;
    }
    html_put(screen,
             "<p>This chart counts unfinished work by how long it has been in its present state.");
    if (snapshot->unread > 0)
        html_add_count(screen, " The box is large, so ", snapshot->unread,
                       " more items were not counted.");
    html_put(screen, "</p>\n<div class=\"card\"><div class=\"ages\">\n");
    for (size_t i = 0; i < AGE_BANDS; i++) {
        int64_t total = overview_total(snapshot->ages[i]);
        html_printf(screen, "<span>%s</span>", age_bands[i].name);
        html_add_count(screen, total ? "<span class=\"n\">" : "<span class=\"n none\">", total,
                       "</span>");
        dashboard_add_bar(screen, snapshot->ages[i], most);
        html_put(screen, "\n");
    }
    html_put(screen, "</div><p class=\"rest\">");
    for (size_t i = 0; i < SHARES; i++) {
        const char *name = overview_share(snapshot->all, i).name;
        html_printf(screen, "<span class=\"pill %s\">%s</span> ", name, name);
    }
    html_put(screen, "</p></div>\n");
}
