/* Exact decimals, durations and instants. */
#include "expression_check.h"

static const char *const numbers[][2] = {
    {".total", "19.90"},
    {".id + 1", "123456789012345678901234567891"},
    {"[1E+2, -0, 1e999999999]", "[1E+2,-0,1e999999999]"},
    {"0.1 + 0.2 == 0.3", "true"},
    {"19.90 + 0.10", "20.00"},
    {"[1 - 1.50, -1 - -1, 1000 - 1, -2 + 5, 999 + 1]", "[-0.50,0,999,3,1000]"},
    {"[19.90 * 3, 1.5 * -1.5, 0 * -1, 99 * 99, 1e3 * 1e-2]", "[59.70,-2.25,0,9801,10.00]"},
    {"[1 / 3, 2 / -3, 10.00 / 4, 100 / 0.1, 0 / 5]",
     "[0.333333333333333333,-0.666666666666666667,2.5,1000,0]"},
    {"[1e-18 / 2, 3e-18 / 2, 5e-18 / 2]", "[0,0.000000000000000002,0.000000000000000002]"},
    {"[7 % 3, -7 % 3, 7 % -3, 5.50 % 2, 6 % 3]", "[1,-1,1,1.50,0]"},
    {"[-.total, - -1, 2 - 1-1, 2 + 3 * 4, (2 + 3) * 4, 8 / 2 / 2]", "[-19.90,1,0,14,20,2]"},
    {"[round(2.5), round(-2.5), round(0.4), round(-0.4), round(9.995, 2)]", "[3,-3,0,0,10.00]"},
    {"[round(19.9, 2), round(1250, -2), round(5, -1), round(4, -3)]", "[19.90,1300,10,0]"},
    {"round(1, 101)", "1: round(1, 101): 101 is too many decimal places"},
    {"round(1, 0.5)", "1: round(1, 0.5): 0.5 is not a whole number of at most 18 digits"},
    {"1 / 0", "1: 1 / 0: division by zero"},
    {"1 % 0.0", "1: 1 % 0.0: division by zero"},
    {"length(text(9e99 + 1e-100))", "201"},
    {"9e99 + 1e99",
     "1: 9e99 + 1e99: overflow: arithmetic takes at most 100 digits on each side of the point"},
    {"1e-60 * 1e-60",
     "1: 1e-60 * 1e-60: overflow: arithmetic takes at most 100 digits on each side of the point"},
    {"9e99 / 1e-100",
     "1: 9e99 / 1e-100: overflow: arithmetic takes at most 100 digits on each side of the point"},
    {"1e999999999 + 1",
     "1: 1e999999999 + 1: overflow: arithmetic takes at most 100 digits on each side of the point"},
    {"1e-999999999 + 1", "1: 1e-999999999 + 1: overflow: arithmetic takes at most 100 digits on "
                         "each side of the point"},
    {"0e999999999 + 1", "1"},
    {"[1e999999999 > 9e99, 1e-999999999 > 0, 10e999999998 == 1e999999999]", "[true,true,true]"},
    {"1e99999999999999999999 > 1",
     "1: 1e99999999999999999999 > 1: 1e99999999999999999999 overflows"},
    {"[1.0 == 1, -0 == 0, -2 < -1, -1 < 0, 0.09 < 0.1, 2 <= 2, 2 >= 2.01]",
     "[true,true,true,true,true,true,false]"},
};

static const char *const spelled[][2] = {
    {"[$out + 1, $out == 42, $out == \"42\", $out > 100]", "[43,true,true,false]"},
    {"[$row.qty * $row.stock, $row.grösse + 0, \" +.5 \" * 2, \"1e2\" - 0]", "[80,7,1.0,100]"},
    {"[\"007\" == 7, \"007\" == \"7\", \"abc\" == 7, \"abc\" != 7, \"\" == 0]",
     "[true,false,false,true,false]"},
    {"[$row.qty > $row.stock, \"10\" > \"9\", \"b\" > \"a\", \"ab\" > \"a\", $row.qty < \"A\"]",
     "[true,true,true,true,true]"},
    {"$row.left > $row.qty", "1: $row.left > $row.qty: \"n/a\" is not a number"},
    {"$row.left > 1", "1: $row.left > 1: \"n/a\" is not a number"},
    {"\"1,5\" * 2", "1: \"1,5\" * 2: \"1,5\" is not a number; read an amount with number(TEXT, "
                    "DECIMAL, THOUSANDS), or a date with date(TEXT, FORMAT, ZONE)"},
    {"\"a\" + \"b\"", "1: \"a\" + \"b\": \"a\" is not a number; to join texts or arrays, write ++"},
    {"true > false", "1: true > false: true has no order"},
    {"[number(\"19.90\"), number(\" 007 \"), number(5), number(\"1e500\")]", "[19.90,7,5,1e500]"},
    {"number(\"true\")", "1: number(\"true\"): \"true\" is not a number"},
    {"[sum(.items[].qty), sum([]), sum([0.10, \"0.20\"]), sum(5)]", "[5,0,0.30,5]"},
    {"sum([1, null])", "1: sum([1, null]): null is not a number"},
};

static const char *const times[][2] = {
    {"[1h + 30m, 1h - 2h, 2 * 45s, 1d / 3, -1.5s, 1h - 1h, -(1ms)]",
     "[\"1h30m\",\"-1h\",\"1m30s\",\"8h\",\"-1.5s\",\"0s\",\"-1ms\"]"},
    {"[90m / 1h, 60m == 1h, \"60m\" == 1h, 1s > 999ms, 1h == 3600]", "[1.5,true,true,true,false]"},
    {"\"2027-01-02T23:30:00+01:00\" + 2h", "\"2027-01-03T00:30:00.000Z\""},
    {"1d + \"2027-02-28T00:00:00Z\" - 1ms", "\"2027-02-28T23:59:59.999Z\""},
    {"\"2027-01-02T00:00:00Z\" - \"2027-01-03T01:00:00Z\"", "\"-1d1h\""},
    {"\"2027-01-02T10:00:00+02:00\" < \"2027-01-02T09:00:00Z\"", "true"},
    {"\"2027-01-02T09:00:00.0002Z\" > \"2027-01-02T09:00:00.00011Z\"", "true"},
    {"now() + 2h > now()", "true"},
    {"now() + 5", "1: now() + 5: 5 is not a duration, such as 30s or 2h"},
    {"\"today\" + 1h", "1: \"today\" + 1h: \"today\" is not an instant, such as "
                       "2027-01-02T09:30:00Z; date(TEXT, FORMAT, ZONE) makes one"},
    {"1h > 5", "1: 1h > 5: 5 is not a duration, such as 30s or 2h"},
    {"1d * 1e30", "1: 1d * 1e30: overflow: a duration is at most 1,000 years"},
    {"\"9999-12-31T00:00:00Z\" + 1d",
     "1: \"9999-12-31T00:00:00Z\" + 1d: overflow: an instant's year is from 0 to 9999"},
};

int main(void)
{
    check_table(numbers, COUNT_OF(numbers), false);
    check_table(spelled, COUNT_OF(spelled), false);
    check_table(times, COUNT_OF(times), false);
    return check_finish();
}
