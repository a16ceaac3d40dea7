/*
 * The order of two values. Text may stand for a number, a date or an amount, and the order of its
 * characters would then be wrong in silence. Such text is ordered by its meaning where that is
 * certain, and is otherwise a fault.
 */
#include "expr/tree.h"

#include "base/clock.h"
#include "expr/figure.h"
#include "value/scan.h"

/* The clock keeps milliseconds, and an instant's text may have finer digits than those. */
static int order_fractions(struct span a, struct span b)
{
    span_cut(&a, '.');
    span_cut(&b, '.');
    return numeral_compare(&(struct numeral){.fraction = span_take_digits(&a)},
                           &(struct numeral){.fraction = span_take_digits(&b)});
}

static bool order_instants(struct span a, struct span b, int *order)
{
    int64_t a_time, b_time;

    if (!clock_parse_instant(a, &a_time) || !clock_parse_instant(b, &b_time))
        return false;
    *order = a_time == b_time ? order_fractions(a, b) : a_time > b_time ? 1 : -1;
    return true;
}

#define EARLIEST "0000-01-01T00:00:00"

enum { YEAR_END = 4, MONTH_END = 7, DATE_END = 10, MINUTE_END = 16, SECOND_END = 19 };

/* A date, a time or both in ISO 8601, with what it leaves out filled in from EARLIEST. */
struct iso_time {
    char full[sizeof EARLIEST];
    bool has_date, has_time, has_zone;
};

static bool read_iso(struct span text, struct iso_time *iso)
{
    size_t at = text.size > 2 && text.data[2] == ':' ? DATE_END + 1 : 0;
    struct span rest = text;
    int64_t instant;

    *iso = (struct iso_time){EARLIEST, .has_date = at == 0};
    for (; at < SECOND_END && rest.size > 0; at++, rest = span_after(rest, 1)) {
        char byte = rest.data[0];
        if (scan_is_digit(byte) && scan_is_digit(iso->full[at]))
            iso->full[at] = byte;
        else if (byte != iso->full[at] && (at != DATE_END || byte != ' '))
            return false;
    }
    if (span_take(&rest, SPAN(".")))
        span_take_digits(&rest);
    iso->has_time = at > DATE_END;
    iso->has_zone = rest.size > 0;
    if (iso->has_zone)
        return clock_parse_instant(text, &instant);
    return memcmp(iso->full + YEAR_END, "-13", 3) < 0 &&
           (at == YEAR_END || at == MONTH_END || at == DATE_END || at == MINUTE_END ||
            at == SECOND_END);
}

/*
 * A date alone is taken as the start of its day, in the zone of what it is compared with. If both
 * texts have a time of day and either has a zone, this cannot order them.
 */
static bool order_iso(struct span a, struct span b, int *order)
{
    struct iso_time of_a, of_b;

    if (!read_iso(a, &of_a) || !read_iso(b, &of_b) || of_a.has_date != of_b.has_date ||
        (of_a.has_time && of_b.has_time && (of_a.has_zone || of_b.has_zone)))
        return false;
    *order = memcmp(of_a.full, of_b.full, SECOND_END);
    if (*order == 0)
        *order = order_fractions(a, b);
    return true;
}

/* Whether both are a year and then digits in the same places, as 2027/01/02 or 2027-0015 is. */
static bool are_year_first(struct span a, struct span b)
{
    if (a.size != b.size || a.size <= YEAR_END ||
        (a.data[YEAR_END] != '-' && a.data[YEAR_END] != '/' && a.data[YEAR_END] != '.'))
        return false;
    for (size_t i = 0; i < a.size; i++) {
        bool separates = i >= YEAR_END && a.data[i] == a.data[YEAR_END] && a.data[i] == b.data[i];
        if (!separates && (i == YEAR_END || !scan_is_digit(a.data[i]) || !scan_is_digit(b.data[i])))
            return false;
    }
    return true;
}

static bool order_numbers(struct value a, struct value b, int *order, struct error *error)
{
    struct numeral a_number, b_number;

    if (!operand_to_numeral(a, &a_number, error) || !operand_to_numeral(b, &b_number, error))
        return false;
    *order = numeral_compare(&a_number, &b_number);
    return true;
}

/*
 * Raises the fault for texts that cannot be ordered: at least one is a figure, and they are not
 * both numbers.
 */
static bool refuse(struct value a, struct value b, bool a_is_figure, struct error *error)
{
    struct value figure = a_is_figure ? a : b, other = a_is_figure ? b : a;
    struct numeral number;
    int64_t instant;

    if (operand_spells_number(figure, &number))
        return operand_to_numeral(other, &number, error);
    return operand_fault(clock_parse_instant(figure.text, &instant) ? other : figure,
                         "cannot be ordered as it is written; read a date with date(TEXT, FORMAT, "
                         "ZONE) or an amount with number(TEXT, DECIMAL, THOUSANDS), or order "
                         "characters with precedes(A, B)",
                         error);
}

/*
 * Whether a figure that is compared with a quoted word is ordered by its characters. Whoever writes
 * .sku < "M" means that, whatever the message holds, unless it holds an instant. A figure that is
 * itself `quoted` must be a number.
 */
static bool means_characters(struct value figure, bool quoted)
{
    struct numeral number;
    int64_t instant;

    return quoted ? numeral_parse(figure.text, &number)
                  : !clock_parse_instant(figure.text, &instant);
}

static bool order_texts(const struct operation_input *input, int *order, struct error *error)
{
    struct value a = input->left, b = input->right;
    struct numeral a_number, b_number;
    bool a_is_number = numeral_parse(a.text, &a_number);
    bool b_is_number = numeral_parse(b.text, &b_number);

    if (a_is_number && b_is_number) {
        *order = numeral_compare(&a_number, &b_number);
        return true;
    }
    if (order_instants(a.text, b.text, order))
        return true;
    *order = operand_compare_text(a.text, b.text);
    if (input->lenient)
        return !(a_is_number || b_is_number) || input->left_quoted || input->right_quoted ||
               order_numbers(a, b, order, error);
    if (are_year_first(a.text, b.text))
        return true;
    bool a_is_figure = a_is_number || figure_is_likely(a.text);
    bool b_is_figure = b_is_number || figure_is_likely(b.text);
    if (!a_is_figure && !b_is_figure)
        return true;
    if ((input->left_quoted && !a_is_figure && means_characters(b, input->right_quoted)) ||
        (input->right_quoted && !b_is_figure && means_characters(a, input->left_quoted)))
        return true;
    return order_iso(a.text, b.text, order) || refuse(a, b, a_is_figure, error);
}

bool order_find(const struct operation_input *input, int *order, struct error *error)
{
    struct value a = input->left, b = input->right;
    int64_t a_length, b_length;

    if (a.kind == VALUE_TEXT && b.kind == VALUE_TEXT)
        return order_texts(input, order, error);
    if (a.kind == VALUE_DURATION || b.kind == VALUE_DURATION) {
        if (!value_to_duration(a, input->arena, &a_length, error) ||
            !value_to_duration(b, input->arena, &b_length, error))
            return false;
        *order = (a_length > b_length) - (a_length < b_length);
        return true;
    }
    if (a.kind == VALUE_NUMBER || b.kind == VALUE_NUMBER)
        return order_numbers(a, b, order, error);
    return operand_fault(a.kind != VALUE_TEXT ? a : b, "has no order", error);
}
