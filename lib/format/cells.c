#include "format/cells.h"

#include "base/memory.h"

#include <ctype.h>
#include <strings.h>

static size_t count_digits(struct span text)
{
    return span_take_digits(&text).size;
}

/* The size of a mark between thousands: a point, or a space of one of three widths. */
static size_t mark_size(struct span text)
{
    if (span_starts(text, SPAN(".")) || span_starts(text, SPAN(" ")))
        return 1;
    return span_starts(text, SPAN("\u00A0")) ? 2 : span_starts(text, SPAN("\u202F")) ? 3 : 0;
}

bool cells_add_decimal(struct buffer *to, struct span text)
{
    size_t sign = span_starts(text, SPAN("-")) || span_starts(text, SPAN("+"));
    size_t digits = count_digits(span_after(text, sign));
    bool grouped = digits > 0 && digits <= 3 && text.data[sign] != '0', spaced = false;

    buffer_add_byte(to, '"');
    buffer_add(to, (struct span){text.data, sign + digits});
    text = span_after(text, sign + digits);
    for (size_t mark; grouped && (mark = mark_size(text)) > 0; text = span_after(text, mark + 3)) {
        if (count_digits(span_after(text, mark)) != 3)
            return false;
        spaced |= text.data[0] != '.';
        buffer_add(to, (struct span){text.data + mark, 3});
    }
    if (text.size > 1 && text.data[0] == ',' &&
        count_digits(span_after(text, 1)) + 1 == text.size) {
        buffer_add_byte(to, '.');
        buffer_add(to, span_after(text, 1));
    } else if (text.size > 0 || spaced) {
        return false; /* with spaces and no comma, it may be a telephone number */
    }
    buffer_add_byte(to, '"');
    return digits > 0;
}

/* A year is no sign of data: it often names a column. */
bool cells_is_figure(struct span field)
{
    size_t digits = 0;

    for (size_t i = 0; i < field.size; i++) {
        if (isdigit((unsigned char)field.data[i]))
            digits++;
        else if (!span_has(SPAN("+-.,/: "), field.data[i]))
            return false;
    }
    return digits > 0 &&
           !(field.size == 4 &&
             (span_starts(field, SPAN("19")) || span_starts(field, SPAN("20"))) && digits == 4);
}

bool cells_are_totals(const struct rows *rows)
{
    static const char *const words[] = {"total", "totals", "subtotal", "grand total", "sum"};
    struct span first = rows_trim(rows_field(rows, 0));

    for (size_t i = 0; rows->extent > 1 && first.size >= 3 && i < COUNT_OF(words); i++)
        if (strlen(words[i]) == first.size && strncasecmp(words[i], first.data, first.size) == 0)
            return true;
    return false;
}

bool cells_are_units(const struct rows *rows)
{
    enum { LONGEST_UNIT = 6 };

    for (size_t i = 0; i < rows->extent; i++) {
        struct span field = rows_trim(rows_field(rows, i));
        if (field.size > (i == 0 ? 0 : LONGEST_UNIT) || count_digits(field) > 0)
            return false;
    }
    return true;
}
