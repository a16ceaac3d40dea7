#include "report/screen.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/file.h"
#include "value/utf8.h"

static bool reorders(int32_t character)
{
    return (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

void text_add_printable(struct buffer *to, struct span text)
{
    while (text.size > 0) {
        const char *start = text.data;
        int32_t character = utf8_take(&text);
        if (character < 0)
            buffer_printf(to, "\\x%02x", (unsigned char)*start);
        else if (reorders(character))
            buffer_printf(to, "\\u%04x", (unsigned)character);
        else
            error_add_printable(to, (struct span){start, (size_t)(text.data - start)});
    }
}

void text_add_html(struct buffer *to, struct span text)
{
    SCOPED_BUFFER printable = {0};

    text_add_printable(&printable, text);
    for (size_t i = 0; i < printable.size; i++) {
        if (span_has(SPAN("<>&\"'"), printable.data[i]))
            buffer_printf(to, "&#%d;", printable.data[i]);
        else
            buffer_add_byte(to, printable.data[i]);
    }
}

/* Measures in the locale C.UTF-8 and not in the user's, which under cron is C. */
static size_t width_of(int32_t character)
{
    static locale_t locale;

    if (character < 0x80)
        return 1;
    if (!locale && !(locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))
        return 1;
    locale_t before = uselocale(locale);
    int width = wcwidth(character);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

size_t text_width(struct span text)
{
    size_t width = 0;

    while (text.size > 0)
        width += width_of(utf8_take(&text));
    return width;
}

struct span text_fit(struct span text, size_t width)
{
    struct span rest = text, fitted = {text.data, 0};

    for (size_t used = 0; rest.size > 0 && (used += width_of(utf8_take(&rest))) <= width;)
        fitted.size = text.size - rest.size;
    return fitted;
}

enum { MOST_PENDING = 32768, USUAL_WIDTH = 80, NARROWEST_WRAP = 12 };

static size_t terminal_width(void)
{
    struct winsize size;
    int64_t columns;

    if (span_to_count(span_of(getenv("COLUMNS")), &columns) && columns > 0)
        return (size_t)columns;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

struct screen screen_open(bool json, bool quiet)
{
    struct screen screen = {.json = json, .quiet = quiet};

    if (!json && isatty(STDOUT_FILENO)) {
        screen.width = terminal_width();
        screen.colour =
            span_of(getenv("NO_COLOR")).size == 0 && !span_is(span_of(getenv("TERM")), "dumb");
    }
    return screen;
}

void screen_add(struct screen *screen, enum tone tone, struct span text)
{
    static const int codes[] = {[TONE_FAINT] = 2,
                                [TONE_STRONG] = 1,
                                [TONE_GOOD] = 32,
                                [TONE_WARNING] = 33,
                                [TONE_BAD] = 31};
    bool coloured = screen->colour && tone != TONE_PLAIN && text.size > 0;

    if (coloured)
        buffer_printf(&screen->pending, "\033[%dm", codes[tone]);
    text_add_printable(&screen->pending, text);
    if (coloured)
        buffer_add_text(&screen->pending, "\033[m");
}

void screen_printf(struct screen *screen, enum tone tone, const char *format, ...)
{
    SCOPED_BUFFER text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    screen_add(screen, tone, buffer_span(&text));
}

void screen_pad(struct screen *screen, size_t count)
{
    memset(buffer_reserve(&screen->pending, count), ' ', count);
    screen->pending.size += count;
}

/* The start of a text that fits a line, cut at a space where there is one. */
static struct span first_line(struct span text, size_t width)
{
    struct span line = text_fit(text, width);

    for (size_t end = line.size; line.size < text.size && end > 0; end--)
        if (text.data[end] == ' ')
            return (struct span){text.data, end};
    return line;
}

void screen_wrap(struct screen *screen, enum tone tone, struct span text, size_t indent)
{
    size_t width = screen->width >= indent + NARROWEST_WRAP ? screen->width - indent : SIZE_MAX;
    SCOPED_BUFFER printable = {0};

    text_add_printable(&printable, text);
    for (struct span rest = buffer_span(&printable); rest.size > 0;) {
        struct span line = first_line(rest, width);
        screen_add(screen, tone, line);
        rest = span_after(rest, line.size);
        while (span_starts(rest, SPAN(" ")))
            rest = span_after(rest, 1);
        if (rest.size > 0) {
            screen_end_line(screen);
            screen_pad(screen, indent);
        }
    }
}

void screen_end_line(struct screen *screen)
{
    struct buffer *pending = &screen->pending;

    while (pending->size > 0 && pending->data[pending->size - 1] == ' ')
        pending->size--;
    buffer_add_byte(pending, '\n');
    if (pending->size >= MOST_PENDING)
        screen_flush(screen);
}

bool screen_flush(struct screen *screen)
{
    if (!screen->quiet && !screen->failure &&
        !file_write(STDOUT_FILENO, buffer_span(&screen->pending)))
        screen->failure = errno;
    screen->pending.size = 0;
    return !screen->failure;
}

bool screen_close(struct screen *screen, struct error *error)
{
    bool ok = screen_flush(screen) || screen->failure == EPIPE;

    buffer_release(&screen->pending);
    errno = screen->failure;
    return ok || error_system(error, "stdout");
}
