#include <ctype.h>
#include <strings.h>

#include "format/csv.h"
#include "value/utf8.h"

static size_t count_digits(struct span text)
{
    return span_take_digits(&text).size;
}

/* The size of a thousands separator at the start of a text: a point, or one of three spaces. */
static size_t mark_size(struct span text)
{
    if (span_starts(text, SPAN(".")) || span_starts(text, SPAN(" ")))
        return 1;
    return span_starts(text, SPAN("\u00A0")) ? 2 : span_starts(text, SPAN("\u202F")) ? 3 : 0;
}

enum decimal_spelling cells_add_decimal(struct buffer *to, struct span text)
{
    size_t sign = span_starts(text, SPAN("-")) || span_starts(text, SPAN("+"));
    size_t digits = count_digits(span_after(text, sign));
    enum decimal_spelling spelling = SPELLING_NUMBER;

    if (digits == 0)
        return SPELLING_NONE;
    bool grouped = digits <= 3 && text.data[sign] != '0', negative = text.data[0] == '-';
    buffer_add_byte(to, '"');
    buffer_add(to, (struct span){text.data, sign + digits});
    text = span_after(text, sign + digits);
    for (size_t mark; grouped && (mark = mark_size(text)) > 0; text = span_after(text, mark + 3)) {
        if (count_digits(span_after(text, mark)) != 3)
            return SPELLING_NONE;
        spelling = text.data[0] == '.' ? SPELLING_POINTS : SPELLING_SPACES;
        buffer_add(to, (struct span){text.data + mark, 3});
    }
    if (text.size > 0) {
        if (text.size == 1 || text.data[0] != ',' ||
            count_digits(span_after(text, 1)) + 1 != text.size)
            return SPELLING_NONE;
        buffer_add_byte(to, '.');
        buffer_add(to, span_after(text, 1));
    }
    buffer_add_byte(to, '"');
    return text.size > 0 || negative ? SPELLING_NUMBER : spelling;
}

/*
 * A figure is mostly digits, and does not begin with a word. $5, 10.50 EUR and 7 Nov 2027 are
 * figures, but Q1 is not.
 */
bool cells_is_figure(struct span field)
{
    size_t digits = 0, letters = 0;

    while (field.size > 0) {
        int32_t character = utf8_take(&field);
        bool is_latin = character > 0 && character < 0x80 && isalpha(character);
        if (is_latin && digits == 0)
            return false;
        digits += character >= '0' && character <= '9';
        letters += is_latin || character >= 0xC0;
    }
    return digits > 0 && digits >= letters;
}

static inline bool has_word_at(struct span text, size_t at, struct span word)
{
    size_t end = at + word.size;

    return (text.data[at] | ' ') == (word.data[0] | ' ') &&
           (text.data[at + 1] | ' ') == (word.data[1] | ' ') &&
           strncasecmp(text.data + at, word.data, word.size) == 0 &&
           (at == 0 || !isalpha((unsigned char)text.data[at - 1])) &&
           (end == text.size || !isalpha((unsigned char)text.data[end]));
}

/*
 * A longer label, such as "Total due", could be the name of a firm. So it marks a total only if the
 * row also has empty cells.
 */
bool cells_are_totals(const struct csv_rows *rows)
{
#define WORD(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
    static const struct span words[] = {WORD("total"),       WORD("totals"), WORD("subtotal"),
                                        WORD("grand total"), WORD("sum"),    WORD("summe"),
                                        WORD("gesamt"),      WORD("totaal"), WORD("totale"),
                                        WORD("summa"),       WORD("合计"),   WORD("合計")};
    struct span label = {0};
    size_t next = 0;

    while (label.size == 0)
        label = rows_trim(rows_field(rows, next++));
    if (next == rows->extent || (label.size > sizeof "grand total" && !rows->has_empty) ||
        isdigit((unsigned char)label.data[label.size - 1]))
        return false;
    label.size -= label.data[label.size - 1] == ':';
    for (const struct span *word = words; word < words + COUNT_OF(words); word++)
        if ((label.size == word->size || (rows->has_empty && label.size > word->size)) &&
            (has_word_at(label, 0, *word) || has_word_at(label, label.size - word->size, *word)))
            return true;
    return false;
}

enum { COLUMN_BITS = 64 };

uint64_t cells_short_words(const struct csv_rows *rows)
{
    enum { LONGEST_UNIT = 8 };
    uint64_t columns = 0;

    for (size_t i = 0; rows->count > 1 && i < rows->extent; i++) {
        struct span field = rows_trim(rows_field(rows, i));
        if (field.size > LONGEST_UNIT || cells_is_figure(field))
            return 0;
        if (field.size > 0 && i < COLUMN_BITS)
            columns |= UINT64_C(1) << i;
    }
    return columns;
}

bool cells_are_figures(const struct csv_rows *rows, uint64_t columns)
{
    for (size_t i = 0; i < COLUMN_BITS; i++)
        if ((columns >> i & 1) && (i >= rows->extent || !cells_is_figure(rows_field(rows, i))))
            return false;
    return true;
}
