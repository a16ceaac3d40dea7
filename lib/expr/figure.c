#include "expr/figure.h"

#include "value/scan.h"
#include "value/utf8.h"

enum { LONGEST_FIGURE = 64, LONGEST_WORD = 12, SHORTEST_ABBREVIATION = 3 };

/* The words that may stand anywhere in a figure. Names of months and days may be cut short. */
static const char calendar_names[] =
    " january february march april may june july august september october november december"
    " monday tuesday wednesday thursday friday saturday sunday"
    " märz mrz mai okt dez févr avr août déc ene abr ago dic ";
/* These names count only in full, since their first letters are common in codes. */
static const char foreign_names[] =
    " juni juli oktober dezember montag dienstag mittwoch donnerstag freitag samstag sonntag"
    " janvier février mars avril juin juillet septembre octobre novembre décembre"
    " lundi mardi mercredi jeudi vendredi samedi dimanche"
    " enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
    " lunes martes miércoles jueves viernes sábado domingo ";
static const char currencies[] =
    " aed ars aud bgn brl cad chf clp cny cop czk dkk egp eur gbp hkd huf idr ils inr isk jpy kes"
    " krw mxn myr ngn nok nzd php pkr pln ron rub sar sek sgd thb try twd uah usd vnd zar"
    " euro fr ft kr kč rm rp rs zł ";

/* The words that may stand only after a digit. */
static const char suffixes[] =
    " t z w h am pm a p m utc gmt st nd rd th de of at uhr cr dr k mn bn mio mrd"
    " 年 月 日 년 월 일 円 元 원 ";

/* Past ASCII, this leaves out the blocks that have spaces, dashes and signs of currencies. */
static bool is_letter(int32_t character)
{
    return character < 0x80 ? (character | 0x20) >= 'a' && (character | 0x20) <= 'z'
                            : character >= 0xC0 && (character < 0x2000 || character > 0x3000);
}

/* Ordering any texts that have digits runs through here, so ASCII skips the call of utf8_take. */
static int32_t take_character(struct span *text)
{
    if (text->data[0] & 0x80)
        return utf8_take(text);
    *text = span_after(*text, 1);
    return text->data[-1];
}

static struct span take_word(struct span *text)
{
    struct span word = {text->data, 0};

    for (struct span rest = *text; rest.size > 0 && is_letter(take_character(&rest)); *text = rest)
        word.size = (size_t)(rest.data - word.data);
    return word;
}

static bool is_known(struct span word, bool after_digit)
{
    /*
     * Remembers the last unknown word. Codes such as SKU-1001 mostly begin with the same word,
     * which then needs no second search.
     */
    static char unknown[LONGEST_WORD + 3];
    char key[sizeof unknown] = " ";

    if (word.size > LONGEST_WORD)
        return false;
    for (size_t i = 0; i < word.size; i++)
        key[i + 1] = (char)(word.data[i] & 0x80 ? word.data[i] : word.data[i] | 0x20);
    if (!after_digit && memcmp(key, unknown, sizeof key) == 0)
        return false;
    if (word.size >= SHORTEST_ABBREVIATION && strstr(calendar_names, key))
        return true;
    key[word.size + 1] = ' ';
    if (strstr(currencies, key) || strstr(foreign_names, key) ||
        (after_digit && strstr(suffixes, key)))
        return true;
    key[word.size + 1] = '\0';
    memcpy(unknown, key, sizeof key);
    return false;
}

static bool has_digit(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (scan_is_digit(text.data[i]))
            return true;
    return false;
}

/* A quarter or a half of a year, such as Q1 2027. */
static bool is_part_of_year(struct span text)
{
    if (text.size != strlen("Q1 2027") || !span_has(SPAN("QqHh"), text.data[0]) ||
        !span_has(SPAN("1234"), text.data[1]) || !span_has(SPAN(" /-."), text.data[2]))
        return false;
    struct span year = span_after(text, strlen("Q1 "));
    return (span_take(&year, SPAN("19")) || span_take(&year, SPAN("20"))) &&
           span_take_digits(&year).size == 2;
}

/*
 * A figure is digits, signs and known words. After a digit and a space it may have one other word,
 * which allows for any unit or zone, and for a month in any language.
 */
bool figure_is_likely(struct span text)
{
    bool after_digit = false, may_have_other = true;
    int32_t previous = 0;

    if (text.size > LONGEST_FIGURE || !has_digit(text))
        return false;
    if (is_part_of_year(text))
        return true;
    while (text.size > 0) {
        struct span word = take_word(&text);
        if (word.size == 0) {
            previous = take_character(&text);
            after_digit |= previous >= '0' && previous <= '9';
        } else if (!span_starts(text, SPAN("$")) && !is_known(word, after_digit)) {
            if (!after_digit || !may_have_other || (previous != ' ' && previous < 0x80))
                return false;
            may_have_other = false;
        }
    }
    return true;
}

/* Programs that group digits with a space mostly write a no-break one. */
static bool take_space(struct span *text)
{
    return span_take(text, SPAN(" ")) || span_take(text, SPAN("\u00A0")) ||
           span_take(text, SPAN("\u202F"));
}

static void skip_spaces(struct span *text)
{
    while (take_space(text))
        continue;
}

static bool take_minus(struct span *text)
{
    return span_take(text, SPAN("-")) || span_take(text, SPAN("\u2212"));
}

/* The last group has three digits. Others may have two, as in India. */
static bool add_groups(struct span *text, struct span thousands, struct buffer *to)
{
    struct span group = span_take_digits(text);
    bool grouped = false, may_group = thousands.size > 0 && group.size > 0 && group.size <= 3 &&
                                      group.data[0] != '0';

    buffer_add(to, group);
    for (struct span rest = *text; may_group; *text = rest) {
        if (!(span_is(thousands, " ") ? take_space(&rest) : span_take(&rest, thousands)))
            break;
        struct span next = span_take_digits(&rest);
        if (next.size != 2 && next.size != 3)
            break;
        buffer_add(to, group = next);
        grouped = true;
    }
    return !grouped || group.size == 3;
}

bool figure_respell_amount(struct span text, struct span decimal, struct span thousands,
                           struct buffer *to)
{
    text = scan_trim(text);
    skip_spaces(&text);
    bool bracketed = span_take(&text, SPAN("(")), negative = bracketed || take_minus(&text);
    bool has_sign = negative || span_take(&text, SPAN("+"));
    size_t sign = to->size;

    buffer_add_byte(to, '+');
    skip_spaces(&text);
    if (!add_groups(&text, thousands, to))
        return false;
    if (span_take(&text, decimal)) {
        buffer_add_byte(to, '.');
        buffer_add(to, span_take_digits(&text));
    }
    skip_spaces(&text);
    if (bracketed && !span_take(&text, SPAN(")")))
        return false;
    if (negative || (!has_sign && take_minus(&text)))
        to->data[sign] = '-';
    skip_spaces(&text);
    return text.size == 0;
}
