#include "report/html.h"

#include "base/clock.h"
#include "value/utf8.h"

enum { LONGEST_BRIEF = 160 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root{color-scheme:light dark;--faint:#656d76;--rule:#d5dae0;--plain:#57708f;"
    "--good:#1a7f37;--warning:#9a6700;--bad:#cf222e;--strong:#6639ba}\n"
    "@media(prefers-color-scheme:dark){:root{--faint:#9198a1;--rule:#3d444d;--plain:#8da9cc;"
    "--good:#3fb950;--warning:#d29922;--bad:#ff7b72;--strong:#b392f0}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;max-width:72rem;margin:2rem auto;padding:0 1rem}\n"
    "h1{font-size:1.5rem;margin:2rem 0 .2rem}p,footer,th,.time{color:var(--faint)}\n"
    "p{margin:0 0 1rem}footer{margin:2rem 0;font-size:.85rem;overflow-wrap:anywhere}\n"
    ".plain{--tone:var(--plain)}.good{--tone:var(--good)}.warning{--tone:var(--warning)}\n"
    ".bad{--tone:var(--bad)}.strong{--tone:var(--strong)}\n"
    "table{border-collapse:collapse;width:100%}th{text-align:left;font-weight:500}\n"
    "th,td{padding:.3rem .6rem;border-bottom:1px solid var(--rule);vertical-align:top}\n";

void html_begin(struct screen *screen, const char *styles, const char *kind, const char *name)
{
    html_printf(screen, "%s%s</style>\n<title>%s", head, styles, kind);
    html_add(screen, " ", span_of(name), "</title>\n");
}

void html_end(struct screen *screen, const char *box)
{
    html_add(screen, "<footer>From the box ", span_of(box), ", at ");
    clock_add_instant(&screen->pending, clock_now());
    html_put(screen, ".</footer>\n</html>\n");
}

void html_put(struct screen *screen, const char *markup)
{
    buffer_add_text(&screen->pending, markup);
}

void html_printf(struct screen *screen, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&screen->pending, format, arguments);
    va_end(arguments);
}

void html_add(struct screen *screen, const char *before, struct span text, const char *after)
{
    html_put(screen, before);
    text_add_html(&screen->pending, text);
    html_put(screen, after);
}

void html_add_brief(struct screen *screen, const char *before, struct span text, const char *after)
{
    struct span start = utf8_prefix(text, LONGEST_BRIEF);

    html_add(screen, before, start, start.size < text.size ? "&hellip;" : "");
    html_put(screen, after);
}

void html_add_count(struct screen *screen, const char *before, int64_t count, const char *after)
{
    if (count >= 1000)
        html_add_count(screen, before, count / 1000, "");
    else
        html_put(screen, before);
    html_printf(screen, count >= 1000 ? ",%03d%s" : "%d%s", (int)(count % 1000), after);
}

const char *html_class(enum tone tone)
{
    static const char *const classes[] = {
        [TONE_PLAIN] = "plain", [TONE_FAINT] = "plain",     [TONE_STRONG] = "strong",
        [TONE_GOOD] = "good",   [TONE_WARNING] = "warning", [TONE_BAD] = "bad"};

    return classes[tone];
}
