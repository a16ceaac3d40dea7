#include "flow/language/diagnose.h"

#include "base/error.h"
#include "value/utf8.h"

#include <ctype.h>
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

void diagnose_add(struct diagnosis *diagnosis, bool error, size_t at, const char *format, ...)
{
    size_t index = diagnosis->count;
    va_list arguments;

    while (index > 0 && diagnosis->items[index - 1].at > at)
        index--;
    if (diagnose_is_full(diagnosis) ||
        (index > 0 && diagnosis->items[index - 1].at == at && diagnosis->items[index - 1].error))
        return;
    struct diagnostic *item = APPEND(diagnosis->items, diagnosis->count);

    for (; item > diagnosis->items + index; item--)
        item[0] = item[-1];
    *item = (struct diagnostic){.at = at, .error = error};
    va_start(arguments, format);
    buffer_vprintf(&item->text, format, arguments);
    va_end(arguments);
    diagnosis->errors += error;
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
    SCOPED_BUFFER caret = {0};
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
}

static void show(const struct diagnosis *diagnosis, struct diagnostic *item, struct buffer *to)
{
    const struct lex_source *source = diagnosis->source;
    size_t number = lex_source_line(source, item->at), start = source->lines[number - 1].start;
    struct span rest = {source->text + start, source->size - start};
    const char *text = buffer_text(&item->text), *remedy = strstr(text, "; ");
    size_t column = 1 + utf8_count((struct span){rest.data, item->at - start});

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

enum { LONGEST_GUESSED = 48 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static size_t edit_distance(struct span a, struct span b)
{
    size_t cost[LONGEST_GUESSED + 1][LONGEST_GUESSED + 1];

    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t changed = cost[i - 1][j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]);

            cost[i][j] = MIN(changed, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a.size][b.size];
}

void diagnose_guess(struct guess *guess, const char *known)
{
    struct span name = span_of(known);
    size_t longer = MAX(name.size, guess->written.size);

    if (longer > LONGEST_GUESSED)
        return;
    size_t distance = edit_distance(guess->written, name);

    if (distance <= longer / 3 && (!guess->best || distance < guess->distance)) {
        guess->best = known;
        guess->distance = distance;
    }
}

const char *diagnose_guess_remedy(const struct guess *guess, const char *prefix,
                                  const char *otherwise, struct arena *arena)
{
    return guess->best ? arena_printf(arena, "did you mean '%s%s'?", prefix, guess->best)
                       : otherwise;
}
