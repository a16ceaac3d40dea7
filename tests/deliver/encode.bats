#!/usr/bin/env bats
# The expressions that build a file: if, for, substr, pad, base64, csv and xml.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/intake
load ../lib/edi

@test "if() evaluates only the side that it takes" {
    assert_value '[if(.n > 0, 10 / .n, "none"), if(.none, 1, null), if(true, 1, 1 / 0), if(false, 1)]' '["none",null,1,null]' '{"n":0}'
    assert_fault 'if(1, 2, 3)' 'not true or false'
}

@test "for builds an array, and may filter, count and nest" {
    assert_value '[$x.sku for x in .lines if $x.n > 1]' '["b"]' '{"lines":[{"sku":"a","n":1},{"sku":"b","n":2}]}'
    assert_value '[[$i * $y for y in $x] for x, i in .]' '[[0],[2,3]]' '[[1],[2,3]]'
    assert_value '[[$x for x in .none], [$x for x in 5], [[$x for x in $x] for x in [[1]]], ["a for b", .for]]' \
        '[[],[5],[[1]],["a for b",null]]' '{}'
    assert_value '[$l.n for l in [$l for l in .L if $l.n != 1]]' '["2"]' '<r><L n="1"/><L n="2"/></r>'
    local expression
    for expression in '[$y for x in .]' '[1 for x in $x]' '[1 for in .]' '[1 for x .]' '[1, 2 for x in .]' '[1 2 for x in .]'; do
        put 65 --map "$expression" /dev/null
    done
}

@test "substr and pad count characters, and pad never cuts" {
    assert_value '[substr("Åland", 0, 2), substr("Åland", -2), substr("abc", 9), pad("Å", 3), pad(-42, -6, "0"), pad(7, -2)]' \
        '["Ål","nd","","Å  ","-00042"," 7"]'
    assert_fault 'pad("abc", 2)' 'is longer'
    assert_fault 'pad("a", 2, "xy")' 'not one character'
    assert_fault 'substr("a", 0, -1)' 'not a length'
    assert_fault '.a.1' 'write [1]' '{"a":[1,2]}'
}

@test "format_date writes an instant in a zone" {
    assert_value '[format_date(.t, "%y%m%d %H%M %z %%s", $z) for z in ["UTC", "America/New_York", "+05:30"]]' \
        '["270701 0130 +0000 %s","270630 2130 -0400 %s","270701 0700 +0530 %s"]' '{"t":"2027-07-01T01:30:00Z"}'
    assert_fault 'format_date(now(), "%Z")' 'cannot be written'
    assert_fault 'format_date(now(), "%F", "Mars/Olympus")' 'no time zone'
    assert_fault 'format_date("1.7.2027", "%F")' 'not an instant'
}

@test "a zone that is written out in a date's format is the default, and not the host's zone" {
    export TZ=EST5
    local mark t='{"t":"2027-07-01T01:30:00Z"}'
    for mark in Z .000Z ' UTC' ' (GMT)' +00:00 ' +0000'; do
        assert_value "format_date(.t, '%F %T$mark')" "2027-07-01 01:30:00$mark" "$t"
        assert_value "date('2027-07-01 01:30${mark#.000}', '%F %R${mark#.000}')" 2027-07-01T01:30:00.000Z
    done
    assert_value 'date("2027-07-01 01:30 GMT+02:00", "%F %R GMT+02:00")' 2027-07-01T01:30:00.000+02:00
    assert_value 'format_date(.t, "%R-03:00")' 22:30-03:00 "$t"
    assert_value 'date("2027-07-01 01:30Z", "%F %RZ", "+02:00")' 2027-07-01T01:30:00.000+02:00
    assert_value '[format_date(.t, $f) for f in ["Z-%H", "%H.ZIP", "%H GMT%z", "%H-0001"]]' \
        '["Z-20","20.ZIP","20 GMT-0500","20-0001"]' "$t"
}

@test "format_date refuses a conversion that it does not know, and does not copy it" {
    local conversion
    for conversion in %:z %f %N %L; do
        assert_fault "format_date(now(), '%T$conversion')" 'cannot be written'
    done
}

@test "base64 takes a text, or a body byte for byte" {
    assert_value 'base64("Å")' 'w4U='
    printf '\xff\0\n' >binary
    assert_equal "$(value binary 'base64(.)')" "$(base64 binary)"
}

@test "csv quotes what needs it, and its columns are those of all rows" {
    assert_value 'csv(.)' $'a,b,c\n1.50,"x,""y""",\n,"2\n3",true' '[{"a":1.50,"b":"x,\"y\""},{"b":"2\n3","c":true}]'
    assert_value 'csv(., {columns: ["b"], header: false, separator: ";", terminator: "\r\n"})' $'"1;2"\r\n""\r' '[{"a":0,"b":"1;2"},{}]'
    assert_value 'csv([[1, null], ["x", 1e2]])' $'1,\nx,100'
    assert_fault 'csv([1])' 'is not a row'
    assert_fault 'csv([{a: [1]}])' '[1]'
    assert_fault 'csv([], {separator: "ab"})' 'one ASCII character'
}

@test "a CSV cell cannot become a formula, but numbers are untouched, and a partner's file can opt out" {
    local rows='[{"=h":"=1+1"},{"=h":"@a"},{"=h":" -a"},{"=h":"+1 2"},{"=h":"-12.50"},{"=h":-3},{"=h":"-1+2"},{"=h":"a;=b"}]'
    assert_value 'csv(.)' "$(printf '%s\n' "'=h" "'=1+1" "'@a" "' -a" '+1 2' -12.50 -3 "'-1+2" '"a;=b"')" "$rows"
    assert_value 'csv(.[0], {formulas: true})' $'=h\n=1+1' "$rows"
}

@test "xml escapes text, and refuses what XML cannot hold" {
    assert_value 'xml({O: {L: [{"@n": "a\"\n", "#text": "<&>"}, 2], "@xmlns:p": "u", "p:E": "", N: null}})' \
        '<O xmlns:p="u"><L n="a&#34;&#10;">&lt;&amp;&gt;</L><L>2</L><p:E></p:E></O>'
    assert_messages .format xml
    assert_fault 'xml({"a b": 1})' 'cannot be a name'
    assert_fault 'xml({a: {"@1": 1}})' 'cannot be a name'
    assert_fault 'xml({a: .[0]})' 'XML cannot hold' '["\u0001"]'
    assert_fault 'xml({a: 1, b: 2})' 'one member'
}
