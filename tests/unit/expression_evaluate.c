/* Paths, operators and functions, and what null does in a flow and in a filter. */
#include "expression_check.h"

#include "base/clock.h"
#include "base/limit.h"

#include <stdlib.h>

static const char *const paths[][2] = {
    {"[.name, .\"Unit Price\", .'paid', .[\"total\"], .missing.deeper, .total.x, .NAME]",
     "[\"Zoë\",5,true,19.90,null,null,null]"},
    {"[$order.items[0].sku, .items[-1].sku, .items[2], .items[-3], .items[$out - 41].qty]",
     "[\"a\",\"b\",null,null,\"3\"]"},
    {"[.items[].sku, .items[].gift, .items[].tags[], .missing[].a]",
     "[[\"a\",\"b\"],[null,true],[1,2,3],null]"},
    {".items[0]", "{\"sku\":\"a\",\"qty\":2,\"tags\":[1,2]}"},
    {".items[\"a\"]", "1: .items[\"a\"]: \"a\" is not a number"},
    {"[$row.qty, $row.Stock, $row.stock, $row.STOCK, $row.qt]", "[\"10\",\"9\",\"8\",\"9\",null]"},
    {"[@id, @type, @time, @key, @file, @record]",
     "[17,\"order\",\"1970-01-01T00:00:01.500Z\",null,\"a.csv\",3]"},
    {"[@\"id\", @\"odd name\", $order@file, $out@id, @input, .note@file]",
     "[\"mine\",2,\"a.csv\",null,null,null]"},
    {".total@file", "1: .total@file: 19.90 is not a message, so it has no properties"},
    {"[$out, $xml]", "[\"42\",\"<a><b>1</b></a>\"]"},
    {"$out.a // 1", "1: $out.a: the body is text, not JSON or XML, so it has no fields; use it "
                    "whole, or have its sender write JSON"},
    {"$bytes[]", "1: $bytes[]: the body is binary, not JSON or XML, so it has no fields; use it "
                 "whole, or have its sender write JSON"},
    {"$bytes == \"\"",
     "1: $bytes: the body is binary, not text; mbox-put --encoding converts text to UTF-8"},
};

static const char *const operators[][2] = {
    {"{a: 1, \"b c\": [.paid,], 'd': {}}", "{\"a\":1,\"b c\":[true],\"d\":{}}"},
    {"['it\\'s', '\\.\\n\"', \"\\u00e9\\ud83d\\ude00\", \"a\nb\", \"a\\\nb\"]",
     "[\"it's\",\"\\\\.\\n\\\"\",\"é😀\",\"a\\nb\",\"ab\"]"},
    {"[true or 1 / 0, false and 1 / 0, not 1 == 2, true or false and false, not .note]",
     "[true,false,true,true,true]"},
    {".total and true", "1: .total: 19.90 is not true or false; compare it with something"},
    {"[.note // 1 + 2, .total // 0, false // 1, .a // .b // -1, 6 / .a // 2, (. // 1)@id]",
     "[3,19.90,false,-1,3,17]"},
    {"[\"n\" ++ 1.50 ++ true, [1] ++ [] ++ [[2]], {a: 1, b: 2} ++ {a: 3}]",
     "[\"n1.50true\",[1,[2]],{\"b\":2,\"a\":3}]"},
    {"[1] ++ 2", "1: [1] ++ 2: 2 is not an array; put [ ] around it"},
    {"\"a\" ++ [1]", "1: \"a\" ++ [1]: [1] is not text; text() gives its JSON"},
    {"[{a: 1, b: [2]} == {b: [\"2\"], a: 1.0}, [1] == [1, 2], {a: 1} == {b: 1}, [] == {}]",
     "[true,false,false,false]"},
    {"[\"2\" in [1, 2], 3 in [1, 2], \"qty\" in $row, \"o\" in .name, \"\" in \"\"]",
     "[true,false,true,true,true]"},
    {"1 in 2", "1: 1 in 2: 2 is not an array, an object or text"},
    {"[@file ~ \"*.csv\", .name ~ \"Zo?\", \"a/.b\" ~ \"a*b\", 17 ~ \"1[0-6]\", \"ab\" ~ \"a\"]",
     "[true,true,true,false,false]"},
    {"\"a\\u0000\" ~ \"a\"", "1: \"a\\u0000\" ~ \"a\": text with a NUL in it cannot be matched"},
};

static const char *const functions[][2] = {
    {"[length(.name), length(.items), length(.), length($out), length($bytes)]", "[3,2,7,2,2]"},
    {"length(5)", "1: length(5): 5 has no length; text() gives its spelling"},
    {"[lower(\"ÄÖ Σ@[\"), upper(.name), trim(\" \\ta b\\n\")]", "[\"äö σ@[\",\"ZOË\",\"a b\"]"},
    {"[text(.total), text(.items[0].tags), text(2h)]", "[\"19.90\",\"[1,2]\",\"2h\"]"},
    {"keys({b: 1, a: 2})", "[\"a\",\"b\"]"},
    {"keys([])", "1: keys([]): [] is not an object"},
    {"[split(\"a, b, \", \", \"), split(\"\", \",\"), split(\"é1\", \"\")]",
     "[[\"a\",\"b\",\"\"],[],[\"é\",\"1\"]]"},
    {"join([\"a\", 1.0], \", \")", "\"a, 1.0\""},
    {"[replace(\"a.b.\", \".\", \"--\"), replace(\"aaa\", \"aa\", \"\"), replace(\"\", \"a\", "
     "\"b\")]",
     "[\"a--b--\",\"a\",\"\"]"},
    {"replace(\"a\", \"\", \"b\")", "1: replace(\"a\", \"\", \"b\"): the text to replace is empty"},
    {"[matches(.name, \"^Z..$\"), matches(\"Zoe\", \"^Z..$\"), matches(.total, '\\.9'), "
     "matches(\"a\", \"b|c\")]",
     "[true,true,true,false]"},
    {"[matches(\"É\", \"^[[:upper:]]$\"), matches(\"ö\", \"^[a-zäöü]$\")]", "[true,true]"},
    {"sha256(\"abc\")", "\"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\""},
    {"sha256($bytes)", "\"b3d510ef04275ca8e698e5b3cbb0ece3949ef9252f0cdc839e9ee347409a2209\""},
    {"sha256($out) == sha256(\"42\")", "true"},
    {"[env(\"UNIT_SET\"), env(\"UNIT_UNSET\") // \"none\"]", "[\"yes\",\"none\"]"},
    {"[delivered(\"mail\"), delivered(\"fax\")]", "[true,false]"},
};

static const char *const null_in_a_flow[][2] = {
    {"[.a == 1, .a != 1, .a == .b, .a == null, .a in [1], .a in [null]]",
     "[false,true,true,true,false,true]"},
    {".a > 1", "1: .a: the value is missing or null; // gives a default"},
    {"1 + $order.a", "1: $order.a: the value is missing or null; // gives a default"},
    {"\"x\" ++ .a", "1: .a: the value is missing or null; // gives a default"},
    {"lower(.a)", "1: .a: the value is missing or null; // gives a default"},
    {".items[.a]", "1: .a: the value is missing or null; // gives a default"},
};

static const char *const null_in_a_filter[][2] = {
    {"[.a == 1, .a != 1, .a == .b, .a < 1, .a >= 1, .a ~ \"*\", .a in [1], 1 in .a]",
     "[false,false,false,false,false,false,false,false]"},
    {"[.a == null, null != .a, .total != null, .note == null, not .a > 1]",
     "[true,false,true,true,true]"},
    {"[.a * 2 != 1, -.a < 1, lower(.a) != \"x\", sum([1, .a]) > 0, .a // 2 > 1]",
     "[false,false,false,false,true]"},
    {"[$out.a, $bytes.a]", "[null,null]"},
    {".name > 1", "1: .name > 1: \"Zoë\" is not a number"},
};

/* Sets the clock, in a zone whose summer time begins on March 28, 2027. */
static void check_next(const char *now, const char *source, const char *wanted)
{
    int64_t instant = 0;

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    CHECK(clock_parse_instant(span_of(now), &instant));
    clock_skip(instant - clock_now());
    check_text(now, result_of(source, false), wanted);
}

static void check_limits(void)
{
    struct error error;

    CHECK(limit_set("depth=2", &error) && limit_set("parsed=8", &error));
    check_text("depth", result_of("[[[]]]", false),
               "1: [[[]]]: past the limit 'depth' of 2 levels; --limit depth=N raises it");
    check_text("size", result_of("'abcde' ++ 'fghi'", false),
               "1: 'abcde' ++ 'fghi': past the limit 'parsed' of 8 bytes; --limit parsed=N raises "
               "it");
}

int main(void)
{
    setenv("UNIT_SET", "yes", 1);
    check_table(paths, COUNT_OF(paths), false);
    check_table(operators, COUNT_OF(operators), false);
    check_table(functions, COUNT_OF(functions), false);
    check_table(null_in_a_flow, COUNT_OF(null_in_a_flow), false);
    check_table(null_in_a_filter, COUNT_OF(null_in_a_filter), true);
    check_next("2027-01-02T12:00:00Z", "next('23:30')", "\"2027-01-02T22:30:00.000Z\"");
    check_next("2027-01-02T22:30:00Z", "next('23:30')", "\"2027-01-03T22:30:00.000Z\"");
    check_next("2027-03-27T12:00:00Z", "next('06:00:15')", "\"2027-03-28T04:00:15.000Z\"");
    check_next("2027-03-27T12:00:00Z", "next('02:30')", "\"2027-03-28T01:30:00.000Z\"");
    check_next("2027-10-30T12:00:00Z", "next('02:30')", "\"2027-10-31T00:30:00.000Z\"");
    check_next("2027-10-31T00:31:00Z", "next('02:30')", "\"2027-11-01T01:30:00.000Z\"");
    check_next("2027-10-31T01:10:00Z", "next('02:30')", "\"2027-11-01T01:30:00.000Z\"");
    check_limits();
    return check_finish();
}
