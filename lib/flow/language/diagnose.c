#include "flow/language/diagnose.h"

#include "base/error.h"
#include "base/memory.h"
#include "value/utf8.h"

#include <locale.h>
#include <stdlib.h>
#include <wchar.h>

enum { MOST_ERRORS = 50, MOST_SHOWN_BESIDE = 160 };

struct diagnostic {
    size_t at;
    bool error;
    struct buffer text;
};

bool diagnose_is_full(const struct diagnosis *diagnosis)
{
    return diagnosis->errors >= MOST_ERRORS;
}

PRINTF(4, 0)
static void record(struct diagnosis *diagnosis, size_t at, bool error, const char *format,
                   va_list arguments)
{
    size_t place = diagnosis->count;

    while (place > 0 && diagnosis->items[place - 1].at > at)
        place--;
    if (diagnose_is_full(diagnosis) ||
        (place > 0 && diagnosis->items[place - 1].at == at && diagnosis->items[place - 1].error))
        return;
    struct diagnostic *item = APPEND(diagnosis->items, diagnosis->count);

    for (; item > diagnosis->items + place; item--)
        item[0] = item[-1];
    *item = (struct diagnostic){.at = at, .error = error};
    buffer_vprintf(&item->text, format, arguments);
    diagnosis->errors += error;
}

void diagnose_verror(struct diagnosis *diagnosis, size_t at, const char *format, va_list arguments)
{
    record(diagnosis, at, true, format, arguments);
}

void diagnose_error(struct diagnosis *diagnosis, size_t at, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    record(diagnosis, at, true, format, arguments);
    va_end(arguments);
}

void diagnose_warning(struct diagnosis *diagnosis, size_t at, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    record(diagnosis, at, false, format, arguments);
    va_end(arguments);
}

/* Takes a character from *rest. Its width is negative if a terminal should not be given it. */
static struct span take_character(struct span *rest, int *width)
{
    const char *start = rest->data;
    int32_t character = utf8_take(rest);

    *width = character > 0 ? wcwidth(character) : -1;
    return (struct span){start, (size_t)(rest->data - start)};
}

/* The line, or its part near `at` if it is long, and a caret. The caret keeps its tabs. */
static void show_line(struct span line, const char *at, struct buffer *to)
{
    struct buffer caret = {0};
    int width;

    if (at - line.data > MOST_SHOWN_BESIDE) {
        buffer_add_text(to, "...");
        buffer_add_text(&caret, "   ");
    }
    while (at - line.data > MOST_SHOWN_BESIDE)
        utf8_take(&line);
    while (line.size > 0 && line.data - at < MOST_SHOWN_BESIDE) {
        struct span character = take_character(&line, &width);
        bool tab = span_is(character, "\t");

        buffer_add(to, tab || width >= 0 ? character : SPAN("?"));
        if (character.data < at)
            buffer_printf(&caret, "%*s", abs(width), tab ? "\t" : "");
    }
    buffer_printf(to, "%s\n%s^\n", line.size > 0 ? "..." : "", buffer_text(&caret));
    buffer_release(&caret);
}

static void show(const struct diagnosis *diagnosis, struct diagnostic *item, struct buffer *to)
{
    const struct lex_source *source = diagnosis->source;
    size_t number = lex_source_line(source, item->at), start = source->lines[number - 1].start;
    struct span rest = {source->text + start, source->size - start};
    const char *text = buffer_text(&item->text), *remedy = strstr(text, "; ");
    size_t column = 1;

    for (struct span before = {rest.data, item->at - start}; before.size > 0; column++)
        utf8_take(&before);
    error_add_printable(to, span_of(diagnosis->file));
    buffer_printf(to, ":%zu:%zu: %s: ", number, column, item->error ? "error" : "warning");
    error_add_printable(to, remedy ? (struct span){text, (size_t)(remedy - text)} : span_of(text));
    buffer_add_byte(to, '\n');
    show_line(span_cut(&rest, '\n'), source->text + item->at, to);
    if (remedy) {
        buffer_add_text(to, "help: ");
        error_add_printable(to, span_of(remedy + 2));
        buffer_add_byte(to, '\n');
    }
}

void diagnose_finish(struct diagnosis *diagnosis, struct buffer *to)
{
    if (diagnosis->count == 0)
        return;
    /* A flow is UTF-8 whatever the user's locale is, and only a locale knows characters' widths. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);

    for (size_t i = 0; i < diagnosis->count; i++) {
        show(diagnosis, &diagnosis->items[i], to);
        buffer_release(&diagnosis->items[i].text);
    }
    if (diagnose_is_full(diagnosis)) {
        error_add_printable(to, span_of(diagnosis->file));
        buffer_printf(to, ": stopped after %d errors\n", MOST_ERRORS);
    }
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    free(diagnosis->items);
    diagnosis->items = NULL;
    diagnosis->count = 0;
}
