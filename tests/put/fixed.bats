#!/usr/bin/env bats
# Fixed-width files, read and written by a layout.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/intake
load ../lib/edi

payments() {
    cat >pay.layout <<'END'
header file   # the outermost
    -       1 is H
    day     4 digits
header batch
    -       1 is B
    bank    3 right
record pay
    -       1 is D
    kind    1 default C
    name    5
    amount  6 number 2
trailer batch
    -       1 is E
    bank    3 right
    credits 7 number 2 sum pay.amount if kind C
trailer file
    -       1 is T
    batches 1 number count batch
    lines   2 number lines
    hash    2 number 2 hash pay.amount
END
    printf '%s\n' H0102 'B  X' 'DCAnna 001250' 'DDBo   -00005' 'E  X0001250' 'B  Y' 'DCCy   000001' 'E  Y0000001' T20946 >pay.txt
}

@test "a detail is a message with its headers, and they make the same file again" {
    payments
    run -0 value pay.txt . --split fixed:pay.layout
    assert_line -n 0 '{"record":"pay","kind":"C","name":"Anna","amount":12.50,"file":{"day":"0102"},"batch":{"bank":"X"}}'
    assert_line -n 1 --partial '"amount":-0.05'
    assert_line -n 2 --partial '"amount":0.01,"file":{"day":"0102"},"batch":{"bank":"Y"}}'
    assert_value 'fixed(., "pay.layout")' "$(cat pay.txt)" "[$(paste -sd, <<<"$output")]"
    assert_value 'fixed([{record: "file", day: 1}, {record: "batch"}, [{name: "Z", amount: "1"}], null], "pay.layout")' \
        $'H0001\nB   \nDCZ    000100\nE   0000100\nT10500'
}

@test "it reads the same with CRLF, a mark, empty lines or no line ends" {
    printf '%s\n' 'record r' '  n 2 number' '  name 3' >r.layout
    local text
    for text in '01Åsa\n  B\n' '\xef\xbb\xbf01Åsa\r\n\r\n  B  \r\n\x1a' '01Åsa  B  ' '01Åsa  B  \r\n'; do
        printf %b "$text" >in.txt
        assert_equal "$(value in.txt '[.n, .name]' --split fixed:r.layout | xargs)" '[1,Åsa] [null,B]'
    done
}

@test "a wrong total, or a missing header or trailer, is damage" {
    payments
    local case
    for case in 's/001250$/001251/;/^E/s/51/50/|says that credits is 0001250, but the records give 0001251' \
        '/^D/s/001250$/00125}/|; line 3 is bad' 's/^T2/T3/|batches is 3' \
        '5d|trailer of batch is missing' '$d|trailer of file is missing' \
        '2d|header of batch is missing' '1d|header of file is missing' '1s/0102/01x2/|file.day'; do
        sed "${case%%|*}" pay.txt >in.txt
        assert_damaged in.txt "${case#*|}" --split fixed:pay.layout
    done
    printf '%s\n' 'record r' '  a 1' 'trailer end' '  - 1 is T' '  n 1 number count r' >t.layout
    printf '%s\n' a T1 b >in.txt
    assert_damaged in.txt 'after the trailer' --split fixed:t.layout
}

@test "a bad detail is suspended alone, and is read again under its headers" {
    printf '%s\n' 'header h' '  - 1 is H' '  day 2' 'record r' '  - 1 is D' '  n 3 number' 'trailer h' '  - 1 is T' >r.layout
    printf '%s\n' H07 D001 Dx02 D03 D004more X T >in.txt
    put 1 --split fixed:r.layout in.txt
    assert_stderr "line 3: r.n is 'x02', which is not 3 digits"
    assert_stderr "line 4: r.n is '03'"
    assert_stderr 'line 5: it is longer than the 4 characters of r'
    assert_stderr "line 6: it is none of the layout's records"
    mkdir elsewhere && cd elsewhere
    mbox-ls body 2 | tr x 0 >mended
    poison-check --replace mended "$(refused .ref | head -1)"
    assert_messages '[.body.n, .body.h.day]' '[1,"07"]' '[2,"07"]'
}

@test "a value that does not fit is a fault, and is never cut" {
    payments
    local case
    for case in 'name: "Annabel", amount: 1|pay.name: "Annabel" is longer than 5' 'amount: 1.005|does not fit in 6 digits' \
        'amount: 10000|does not fit' 'name: "a"|pay.amount: it is missing' 'name: "Å", amount: 1|not ASCII' \
        'name: "a\nb", amount: 1|control character' 'record: "none"|needs a member'; do
        assert_fault "fixed({file: {day: 1}, batch: {}, ${case%%|*}}, \"pay.layout\")" "${case#*|}"
    done
    assert_fault 'fixed({amount: 1}, "pay.layout")' 'needs a header file'
    assert_fault 'fixed({record: "file", day: "x"}, "pay.layout")' 'is not digits'
    printf '%s\n' 'characters utf-8' 'line-end none' 'block 2 9' 'record r' '  name 2' >r.layout
    assert_value 'fixed({name: "Å"}, "r.layout")' 'Å 99'
}

@test "a layout that is wrong is refused by its line, before anything is read" {
    local case
    put 66 --split fixed:none.layout /dev/null
    for case in '  a 1|line 1: write a field' 'record r\n  a 1 money|line 2: money is none of' 'field a 1|a field is indented' \
        'record r\n  a 1\n  a 2|the name a is taken' 'record r\n  a 1\nrecord s\n  a 1|s needs a field with' \
        'record r\n  a 19 number|at most 18' 'record r\n  a 1 number count r|in a trailer' 'record r\n  a 1 is xy|fits the field' \
        'record r\n  a 1\ntrailer t\n  n 2 number sum r.a|RECORD.FIELD' 'line-end cr|lf, crlf or none' 'block 0|block LINES' \
        'record r s|one word too many' 'record r\n  a 70000|at most 65536' '|it has no record'; do
        printf '%b\n' "${case%%|*}" >bad.layout
        put 65 --split fixed:bad.layout /dev/null
        assert_stderr "${case#*|}"
    done
    put 65 --map 'fixed(., "bad.layout")' /dev/null
}

@test "a public NACHA file is read, checked, and written again" {
    need_samples nacha
    # shellcheck disable=SC2154
    cp "$samples/ppd-credit.ach" "$ROOT/share/examples/bank/nacha.layout" .
    run -0 value ppd-credit.ach . --split fixed:nacha.layout
    assert_equal "$(jq -c '[.amount * 100, .batch.class]' <<<"$output")" '[100000000,"PPD"]'
    assert_value 'fixed(., "nacha.layout")' "$(cat ppd-credit.ach)" "$output"
}

@test "lines may end in CR, and the last record may have DOS's mark or empty lines after it" {
    printf '%s\n' 'record r' '  id 3' '  name 5' >r.layout
    { printf '001Anna\r' && head -c 3000000 /dev/zero | tr '\0' x; } >in.txt
    assert_damaged in.txt 'far longer' --split fixed:r.layout
    local text
    for text in '001Anna \r002Bo   \r' '001Anna\r\r002Bo' '001Anna\n002Bo\x1a' '001Anna 002Bo   \r\n\x1a' \
        '001Anna 002Bo   \n\n'; do
        printf %b "$text" >in.txt
        assert_equal "$(value in.txt '[.id, .name]' --split fixed:r.layout | xargs)" '[001,Anna] [002,Bo]'
    done
}

@test "with no line ends, a record that stops short is damage, unless a trailer vouches for the file" {
    printf '%s\n' 'record r' '  id 3' '  name 5' >r.layout
    local text
    for text in '001Anna 002Bob  003C' '001Anna and a long tail\n'; do
        printf %b "$text" >in.txt
        assert_damaged in.txt 'fewer than 8 characters' --split fixed:r.layout
    done
    printf '%s\n' 'trailer end' '  - 1 is T' '  n 1 number count r' '  - 6' >>r.layout
    { yes '001Anna ' | head -n 140000 | tr -d '\n' && printf '002B\n003Cy   T2'; } >in.txt
    assert_damaged in.txt 'fewer than 8 characters' --split fixed:r.layout
    printf '001Anna 002Bo   T2' >in.txt
    assert_equal "$(value in.txt .name --split fixed:r.layout | xargs)" 'Anna Bo'
}
