#include "report/text.h"

#include "base/error.h"
#include "value/utf8.h"

#include <ctype.h>
#include <locale.h>
#include <wchar.h>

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
    struct buffer printable = {0};

    text_add_printable(&printable, text);
    for (size_t i = 0; i < printable.size; i++) {
        if (span_has(SPAN("<>&\"'"), printable.data[i]))
            buffer_printf(to, "&#%d;", printable.data[i]);
        else
            buffer_add_byte(to, printable.data[i]);
    }
    buffer_release(&printable);
}

/* By C.UTF-8, whatever the user's locale, which under cron is C. */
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

struct span text_last_line(struct span text)
{
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    size_t start = text.size;
    while (start > 0 && text.data[start - 1] != '\n')
        start--;
    return span_after(text, start);
}

struct span text_keep(struct buffer *buffer, struct arena *arena)
{
    struct span copy = arena_copy(arena, buffer_span(buffer));

    buffer_release(buffer);
    return copy;
}
