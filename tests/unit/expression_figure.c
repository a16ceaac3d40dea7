/* Dates and amounts in text: how they are ordered, and how date() and number() read them. */
#include "expression_check.h"

#include <stdlib.h>

/* In each pair the first comes before the second. */
static const char *const ordered[][2] = {
    {"2027-01-02", "2027-01-03"},
    {"2027-01-02", "2027-01-02T08:30:00Z"},
    {"2027-01-01T23:30:00-05:00", "2027-01-02"},
    {"2027-01-02T08:30:00", "2027-01-02 23:00:00"},
    {"2027-01-02 08:30", "2027-01-02 08:30:00.001"},
    {"2027", "2027-02"},
    {"2027/01/31", "2027/02/01"},
    {"2027-0015", "2027-0100"},
    {"09:30:15", "17:00"},
    {"A-100", "A-99"},
    {"Q1-1001", "Q2-1000"},
    {"12 Main Street", "Market 5"},
    {"1f3a9c", "9b"},
    {"", "abc"},
};

/* None of these has an order beside an instant, or even beside itself. */
static const char *const uncertain[] = {
    "15.03.2098",
    "12/31/2099",
    "1-2-27",
    "Q1 2027",
    "h2/2026",
    "9.5k",
    "$1.2bn",
    "25 Nov 2020",
    "25-NOV-20",
    "November 2nd, 2020",
    "15. März 2098",
    "2 stycznia 2027",
    "Montag, 1. März 2027",
    "lundi 1 mars 2027",
    "Oktober 2027",
    "enero 2027",
    "2027年1月2日",
    "Sat, 02 Jan 2027 10:00:00 CET",
    "2027-31-01 10:00",
    "20270102T083000Z",
    "9:30",
    "3:00 PM",
    "1,234.50",
    "1.234,50",
    "1 234",
    "$5",
    "R$ 5",
    "5,00\u00A0€",
    "CHF 1\u2019234.50",
    "EUR100",
    "(5.00)",
    "5.00-",
    "12.50 CR",
    "10 kg",
    "5%",
};

static const char *const faults[][2] = {
    {"'' < now()", "\"\" cannot be ordered"},
    {"$row.left < '2027-01-02'", "cannot be ordered"},
    {"$row.left > '100'", "\"n/a\" is not a number"},
    {"20270315 > '2027-06-01'", "date(TEXT, FORMAT, ZONE)"},
    {"'2027-01-02 23:00:00' < '2027-01-02T08:30:00Z'", "\"2027-01-02 23:00:00\" cannot be ordered"},
    {"'10:00' < '2027-01-02'", "cannot be ordered"},
    {"'1,5' + 1", "number(TEXT, DECIMAL, THOUSANDS)"},
    {"date('30.02.2027', '%d.%m.%Y')", "\"30.02.2027\" is not in the calendar"},
    {"date('1022027', '%d%m%Y')", "has too few digits"},
    {"date(' 1022027', '%d%m%Y')", "has too few digits"},
    {"date('2027111', '%Y%m%d')", "has too few digits"},
    {"date('20270102 130', '%Y%m%d %H%M')", "has too few digits"},
    {"date('1.2.27', '%d.%m.%Y')", "gives no year of four digits"},
    {"date('1.2.2027 x', '%d.%m.%Y')", "does not have the format \"%d.%m.%Y\""},
    {"date('2027-W05-1', '%Y-W%V-%u')", "cannot be read with %V"},
    {"date('2027 05', '%Y %U')", "cannot be read with %U"},
    {"date('2027 366', '%Y %j')", "is not in the calendar"},
    {"date('1.2.2027 01:00 PM', '%d.%m.%Y %H:%M %p')", "needs both %I and %p"},
    {"date('1.2.2027 12:30', '%d.%m.%Y %I:%M')", "needs both %I and %p"},
    {"date('1.2.2027', '%d.%M.%Y')", "has a day and no month"},
    {"date('2027-02-01 10:05', '%F %H:%m')", "reads a field again with %m"},
    {"date('2027 CET', '%Y %Z')", "cannot be read with %Z"},
    {"date(.a, '%Y', 'Europe/Berln')", "no time zone is called \"Europe/Berln\""},
    {"date(.a, '%Y', '../zoneinfo/UTC')", "no time zone is called"},
    {"number('1.5', ',', '.')", "is not a number with those separators"},
    {"number('12.34', ',', '.')", "is not a number with those separators"},
    {"number('0.500', ',', '.')", "is not a number with those separators"},
    {"number('1.234,5', ',')", "is not a number with those separators"},
    {"number('(5', ',')", "is not a number with those separators"},
    {"number('-5-', ',')", "is not a number with those separators"},
    {"number('', ',')", "is not a number with those separators"},
    {"number('1', ',', ',')", "the separators must be two different characters"},
};

static const char *const answers[][2] = {
    {"[trim('1.2.3') < 'M', trim('15.03.2098') > '', precedes('10', '9'), precedes('a', 'a')]",
     "[true,true,true,false]"},
    {"date(pad('1022027', -8, '0'), '%d%m%Y', 'UTC')", "\"2027-02-01T00:00:00.000Z\""},
    {"date('15.03.2098', '%d.%m.%Y', 'UTC')", "\"2098-03-15T00:00:00.000Z\""},
    {"date('2.7.2027', '%d.%m.%Y', 'Europe/Berlin')", "\"2027-07-02T00:00:00.000+02:00\""},
    {"date('2.7.2027', '%d.%m.%Y', 'Europe/Berlin') >= '2027-07-02'", "true"},
    {"[date('Nov 20', '%b %y'), env('TZ')]", "[\"2020-11-01T00:00:00.000-05:00\",\"EST5\"]"},
    {"date('1/2/2027 3:04:05.25 PM', '%m/%d/%Y %I:%M:%S %p', '-03:30')",
     "\"2027-01-02T15:04:05.250-03:30\""},
    {"date('2027-01-02 10:00 +0100', '%F %R %z', 'local')", "\"2027-01-02T10:00:00.000+01:00\""},
    {"date('2027-10-31 02:30', '%F %R', 'Europe/Berlin')", "\"2027-10-31T02:30:00.000+02:00\""},
    {"date('2027-03-28 02:30', '%F %R', 'Europe/Berlin')", "\"2027-03-28T03:30:00.000+02:00\""},
    {"date('%Z 2028 366', '%%Z %Y %j', 'UTC')", "\"2028-12-31T00:00:00.000Z\""},
    {"date(1800000000, '%s') - '2027-01-15T08:00:00Z'", "\"0s\""},
    {"[number('1.234,50', ',', '.'), number('1234,5', ',', '.'), number(1.234, ',', '.')]",
     "[1234.50,1234.5,1.234]"},
    {"[number('(1,23,456.00)', '.', ','), number('5,0-', ','), number('\u22121\u202F000 ', ',', ' "
     "')]",
     "[-123456.00,-5.0,-1000]"},
};

/* The texts are computed, as a message's are, since one in quotes may settle how they are read. */
static const char *less(const char *a, const char *b)
{
    return result_of(arena_printf(&arena, "text('%s') < text('%s')", a, b), false);
}

static void check_has(const char *what, const char *result, const char *part)
{
    check_text(what, strstr(result, part) ? part : result, part);
}

int main(void)
{
    setenv("TZ", "EST5", 1);
    for (size_t i = 0; i < COUNT_OF(ordered); i++) {
        check_text(ordered[i][0], less(ordered[i][0], ordered[i][1]), "true");
        check_text(ordered[i][0], less(ordered[i][1], ordered[i][0]), "false");
    }
    for (size_t i = 0; i < COUNT_OF(uncertain); i++) {
        check_has(uncertain[i], less(uncertain[i], "2027-01-02T08:30:00Z"), "cannot be ordered");
        check_has(uncertain[i], less(uncertain[i], uncertain[i]), "cannot be ordered");
    }
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        check_has(faults[i][0], result_of(faults[i][0], false), faults[i][1]);
    check_table(answers, COUNT_OF(answers), false);
    return check_finish();
}
